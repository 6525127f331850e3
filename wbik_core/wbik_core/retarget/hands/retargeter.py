"""Retarget a human hand to a robot's, a frame at a time."""

import math

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.retarget.hands.anatomy import HandAnatomy
from wbik_core.retarget.hands.fingers import FingerFit
from wbik_core.retarget.hands.gripper import GripperFit
from wbik_core.retarget.hands.keypoints import as_keypoints


class HandRetargeter:
    """Turns a human hand's keypoints into the joint positions of a robot's hand or gripper.

    The fingers are found from the tree under `wrist`. The human's hand is scaled to the robot's in every frame, so
    nothing is calibrated, and a left hand may lead a right one. Fingertips follow the human's, a pinch closes until
    the fingers touch, and fingers do not overlap. A gripper follows the distance from the thumb to the index finger.

    Args:
        robot: A `Robot`, a model's path or an example robot's name. Locked joints stay where they are.
        wrist: The link that carries all the fingers.

    Attributes:
        joint_names: The joints that `step` moves. Mimic joints follow them, as `robot.joint_positions` tells.
        fingertips: The last link of each finger and the tip's position in it; the thumb first, then from the index on.
        side: "left" or "right"; None for a gripper.
    """

    def __init__(self, robot: Robot | PathLike, wrist: str) -> None:
        hand = HandAnatomy(robot if isinstance(robot, Robot) else Robot.from_urdf(robot), wrist)
        self._fit = fit = GripperFit(hand) if hand.is_gripper else FingerFit(hand)
        self._free, self._rest, self._limits = np.flatnonzero(hand.free), hand.rest, hand.bounds()
        self._speeds, self._narrowed = hand.robot.limits.velocity, False
        self.joint_names = [hand.robot.joint_names[index] for index in self._free]
        self.side = fit.palm.side if isinstance(fit, FingerFit) else None
        self.fingertips = {
            finger.link: finger.tip @ hand.robot.frame(finger.link).offset[:3, :3]
            for finger in (fit.palm.fingers if isinstance(fit, FingerFit) else hand.fingers)
        }

    def reset(self, joints: dict[str, float] | None = None) -> None:
        """Start from these joint positions, moved inside their limits, and from the default ones for the rest."""
        q = self._rest.copy()
        q[self._free] = [
            (joints or {}).get(name, q[index]) for name, index in zip(self.joint_names, self._free, strict=True)
        ]
        if not np.isfinite(q).all():
            raise InputError("the hand's joint positions are not finite")
        self._fit.q[:] = np.clip(q, *self._limits)

    def step(
        self, keypoints: ArrayLike, dt: float | None = None, *, max_velocity: float = math.inf
    ) -> dict[str, float]:
        """The joint positions for the next frame, inside their limits. A frame that is refused changes nothing.

        Args:
            keypoints: (21, 3) as MediaPipe's, (25, 3) as WebXR's or (26, 3) as OpenXR's; in metres, in any frame.
            dt: Seconds since the last frame. With it, the joints keep to their velocity limits.
            max_velocity: With `dt`, a further cap on every joint's speed.
        """
        points = as_keypoints(keypoints)
        self._bound(dt, max_velocity)
        self._fit.fit(points)
        return self._positions()

    def close(self, closure: float, dt: float | None = None, *, max_velocity: float = math.inf) -> dict[str, float]:
        """A gripper's joint positions from 0, open, to 1, closed, as a trigger gives it. The rest is as in `step`."""
        if not (isinstance(self._fit, GripperFit) and 0 <= closure <= 1):
            raise InputError("only a gripper closes without keypoints, and by a number from 0 to 1")
        self._bound(dt, max_velocity)
        self._fit.open(1 - closure)
        return self._positions()

    def _bound(self, dt: float | None, max_velocity: float) -> None:
        fit = self._fit
        if dt is not None:
            if not (0 < dt < math.inf and max_velocity > 0):
                raise InputError(f"dt and max_velocity must be above zero, not {dt} and {max_velocity}")
            reach = np.minimum(self._speeds, max_velocity) * dt
            fit.bounds[:] = np.clip([fit.q - reach, fit.q + reach], *self._limits)
        elif self._narrowed:
            fit.bounds[:] = self._limits
        self._narrowed = dt is not None

    def _positions(self) -> dict[str, float]:
        return dict(zip(self.joint_names, self._fit.q[self._free].tolist(), strict=True))
