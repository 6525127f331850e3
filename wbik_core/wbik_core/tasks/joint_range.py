"""Keep joints inside narrower ranges than their own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.attributes import ContainerSetting
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_named_numbers


class JointRangeTask(Task):
    """Keeps joints above a minimum or below a maximum, such as a knee that must not straighten.

    Unlike a joint limit it has a priority, and a joint that starts outside comes back at the task's gain.

    Args:
        minimum, maximum: Positions by joint name.
    """

    kind = "linear"
    constant_jacobian = True
    one_sided = True
    takes_goals = False
    default_gain = 10.0

    minimum = ContainerSetting(as_named_numbers)
    maximum = ContainerSetting(as_named_numbers)

    def __init__(
        self,
        *,
        minimum: Mapping[str, float] | None = None,
        maximum: Mapping[str, float] | None = None,
        name: str = "ranges",
        **options: Any,
    ) -> None:
        super().__init__(name=name, **options)
        self.minimum, self.maximum = minimum, maximum
        self._apply()

    def _apply(self) -> None:
        minimum, maximum = self.minimum, self.maximum
        if not (minimum or maximum):
            raise InputError(f"task {self.name!r} needs a minimum or a maximum")
        for joint in minimum.keys() & maximum.keys():
            if minimum[joint] > maximum[joint]:
                raise InputError(f"task {self.name!r}: the minimum of {joint!r} is above its maximum")

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return len(self.minimum) + len(self.maximum), 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        signs = np.repeat([1.0, -1.0], [len(self.minimum), len(self.maximum)])
        columns = [robot.tree.base + robot.joint_index(name) for name in (*self.minimum, *self.maximum)]
        slot.jacobian[np.arange(len(columns)), columns] = signs
        slot.info["target"] = signs * [*self.minimum.values(), *self.maximum.values()]
