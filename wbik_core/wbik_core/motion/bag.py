"""Write a motion as a ROS 2 bag of trajectories that start and end at rest."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError, WbikError
from wbik_core.extras import importing
from wbik_core.model.limits import Limits
from wbik_core.motion.motion import Motion

JOINT_TOPIC, BASE_TOPIC = "/joint_trajectory", "/base_trajectory"
APPROACH_SPEED, SHORTEST_APPROACH = 1.0, 3.0  # rad/s, and seconds
RAMP_ACCELERATION = 20.0  # rad/s^2 with which a motion that begins or ends at speed starts and stops
ROUNDING = 1e-6


def write_bag(
    motion: Motion, folder: Path, root_link: str, controllers: Mapping[str, Sequence[str]], limits: Limits | None
) -> None:
    """A JointTrajectory for each controller, one of all joints, and one of the base. All start on receipt."""
    with importing("bags"):
        from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
        from rosbags.typesys import Stores, get_typestore
    store = get_typestore(Stores.ROS2_JAZZY)

    def make(name: str, *fields: Any) -> Any:
        package, kind = name.split("/")
        return store.types[f"{package}/msg/{kind}"](*fields)

    if not motion.joint_names:
        raise InputError("a bag needs the names of the motion's joints; give the robot")
    limits = limits or Limits(*np.outer((-1, 1, 1, 1), np.full(len(motion.joint_names), np.inf)))
    positions, none = _within_limits(motion, limits), np.zeros(0)
    times = _approach_time(positions[0], limits) + _ramped_times(positions, motion.fps, limits)
    speeds = _point_speeds(times, positions)
    stamps = [make("builtin_interfaces/Duration", *divmod(round(time * 1e9), 10**9)) for time in times]
    header, messages = make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), "world"), {}
    topics = {f"/{name}{JOINT_TOPIC}": joints for name, joints in controllers.items()}
    for topic, joints in (topics | {JOINT_TOPIC: motion.joint_names}).items():
        own = [motion.joint_names.index(name) for name in joints]
        points = [
            make("trajectory_msgs/JointTrajectoryPoint", row[own], speed[own], none, none, stamp)
            for row, speed, stamp in zip(positions, speeds, stamps, strict=True)
        ]
        messages[topic] = make("trajectory_msgs/JointTrajectory", header, list(joints), points)
    points = []
    for row, stamp in zip(motion.q, stamps, strict=True):
        pose = make("geometry_msgs/Vector3", *row[:3]), make("geometry_msgs/Quaternion", *row[3:7])
        transforms = [make("geometry_msgs/Transform", *pose)]
        points.append(make("trajectory_msgs/MultiDOFJointTrajectoryPoint", transforms, [], [], stamp))
    messages[BASE_TOPIC] = make("trajectory_msgs/MultiDOFJointTrajectory", header, [root_link], points)
    try:
        with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            for topic, message in messages.items():
                connection = writer.add_connection(topic, message.__msgtype__, typestore=store)
                writer.write(connection, 0, store.serialize_cdr(message, message.__msgtype__))
    except WriterError as error:
        raise WbikError(f"cannot write the bag: {error}") from error


def _within_limits(motion: Motion, limits: Limits) -> Array:
    """The joints (frames, joints). A trajectory controller checks no limit, so a motion past one is refused."""
    given = motion.q[:, 7:]
    positions = np.clip(given, limits.lower, limits.upper)
    steps = np.abs(np.diff(positions, axis=0, prepend=positions[:1]))
    for kind, excess in (("position", np.abs(given - positions)), ("speed", steps - limits.velocity / motion.fps)):
        for frame, joint in np.argwhere(excess > ROUNDING)[:1]:
            name = motion.joint_names[joint]
            raise InputError(f"the bag would be unsafe to play: {name} is past its {kind} limit in frame {frame}")
    return np.asarray(positions)


def _point_speeds(times: Array, positions: Array) -> Array:
    """Central differences, limited so that the controller's cubics never overshoot a point, and so never a stop.

    They are zero at the ends: a trajectory controller refuses a message that does not end at rest.
    """
    speeds = np.zeros_like(positions)
    if len(times) > 2:
        slopes = np.diff(positions, axis=0) / np.diff(times)[:, None]
        most = 3 * np.minimum(np.abs(slopes[:-1]), np.abs(slopes[1:])) * (slopes[:-1] * slopes[1:] > 0)
        speeds[1:-1] = np.clip(np.gradient(positions, times, axis=0)[1:-1], -most, most)
    return speeds


def _approach_time(first: Array, limits: Limits) -> float:
    """Whole seconds for a cubic from rest anywhere in the joints' ranges to rest at the first frame.

    Over a distance d in a time T, it peaks at a speed of 1.5 d / T and an acceleration of 6 d / T^2.
    """
    distances = np.minimum(np.maximum(first - limits.lower, limits.upper - first), 2 * np.pi)
    times = 1.5 * distances / np.minimum(limits.velocity, APPROACH_SPEED), np.sqrt(6 * distances / limits.acceleration)
    return float(np.ceil(np.max(times, initial=SHORTEST_APPROACH)))


def _ramped_times(positions: Array, fps: float, limits: Limits) -> Array:
    """(frames,) times from zero. The rate of play rises evenly from rest, and falls likewise, where the ends need it.

    Under a ramp that lasts T, the motion's time s is played at the rate sqrt(2 s / T), until that reaches one.
    """
    speeds = np.abs(np.diff(positions, axis=0)) * fps
    ramps = (speeds / np.minimum(limits.acceleration, RAMP_ACCELERATION)).max(axis=1, initial=0.0)
    steps = np.full(len(speeds), 1 / fps)
    for order in (slice(None), slice(None, None, -1)):
        edges = np.arange(len(steps) + 1) / fps
        # The ramp must suit the fastest step that is under it.
        needed = np.maximum.accumulate(ramps[order])
        ramp = next(iter(needed[needed <= 2 * edges[1:]]), needed.max(initial=0.0))
        played = np.where(edges < ramp / 2, np.sqrt(2 * ramp * edges), edges + ramp / 2)
        if 2 * needed[:1].sum() * fps > 1:  # or the first step can be taken from rest as it is
            steps[order] = np.maximum(steps[order], np.diff(played))
    return np.r_[0.0, np.cumsum(steps)]
