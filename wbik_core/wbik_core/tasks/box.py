"""Keep a point of a link inside a box."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import ContainerSetting
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.spatial import RegionTask
from wbik_core.transforms import as_array, as_offset


class BoxTask(RegionTask):
    """Keeps a point p inside a box: lower <= p <= upper, with p in the target frame, by default the reference.

    Args:
        lower: Three numbers; -inf leaves a side open.
        upper: Three numbers; inf leaves a side open.
    """

    kind = "planes"
    shape = (6, 0)

    lower = ContainerSetting(as_array)
    upper = ContainerSetting(as_array)

    def __init__(self, link: str, *, lower: ArrayLike, upper: ArrayLike, **options: Any) -> None:
        super().__init__(link, **options)
        self.lower, self.upper = lower, upper
        self._apply()

    def _apply(self) -> None:
        low, high = self.lower, self.upper
        if not (low.shape == high.shape == (3,) and ((low <= high) & (low < np.inf) & (high > -np.inf)).all()):
            raise InputError(f"task {self.name!r}: lower and upper must be three numbers each, with lower <= upper")
        self._sides = np.concatenate([low, -high])

    def current(self, robot: Robot, q: Array) -> Array:
        return np.eye(4)

    def check_target(self, value: Any) -> Array:
        return as_offset(value, f"the target of task {self.name!r}")

    def describe(self, robot: Robot, slot: Slot) -> None:
        super().describe(robot, slot)
        closed = np.isfinite(self._sides)
        slot.info["vector"], slot.info["weight"] = np.vstack([np.eye(3), -np.eye(3)]), closed
        slot.info["target"] = np.where(closed, self._sides, 0.0)

    def write_target(self, robot: Robot, slot: Slot) -> None:
        slot.target[...] = self._target
