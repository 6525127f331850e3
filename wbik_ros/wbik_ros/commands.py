"""Serialize a controller's commands. Only their numbers are written at each tick; the rest would cost more."""

import math
import struct
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from wbik_core.arrays import Array
from wbik_core.config.build import Output
from wbik_core.control.schedule import Schedule
from wbik_core.control.status import Command
from wbik_ros.wire import FORWARD, TRAJECTORY, point_layout

HOLD = 1.0  # seconds for which a stamped trajectory stays at its end: one that ends in the past would be rejected
_STAMP = struct.Struct("=iI").pack


class CommandBytes:
    """Writes the messages for one ros2_control controller.

    A trajectory has exactly the controller's joints, and points with positions only. Given a schedule it has a
    point for each of those commands and one that holds the last, and the first one's time as its stamp.
    Else it has one point and a zero stamp.
    Both pass every rule of joint_trajectory_controller in every release.
    """

    def __init__(self, output: Output, serialize: Callable[[Any], bytes] = serialize_message) -> None:
        self.type = Float64MultiArray if output.forward else JointTrajectory
        self.type_name = FORWARD if output.forward else TRAJECTORY
        self._output, self._indices, self._serialize = output, np.array(output.indices), serialize
        self._layouts: dict[int, tuple[bytes, Array]] = {}  # by the number of points: what precedes them, and they

    def __call__(self, command: Command, schedule: Schedule | None = None) -> bytes:
        if self._output.forward:
            return self._layout(1)[0] + command.positions.take(self._indices).tobytes()
        if schedule:
            positions, start = np.concatenate((schedule.positions, command.positions[None])), schedule.times[0]
            stamp, offsets = round(start * 1e9), [time - start for time in (*schedule.times, schedule.times[-1] + HOLD)]
        else:
            positions, stamp, offsets = command.positions[None], 0, [command.duration]
        head, points = self._layout(len(offsets))
        points["positions"] = positions.take(self._indices, axis=1)
        points["time"] = [divmod(round(offset * 1e9), 10**9) for offset in offsets]
        return b"".join((head[:4], _STAMP(*divmod(stamp, 10**9)), head[12:], points.tobytes()[:-4]))

    def _layout(self, count: int) -> tuple[bytes, Array]:
        if count not in self._layouts:
            joints = len(self._indices)
            marker, points = array("d", [math.pi] * joints), np.zeros(count, point_layout(joints))
            points["next"] = joints
            if self._output.forward:
                message = Float64MultiArray(data=marker)
            else:
                message = JointTrajectory(
                    joint_names=self._output.joints, points=[JointTrajectoryPoint(positions=marker)]
                )
            head = bytearray(self._serialize(message).partition(marker.tobytes())[0])
            if not self._output.forward:
                struct.pack_into("=I", head, head.rindex(struct.pack("=II", 1, joints)), count)
            self._layouts[count] = bytes(head), points
        return self._layouts[count]
