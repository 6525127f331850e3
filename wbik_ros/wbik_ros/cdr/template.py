"""The byte layout of a message that carries joint positions.

Serializing joint names costs more than a control tick. In a stream of messages only the stamp, the positions and
the points' times change, so those are read or written in place and all other bytes are reused.

In CDR, a string is its length and its bytes with a final zero, and a sequence is its length and its items. Each
number is aligned to its own size, counted from the end of the four-byte encapsulation header.
"""

import struct
from collections.abc import Iterable, Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_ros.cdr.types import FORWARD, JOINT_STATE, LITTLE_ENDIAN, TIME, TRAJECTORY


def packed_times(seconds: Iterable[float]) -> Array:
    """Durations as 64-bit integers, whose lower halves are the seconds and upper halves the nanoseconds."""
    nanoseconds = [round(time * 1e9) for time in seconds]
    return np.array([time % 10**9 << 32 | time // 10**9 & 0xFFFFFFFF for time in nanoseconds], np.int64)


class MessageTemplate:
    """A serialized JointState, JointTrajectory or Float64MultiArray whose only arrays of numbers are positions.

    Args:
        message_type: `JOINT_STATE`, `TRAJECTORY` or `FORWARD`.
        names: The joints, in order.
        points: The number of a trajectory's points.
        frame: The header's frame_id.

    Attributes:
        position_offsets: The byte offset of each point's first position.
        time_offsets: The byte offset of each point's time_from_start.
    """

    def __init__(self, message_type: str, names: Sequence[str], points: int = 1, frame: str = "") -> None:
        self.names, self._stamped = list(names), message_type != FORWARD
        self.position_offsets: list[int] = []
        self.time_offsets: list[int] = []
        self._data, self._fixed = bytearray(LITTLE_ENDIAN + bytes(2)), bytearray(b"\xff\xff\0\0")
        if self._stamped:
            self._add_variable(TIME.size)
            self._add_string(frame)
            self._add_lengths(len(names))
            for name in names:
                self._add_string(name)
        else:
            self._add_lengths(0, 0)  # layout.dim and layout.data_offset
        if message_type == TRAJECTORY:
            self._add_lengths(points)
        for _ in range(points):
            self._add_lengths(len(names))
            self.position_offsets.append(self._add_variable(8 * len(names), alignment=8))
            if message_type == TRAJECTORY:
                self._add_lengths(0, 0, 0)  # velocities, accelerations and effort
                self.time_offsets.append(self._add_variable(TIME.size))
        self._size, self._mask = len(self._fixed), np.frombuffer(bytes(self._fixed), np.uint8)
        self._expected = bytes(self._data)
        if message_type == JOINT_STATE:
            self._add_lengths(0, 0)  # velocity and effort, which `matches` does not compare
        first, stride = self.position_offsets[0], 8 * len(names) + 24
        self._positions: Array = np.ndarray((points, len(names)), "<f8", self._data, first, (stride, 8))
        if self.time_offsets:
            self._times = np.ndarray((points,), "<i8", self._data, self.time_offsets[0], (stride,))

    def matches(self, data: bytes) -> bool:
        """Whether a message has this layout and these names. Padding is ignored, since it may hold anything."""
        size = self._size
        return len(data) >= size and (np.frombuffer(data, np.uint8, size) & self._mask).tobytes() == self._expected

    def write(self, positions: Array, stamp: int = 0, times: Array | None = None) -> bytes:
        """Serialize a message.

        Args:
            positions: (points, joints), or (joints,) for one point.
            stamp: The header's stamp, in nanoseconds.
            times: Each point's time_from_start, from `packed_times`.
        """
        data = self._data
        self._positions[...] = positions
        if self._stamped:
            TIME.pack_into(data, 4, *divmod(stamp, 10**9))
        if times is not None:
            self._times[...] = times
        return bytes(data)

    def _add_variable(self, size: int, alignment: int = 4) -> int:
        """Append padding and `size` bytes that differ between messages. Returns the offset of those bytes."""
        space = bytes((4 - len(self._data)) % alignment + size)
        self._data += space
        self._fixed += space
        return len(self._data) - size

    def _add_fixed(self, content: bytes) -> None:
        self._add_variable(0)
        self._data += content
        self._fixed += b"\xff" * len(content)

    def _add_lengths(self, *lengths: int) -> None:
        self._add_fixed(struct.pack(f"<{len(lengths)}I", *lengths))

    def _add_string(self, text: str) -> None:
        encoded = text.encode() + b"\0"
        self._add_fixed(struct.pack("<I", len(encoded)) + encoded)
