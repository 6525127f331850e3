"""The options of balancing."""

from dataclasses import dataclass
from numbers import Real

from numpy.typing import ArrayLike

from wbik_core.errors import InputError
from wbik_core.transforms import as_vector


@dataclass(frozen=True, kw_only=True)
class Balance:
    """How `retarget` balances a motion.

    Attributes:
        support_share: The ZMP stays in the support polygon scaled by this. Servos yield, so a robot leans further than
            its plan does, and the default is small. One with a balancing controller of its own can use up to 1.
        servo: The stiffness and the damping that the motion's `commands` are for. By default, `Simulation`'s.
    """

    support_share: float = 0.12
    servo: ArrayLike | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.support_share, Real) and 0 < self.support_share <= 1):
            raise InputError(f"the support share must be above 0 and at most 1, not {self.support_share!r}")
        if self.servo is not None:
            stiffness, damping = as_vector(self.servo, 2, "the servos' stiffness and damping").tolist()
            if stiffness <= 0 or damping < 0:
                raise InputError("the servos' stiffness must be above zero, and their damping zero or more")
            object.__setattr__(self, "servo", (stiffness, damping))
