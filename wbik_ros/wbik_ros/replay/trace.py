"""What is kept of each tick: blocks of rows for the checks, and bounded curves for the plots."""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.scene import Clearance
from wbik_core.control.controller import Controller
from wbik_core.control.status import TickSummary
from wbik_core.kernels import kinematics
from wbik_ros.replay.player import ReplayTick

BLOCK = 500  # ticks
BUCKETS = 400  # points of a plot, whatever the length of the bag
_STILL, _UNKNOWN = np.zeros(6), Clearance(math.nan, (), math.nan)


class TickBlock(NamedTuple):
    """Consecutive ticks, one a row. What is not known at a tick is NaN."""

    time: Array  # seconds from the start of the bag
    sent: Array  # whether there was a command
    continues: Array  # whether it follows on the one before, with no restart or silence between them
    positions: Array  # (ticks, joints): the latest command
    twist: Array  # (ticks, 6): the base's command
    errors: Array  # (ticks, tasks, 2): metres and radians
    has_goal: Array  # (ticks, tasks)
    slip: Array  # (ticks, feet): how far each planted foot is from where it was planted
    clearance: Array  # (ticks, 1)
    nearest: Array  # the names of the pair that has it


class TickCollector:
    """Collects ticks into blocks. The clearance is taken at every `clearance_every`th."""

    def __init__(self, controller: Controller, start: int, *, clearance_every: int) -> None:
        self._controller, self._start, self._clearance_every = controller, start, clearance_every
        self.tasks, self.feet = list(controller.solver.tasks), list(controller.settings.base.feet)
        self._positions = np.full(len(controller.robot.joint_names), math.nan)
        self._anchors: dict[str, list[float]] = {}
        self._starts = self._rests = -1
        self._taken: list[tuple[ReplayTick, TickSummary | None, Clearance]] = []
        self._idle = np.full((len(self.tasks), 2), math.nan), [False] * len(self.tasks), [math.nan] * len(self.feet)

    def add(self, tick: ReplayTick) -> TickBlock | None:
        """Returns a block when one is full. All that can wait until then does, since it is quicker in bulk."""
        view, clearance = tick.command and self._controller.last_tick(), _UNKNOWN
        if view and self._controller.nearest and not len(self._taken) % self._clearance_every:
            clearance = self._controller.nearest.at(view.step.q)
        self._taken.append((tick, view, clearance))
        return self.flush() if len(self._taken) == BLOCK else None

    def flush(self) -> TickBlock | None:
        taken, self._taken, rows = self._taken, [], []
        feet = iter(self._feet_at([view.step.q for _, view, _ in taken if view]))
        for tick, view, (distance, pair, _) in taken:
            if tick.command and view:
                continues, self._rests, self._positions = view.rests == self._rests, view.rests, tick.command.positions
                twist = _STILL if tick.command.base_twist is None else tick.command.base_twist
                errors, slip = view.step.error_table[: len(self.tasks)], self._slip(view, next(feet))
                row = True, continues, self._positions, twist, errors, view.has_goal, slip
            else:
                row, self._rests = (False, False, self._positions, _STILL, *self._idle), -1
            rows.append(((tick.time - self._start) * 1e-9, *row, [distance], " and ".join(pair)))
        return TickBlock(*map(np.array, zip(*rows, strict=True))) if rows else None

    def _feet_at(self, configurations: list[Array]) -> Any:
        """For each configuration, each foot's position as a list."""
        robot, out = self._controller.robot, np.empty((len(configurations), len(self.feet), 3))
        if out.size:
            bodies, offsets = map(np.array, zip(*map(robot.frame, self.feet), strict=True))
            points = offsets[:, :3, 3].copy()
            kinematics.trace_points(
                robot.tree, kinematics.new_placement(robot.tree), np.array(configurations), bodies, points, out
            )
        return out.tolist()

    def _slip(self, view: TickSummary, points: list[list[float]]) -> list[float]:
        kept = self._anchors if view.starts == self._starts else {}
        now = dict(zip(self.feet, points, strict=True))
        self._starts = view.starts
        self._anchors = {foot: kept.get(foot, point) for foot, point in now.items() if foot in view.contacts}
        return [math.dist(now[foot], self._anchors[foot]) if foot in self._anchors else math.nan for foot in now]


class Envelope:
    """The least and the greatest value of some named quantities in each of a fixed number of spans of time."""

    def __init__(self, names: list[str], duration: float) -> None:
        self.names, self.duration = names, max(duration, 1e-9)
        self.low, self.high = np.full((2, BUCKETS, len(names)), math.nan)

    def add(self, time: Array, values: Array) -> None:
        buckets, starts = np.unique(
            np.minimum(time / self.duration * BUCKETS, BUCKETS - 1).astype(int), return_index=True
        )
        values = np.where(np.isfinite(values), values, math.nan)
        self.low[buckets] = np.fmin(self.low[buckets], np.fmin.reduceat(values, starts))
        self.high[buckets] = np.fmax(self.high[buckets], np.fmax.reduceat(values, starts))
