"""The figures of a checked motion, their limits, and the verdict."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.contacts import intervals

WORST_FRAMES = 3
ROUNDING = 1e-9


class Figure(NamedTuple):
    label: str
    unit: str  # as it is printed
    scale: float  # from the stored unit to that one
    limit: float = math.inf
    sign: int = 1  # -1 if less is worse
    grace: float = 0.0  # seconds past the limit that are only a warning, since a controller can absorb them


FIGURES = {
    "slip": Figure("slip", "mm a frame", 1e3, 0.001),
    "penetration": Figure("penetration", "mm", 1e3, 0.002),
    "object_penetration": Figure("object penetration", "mm", 1e3, 0.005),
    "hovering": Figure("hovering", "mm", 1e3, 0.005),
    "contact_gap": Figure("contact gap", "mm", 1e3, 0.005),
    "object_gap": Figure("object gap", "mm", 1e3, 0.010),
    "clearance": Figure("clearance", "mm", 1e3, -0.001, -1),
    "joint_excess": Figure("joint past its limit", "mrad", 1e3, 1e-4),
    "speed_share": Figure("joint speed", "% of its limit", 100, 1.001),
    "acceleration_share": Figure("joint acceleration", "% of its limit", 100, 1.001),
    "acceleration": Figure("joint acceleration", "rad/s^2", 1),
    "base_acceleration": Figure("base acceleration", "m/s^2", 1),
    "ground_force": Figure("least ground force", "x weight", 1, -0.25, -1),
    "zmp_margin": Figure("ZMP margin", "mm", 1e3, 0.0, -1, grace=math.inf),
    "mean_zmp_margin": Figure("mean ZMP margin", "mm", 1e3, -0.005, -1),
    "torque_share": Figure("torque", "% of its limit", 100, 1.0, grace=0.5),
}


class Finding(NamedTuple):
    """A run of frames in which a figure is past its limit, and the worst of them."""

    figure: str
    start: int
    stop: int  # the frame after the last
    frame: int
    value: float
    cause: str  # the links or the joint

    def __str__(self) -> str:
        figure, cause = FIGURES[self.figure], f" ({self.cause})" * bool(self.cause)
        span = f", and past the limit in frames {self.start} to {self.stop - 1}" * (self.stop - self.start > 1)
        return f"{figure.label}: {_printed(figure, self.value)} in frame {self.frame}{cause}{span}"


@dataclass(eq=False)
class MotionReport:
    """What `check_motion` measured. Frames count from zero.

    Attributes:
        figures: (frames,) for each of `FIGURES`, in SI units, shares of a limit, or the robot's weights.
        causes: For each figure, the links or the joint that give each frame its value.
        torques: (frames, joints), in the robot's order.
        forces: (frames, 3) that the ground must exert, in the world, in the robot's weights.
        mounted: Whether the base is held, so that it may be pulled down too.
        notes: What could not be checked.
        strict: Whether a single frame past the limit of the ZMP or of a torque is a fault.
        supports, grips: For each frame, points (n, 3) in the world at which each link touches the ground or the
            terrain, and the object.
        zmp: (frames, 3) in the world, at the level of the lowest support; NaN where nothing carries the robot.
    """

    fps: float
    figures: dict[str, Array]
    causes: dict[str, Array]
    torques: Array
    forces: Array
    mounted: bool
    notes: list[str]
    strict: bool = False
    supports: list[dict[str, Array]] = field(default_factory=list, repr=False)
    grips: list[dict[str, Array]] = field(default_factory=list, repr=False)
    zmp: Array = field(default_factory=lambda: np.zeros((0, 3)), repr=False)

    @property
    def passed(self) -> bool:
        return not self.faults

    @property
    def faults(self) -> list[Finding]:
        """The runs of frames that fail the motion, by figure and then worst first."""
        return [finding for finding in self._findings() if self._is_fault(finding)]

    @property
    def warnings(self) -> list[Finding]:
        """The runs in which the ZMP or a torque is past its limit, and that are not faults."""
        return [finding for finding in self._findings() if not self._is_fault(finding)]

    def worst(self, name: str) -> Finding:
        """A figure's worst frame, whether or not it is past its limit."""
        worst = self._worst_of(name, 0, len(self.forces))
        return worst._replace(start=worst.frame, stop=worst.frame + 1)

    def summary(self) -> dict[str, Any]:
        """All of it, as JSON can hold it."""
        worst = {name: self.worst(name) for name in FIGURES}
        return {
            "passed": self.passed,
            "frames": len(self.forces),
            "fps": self.fps,
            "worst": {
                name: {"value": each.value, "frame": each.frame, "cause": each.cause, "limit": self._limit(name)}
                for name, each in worst.items()
            },
            "faults": [finding._asdict() for finding in self.faults],
            "warnings": [finding._asdict() for finding in self.warnings],
            "notes": self.notes,
            "figures": {name: values.tolist() for name, values in self.figures.items()},
        }

    def __str__(self) -> str:
        faults, warnings, rows = self.faults, self.warnings, [("", "worst", "limit", "frame", "", "")]
        verdicts = {each.figure: "warning" for each in warnings} | {each.figure: "FAULT" for each in faults}
        for name, figure in FIGURES.items():
            worst, limit = self.worst(name), self._limit(name)
            if self.figures[name].any() or name in ("slip", "penetration"):
                bound = "" if limit is None else f"{round(limit * figure.scale, 2 if figure.scale < 100 else 0):g}"
                cells = _printed(figure, worst.value), bound, str(worst.frame), verdicts.get(name, ""), worst.cause
                rows.append((figure.label, *cells))
            if name == "ground_force":
                peak, frame = self.figures[name].max(), self.figures[name].argmax()
                rows.append(("greatest ground force", _printed(figure, peak), "", str(frame), "", ""))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + [""]
        for title, findings in (("fault", faults), ("warning", warnings)):
            for name, figure in FIGURES.items():
                own = [finding for finding in findings if finding.figure == name]
                lines += [f"{title}: {finding}" for finding in own[:WORST_FRAMES]]
                if more := len(own[WORST_FRAMES:]):
                    lines.append(f"{title}: {figure.label}: past the limit {more} more time{'s' * (more > 1)}")
        lines += [f"note: {note}" for note in self.notes]
        verdict = "fails" if faults else "passes"
        return "\n".join([*lines, f"The motion {verdict}: {len(self.forces)} frames at {self.fps:g} a second."])

    def _limit(self, name: str) -> float | None:
        free = math.isinf(FIGURES[name].limit) or (self.mounted and name == "ground_force")
        return None if free else FIGURES[name].limit

    def _findings(self) -> list[Finding]:
        findings = []
        for name, figure in FIGURES.items():
            if (limit := self._limit(name)) is not None:
                runs = intervals(figure.sign * (self.figures[name] - limit) > ROUNDING)
                own = [self._worst_of(name, *run) for run in runs]
                findings += sorted(own, key=lambda finding: finding.value, reverse=figure.sign > 0)
        return findings

    def _worst_of(self, name: str, start: int, stop: int) -> Finding:
        frame = start + int(np.argmax(FIGURES[name].sign * self.figures[name][start:stop]))
        return Finding(name, start, stop, frame, float(self.figures[name][frame]), self.causes[name][frame])

    def _is_fault(self, finding: Finding) -> bool:
        frames, grace = finding.stop - finding.start, FIGURES[finding.figure].grace
        return self.strict or frames > grace * self.fps or (frames == len(self.forces) and math.isfinite(grace))


def _printed(figure: Figure, value: float) -> str:
    return f"{round(value * figure.scale, 2) + 0.0:.2f} {figure.unit}"
