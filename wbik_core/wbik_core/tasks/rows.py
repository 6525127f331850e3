"""The protocol by which tasks and constraints give a solver their errors and Jacobians."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from wbik_core import kernels
from wbik_core.arrays import Array
from wbik_core.attributes import Configurable, flag_setting, number_setting, positive_setting
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot


class Slot(NamedTuple):
    """The part of a solver's arrays that belongs to one task or constraint."""

    record: Any  # of `kernels.rows.table.TASK`
    info: Array  # its rows, of `kernels.rows.table.ROW`
    jacobian: Array  # (rows, nv)
    target: Array  # record["target"]


class Rows(Configurable):
    """Rows of a least-squares problem: an error e(q) of shape (rows,), and the Jacobian -de/dq of shape (rows, nv).

    In Python, a subclass defines `error` and `jacobian`. A compiled one names its kernel as `kind`, and defines
    `rows` and `describe`. Should a subclass of that define `error` or `jacobian`, solvers call those instead.
    """

    kind: ClassVar[str | None] = None  # a key of `kernels.rows.registry.KERNELS`
    constant_jacobian: ClassVar[bool] = False  # `describe` writes it, and not the kernel
    cartesian: ClassVar[bool] = False  # it is a position, a rotation or both, whose direction is kept at the limits
    places_link: ClassVar[bool] = False  # it is the position or the pose of a link
    one_sided: ClassVar[bool] = False  # an inequality: a row is met while its error is zero or less
    preference: ClassVar[bool] = False  # it may fall short without being out of reach
    default_gain: ClassVar[float] = math.inf
    _noun: ClassVar[str]
    _in_solver = False
    _target: Any = None  # only a task has these two
    _velocity: Array | None = None

    gain = number_setting(0)
    max_speed = positive_setting()
    max_angular_speed = positive_setting()
    tolerance = positive_setting()
    angular_tolerance = positive_setting()
    enabled = flag_setting()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.preference = cls.yields = vars(cls).get("yields", cls.preference)  # type: ignore[attr-defined]  # its first name

    def __init__(
        self,
        *,
        name: str | None = None,
        gain: float | None = None,
        max_speed: float = math.inf,
        max_angular_speed: float = math.inf,
        tolerance: float = 1e-4,
        angular_tolerance: float = 1e-3,
        enabled: bool = True,
    ) -> None:
        self.name = name or type(self).__name__
        self.gain, self.enabled = self.default_gain if gain is None else gain, enabled
        self.max_speed, self.max_angular_speed = max_speed, max_angular_speed
        self.tolerance, self.angular_tolerance = tolerance, angular_tolerance

    @property
    def name(self) -> str:
        """What statuses call it. It is fixed once a solver has it."""
        return self._name

    @name.setter
    def name(self, value: str) -> None:
        if self._in_solver and value != self._name:
            raise InputError(f"{self._label()} cannot be renamed, since a solver knows it by that name")
        self._name: str = value

    def error(self, robot: Robot, q: Array) -> Array:
        """How far it still has to move, target minus current: shape (rows,)."""
        return self._evaluate(robot, q, "error")[0]

    def jacobian(self, robot: Robot, q: Array) -> Array:
        """The derivative of the current value, which is minus that of the error: shape (rows, nv)."""
        return self._evaluate(robot, q, "jacobian")[1]

    def rows(self, robot: Robot, q: Array) -> tuple[int, int]:
        """How many rows the error has: those that are no angles, then the angles."""
        return np.size(self.error(robot, q)), 0

    def describe(self, robot: Robot, slot: Slot) -> None:
        """Write the kernel's arguments. Row weights start at 1, and zero masks a row."""

    def _label(self) -> str:
        return f"{self._noun} {self.name!r}"

    def _runs_in_python(self) -> bool:
        return self.kind is None or self._overrides(Rows, "error", "jacobian")

    def _overrides(self, base: type, *names: str) -> bool:
        """Whether one of these methods is another than that of `base`."""
        methods = {name: method for name in names if callable(method := getattr(self, name))}
        return any(getattr(method, "__func__", None) is not getattr(base, name) for name, method in methods.items())

    def _write_arguments(self, robot: Robot, q: Array, slot: Slot) -> None:
        """All that the kernel needs for one evaluation at q."""
        self.describe(robot, slot)

    def _evaluate(self, robot: Robot, q: Array, method: str) -> tuple[Array, Array]:
        """The kernel's error and Jacobian, without the rows that are masked."""
        if self.kind is None:
            raise NotImplementedError(f"{type(self).__name__} must define {method}(robot, q)")
        q = robot.checked(q)
        linear, angular = self.rows(robot, q)
        count, records = linear + angular, np.zeros(1, kernels.TASK)
        table = kernels.new_row_table(count, robot.nv)
        records["kind"], records["split"], records["stop"] = kernels.kernel_index(self.kind), linear, count
        records["keeps_jacobian"], table.info["weight"] = True, 1.0
        self._write_arguments(robot, q, Slot(records[0], table.info, table.jacobian[:count], records["target"][0]))
        kernels.evaluate_one(robot.tree, robot.placement(q), q, records, table)
        used = np.flatnonzero(table.info["weight"] > 0)
        return table.error[used], table.jacobian[used]
