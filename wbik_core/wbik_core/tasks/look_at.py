"""Point an axis of a link at a point."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import PointTask, as_direction
from wbik_core.tasks.task import Slot


class LookAtTask(PointTask):
    """The error is the unit vector to the target point less the axis, in the tool's axes: radians, when small.

    The roll about the axis is free. With no target it looks at the point 1 m ahead.

    Args:
        axis: The tool's axis that looks: "x", "-z", or three numbers.
    """

    kind = task_rows.LOOK_AT
    shape = (0, 3)
    default_gain = 20.0
    takes_velocity = False

    def __init__(self, link: str, *, axis: str | ArrayLike = "x", **options: Any) -> None:
        super().__init__(link, **options)
        self._axis = as_direction(axis, f"the axis of task {self.name!r}")

    def current(self, robot: Robot, q: Array) -> Array:
        return np.asarray(self.pose(robot, q)[:3] @ [*self._axis, 1.0])

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.record["numbers"] = self._axis
