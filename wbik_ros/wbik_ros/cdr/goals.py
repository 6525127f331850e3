"""Read the goals that are streamed to a controller. rclpy takes longer to build a TaskGoalArray than a step takes.

The results have the messages' own field names. `template.py` has the rules of CDR.
"""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from wbik_ros.cdr.types import LITTLE_ENDIAN, MAX_SPARE, TIME, TimeFields

_LENGTH = struct.Struct("<I")


class Header(NamedTuple):
    """The fields of a Header."""

    stamp: TimeFields
    frame_id: str


class Vector(NamedTuple):
    """The fields of a Point, a Vector3 or a Quaternion."""

    x: float
    y: float
    z: float
    w: float = 0.0


class Pose(NamedTuple):
    """The fields of a Pose."""

    position: Vector
    orientation: Vector


class Twist(NamedTuple):
    """The fields of a Twist."""

    linear: Vector
    angular: Vector


class Stamped(NamedTuple):
    """The fields of a PoseStamped, a PointStamped or a TwistStamped."""

    header: Header
    pose: Pose | None = None
    point: Vector | None = None
    twist: Twist | None = None


class TaskGoal(NamedTuple):
    """The fields of a TaskGoal."""

    header: Header
    task: str
    action: int
    pose: Pose
    twist: Twist
    joint_names: list[str]
    joint_positions: Sequence[float]
    joint_velocities: Sequence[float]
    values: Sequence[float]
    lifetime: TimeFields


class Contact(NamedTuple):
    """The fields of a Contact."""

    link: str
    active: bool


class TaskGoalArray(NamedTuple):
    """The fields of a TaskGoalArray."""

    header: Header
    goals: list[TaskGoal]
    contacts: list[Contact]


class _Cursor:
    """Reads one field after another. Past the end it raises an IndexError or a struct.error."""

    __slots__ = ("at", "data")

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 4

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def length(self) -> int:
        self.at = (self.at + 7) & -4
        return _LENGTH.unpack_from(self.data, self.at - 4)[0]  # type: ignore[no-any-return]

    def time(self) -> TimeFields:
        self.at = (self.at + 11) & -4
        return TimeFields(*TIME.unpack_from(self.data, self.at - 8))

    def text(self) -> str:
        size = self.length()
        self.at = end = self.at + size
        if not size or self.data.find(0, end - size, end) != end - 1:
            raise ValueError("a string does not end at its first zero")
        return self.data[end - size : end - 1].decode()

    def numbers(self, count: int) -> tuple[float, ...]:
        if not count:
            return ()
        start = self.at + (4 - self.at) % 8
        self.at = start + 8 * count
        return struct.unpack_from(f"<{count}d", self.data, start)

    def header(self) -> Header:
        return Header(self.time(), self.text())

    def pose(self) -> Pose:
        values = self.numbers(7)
        return Pose(Vector(*values[:3]), Vector(*values[3:]))

    def twist(self) -> Twist:
        values = self.numbers(6)
        return Twist(Vector(*values[:3]), Vector(*values[3:]))

    def task_goal(self) -> TaskGoal:
        start = self.header(), self.text(), self.byte(), self.pose(), self.twist()
        names = [self.text() for _ in range(self.length())]
        arrays = self.numbers(self.length()), self.numbers(self.length()), self.numbers(self.length())
        return TaskGoal(*start, names, *arrays, self.time())

    def task_goals(self) -> TaskGoalArray:
        header, goals = self.header(), [self.task_goal() for _ in range(self.length())]
        return TaskGoalArray(header, goals, [Contact(self.text(), bool(self.byte())) for _ in range(self.length())])


_READERS: dict[str, Callable[[_Cursor], Any]] = {
    "geometry_msgs/msg/PoseStamped": lambda cursor: Stamped(cursor.header(), cursor.pose()),
    "geometry_msgs/msg/PointStamped": lambda cursor: Stamped(cursor.header(), point=Vector(*cursor.numbers(3))),
    "geometry_msgs/msg/TwistStamped": lambda cursor: Stamped(cursor.header(), twist=cursor.twist()),
    "wbik_msgs/msg/TaskGoalArray": _Cursor.task_goals,
}


def goal_reader(message_type: str, decode: Callable[[bytes], Any]) -> Callable[[bytes], Any]:
    """A quicker `decode`, for the types that have one. It leaves a big-endian or malformed message to `decode`."""
    return partial(_read, _READERS[message_type], decode) if message_type in _READERS else decode


def _read(read: Callable[[_Cursor], Any], decode: Callable[[bytes], Any], data: bytes) -> Any:
    if data[:2] != LITTLE_ENDIAN:
        return decode(data)
    try:
        message = read(cursor := _Cursor(bytes(data)))
    except (IndexError, ValueError, struct.error):
        return decode(data)
    return message if len(data) - cursor.at < MAX_SPARE + cursor.at // 4 else decode(data)
