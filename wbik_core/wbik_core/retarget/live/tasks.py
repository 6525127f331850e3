"""The tasks of live tracking. They skip the check of a target, since each frame is checked before it is used."""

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


class _UncheckedTask(Task):
    def check_target(self, value: Any) -> Any:
        return value


class DirectionTracking(_UncheckedTask, LookAtTask):
    """Points an axis. The target is a direction times FAR."""


class OrientationTracking(_UncheckedTask, OrientationTask):
    """An orientation. The target is a 3x3 rotation."""


class PositionTracking(_UncheckedTask, PositionTask):
    """A position. The target is a point."""


class PoseTracking(_UncheckedTask, FrameTask):
    """A pose. The target is a 4x4 pose."""


class StanceTracking(PoseTracking):
    """The pose of a foot in stance. It is a preference, so its small residual does not damp the levels below."""

    preference = True


class HeightBound(_UncheckedTask, HalfSpaceTask):
    """Keeps a point above a height, which is the target."""

    preference = True

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.info["target"] = self._target

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.target[:3, :3] = (1, 0, 0), (0, 1, 0), (0, 0, 1)
        if self._target is not None:
            self.write_target(robot, slot)
