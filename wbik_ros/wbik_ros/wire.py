"""Messages as they go over the wire: the names of their types, and their bytes. No ROS is needed here."""

from typing import NamedTuple

JOINT_STATE = "sensor_msgs/msg/JointState"
STATUS = "wbik_msgs/msg/Status"
STRING = "std_msgs/msg/String"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
FORWARD = "std_msgs/msg/Float64MultiArray"


class Received(NamedTuple):
    type: str
    data: bytes


def type_name(message: object) -> str:
    """Of an rclpy message."""
    return f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
