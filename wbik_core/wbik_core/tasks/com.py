"""Put the centre of mass at a position."""

from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import PointTask, axis_mask, mask_weights
from wbik_core.tasks.task import Slot
from wbik_core.transforms import inverse


class ComTask(PointTask):
    """The error is the target point less the centre of mass, in metres.

    Args:
        axes: The axes along which it counts; "xy" balances and leaves the height free.
    """

    kind = task_rows.COM
    shape = (3, 0)

    axes = axis_mask()

    def __init__(self, *, axes: str = "xyz", name: str = "com", **options: Any) -> None:
        super().__init__(None, name=name, offset=None, **options)
        self.axes = axes

    def current(self, robot: Robot, q: Array) -> Array:
        frame = inverse(self.reference_pose(robot, q))
        return np.asarray(frame[:3, :3] @ robot.center_of_mass(q) + frame[:3, 3])

    def describe(self, robot: Robot, slot: Slot) -> None:
        robot.require_mass()
        super().describe(robot, slot)
        slot.info["weight"] = mask_weights(self.axes)
