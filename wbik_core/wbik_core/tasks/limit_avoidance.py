"""Keep joints away from their stops."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import KernelTask
from wbik_core.tasks.task import Slot


class LimitAvoidanceTask(KernelTask):
    """Each joint stays `margin` of its range clear of both stops, as far as the levels above allow.

    Args:
        margin: A share of each range, from 0 to 0.5.
        joints: The joints to watch; by default all that have stops.
    """

    kind = task_rows.LINEAR
    one_sided = True
    yields = True
    default_gain = 4.0

    def __init__(
        self, *, margin: float = 0.1, joints: Iterable[str] | None = None, name: str = "limits", **options: Any
    ) -> None:
        super().__init__(name=name, **options)
        if not 0 <= margin <= 0.5:
            raise InputError(f"task {name!r}: margin is a share of the range, from 0 to 0.5, not {margin!r}")
        self._margin, self._joints = margin, None if joints is None else list(joints)

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return 2 * len(self._indices(robot)), 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        indices = self._indices(robot)
        lower, upper = robot.limits.lower[indices], robot.limits.upper[indices]
        picks = np.eye(robot.nv)[robot.tree.base + indices]
        slot.jacobian[...] = np.vstack([picks, -picks])
        slot.info["target"] = np.concatenate([lower, -upper]) + np.tile(self._margin * (upper - lower), 2)

    def _indices(self, robot: Robot) -> Array:
        names = (
            [name for name in robot.joint_names if name not in robot.locked] if self._joints is None else self._joints
        )
        indices = np.array([robot.joint_index(name) for name in names], dtype=np.int64)
        return np.asarray(indices[np.isfinite(robot.limits.upper - robot.limits.lower)[indices]])
