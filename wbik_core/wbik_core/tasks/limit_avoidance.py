"""Keep joints away from their stops."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.attributes import Setting, as_names, optional, requiring
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.task import Task


class LimitAvoidanceTask(Task):
    """Keeps each joint `margin` of its range away from both limits, as far as the levels above allow.

    Args:
        margin: A share of each range, from 0 to 0.5.
        joints: By default all that have limits.
    """

    kind = "linear"
    constant_jacobian = True
    one_sided = True
    preference = True
    default_gain = 4.0

    margin = requiring(
        "a share of the range, from 0 to 0.5", lambda value: isinstance(value, int | float) and 0 <= value <= 0.5
    )
    joints = Setting(optional(as_names))

    def __init__(
        self, *, margin: float = 0.1, joints: Iterable[str] | None = None, name: str = "limits", **options: Any
    ) -> None:
        super().__init__(name=name, **options)
        self.margin, self.joints = margin, joints

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return 2 * len(self._indices(robot)), 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        indices = self._indices(robot)
        lower, upper = robot.limits.lower[indices], robot.limits.upper[indices]
        picks = np.eye(robot.nv)[robot.tree.base + indices]
        slot.jacobian[...] = np.vstack([picks, -picks])
        slot.info["target"] = np.concatenate([lower, -upper]) + np.tile(self.margin * (upper - lower), 2)

    def _indices(self, robot: Robot) -> Array:
        names = [name for name in robot.joint_names if name not in robot.locked] if self.joints is None else self.joints
        indices = np.array([robot.joint_index(name) for name in names], dtype=np.int64)
        return np.asarray(indices[np.isfinite(robot.limits.upper - robot.limits.lower)[indices]])
