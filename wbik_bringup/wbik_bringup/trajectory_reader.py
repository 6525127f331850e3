"""Decode a stream of JointTrajectory messages quickly."""

from typing import Any

from rclpy.serialization import deserialize_message
from trajectory_msgs.msg import JointTrajectory

from wbik_ros.messages import AFTER_POSITIONS


class TrajectoryReader:
    """A message that differs from the last in its positions alone reuses that one."""

    def __init__(self) -> None:
        self._message: Any = None
        self._rest, self._positions = b"", slice(0, 0)

    def __call__(self, data: bytes) -> Any:
        span = self._positions
        if span.stop and data[: span.start] + data[span.stop :] == self._rest:
            memoryview(self._message.points[0].positions).cast("B")[:] = data[span]
            return self._message
        message = self._message = deserialize_message(data, JointTrajectory)
        positions = bytes(message.points[0].positions) if len(message.points) == 1 else b""
        span = slice(len(data) - AFTER_POSITIONS - len(positions), len(data) - AFTER_POSITIONS)
        found = any(positions[-4:]) and data[span.start : span.stop + 12] == positions + bytes(12)  # zeros fit anywhere
        self._rest, self._positions = data[: span.start] + data[span.stop :], span if found else slice(0, 0)
        return message
