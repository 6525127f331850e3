"""The constraints that a model's loop closures stand for."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.pairs import columns_between
from wbik_core.constraints.constraint import Constraint
from wbik_core.model.elements import LoopClosure
from wbik_core.model.robot import Robot
from wbik_core.model.tree import Frame
from wbik_core.tasks.rows import Slot

TOLERANCE = 1e-5  # m and rad. A planar loop with rounded axes in its file closes no better


class ClosedLoop(Constraint):
    """An equality constraint that holds two frames together. Every solver adds one for each of `robot.loop_closures`.

    The error is that of a `RelativeFrameTask` whose target is the identity: 3 rows for "connect", 6 for "weld".

    Attributes:
        columns: (nv,) a mask of the entries of a velocity that move one frame against the other.
    """

    kind = "frame"
    one_sided = False
    default_gain = math.inf

    def __init__(self, robot: Robot, closure: LoopClosure) -> None:
        super().__init__(name=closure.name, tolerance=TOLERANCE, angular_tolerance=TOLERANCE)
        link, other = closure.other_link, closure.other_offset
        self._frame, self._welds = robot.frame(closure.link, closure.offset), closure.kind == "weld"
        self._other = Frame(0, other) if link is None else robot.frame(link, other)
        self.columns = np.isin(np.arange(robot.nv), columns_between(robot, self._frame.body, self._other.body))

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return 3, 3 * self._welds

    def describe(self, robot: Robot, slot: Slot) -> None:
        slot.record["body"], slot.record["offset"] = self._frame
        slot.record["reference"], slot.record["reference_offset"] = self._other
        slot.target[...] = np.eye(4)


def closed_loops(robot: Robot, free: Array) -> list[ClosedLoop]:
    """The robot's loops that the `free` (nv,) entries of a velocity can open."""
    loops = (ClosedLoop(robot, closure) for closure in robot.loop_closures)
    return [loop for loop in loops if (loop.columns & free).any()]


def passive_columns(robot: Robot, driven: Array, held: Array) -> Array:
    """A mask (nv,) of the joints that loops move along with the `driven` ones, leaving out the `held` ones."""
    held = held | np.isin(robot.velocity_names, robot.locked) | (np.arange(robot.nv) < robot.tree.base)
    moving = driven.copy()
    for _ in robot.loop_closures:  # a loop may drive another
        for loop in closed_loops(robot, moving):
            moving |= loop.columns & ~held
    return np.asarray(moving & ~driven)
