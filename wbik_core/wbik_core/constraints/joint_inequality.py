"""A linear inequality in the joint positions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.attributes import ContainerSetting, number_setting
from wbik_core.constraints.constraint import Constraint
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.coupling import as_coefficients, coefficient_row
from wbik_core.tasks.rows import Slot


class JointInequality(Constraint):
    """Keeps a weighted sum of joint positions in a range: minimum <= sum of coefficient * position <= maximum.

    Two of them give the diamond-shaped range of a parallel ankle or waist, in which pitch and roll limit each other.

    Args:
        coefficients: By joint name.
        minimum, maximum: One of them may be left out.
    """

    kind = "linear"
    constant_jacobian = True

    coefficients = ContainerSetting(as_coefficients)
    minimum = number_setting(-math.inf)
    maximum = number_setting(-math.inf)

    def __init__(
        self,
        coefficients: Mapping[str, float],
        *,
        minimum: float = -math.inf,
        maximum: float = math.inf,
        name: str = "joint_inequality",
        **options: Any,
    ) -> None:
        super().__init__(name=name, **options)
        self.coefficients, self.minimum, self.maximum = coefficients, minimum, maximum
        self._apply()

    def _apply(self) -> None:
        if self.minimum > self.maximum or not (math.isfinite(self.minimum) or math.isfinite(self.maximum)):
            raise InputError(f"{self._label()} needs a finite minimum or maximum, with minimum <= maximum")

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return 2, 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        bounds = np.array([self.minimum, -self.maximum])
        slot.jacobian[...] = np.outer((1.0, -1.0), coefficient_row(robot, self.coefficients))
        slot.info["weight"], slot.info["target"] = np.isfinite(bounds), np.where(np.isfinite(bounds), bounds, 0.0)
