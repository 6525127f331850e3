"""Put a frame at a pose."""

from typing import Any

from wbik_core.arrays import Array
from wbik_core.attributes import positive_setting
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import SpatialTask, axis_mask, mask_weights
from wbik_core.transforms import as_pose


class FrameTask(SpatialTask):
    """Puts a frame at a 4x4 target pose. The error is (p_target - p, log(R_target R^T)), in metres and radians.

    Args:
        axes: The axes along which the position counts.
        rotation_axes: The axes about which the rotation counts.
        rotation_weight: The weight of a squared radian against that of a squared metre.
    """

    kind = "frame"
    cartesian = places_link = True
    shape = (3, 3)

    axes = axis_mask()
    rotation_axes = axis_mask()
    rotation_weight = positive_setting(finite=True)

    def __init__(
        self, link: str, *, axes: str = "xyz", rotation_axes: str = "xyz", rotation_weight: float = 1.0, **options: Any
    ) -> None:
        super().__init__(link, **options)
        self.axes, self.rotation_axes, self.rotation_weight = axes, rotation_axes, rotation_weight

    def current(self, robot: Robot, q: Array) -> Array:
        return self.pose(robot, q)

    def check_target(self, value: Any) -> Array:
        return as_pose(value, f"the target of task {self.name!r}")

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.info["weight"] = mask_weights(self.axes) + [
            self.rotation_weight * on for on in mask_weights(self.rotation_axes)
        ]

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.target[...] = self._target
