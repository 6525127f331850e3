"""Put the centre of mass at a position."""

from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import PointTask, axis_mask, mask_weights
from wbik_core.transforms import inverse


class ComTask(PointTask):
    """Puts the centre of mass at a point. The error is the target minus the centre of mass, in metres.

    Args:
        axes: The axes along which it counts; "xy" balances and leaves the height free.
    """

    kind = "com"
    cartesian = True
    shape = (3, 0)

    axes = axis_mask()

    def __init__(self, *, axes: str = "xyz", name: str = "com", **options: Any) -> None:
        super().__init__(None, name=name, offset=None, **options)
        self.axes = axes

    def _apply(self) -> None:
        if not np.array_equal(self.offset, np.eye(4)):
            raise InputError(f"task {self.name!r}: the centre of mass takes no offset")

    def current(self, robot: Robot, q: Array) -> Array:
        frame = inverse(self.reference_pose(robot, q))
        return np.asarray(frame[:3, :3] @ robot.center_of_mass(q) + frame[:3, 3])

    def describe(self, robot: Robot, slot: Slot) -> None:
        robot.require_mass()
        super().describe(robot, slot)
        slot.info["weight"] = mask_weights(self.axes)
