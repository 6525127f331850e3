"""Decode a stream of JointTrajectory messages quickly."""

import struct
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from trajectory_msgs.msg import JointTrajectory

from wbik_ros.wire import point_layout

_STAMP = struct.Struct("<4xiI").unpack_from


class TrajectoryReader:
    """A message that differs from the last in its stamp, times and positions alone reuses that one."""

    def __init__(self) -> None:
        self._message: Any = None
        self._head: bytes | None = None  # from after the stamp to the first position
        self._layout, self._size = point_layout(0), 0

    def __call__(self, data: bytes) -> Any:
        if (points := self._points(data)) is None:
            message = self._message = deserialize_message(data, JointTrajectory)
            self._layout, self._size = point_layout(len(message.joint_names)), len(data)
            start = len(data) + 4 - len(message.points) * self._layout.itemsize
            plain = all(len(point.positions) == len(message.joint_names) > 0 for point in message.points)
            self._head = data[12:start] if plain and message.points and data[:2] == b"\0\1" else None
            if (points := self._points(data)) is None or points["positions"][0].tobytes() != bytes(
                message.points[0].positions
            ):
                self._head = None
            return message
        stamp = self._message.header.stamp
        stamp.sec, stamp.nanosec = _STAMP(data)
        for point, positions, time in zip(
            self._message.points, points["positions"], points["time"].tolist(), strict=True
        ):
            memoryview(point.positions)[:] = positions.data.cast("B").cast("d")
            point.time_from_start.sec, point.time_from_start.nanosec = time
        return self._message

    def _points(self, data: bytes) -> Any:
        """The points, if the message is laid out as the last was and they have positions only."""
        head, joints = self._head, self._layout["positions"].shape[0]
        if head is None or len(data) != self._size or not data.startswith(head, 12):
            return None
        points = np.frombuffer(data[12 + len(head) :] + struct.pack("<I", joints), self._layout)
        counted = head.endswith(struct.pack("<I", joints)) or head[:-4].endswith(struct.pack("<I", joints))
        sound = counted and (points["next"] == joints).all() and points["time"].max() < 10**9
        return points if sound and not points["empty"].any() else None
