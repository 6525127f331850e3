"""Point an axis of a link at a point."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import ContainerSetting
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import PointTask, as_direction


class LookAtTask(PointTask):
    """Points an axis of the tool at the target point.

    The error is the unit vector to the target minus the axis, in the tool's axes: radians, when small.
    The roll about the axis is free. With no target it looks at the point 1 m ahead.

    Args:
        axis: The tool's axis that looks: "x", "-z", or three numbers.
    """

    kind = "look_at"
    shape = (0, 3)
    default_gain = 20.0
    takes_velocity = False

    axis = ContainerSetting(as_direction)

    def __init__(self, link: str, *, axis: str | ArrayLike = "x", **options: Any) -> None:
        super().__init__(link, **options)
        self.axis = axis

    def current(self, robot: Robot, q: Array) -> Array:
        return np.asarray(self.pose(robot, q)[:3] @ [*self.axis, 1.0])

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.record["axis"] = self.axis
