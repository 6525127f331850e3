"""The goal reader and the status writer, judged by rclpy's and rosbags' own serialization."""

import struct

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped, PoseStamped, TwistStamped
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.serde import SerdeError

import wbik_core as wbik
from wbik_core.control.goals import Action
from wbik_core.control.status import ControlStatus, State
from wbik_core.solver.step import STATUSES
from wbik_msgs.msg import Contact, Status, TaskGoal, TaskGoalArray, TaskStatus
from wbik_ros.bags.definitions import decode_cdr, typestore
from wbik_ros.cdr.goals import goal_reader
from wbik_ros.cdr.status import write_status
from wbik_ros.cdr.types import STATUS, type_name
from wbik_ros.conversions import pose_matrix, xyz

NESTED = {"sequence<wbik_msgs/TaskGoal>": TaskGoal, "sequence<wbik_msgs/Contact>": Contact}
KINDS = [PoseStamped, PointStamped, TwistStamped, TaskGoalArray]


def text(rng):
    return "".join(rng.choice(list("ab é"), rng.integers(9)))


def filled(rng, message):
    makers = {
        "double": lambda: float(rng.normal()),
        "string": lambda: text(rng),
        "boolean": lambda: bool(rng.integers(2)),
        "uint8": lambda: int(rng.integers(256)),
        "int32": lambda: int(rng.integers(-(2**31), 2**31)),
        "uint32": lambda: int(rng.integers(2**32)),
    }
    for name, kind in message.get_fields_and_field_types().items():
        if kind in makers:
            setattr(message, name, makers[kind]())
        elif kind.startswith("sequence"):
            make = makers.get(kind[9:-1], lambda kind=kind: filled(rng, NESTED[kind]()))
            setattr(message, name, [make() for _ in range(rng.integers(4))])
        else:
            filled(rng, getattr(message, name))
    return message


def values(found, like):
    """The fields of `found` that the rclpy message `like` has, as plain lists."""
    if hasattr(like, "get_fields_and_field_types"):
        return [values(getattr(found, name), getattr(like, name)) for name in like.get_fields_and_field_types()]
    return found if np.isscalar(like) else [values(*pair) for pair in zip(found, like, strict=True)]


@pytest.mark.parametrize("kind", KINDS)
def test_the_goal_reader_agrees_with_rclpy(kind):
    rng, name = np.random.default_rng(0), type_name(kind())
    read = goal_reader(name, lambda _: "left to the full decoder")
    for _ in range(100):
        data = serialize_message(message := filled(rng, kind()))
        assert values(read(data), message) == values(message, message)
        big_endian = typestore().serialize_cdr(decode_cdr(data, name)[0], name, little_endian=False)
        assert read(bytes(big_endian)) == "left to the full decoder"


@pytest.mark.parametrize("kind", KINDS)
def test_the_goal_reader_takes_no_damaged_message_that_the_full_decoder_refuses(kind):
    rng, name, refused = np.random.default_rng(1), type_name(kind()), 0
    read = goal_reader(name, lambda _: None)
    for _ in range(300):
        data = bytearray(serialize_message(filled(rng, kind())) + bytes(60))
        data[rng.integers(len(data) - 60)] = rng.integers(256)
        data = bytes(data[: len(data) - rng.integers(90)])
        try:
            decode_cdr(data, name)
        except (SerdeError, LookupError, ValueError, struct.error):
            refused += 1
            assert read(data) is None
    assert refused > 50


def test_rclpy_reads_every_field_of_a_status():
    rng = np.random.default_rng(2)
    controller = wbik.Controller.from_config("g1.yaml", start_enabled=True)
    names, joints = controller.robot.joint_names, controller.solver.rest[controller.robot.joint_start :]
    goals = [wbik.Goal("left_hand", (1, 1, 1), rng.normal(size=4)), wbik.Goal("torso", action=Action.DISABLE)]
    for tick in range(1, 200):
        controller.measure_joints(now := tick * 0.005, names, joints)
        joints = controller.tick(now).positions
        controller.set_goals(now, goals)
        if tick % 5:
            continue
        status = controller.status(now, diagnose=False)
        status.reason, status.last_refusal, status.refused, frame = text(rng), text(rng), tick, text(rng)
        status.stale_joints, status.lagging_joints = ([text(rng) for _ in range(rng.integers(3))] for _ in range(2))
        data = write_status(status, 3_000_000_007, frame, 2**40, 0.25, 0.5)
        message, step = deserialize_message(data, Status), status.step
        assert decode_cdr(data, STATUS)[1] == len(data)
        assert (message.header.stamp.sec, message.header.stamp.nanosec, message.header.frame_id) == (3, 7, frame)
        assert (message.ticks, message.tick_time, message.tick_period) == (2**40, 0.25, 0.5)
        for name in message.get_fields_and_field_types().keys() & vars(status).keys():
            if name not in ("tasks", "base", "center_of_mass", "support_polygon"):
                assert getattr(message, name) == getattr(status, name)
        for name in ("at_position_limit", "at_velocity_limit", "at_acceleration_limit"):
            assert getattr(message, name) == getattr(step, name)
        assert STATUSES[message.solver_state] == step.status
        np.testing.assert_allclose(pose_matrix(message.base), status.base, atol=1e-12)
        points = [xyz(point) for point in (message.center_of_mass, *message.support_polygon)]
        np.testing.assert_array_equal(points, [status.center_of_mass, *status.support_polygon])
        for task, (name, view) in zip(message.tasks, status.tasks.items(), strict=True):
            assert (task.name, task.priority, task.has_goal) == (name, view.priority, view.has_goal)
            np.testing.assert_equal((STATUSES[task.state], task.error, task.angular_error), tuple(step.tasks[name]))
            target = np.eye(4) if view.target is None else view.target
            np.testing.assert_allclose(pose_matrix(task.target), target, atol=1e-12)


def test_a_status_without_commands_has_the_defaults_and_any_text():
    data = write_status(ControlStatus(State.WAITING, "a\0b\udc80", 0, "", []), 0, "", 0)
    assert deserialize_message(data, Status) == Status(reason="a b?", solver_state=TaskStatus.OFF, clearance=np.inf)
