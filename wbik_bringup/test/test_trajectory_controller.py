import numpy as np
import pytest
from builtin_interfaces.msg import Time
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from wbik_bringup.trajectory_controller import TrajectoryController
from wbik_ros.messages import duration_message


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
    controller = TrajectoryController(["a", "b"], np.zeros(2), 0.1)
    assert reason in controller.receive(
        JointTrajectory(**{"joint_names": ["a", "b"], "points": [point()]} | change), 10.0
    )
    assert not controller.update(20.0).any()


def test_it_interpolates_by_name_and_keeps_the_last_point():
    controller = TrajectoryController(["a", "b"], np.zeros(2), 0.25)
    assert controller.receive(JointTrajectory(joint_names=["b", "a"], points=[point()]), 9.9) == ""
    assert controller.update(10.0).tolist() == [0.5, 0.25]  # it starts at this cycle, and commands one period ahead
    assert controller.update(10.25).tolist() == [1.0, 0.5]
    assert controller.update(99.0).tolist() == [2.0, 1.0]


def test_the_cycle_after_a_message_takes_a_double_step_and_speed_scaling_slows_the_others():
    controller, message = TrajectoryController(["a"], np.zeros(1), 0.1), JointTrajectory(joint_names=["a"])
    message.points, controller.speed_scaling = [point(0.9, [1.0])], 0.5
    controller.update(10.0)
    controller.receive(message, 10.05)
    assert [controller.update(now)[0] for now in (10.1, 10.2, 10.3)] == pytest.approx([0.2, 0.25, 0.3])
