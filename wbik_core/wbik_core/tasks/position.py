"""Put a point of a link at a position."""

from typing import Any

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import PointTask, axis_mask, mask_weights


class PositionTask(PointTask):
    """Puts a point of a link at the target: a point, or a 4x4 pose's origin. The error is p_target - p, in metres.

    Args:
        axes: The axes along which the position counts.
    """

    kind = "frame"
    cartesian = places_link = True
    shape = (3, 0)

    axes = axis_mask()

    def __init__(self, link: str, *, axes: str = "xyz", **options: Any) -> None:
        super().__init__(link, **options)
        self.axes = axes

    def current(self, robot: Robot, q: Array) -> Array:
        return self.pose(robot, q)[:3, 3]

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.info["weight"] = mask_weights(self.axes)
