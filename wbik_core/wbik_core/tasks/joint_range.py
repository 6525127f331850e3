"""Keep joints inside narrower ranges than their own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.tasks.builtin import KernelTask
from wbik_core.tasks.task import Slot


class JointRangeTask(KernelTask):
    """Each named joint stays above its minimum and below its maximum, such as a knee that must not straighten.

    Unlike a joint limit it has a priority, and a joint that starts outside comes back at the task's gain.

    Args:
        minimum, maximum: Positions by joint name.
    """

    kind = task_rows.LINEAR
    one_sided = True
    takes_goals = False
    default_gain = 10.0

    def __init__(
        self,
        *,
        minimum: Mapping[str, float] | None = None,
        maximum: Mapping[str, float] | None = None,
        name: str = "ranges",
        **options: Any,
    ) -> None:
        super().__init__(name=name, **options)
        minimum, maximum = dict(minimum or {}), dict(maximum or {})
        self._joints, self._signs = [*minimum, *maximum], np.repeat([1.0, -1.0], [len(minimum), len(maximum)])
        self._bounds = self._finite([*minimum.values(), *maximum.values()], "ranges")
        if not self._joints:
            raise InputError(f"task {name!r} needs a minimum or a maximum")
        for joint in minimum.keys() & maximum.keys():
            if minimum[joint] > maximum[joint]:
                raise InputError(f"task {name!r}: the minimum of {joint!r} is above its maximum")

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return len(self._joints), 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        columns = [robot.tree.base + robot.joint_index(name) for name in self._joints]
        slot.jacobian[np.arange(len(columns)), columns] = self._signs
        slot.info["target"] = self._signs * self._bounds
