"""The base class of all constraints."""

from typing import Any, ClassVar

import numpy as np

from wbik_core.arrays import Array
from wbik_core.attributes import refusing
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Rows


@refusing("a constraint holds above every task", ("priority", "weight"))
class Constraint(Rows):
    """Inequalities that hold above every task. Subclass it and write `margin` and `jacobian` for your own.

    An approach to the boundary slows at `gain`, and a start outside comes back at that rate. A constraint
    never makes a step fail: where the limits leave no way to keep it, the step comes as near as it can.

    Args:
        name: What the status calls it.
        gain: In 1/s.
        max_speed: A cap on how fast it comes back, in the margin's unit a second.
        tolerance: The violation under which the status counts it as met.
        enabled: Whether it is on.
    """

    one_sided: ClassVar[bool] = True
    default_gain: ClassVar[float] = 20.0
    takes_goals: ClassVar[bool] = False
    _noun = "constraint"

    def __new__(cls, *_: Any, **__: Any) -> Any:
        """The options have their defaults even if a subclass's constructor does not call this one's."""
        Rows.__init__(constraint := super().__new__(cls))
        return constraint

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def margin(self, robot: Robot, q: Array) -> Array:
        """The values that must stay at zero or more: shape (m,). `jacobian` is their derivative, of shape (m, nv)."""
        return -self._evaluate(robot, q, "margin")[0]

    def error(self, robot: Robot, q: Array) -> Array:
        """Minus the margin."""
        return -np.asarray(self.margin(robot, q), dtype=float)

    def hold(self) -> None:
        """Does nothing, so that a loop over tasks and constraints can call it: a constraint has no target."""

    def current(self, robot: Robot, q: Array) -> None:
        """None, as for a task that has no target."""

    def _runs_in_python(self) -> bool:
        return self.kind is None or self._overrides(Constraint, "margin", "error", "jacobian")
