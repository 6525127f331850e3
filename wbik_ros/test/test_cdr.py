"""The CDR templates, judged by rclpy's own serialization."""

from functools import partial

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from wbik_ros.cdr.reader import JointStateFields, PositionReader, TrajectoryFields
from wbik_ros.cdr.template import MessageTemplate, packed_times
from wbik_ros.cdr.types import FORWARD, JOINT_STATE, TRAJECTORY
from wbik_ros.conversions import seconds
from wbik_ros.messages import duration_message


def random_names(rng):
    return ["".join(rng.choice(list("abé"), rng.integers(6))) for _ in range(rng.integers(1, 5))]


def fields(message):
    if hasattr(message, "name"):
        return seconds(message.header.stamp), message.name, list(message.position)
    arrays = ("positions", "velocities", "accelerations", "effort")
    points = [[seconds(p.time_from_start), *(list(getattr(p, name)) for name in arrays)] for p in message.points]
    return seconds(message.header.stamp), message.joint_names, points


def test_rclpy_reads_what_a_template_writes():
    rng = np.random.default_rng(0)
    for _ in range(100):
        names, count, stamp = random_names(rng), int(rng.integers(1, 5)), int(rng.integers(2 * 10**18))
        positions, times = rng.normal(size=(count, len(names))), rng.uniform(-1, 3, count).tolist()
        points = [
            JointTrajectoryPoint(positions=row, time_from_start=duration_message(time))
            for row, time in zip(positions.tolist(), times, strict=True)
        ]
        trajectory, state = JointTrajectory(joint_names=names, points=points), JointState(name=names)
        state.position, state.header = points[0].positions, trajectory.header
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(stamp, 10**9)
        for expected, data in (
            (trajectory, MessageTemplate(TRAJECTORY, names, count).write(positions, stamp, packed_times(times))),
            (state, MessageTemplate(JOINT_STATE, names).write(positions[0], stamp)),
            (Float64MultiArray(data=state.position), MessageTemplate(FORWARD, names).write(positions[0])),
        ):
            assert deserialize_message(data, type(expected)) == expected


@pytest.mark.parametrize(("name", "kind"), [(JOINT_STATE, JointState), (TRAJECTORY, JointTrajectory)])
def test_the_reader_agrees_with_rclpy_on_an_untidy_stream(name, kind):
    rng, fast = np.random.default_rng(1), 0
    read, layouts = PositionReader(name, partial(deserialize_message, message_type=kind)), [["a", "b"], ["b", "a"]]
    layouts += [random_names(rng) for _ in range(3)]

    def numbers(count, chance):
        return rng.integers(0, 3, count if rng.random() < chance else rng.integers(3)).astype(float).tolist()

    for _ in range(1500):
        names = layouts[rng.integers(len(layouts))]
        if kind is JointState:
            message = kind(name=names, position=numbers(len(names), 0.9), velocity=numbers(0, 0.7))
        else:
            message = kind(joint_names=names)
            for time in rng.uniform(-1, 2, rng.integers(3)):
                point = JointTrajectoryPoint(positions=numbers(len(names), 0.9), velocities=numbers(0, 0.9))
                point.effort, point.time_from_start = numbers(0, 0.9), duration_message(time)
                message.points.append(point)
        message.header.frame_id, message.header.stamp.nanosec = "x" * (rng.random() < 0.1), int(rng.integers(10**9))
        found = read(serialize_message(message))
        assert fields(found) == fields(message)
        fast += isinstance(found, JointStateFields | TrajectoryFields)
    assert fast > 150
