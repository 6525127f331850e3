"""From messages to the core's types. Only fields are read, so messages from a bag do as well as rclpy's."""

from collections.abc import Sequence
from typing import Any

from wbik_core.arrays import Array
from wbik_core.collision.obstacles import SHAPE_NAMES, make_obstacle
from wbik_core.control.goals import Goal
from wbik_core.control.surroundings import ObstacleChange
from wbik_core.errors import InputError
from wbik_core.transforms import make_pose

_SET, _REMOVE, _REMOVE_ALL = range(3)  # the actions of an Obstacle


def seconds(time: Any) -> float:
    """The seconds of a Time or a Duration."""
    return float(time.sec + 1e-9 * time.nanosec)


def xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def xyzw(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.x, quaternion.y, quaternion.z, quaternion.w


def pose_matrix(pose: Any, what: str = "the pose") -> Array:
    """A Pose as a checked 4x4 array."""
    return make_pose(xyz(pose.position), xyzw(pose.orientation), what=what)


def transform_matrix(transform: Any, what: str = "the transform") -> Array:
    """A Transform as a checked 4x4 array."""
    return make_pose(xyz(transform.translation), xyzw(transform.rotation), what=what)


def pose_goal(task: str, message: Any) -> Goal:
    """The `Goal` of a PoseStamped."""
    header, pose = message.header, message.pose
    return Goal(task, xyz(pose.position), xyzw(pose.orientation), header.frame_id, stamp=seconds(header.stamp))


def point_goal(task: str, message: Any) -> Goal:
    """The `Goal` of a PointStamped."""
    return Goal(task, xyz(message.point), frame=message.header.frame_id, stamp=seconds(message.header.stamp))


def twist_goal(task: str, message: Any) -> Goal:
    """From a TwistStamped."""
    header, twist = message.header, (*xyz(message.twist.linear), *xyz(message.twist.angular))
    return Goal(task, frame=header.frame_id, twist=twist, stamp=seconds(header.stamp))


def posture_goal(task: str, message: Any) -> Goal:
    """The `Goal` of a JointState."""
    positions, velocities = _by_name(message.name, message.position, message.velocity)
    return Goal(task, joints=positions, joint_velocities=velocities, stamp=seconds(message.header.stamp))


def task_goal(message: Any, outer_header: Any) -> Goal:
    """The `Goal` of a TaskGoal, with the header of its array."""
    twist = (*xyz(message.twist.linear), *xyz(message.twist.angular))
    positions, velocities = _by_name(message.joint_names, message.joint_positions, message.joint_velocities)
    return Goal(
        message.task,
        xyz(message.pose.position),
        xyzw(message.pose.orientation),
        frame=message.header.frame_id or outer_header.frame_id,
        twist=twist if any(twist) else None,
        joints=positions,
        joint_velocities=velocities,
        values=list(message.values) or None,
        stamp=seconds(message.header.stamp) or seconds(outer_header.stamp),
        lifetime=seconds(message.lifetime),
        action=message.action,
    )


def obstacle_change(message: Any, outer_header: Any) -> ObstacleChange:
    """From an Obstacle, and the header of its array."""
    if message.action not in (_SET, _REMOVE, _REMOVE_ALL) or message.shape >= len(SHAPE_NAMES):
        raise InputError(f"unknown action {message.action} or shape {message.shape}")
    if message.action != _REMOVE_ALL and not message.name:
        raise InputError("it has no name")
    if message.action != _SET:
        return ObstacleChange(message.name if message.action == _REMOVE else "")
    obstacle = make_obstacle(
        SHAPE_NAMES[message.shape],
        message.dimensions,
        pose=pose_matrix(message.pose),
        attached_to=message.attached_to or None,
        touch_links=tuple(message.touch_links),
    )
    return ObstacleChange(message.name, obstacle, message.header.frame_id or outer_header.frame_id)


def _by_name(
    names: Sequence[str], positions: Sequence[float], velocities: Sequence[float]
) -> tuple[dict[str, float], dict[str, float]]:
    if len(positions) != len(names) or len(velocities) not in (0, len(names)):
        raise InputError(f"it has {len(names)} names, {len(positions)} positions and {len(velocities)} velocities")
    return dict(zip(names, positions, strict=True)), dict(zip(names, velocities, strict=False))
