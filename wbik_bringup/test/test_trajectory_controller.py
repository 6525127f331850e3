import numpy as np
import pytest
from builtin_interfaces.msg import Time
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from wbik_bringup.trajectory_controller import TrajectoryController
from wbik_bringup.trajectory_reader import TrajectoryReader
from wbik_ros.messages import duration_message
from wbik_ros.replay.output import serialized


def point(time=1.0, positions=(1.0, 2.0), **fields):
    return JointTrajectoryPoint(positions=positions, time_from_start=duration_message(time), **fields)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"points": []}, "empty"),
        ({"joint_names": ["a", "c"]}, "c is not one of"),
        ({"joint_names": ["a"]}, "each of the controller's joints"),
        ({"points": [point(velocities=[0.0, 5e-5])]}, "velocity"),
        ({"header": Header(stamp=Time(sec=5))}, "past"),
        ({"points": [point(), point()]}, "increase"),
        ({"points": [point(positions=[1.0])]}, "length"),
        ({"points": [point(effort=[0.0, 0.0])]}, "efforts"),
    ],
)
def test_each_rule_rejects(change, reason):
    controller = TrajectoryController(["a", "b"], np.zeros(2))
    assert reason in controller.receive(
        JointTrajectory(**{"joint_names": ["a", "b"], "points": [point()]} | change), 10.0
    )
    assert not controller.sample(20.0).any()


def test_it_interpolates_by_name_and_keeps_the_last_point():
    controller = TrajectoryController(["a", "b"], np.zeros(2))
    assert controller.receive(JointTrajectory(joint_names=["b", "a"], points=[point()]), 10.0) == ""
    assert controller.sample(10.5).tolist() == [1.0, 0.5]
    assert controller.sample(99.0).tolist() == [2.0, 1.0]


def test_the_quick_reader_gives_what_rclpy_does():
    rng, read = np.random.default_rng(0), TrajectoryReader()
    for _ in range(200):
        names, seconds, count, moving = ["a", "b"][:: rng.choice([1, 1, 1, -1])], *(rng.random(3) < 0.1).tolist()
        point = JointTrajectoryPoint(
            positions=rng.integers(0, 2, 2).astype(float).tolist(), velocities=[1.0, 0.0] * moving
        )
        point.time_from_start.sec = int(seconds)
        message = JointTrajectory(joint_names=names, points=[point] * (1 + count))
        data = serialized(message)
        assert read(data) == message
