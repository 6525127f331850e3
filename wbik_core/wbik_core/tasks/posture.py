"""Keep joints near given positions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.attributes import ContainerSetting, Setting, as_names, optional
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Slot
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_named_numbers


class PostureTask(Task):
    """Draws joints towards a posture. The error is the target minus each joint's position, without the base.

    The target is a whole configuration, one number for each of the task's joints, or a mapping from
    names to positions; joints that a mapping leaves out keep the targets they had. Under other
    levels it is a preference, which takes what freedom is left and is never out of reach.

    Args:
        joints: The joints that it holds; all of them by default.
        joint_weights: Weights by joint name; 1 for the others.
    """

    kind = "posture"
    constant_jacobian = True
    default_gain = 4.0
    preference = True

    joints = Setting(optional(as_names))
    joint_weights = ContainerSetting(as_named_numbers)

    def __init__(
        self,
        *,
        joints: Iterable[str] | None = None,
        joint_weights: Mapping[str, float] | None = None,
        name: str = "posture",
        tolerance: float = 1e-3,
        **options: Any,
    ) -> None:
        super().__init__(name=name, tolerance=tolerance, **options)
        self.joints, self.joint_weights = joints, joint_weights
        self._apply()

    def _apply(self) -> None:
        if min(self.joint_weights.values(), default=0.0) < 0:
            raise InputError(f"task {self.name!r}: joint_weights must not be negative")

    def joint_names(self, robot: Robot) -> list[str]:
        return list(robot.joint_names if self.joints is None else self.joints)

    def current(self, robot: Robot, q: Array) -> Array:
        return np.asarray(q)[robot.joint_start + self._indices(robot)]

    def positions(self, robot: Robot, q: Array) -> Array:
        """The target as one number for each of the task's joints; q stands in for those that have none."""
        target = self._target
        if target is None or isinstance(target, dict):
            return self.by_name(robot, target or {}, self.current(robot, q))
        return np.asarray(target if len(target) == len(self.joint_names(robot)) else self.current(robot, target))

    def check_target(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return as_named_numbers(value, f"the target of task {self.name!r}")
        return self._finite(value, "target")

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        return len(self.joint_names(robot)), 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        slot.info["column"] = robot.tree.base + self._indices(robot)
        slot.info["weight"] = self.by_name(robot, self.joint_weights, np.ones(len(slot.info)))
        slot.jacobian[np.arange(len(slot.info)), slot.info["column"]] = 1.0

    def write_target(self, robot: Robot, slot: Slot) -> None:
        if isinstance(self._target, dict):
            slot.info["target"] = self.by_name(robot, self._target, slot.info["target"])
        elif self._target.shape == slot.info.shape:
            slot.info["target"] = self._target
        elif self._target.shape == (robot.nq,):
            slot.info["target"] = self.current(robot, self._target)
        else:
            raise InputError(f"the target of task {self.name!r} must be {len(slot.info)} or {robot.nq} numbers")

    def by_name(self, robot: Robot, values: Mapping[str, float], others: Array) -> Array:
        """One number for each of the task's joints: from `values` if it is named there, else from `others`."""
        names = self.joint_names(robot)
        for name in values:
            if name not in names:
                raise UnknownNameError(f"joint of task {self.name!r}:", name, names)
        return np.array([values.get(name, other) for name, other in zip(names, others, strict=True)])

    def _indices(self, robot: Robot) -> Array:
        return np.array([robot.joint_index(name) for name in self.joint_names(robot)], dtype=np.int64)
