"""What the messages about walking do to a controller. No ROS is needed here."""

from typing import Any

from wbik_core.control.controller import Controller
from wbik_core.control.locomotion import level
from wbik_core.control.measurements import heard_at
from wbik_core.errors import InputError
from wbik_core.walking.footsteps import MAX_STEPS, SIDES, Footstep, planar, relative
from wbik_ros.conversions import pose_matrix, seconds, xyzw


def take_velocity(controller: Controller, now: float, message: Any) -> None:
    """A TwistStamped in the robot's heading, whatever its frame. One that arrives after its timeout is refused."""
    settings, twist = controller.settings, message.twist
    with controller.refusing("the walking velocity"):
        if heard_at(now, seconds(message.header.stamp), settings) + settings.walking.velocity_timeout < now:
            raise InputError("it had timed out when it arrived")
    controller.walk_at(now, (twist.linear.x, twist.linear.y, twist.angular.z))


def take_goal(controller: Controller, now: float, message: Any) -> None:
    """A PoseStamped."""
    with controller.refusing("the walk's goal"):
        pose = pose_matrix(message.pose)
    controller.walk_to(now, pose, frame=message.header.frame_id)


def take_footsteps(controller: Controller, now: float, message: Any) -> None:
    """A PoseArray of soles, for the feet in turn. The first is the left foot's if it lies left of the second."""
    with controller.refusing("the footsteps"):
        if not (len(message.poses) == 0 or 2 <= len(message.poses) <= MAX_STEPS):
            raise InputError(f"there must be 2 to {MAX_STEPS}, so that the first two tell the sides; or none, to stop")
        poses = [level(pose_matrix(pose, "a footstep")) for pose in message.poses]
    first = int(bool(poses) and relative(planar(poses[1]), planar(poses[0]))[1] < 0)
    steps = [Footstep.at(SIDES[(first + index) % 2], pose) for index, pose in enumerate(poses)]
    controller.walk_along(now, steps, frame=message.header.frame_id)


def take_imu(controller: Controller, now: float, message: Any) -> None:
    """An Imu whose frame is a link; the root link if it names none."""
    with controller.refusing("the IMU"):
        if message.orientation_covariance[0] < 0:
            raise InputError("it gives no orientation")
    header = message.header
    controller.measure_imu(now, xyzw(message.orientation), link=header.frame_id, stamp=seconds(header.stamp))
