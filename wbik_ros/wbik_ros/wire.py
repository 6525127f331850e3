"""Messages as they go over the wire: the names of their types, and their bytes. No ROS is needed here."""

from typing import NamedTuple

import numpy as np

JOINT_STATE = "sensor_msgs/msg/JointState"
STATUS = "wbik_msgs/msg/Status"
STRING = "std_msgs/msg/String"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
FORWARD = "std_msgs/msg/Float64MultiArray"


class Received(NamedTuple):
    type: str
    data: bytes


def point_layout(joints: int) -> np.dtype:
    """A JointTrajectoryPoint of positions alone in CDR, from its first position to the next point's.

    `empty` has the lengths of its other arrays, and `next` that of the next point's positions: the last lacks it.
    """
    return np.dtype([("positions", "<f8", (joints,)), ("empty", "<u4", (3,)), ("time", "<u4", (2,)), ("next", "<u4")])


def type_name(message: object) -> str:
    """Of an rclpy message."""
    return f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
