"""How well a standing robot follows its goals, judged from its measured joints."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wbik_core.arrays import Array
from wbik_core.config.build import build_controller
from wbik_core.config.schema import Config
from wbik_core.control.world import World
from wbik_core.files import replacing

COLUMNS = ("time, s", "measured hand error, mm", "commanded hand error, mm", "foot slip, mm", "longest tick, ms")


@dataclass
class Tracking:
    """The hands' errors and the feet's slip over a run."""

    config: Config
    rows: list[tuple[float, ...]] = field(default_factory=list)  # of COLUMNS

    def __post_init__(self) -> None:
        controller = build_controller(self.config)
        self.robot, self._world = controller.robot, World(controller.robot, controller.settings, None)
        self._start: Array | None = None

    def add(self, time: float, joints: Array, goals: dict[str, Array], commanded_error: float, tick: float) -> None:
        """`goals` are the hands' goal positions by task. Slip is how far a foot is from where it was planted."""
        if self._start is None:
            self._start = self._world.stand(joints)
        q, feet = self._world.measured(self._start, joints), self._world.planted
        hands = self.robot.frame_poses(q, [self.config[f"tasks.{task}.link"] for task in goals])
        error = max(np.linalg.norm(hand[:3, 3] - goal) for hand, goal in zip(hands, goals.values(), strict=True))
        pairs = zip(self.robot.frame_poses(q, feet), self.robot.frame_poses(self._start, feet), strict=True)
        slip = max((np.linalg.norm(now[:3, 3] - planted[:3, 3]) for now, planted in pairs), default=0.0)
        self.rows.append((time, 1e3 * float(error), 1e3 * commanded_error, 1e3 * float(slip), 1e3 * tick))

    def summary(self) -> str:
        table = np.array(self.rows)[:, 1:]
        lines = [f"{'':26}{'median':>9}{'worst':>9}"]
        lines += [f"{name:26}{np.median(v):9.3f}{v.max():9.3f}" for name, v in zip(COLUMNS[1:], table.T, strict=True)]
        return "\n".join(lines)

    def plot(self, path: Path) -> None:
        from matplotlib.figure import Figure

        time, *series = np.array(self.rows).T
        figure = Figure(figsize=(8, 7), layout="constrained")
        figure.suptitle(f"{self.robot.name} following its hand goals")
        for axes, name, values in zip(figure.subplots(4, sharex=True), COLUMNS[1:], series, strict=True):
            axes.plot(time, values, linewidth=1.2)
            axes.set_title(name, loc="left", fontsize=10)
            axes.set_ylim(bottom=0)
            axes.grid(alpha=0.3)
        axes.set_xlabel(COLUMNS[0])
        with replacing(path) as temporary:
            figure.savefig(temporary, dpi=110)
