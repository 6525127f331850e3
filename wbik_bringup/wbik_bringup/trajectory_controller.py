"""A model of ros2_control's joint_trajectory_controller: which messages it accepts, and how it follows them."""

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
        self._times, self._points = np.zeros(1), positions[None].copy()

    def receive(self, message: Any, now: float) -> str:
        """Take a JointTrajectory. Returns why it is rejected, or nothing."""
        if reason := rejection(message, self.joints, now):
            return reason
        order = [list(message.joint_names).index(joint) for joint in self.joints]
        start = seconds(message.header.stamp) or now
        ahead = [(start + seconds(point.time_from_start), np.array(point.positions)[order]) for point in message.points]
        path = [(now, self.sample(now)), *(entry for entry in ahead if entry[0] >= now)]
        self._times, self._points = np.array([time for time, _ in path]), np.array([point for _, point in path])
        return ""

    def set(self, positions: Array) -> None:
        """Go there at once, as a forward controller does."""
        self._times, self._points = np.zeros(1), positions[None]

    def sample(self, now: float) -> Array:
        after = int(np.searchsorted(self._times, now, side="right"))
        if after in (0, len(self._times)):
            return np.asarray(self._points[max(after - 1, 0)])
        share = (now - self._times[after - 1]) / (self._times[after] - self._times[after - 1])
        return np.asarray(self._points[after - 1] + share * (self._points[after] - self._points[after - 1]))
