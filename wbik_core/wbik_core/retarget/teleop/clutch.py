"""Couple a robot's hand to an operator's without a jump."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.parts import length
from wbik_core.transforms import displaced, displacement

GLIDE_SPEEDS = np.array([0.25, 1.0])  # m/s and rad/s: the mean speeds at which a difference is taken up
SHORTEST_GLIDE = 0.3  # seconds
FAR = np.array([0.2, 1.2])  # metres and radians: a hand that is found again farther off is engaged anew


class Clutch:
    """Maps the operator's wrist to the tool: the position plus a shift, and the rotation times a grip.

    Whenever it takes hold, the tool stays where it is. What then differs from the mapping is taken up by a glide.

    Args:
        grip: The 3x3 rotation of a fixed mapping, which has no shift. Without it, each engagement makes its own.
    """

    def __init__(self, grip: Array | None) -> None:
        self._fixed, self._shift, self._grip = grip is not None, np.zeros(3), np.eye(3) if grip is None else grip
        self._difference, self._began, self._duration = np.zeros(6), 0.0, SHORTEST_GLIDE

    def take_hold(self, now: float, wrist: Array, tool: Array, *, anew: bool) -> None:
        """Begin to follow `wrist` from `tool`. Unless `anew`, it returns to the last mapping if that is near."""
        far = (length(displacement(self._mapped(wrist), tool).reshape(2, 3)) > FAR).any()
        if (anew or far) and not self._fixed:
            self._shift, self._grip = tool[:3, 3] - wrist[:3, 3], wrist[:3, :3].T @ tool[:3, :3]
        self._difference, self._began = displacement(self._mapped(wrist), tool), now
        self._duration = max(SHORTEST_GLIDE, *length(self._difference.reshape(2, 3)) / GLIDE_SPEEDS)

    def tool(self, now: float, wrist: Array) -> Array:
        left = 1 - (now - self._began) / self._duration
        return (
            displaced(self._mapped(wrist), self._difference * left**2 * (3 - 2 * left))
            if left > 0
            else self._mapped(wrist)
        )

    def _mapped(self, wrist: Array) -> Array:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = wrist[:3, :3] @ self._grip, wrist[:3, 3] + self._shift
        return pose
