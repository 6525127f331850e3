"""A model of ros2_control's joint_trajectory_controller: which messages it accepts, and how it follows them."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_ros.conversions import seconds

AT_REST = 1.2e-7  # the largest velocity that a last point may have


def rejection(message: Any, joints: Sequence[str], now: float) -> str:
    """Why a Jazzy controller with default settings and a position interface would reject a JointTrajectory."""
    names, points = list(message.joint_names), message.points
    if not names or not points:
        return "joint_names or points is empty"
    if foreign := set(names) - set(joints):
        return f"{min(foreign)} is not one of its joints"
    if len(names) != len(joints) or len(set(names)) != len(names):
        return "it does not name each of the controller's joints once"
    if any(abs(velocity) > AT_REST for velocity in points[-1].velocities):
        return "the last point has a velocity"
    stamp, times = seconds(message.header.stamp), [seconds(point.time_from_start) for point in points]
    if stamp and stamp + times[-1] < now:
        return "the last point is in the past"
    if any(later <= earlier for earlier, later in pairwise(times)):
        return "the times do not increase"
    for point in points:
        if len(point.positions) != len(names) or {len(point.velocities), len(point.accelerations)} - {0, len(names)}:
            return "a point has an array of the wrong length"
        if len(point.effort):
            return "a point has efforts"
    return ""


class TrajectoryController:
    """Follows the real one's update loop, for a position interface and points with positions only.

    The newest message replaces the last at the next cycle, and starts from the last command
    (`interpolate_from_desired_state`). Since Jazzy a cycle commands what is due one period later, while the last
    command is dated at its own cycle. So the first cycle after a message takes a double step towards a first point.

    Args:
        period: Of its cycles, in seconds.
        humble: Command what is due at the cycle's own time, from a last command that is dated then too.
        interpolates: False for `interpolation_method: none`.

    Attributes:
        speed_scaling: Slows its time within one message.
    """

    def __init__(
        self, joints: Sequence[str], positions: Array, period: float, *, humble: bool = False, interpolates: bool = True
    ) -> None:
        self.joints, self.speed_scaling = list(joints), 1.0
        self._ahead, self._humble, self._interpolates = 0.0 if humble else period, humble, interpolates
        self._command, self._commanded_at, self._time = positions.copy(), math.nan, 0.0
        self._waiting: tuple[float, list[float], list[Array]] | None = None  # a stamp, offsets and points
        self._times: list[float] = []
        self._points: list[Array] = []

    def receive(self, message: Any, now: float) -> str:
        """Take a JointTrajectory. Returns why it is rejected, or nothing."""
        if reason := rejection(message, self.joints, now):
            return reason
        names, points = list(message.joint_names), message.points
        order = slice(None) if names == self.joints else [names.index(joint) for joint in self.joints]
        offsets = [seconds(point.time_from_start) for point in points]
        self._waiting = seconds(message.header.stamp), offsets, [np.array(point.positions)[order] for point in points]
        return ""

    def set(self, positions: Array) -> None:
        """Go there at the next cycle, as a forward controller does."""
        self._command, self._times = positions, []

    def update(self, now: float) -> Array:
        """One cycle. Returns the command."""
        before = now if self._humble or math.isnan(self._commanded_at) else self._commanded_at
        if self._waiting:
            (stamp, offsets, points), self._waiting, self._time = self._waiting, None, now
            self._times, self._points = [before, *((stamp or now) + each for each in offsets)], [self._command, *points]
        else:
            self._time = now if self._humble else self._time + (now - before) * self.speed_scaling
        if self._times:
            self._command = self._sample(self._time + self._ahead)
        self._commanded_at = now
        return self._command

    def _sample(self, time: float) -> Array:
        times, points = self._times, self._points
        if (after := bisect_right(times, time, lo=1)) == len(times):
            return points[-1]
        if not self._interpolates:
            return points[after if after > 1 else 0]
        share = (time - times[after - 1]) / (times[after] - times[after - 1])
        return np.asarray(points[after - 1] + share * (points[after] - points[after - 1]))
