"""Bags of a humanoid whose hands follow circles, made without a node."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wbik_bringup.moving_goal import circle
from wbik_bringup.plan import find_config
from wbik_core.config.build import build_controller
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.control.goals import Goal
from wbik_core.kernels.jit import Array
from wbik_core.poses import displaced, quaternion_of
from wbik_ros.replay.definitions import typestore
from wbik_ros.replay.writer import writing_bag

START = 1_700_000_000 * 10**9
HANDS = ("left_hand", "right_hand")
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


def circling(seconds: float, robot: str = "g1") -> Iterator[Entry]:
    """The model, a joint_states at every tick from a robot that follows a shipped config, and goals for its hands."""
    controller = build_controller(Config(read_parameter_file(find_config(robot)) | {"start_enabled": True}))
    model, dt, rest = controller.robot, controller.solver.dt, controller.solver.rest
    assert rest is not None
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
        starts = starts or {name: controller.status(now).tasks[name].target for name in HANDS}


def write_bag(path: Path, entries: Iterable[Entry]) -> Path:
    with writing_bag(path) as writer:
        for topic, time, message in entries:
            writer.write(topic, message.__msgtype__, time, typestore().serialize_cdr(message, message.__msgtype__))
    return path
