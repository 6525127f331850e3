"""Bags of a robot whose hands follow circles, made without a node."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader

from wbik_bringup.moving_goal import circle
from wbik_bringup.plan import find_config
from wbik_core.arrays import Array
from wbik_core.config.build import build_controller, build_outputs
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.control.goals import Goal
from wbik_core.transforms import displaced, quaternion_of
from wbik_ros.bags.definitions import typestore
from wbik_ros.bags.writer import writing_bag

START = 1_700_000_000 * 10**9
GOAL_EVERY = 4  # ticks

Entry = tuple[str, int, Any]  # a topic, a log time and a message of rosbags' types


def make(name: str, *fields: Any) -> Any:
    package, _, kind = name.partition("/")
    return typestore().types[f"{package}/msg/{kind}"](*fields)


def header(time: int, frame: str = "") -> Any:
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(time, 10**9)), frame)


def joint_state(time: int, names: list[str], positions: Any) -> Any:
    return make("sensor_msgs/JointState", header(time), names, np.array(positions, float), np.zeros(0), np.zeros(0))


def pose(matrix: Array) -> Any:
    point = make("geometry_msgs/Point", *matrix[:3, 3].tolist())
    return make("geometry_msgs/Pose", point, make("geometry_msgs/Quaternion", *quaternion_of(matrix).tolist()))


def pose_goal(time: int, matrix: Array, frame: str = "") -> Any:
    return make("geometry_msgs/PoseStamped", header(time, frame), pose(matrix))


def transforms(time: int, parent: str, child: str, matrix: Array) -> Any:
    offset = make("geometry_msgs/Vector3", *matrix[:3, 3].tolist())
    transform = make("geometry_msgs/Transform", offset, pose(matrix).orientation)
    return make("tf2_msgs/TFMessage", [make("geometry_msgs/TransformStamped", header(time, parent), child, transform)])


def trajectory(names: list[str], positions: Array) -> Any:
    empty, duration = np.zeros(0), make("builtin_interfaces/Duration", 0, 20_000_000)
    point = make("trajectory_msgs/JointTrajectoryPoint", positions, empty, empty, empty, duration)
    return make("trajectory_msgs/JointTrajectory", header(0), names, [point])


def circling(seconds: float, values: Mapping[str, Any], *, commands: bool = False) -> Iterator[Entry]:
    """The model, a joint_states at every tick from a robot that follows a config, and goals for its hands."""
    config = Config({**values, "start_enabled": True})
    controller = build_controller(config)
    model, dt, rest = controller.robot, controller.solver.dt, controller.solver.rest
    assert rest is not None
    outputs = build_outputs(config, model) if commands else []
    hands = [name for name in controller.solver.tasks if name.endswith("hand")]
    joints, starts = rest[model.joint_start :], dict[str, Any]()
    yield "/robot_description", START, make("std_msgs/String", model.description.text)
    for tick in range(round(seconds / dt) + 1):
        time = START + round(tick * dt * 1e9)
        now = time * 1e-9
        yield "/joint_states", time, joint_state(time, model.joint_names, joints)
        controller.measure_joints(now, model.joint_names, joints.tolist())
        for side, (name, start) in enumerate(starts.items() if tick % GOAL_EVERY == 1 else ()):
            goal = displaced(start, circle(tick * dt, (-1) ** side, 0.06, 3.0)[0])
            yield f"/wbik/goals/{name}", time, pose_goal(time, goal)
            controller.set_goals(now, [Goal(name, goal[:3, 3], quaternion_of(goal))])
        command = controller.tick(now)
        assert command is not None
        joints = command.positions
        for output in outputs:
            yield "/" + output.topic.lstrip("/"), time, trajectory(output.joints, joints[output.indices])
        starts = starts or {name: controller.status(now).tasks[name].target for name in hands}


def shipped(robot: str) -> dict[str, Any]:
    return read_parameter_file(find_config(robot))


def read_commands(path: Path, topic: str) -> tuple[Array, Array]:
    """The log times and positions of a topic's trajectories, by rosbags alone and the bag's own definitions."""
    with AnyReader([path]) as reader:
        chosen = [connection for connection in reader.connections if connection.topic == topic]
        rows: list[Any] = [(time, reader.deserialize(data, c.msgtype)) for c, time, data in reader.messages(chosen)]
    return np.array([time for time, _ in rows]), np.array([message.points[-1].positions for _, message in rows])


def write_bag(path: Path, entries: Iterable[Entry]) -> Path:
    with writing_bag(path) as writer:
        for topic, time, message in entries:
            writer.write(topic, message.__msgtype__, time, typestore().serialize_cdr(message, message.__msgtype__))
    return path
