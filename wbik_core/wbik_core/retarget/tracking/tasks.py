"""Tasks for targets that are checked beforehand, a clip at a time, and that change at every step."""

from typing import Any

from wbik_core.model.robot import Robot
from wbik_core.tasks.frame import FrameTask
from wbik_core.tasks.half_space import HalfSpaceTask
from wbik_core.tasks.look_at import LookAtTask
from wbik_core.tasks.orientation import OrientationTask
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.task import Task

FAR = 1e7  # metres: looking at a point this far away is pointing in a direction


class _Unchecked(Task):
    def check_target(self, value: Any) -> Any:
        return value


class Point(_Unchecked, LookAtTask):
    """The target is a direction times FAR."""


class Turn(_Unchecked, OrientationTask):
    """The target is a 3x3 rotation."""


class Move(_Unchecked, PositionTask):
    """The target is a point."""


class Place(_Unchecked, FrameTask):
    """The target is a 4x4 pose."""


class Hold(Place):
    """The same, for a level above the body's. It yields, so that what little it misses does not slow that down."""

    yields = True


class Above(_Unchecked, HalfSpaceTask):
    """The target is a height that the point stays above."""

    yields = True

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.info["target"] = self._target

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.target[:3, :3] = (1, 0, 0), (0, 1, 0), (0, 0, 1)
        if self._target is not None:
            self.write_target(robot, slot)
