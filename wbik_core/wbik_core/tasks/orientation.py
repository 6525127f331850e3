"""Turn a link to an orientation."""

from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import SpatialTask, axis_mask, mask_weights
from wbik_core.transforms import as_pose


class OrientationTask(SpatialTask):
    """Turns a frame to the target: a 3x3 rotation or a 4x4 pose. The error is log(R_target R^T), in radians.

    Args:
        axes: The axes about which the rotation counts; "xy" leaves the heading free.
    """

    kind = "frame"
    cartesian = True
    shape = (0, 3)
    default_gain = 20.0

    axes = axis_mask()

    def __init__(self, link: str, *, axes: str = "xyz", **options: Any) -> None:
        super().__init__(link, **options)
        self.axes = axes

    def current(self, robot: Robot, q: Array) -> Array:
        return self.pose(robot, q)

    def check_target(self, value: Any) -> Array:
        pose = self._finite(value, "target")
        if pose.shape == (3, 3):
            rotation, pose = pose, np.eye(4)
            pose[:3, :3] = rotation
        return as_pose(pose, f"the target of task {self.name!r}")[:3, :3]

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        slot.info["weight"] = mask_weights(self.axes)

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.target[:3, :3] = self._target
