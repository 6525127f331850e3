"""Tie joints together linearly."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import KernelTask
from wbik_core.tasks.task import Slot
from wbik_core.transforms import as_vector


class JointCouplingTask(KernelTask):
    """The sum of coefficient * position over some joints is the target: {"a": 1, "b": -2} with 0 gives a = 2 b."""

    kind = task_rows.LINEAR

    def __init__(self, coefficients: Mapping[str, float], *, name: str = "coupling", **options: Any) -> None:
        super().__init__(name=name, **options)
        self._joints, self._factors = list(coefficients), self._finite(list(coefficients.values()), "coefficients")
        if not self._factors.any():
            raise InputError(f"task {name!r} needs a coefficient that is not zero")

    def current(self, robot: Robot, q: Array) -> Array:
        return np.array([self._factors @ [q[robot.joint_start + robot.joint_index(name)] for name in self._joints]])

    def check_target(self, value: Any) -> Array:
        return as_vector(np.ravel(value), 1, f"the target of task {self.name!r}")

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return 1, 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        slot.jacobian[0, [robot.tree.base + robot.joint_index(name) for name in self._joints]] = self._factors

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.info["target"] = self._target
