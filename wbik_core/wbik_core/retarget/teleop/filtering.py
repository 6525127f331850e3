"""Filter a tracker's poses and keypoints, and tell when it has lost them."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.retarget.hands.keypoints import wrist_axes
from wbik_core.retarget.parts import length
from wbik_core.transforms import displaced, displacement

BANDWIDTH = 12.0  # rad/s, at rest
PER_SPEED = np.array([100.0, 20.0])  # what each m/s, and each rad/s, adds to it
PER_SURPRISE = np.array([1500.0, 300.0])  # the same for each metre, and each radian, off the prediction
JUMP, JUMP_SPEED = np.array([0.04, 0.4]), np.array([3.0, 15.0])  # off the prediction, no hand is: at once, and a second
SETTLING = 4  # samples after a loss before the pose is trusted
MISSED, LEAST_SILENCE = 3.5, 0.04  # a tracker is lost after this many of its periods, and never in fewer seconds
HORIZON = 0.05  # seconds over which a pose is extrapolated at most
SAME_TIME = 1e-3  # seconds within which a second sample is passed over
FINGER_BANDWIDTH, FINGER_PER_SURPRISE = 20.0, 4000.0


class Track:
    """The timing of one stream from a tracker.

    Args:
        timeout: Seconds by which a sample may be late, and the longest silence that is no loss.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout, self._period, self._count = timeout, timeout, 0
        self._time = self._arrived = -math.inf
        self.losses = 0

    def lose(self) -> None:
        self._count, self.losses = 0, self.losses + 1

    def is_live(self, now: float) -> bool:
        return self._count >= SETTLING and not self._is_silent(now)

    def _is_silent(self, now: float) -> bool:
        return now - self._arrived > min(self._timeout, max(MISSED * self._period, LEAST_SILENCE))

    def _advance(self, now: float, stamp: float | None) -> float | None:
        """Count a sample. Returns the seconds since the last, or None to pass it over."""
        time = min(stamp, now) if stamp else now
        if now - time > self._timeout:
            raise InputError(f"it is {1e3 * (now - time):.0f} ms late")
        if (dt := time - self._time) < 0:
            raise InputError("it is older than the one before")
        if dt < SAME_TIME:
            return None
        if self._count and self._is_silent(now):
            self.lose()
        if dt < self._timeout:  # it rises at once, so that a tracker that sends in bursts is not lost between them
            self._period = max(now - self._arrived, 0.9 * self._period + 0.1 * dt)
        self._time, self._arrived, self._count = time, now, self._count + 1
        return dt


class PoseFilter(Track):
    """A critically damped alpha-beta filter whose bandwidth grows with speed. It does not lag a steady motion."""

    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self._pose, self._twist = np.eye(4), np.zeros(6)

    def add(self, now: float, pose: Array, stamp: float | None = None) -> None:
        if (dt := self._advance(now, stamp)) is None:
            return
        if self._count > 1:
            expected = displaced(self._pose, self._twist * dt)
            surprise = displacement(expected, pose).reshape(2, 3)
            if (length(surprise) < JUMP + JUMP_SPEED * dt).all():
                rate = BANDWIDTH + PER_SPEED * length(self._twist.reshape(2, 3)) + PER_SURPRISE * length(surprise)
                pole, n = np.exp(-rate * dt)[:, None], self._count  # the first samples are fitted by least squares
                alpha, beta = (
                    np.maximum(1 - pole**2, (4 * n - 2) / (n * n + n)),
                    np.maximum((1 - pole) ** 2, 6 / (n * n + n)),
                )
                self._pose = displaced(expected, (alpha * surprise).ravel())
                self._twist = self._twist + (beta * surprise).ravel() / dt
                return
            self.lose()
            self._count = 1
        self._pose, self._twist = pose, np.zeros(6)

    def at(self, now: float, ahead: float = 0.0) -> Array:
        """The pose predicted for now, and then `ahead` seconds on."""
        return displaced(self._pose, self._twist * (min(now - self._time, HORIZON) + ahead))


class KeypointFilter(Track):
    """A low-pass filter of a hand's shape, whose bandwidth grows with each keypoint's motion."""

    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self.keypoints = np.zeros((21, 3))

    def add(self, now: float, keypoints: Array, stamp: float | None = None) -> None:
        if (dt := self._advance(now, stamp)) is None:
            return
        surprise = keypoints @ wrist_axes(keypoints, "right") - self.keypoints
        if self._count > 1 and length(surprise).max() > JUMP[0] + JUMP_SPEED[0] * dt:
            self.lose()
            self._count = 1
        rate = FINGER_BANDWIDTH + FINGER_PER_SURPRISE * length(surprise)[:, None]
        self.keypoints = self.keypoints + surprise * (-np.expm1(-rate * dt) if self._count > 1 else 1.0)
