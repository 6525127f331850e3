"""What is kept of each tick: blocks of rows for the checks, and bounded curves for the plots."""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.control.controller import Controller
from wbik_core.kernels.jit import Array
from wbik_core.kernels.kinematics import new_placement, place_all
from wbik_ros.replay.player import Tick

BLOCK = 500  # ticks
BUCKETS = 400  # points of a plot, whatever the length of the bag
_STILL, _UNKNOWN = np.zeros(6), ([math.nan], "")


class Block(NamedTuple):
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


class Tracer:
    """Collects ticks into blocks. The clearance, which costs as much as a tick, is taken at every `sparse`th."""

    def __init__(self, controller: Controller, start: int, *, sparse: int) -> None:
        self._controller, self._start, self._sparse = controller, start, sparse
        self.tasks, self.feet = list(controller.solver.tasks), list(controller.settings.base.feet)
        self._positions = np.full(len(controller.robot.joint_names), math.nan)
        self._anchors: dict[str, list[float]] = {}
        self._frames = {foot: controller.robot.frame(foot) for foot in self.feet}
        self._placement = new_placement(controller.robot.tree)
        self._starts = self._rests = -1
        self._rows: list[tuple[object, ...]] = []
        self._idle = [(math.nan, math.nan)] * len(self.tasks), [False] * len(self.tasks), [math.nan] * len(self.feet)

    def add(self, tick: Tick) -> Block | None:
        """Returns a block when one is full."""
        time, controller = (tick.time - self._start) * 1e-9, self._controller
        if tick.command is None:
            self._rows.append((time, False, False, self._positions, _STILL, *self._idle, *_UNKNOWN))
            self._rests = -1
        else:
            view = controller.glance()
            if view.starts != self._starts:
                self._starts, self._anchors = view.starts, {}
            continues, self._rests, self._positions = view.rests == self._rests, view.rests, tick.command.positions
            errors = [report[1:] for report in view.step.tasks.values()][: len(self.tasks)]
            slip = self._slip(view.step.q, view.contacts)
            twist = _STILL if tick.command.base_twist is None else tick.command.base_twist
            clearance = self._clearance(view.step.q)
            self._rows.append((time, True, continues, self._positions, twist, errors, view.has_goal, slip, *clearance))
        return self.flush() if len(self._rows) == BLOCK else None

    def flush(self) -> Block | None:
        rows, self._rows = self._rows, []
        return Block(*map(np.array, zip(*rows, strict=True))) if rows else None

    def _clearance(self, q: Array) -> tuple[list[float], str]:
        if not self._controller.nearest or len(self._rows) % self._sparse:
            return _UNKNOWN
        nearest = self._controller.nearest.at(q)
        return [nearest.distance], " and ".join(nearest.pair)

    def _slip(self, q: Array, contacts: list[str]) -> list[float]:
        if not self.feet:
            return []
        place_all(self._controller.robot.tree, q, self._placement)
        bodies, slip = self._placement.pose, []
        for foot, (body, offset) in self._frames.items():
            if foot in contacts:
                point = (bodies[body] @ offset[:, 3]).tolist()
                slip.append(math.dist(point, self._anchors.setdefault(foot, point)))
            else:
                self._anchors.pop(foot, None)
                slip.append(math.nan)
        return slip


class Curves:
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
