"""Tie joints together linearly."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.attributes import ContainerSetting
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_named_numbers, as_vector


def as_coefficients(value: Any, what: str) -> dict[str, float]:
    if not any((coefficients := as_named_numbers(value, what)).values()):
        raise InputError(f"{what}: it needs a coefficient that is not zero")
    return coefficients


def coefficient_row(robot: Robot, coefficients: Mapping[str, float]) -> Array:
    """The coefficients by joint name, as a row (nv,) of a Jacobian."""
    row = np.zeros(robot.nv)
    row[[robot.tree.base + robot.joint_index(name) for name in coefficients]] = list(coefficients.values())
    return row


class JointCouplingTask(Task):
    """Couples joints: the sum of coefficient * position equals the target. {"a": 1, "b": -2} with 0 gives a = 2 b."""

    kind = "linear"
    constant_jacobian = True

    coefficients = ContainerSetting(as_coefficients)

    def __init__(self, coefficients: Mapping[str, float], *, name: str = "coupling", **options: Any) -> None:
        super().__init__(name=name, **options)
        self.coefficients = coefficients

    def current(self, robot: Robot, q: Array) -> Array:
        return np.array([coefficient_row(robot, self.coefficients)[robot.tree.base :] @ q[robot.joint_start :]])

    def check_target(self, value: Any) -> Array:
        return as_vector(np.ravel(value), 1, f"the target of task {self.name!r}")

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return 1, 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        slot.jacobian[0] = coefficient_row(robot, self.coefficients)

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.info["target"] = self._target
