"""The base class of all tasks."""

import copy
import math
from numbers import Integral
from typing import Any, ClassVar

from wbik_core.arrays import Array
from wbik_core.attributes import guarded, positive_setting, requiring
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Rows, Slot
from wbik_core.transforms import as_finite


class Task(Rows):
    """An objective with a priority. Subclass it and write `error` and `jacobian` for your own.

    All the options but its name can be changed while running.

    Args:
        name: What the status calls it.
        priority: 0 is the highest. A task never disturbs one of a higher priority.
        weight: Its share, of the squared error, among the tasks of its priority.
        gain: The rate in 1/s at which its error closes. From 1/dt up, it closes in one step.
        max_speed: A cap on how fast it closes and follows, in m/s or the task's own unit.
        max_angular_speed: The same for a rotation, in rad/s.
        tolerance: The error under which it has converged, in metres or the task's own unit.
        angular_tolerance: The same for a rotation, in radians.
        enabled: Whether it is on.
        target: See `target`.
    """

    takes_goals: ClassVar[bool] = True  # whether a controller lets goals set its target
    _noun = "task"

    priority = requiring("a whole number from 0 up", lambda value: isinstance(value, Integral) and int(value) >= 0)
    weight = positive_setting(finite=True)

    def __init__(
        self,
        *,
        name: str | None = None,
        priority: int = 0,
        weight: float = 1.0,
        gain: float | None = None,
        max_speed: float = math.inf,
        max_angular_speed: float = math.inf,
        tolerance: float = 1e-4,
        angular_tolerance: float = 1e-3,
        enabled: bool = True,
        target: Any = None,
    ) -> None:
        super().__init__(
            name=name,
            gain=gain,
            max_speed=max_speed,
            max_angular_speed=max_angular_speed,
            tolerance=tolerance,
            angular_tolerance=angular_tolerance,
            enabled=enabled,
        )
        self.priority, self.weight = priority, weight
        self._velocity = None
        self.target = target

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}, priority {self.priority}>"

    @property
    def target(self) -> Any:
        """Where the task should be. With None it holds where it is at its next step.

        An array is read-only, since a change in place would skip the checks: assign a new one.
        A bad target is refused, and the last good one stands.
        """
        return guarded(self._target, self, "target")

    @target.setter
    def target(self, value: Any) -> None:
        self._target = None if value is None else self.check_target(value)

    @property
    def velocity(self) -> Array | None:
        """The target's own velocity, fed forward; one number for each row of the error. None if unknown."""
        return self._velocity

    @velocity.setter
    def velocity(self, value: Any) -> None:
        self._velocity = None if value is None else self.check_velocity(value)

    def hold(self) -> None:
        """Stay where the task is at its next step."""
        self.target = self.velocity = None

    def current(self, robot: Robot, q: Array) -> Any:
        """The target that q satisfies, or None for a task that has no target."""
        return None

    def check_target(self, value: Any) -> Any:
        """A checked copy of a new target."""
        if self.kind is not None and type(self).write_target is Task.write_target and not self._runs_in_python():
            raise InputError(f"task {self.name!r} takes no target")
        return self._finite(value, "target")

    def check_velocity(self, value: Any) -> Array:
        """A checked copy of a new velocity."""
        if self.one_sided:
            raise InputError(f"task {self.name!r} takes no velocity")
        return self._finite(value, "velocity").reshape(-1)

    def write_target(self, robot: Robot, slot: Slot) -> None:
        """Write the target into the kernel's arguments."""

    def write_velocity(self, robot: Robot, slot: Slot) -> None:
        if self._velocity is None or self._velocity.shape != slot.info.shape:
            raise InputError(f"task {self.name!r}: its velocity must be {len(slot.info)} numbers")
        slot.info["velocity"] = self._velocity

    def _write_arguments(self, robot: Robot, q: Array, slot: Slot) -> None:
        task = copy.copy(self)
        if task._target is None:
            task.target = self.current(robot, q)
        task.describe(robot, slot)
        if task._target is not None:
            task.write_target(robot, slot)

    def _finite(self, value: Any, what: str) -> Array:
        return as_finite(value, f"the {what} of task {self.name!r}")
