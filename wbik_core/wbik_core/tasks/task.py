"""The base class of all tasks."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels.math.linear import all_finite
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.transforms import as_array


class Slot(NamedTuple):
    """A task's share of a solver's arrays."""

    record: Any  # of task_rows.TASK
    info: Array  # its rows, of task_rows.ROW
    jacobian: Array  # its rows
    target: Array  # record["target"]


class Setting:
    """An attribute that is checked when it is set, and that solvers notice at their next step."""

    def __init__(self, wanted: str, valid: Callable[[Any], bool]) -> None:
        self.wanted, self.valid = wanted, valid

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, task: Any, owner: type | None = None) -> Any:
        return self if task is None else task.__dict__[self.name]

    def __set__(self, task: "Task", value: Any) -> None:
        if not self.valid(value):
            raise InputError(f"task {task.name!r}: {self.name} must be {self.wanted}, not {value!r}")
        if self.name not in task.__dict__ or not np.array_equal(task.__dict__[self.name], value):
            task.__dict__[self.name] = value
            task.revision += 1


def positive(*, finite: bool = False) -> Setting:
    return Setting(
        "above zero", lambda value: isinstance(value, Real) and float(value) > 0 and not (finite and math.isinf(value))
    )


class Task:
    """Something that the robot should do. Subclass it and write `error` and `jacobian` for your own.

    All the options can be changed while running.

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

    kind: ClassVar[int] = task_rows.PYTHON
    default_gain: ClassVar[float] = math.inf
    takes_goals: ClassVar[bool] = True  # whether a controller lets goals set its target
    one_sided: ClassVar[bool] = False  # an inequality: a row is met while its error is zero or less
    yields: ClassVar[bool] = False  # a preference, which may fall short without being out of reach

    priority = Setting("a whole number from 0 up", lambda value: isinstance(value, Integral) and int(value) >= 0)
    weight = positive(finite=True)
    gain = Setting("zero or more", lambda value: isinstance(value, Real) and float(value) >= 0)
    max_speed = positive()
    max_angular_speed = positive()
    tolerance = positive()
    angular_tolerance = positive()
    enabled = Setting("True or False", lambda value: isinstance(value, bool | np.bool_))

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
        self.name = name or type(self).__name__
        self.revision = 0  # counts changes to the options
        self.priority, self.weight, self.enabled = priority, weight, enabled
        self.gain = self.default_gain if gain is None else gain
        self.max_speed, self.max_angular_speed = max_speed, max_angular_speed
        self.tolerance, self.angular_tolerance = tolerance, angular_tolerance
        self._velocity: Array | None = None
        self.target = target

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}, priority {self.priority}>"

    @property
    def target(self) -> Any:
        """Where the task should be. With None it holds where it is at its next step.

        The array is read-only, since a change in place would skip the checks: assign a new one.
        A bad target is refused, and the last good one stands.
        """
        if isinstance(self._target, np.ndarray):
            self._target.flags.writeable = False
        return self._target

    @target.setter
    def target(self, value: Any) -> None:
        self._target: Any = None if value is None else self.check_target(value)

    @property
    def velocity(self) -> Array | None:
        """The target's own velocity, fed forward; one number for each row of the error. None if unknown."""
        return None if self._velocity is None else self._velocity.copy()

    @velocity.setter
    def velocity(self, value: Any) -> None:
        self._velocity = None if value is None else self.check_velocity(value)

    def hold(self) -> None:
        """Stay where the task is at its next step."""
        self.target = self.velocity = None

    def error(self, robot: Robot, q: Array) -> Array:
        """How far the task still has to move, target minus current: shape (rows,)."""
        raise NotImplementedError(f"{type(self).__name__} must define error(robot, q)")

    def jacobian(self, robot: Robot, q: Array) -> Array:
        """How fast the current value moves with a velocity, so minus the error's derivative: (rows, nv)."""
        raise NotImplementedError(f"{type(self).__name__} must define jacobian(robot, q)")

    def current(self, robot: Robot, q: Array) -> Any:
        """The target that q satisfies, or None for a task that has no target."""
        return None

    def check_target(self, value: Any) -> Any:
        """A checked copy of a new target."""
        return self._finite(value, "target")

    def check_velocity(self, value: Any) -> Array:
        return self._finite(value, "velocity").reshape(-1)

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        """How many rows the error has: those that are no angles, then the angles."""
        return np.size(self.error(robot, q)), 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        """Tell a solver's kernels what is particular to this task. Row weights start at 1."""

    def write_target(self, robot: Robot, slot: Slot) -> None:
        """Hand the target to a solver's kernels."""

    def write_velocity(self, robot: Robot, slot: Slot) -> None:
        if self._velocity is None or self._velocity.shape != slot.info.shape:
            raise InputError(f"task {self.name!r}: its velocity must be {len(slot.info)} numbers")
        slot.info["velocity"] = self._velocity

    def _finite(self, value: Any, what: str) -> Array:
        numbers = as_array(value, f"the {what} of task {self.name!r}")
        if not all_finite(numbers.reshape(-1)):
            raise InputError(f"the {what} of task {self.name!r} is not finite")
        return numbers
