"""A model of ros2_control's joint_trajectory_controller: which messages it accepts, and how it follows them."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from wbik_core.kernels.jit import Array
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
    """Each message replaces the last, and starts from the last command (`interpolate_from_desired_state`).

    It interpolates linearly, as the real one does for points with positions only.
    """

    def __init__(self, joints: Sequence[str], positions: Array) -> None:
        self.joints = list(joints)
        self._times, self._points = [0.0], [positions.copy()]

    def receive(self, message: Any, now: float) -> str:
        """Take a JointTrajectory. Returns why it is rejected, or nothing."""
        if reason := rejection(message, self.joints, now):
            return reason
        names, start = list(message.joint_names), seconds(message.header.stamp) or now
        order = slice(None) if names == self.joints else [names.index(joint) for joint in self.joints]
        self._times, self._points = [now], [self.sample(now)]
        for point in message.points:
            if (time := start + seconds(point.time_from_start)) >= now:
                self._times.append(time)
                self._points.append(np.array(point.positions)[order])
        return ""

    def set(self, positions: Array) -> None:
        """Go there at once, as a forward controller does."""
        self._times, self._points = [0.0], [positions]

    def sample(self, now: float) -> Array:
        times, points = self._times, self._points
        if (after := bisect_right(times, now)) in (0, len(times)):
            return points[max(after - 1, 0)]
        share = (now - times[after - 1]) / (times[after] - times[after - 1])
        return np.asarray(points[after - 1] + share * (points[after] - points[after - 1]))
