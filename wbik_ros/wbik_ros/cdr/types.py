"""Names of the message types that wbik handles as bytes, and the parts that they share."""

import struct
from typing import NamedTuple

JOINT_STATE = "sensor_msgs/msg/JointState"
PLANNING_SCENE = "moveit_msgs/msg/PlanningScene"
STATUS = "wbik_msgs/msg/Status"
STRING = "std_msgs/msg/String"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
FORWARD = "std_msgs/msg/Float64MultiArray"  # the command of a forward position controller

LITTLE_ENDIAN = b"\0\1"  # the start of the encapsulation header
MAX_SPARE = 16  # bytes that rclpy leaves at the end of a message, and four for each empty array
TIME = struct.Struct("<iI")  # a Time or a Duration: seconds and nanoseconds


class TimeFields(NamedTuple):
    """The fields of a Time or a Duration."""

    sec: int
    nanosec: int


class SerializedMessage(NamedTuple):
    """A message's type name and its CDR bytes."""

    type: str
    data: bytes


def type_name(message: object) -> str:
    """The type name of an rclpy message, such as "std_msgs/msg/String"."""
    return f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
