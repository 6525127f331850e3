"""Commands through a model of the trajectory controller, and the node's check of the real one's settings."""

import numpy as np
import pytest
import rclpy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

import wbik_core as wbik
from wbik_bringup.trajectory_controller import TrajectoryController
from wbik_core.config.build import Output
from wbik_ros.controller.commands import CommandWriter, command_points
from wbik_ros.controller.settings_check import findings
from wbik_ros.conversions import seconds
from wbik_tests.graph import Rig

JOINT = "shoulder_pan_joint"


def stream(stamped, *, update_rate=500, jitter=0.0, loss=0.0, missed=0.0, offset=0.0, ticks=500, **model):
    """One joint cruises at 1 rad/s under a 200 Hz controller. Returns the robot's speeds, and the last status."""
    robot, rng = wbik.Robot.from_urdf("ur5"), np.random.default_rng(0)
    posture = wbik.PostureTask(joints=[JOINT], gain=50.0)
    settings = wbik.ControlSettings(start_enabled=True, stamp_trajectories=stamped)
    controller = wbik.Controller(wbik.Solver(robot, [posture], max_velocity=1.0, max_acceleration=10.0), settings)
    write, period = CommandWriter(Output("arm", False, robot.joint_names, list(range(6)))), 1 / update_rate
    real = TrajectoryController(robot.joint_names, np.zeros(6), period, **model)
    path, under_way, slot = [np.zeros(6)], [], 100.0003
    for tick in range(ticks):
        if tick == 20:
            controller.set_goals(slot + 0.005, [wbik.Goal("posture", joints={JOINT: 6.0})])
        slot += 0.005 * (1 + (rng.random() < missed))
        now = slot + rng.uniform(0, jitter / 2)
        while (cycle := 100 + period * len(path)) <= now:
            while under_way and under_way[0][0] <= cycle:
                assert real.receive(under_way.pop(0)[1], cycle + offset) == ""
            path.append(real.update(cycle + offset))
        controller.measure_joints(now, robot.joint_names, path[-1], stamp=cycle - period + offset)
        command = controller.tick(now)
        if rng.random() >= loss:
            message = deserialize_message(write(command_points(command, controller.schedule)), JointTrajectory)
            under_way.append((now + rng.uniform(0, jitter / 2), message))
        status = controller.status(now)
    return np.diff(np.array(path)[:, 0]) / period, status


@pytest.mark.parametrize("trouble", [{}, {"jitter": 0.005, "loss": 0.02}, {"update_rate": 333}], ids=str)
def test_a_steady_speed_stays_steady_and_a_ramp_is_nearly_inside_the_limit(trouble):
    speeds, status = stream(True, **trouble)
    np.testing.assert_allclose(speeds[250:], 1.0, atol=1e-3)
    assert np.abs(np.diff(speeds)).max() <= 10 * 0.005 + 1e-4  # one tick's change of speed, in one cycle
    assert status.reason == ""


def test_unstamped_messages_meet_the_real_controllers_double_step():
    speeds = stream(False)[0][250:]
    assert (speeds.min(), speeds.max()) == pytest.approx((0.692, 1.462), abs=1e-3)
    assert stream(False, jitter=0.005, loss=0.02)[0][250:].min() > 0.2


def test_missed_ticks_slow_the_robot_gently_and_never_speed_it_up():
    speeds = stream(True, jitter=0.002, missed=0.02)[0][250:]
    assert 0.7 < speeds.min() < speeds.max() < 1 + 1e-4


@pytest.mark.parametrize(
    "model", [{"interpolates": False}, {"humble": True, "update_rate": 200}], ids=["none", "humble"]
)
def test_a_controller_that_unstamped_messages_never_move_is_named_and_stamps_move_it(model):
    speeds, status = stream(False, **model)
    assert not speeds.any()
    assert "needs stamp_trajectories" in status.reason
    speeds, status = stream(True, **model)
    assert speeds[250:].mean() == pytest.approx(1.0, abs=0.01)
    assert status.reason == ""


@pytest.mark.parametrize("offset", [-30.0, 0.05, 30.0])
def test_a_controller_on_another_clock_gets_no_stamps(offset):
    speeds, status = stream(True, offset=offset)
    assert speeds[250:].mean() == pytest.approx(1.0, abs=0.01)
    assert "trajectories go unstamped" in status.reason


@pytest.mark.parametrize(
    ("settings", "stamped", "said"),
    [
        ({"interpolation_method": "splines", "interpolate_from_desired_state": True, "update_rate": 100}, False, ""),
        ({"interpolation_method": "none", "interpolate_from_desired_state": True}, False, "interpolation_method none"),
        ({"interpolation_method": "none"}, True, "jumps"),
        ({"open_loop_control": True, "update_rate": 200}, True, ""),
        ({"open_loop_control": True, "update_rate": 200}, False, "updates no faster"),
        ({"open_loop_control": True, "update_rate": 500}, False, ""),
        ({"open_loop_control": False, "interpolate_from_desired_state": False}, False, "from the measured state"),
        ({"speed_scaling_factor": 0.5}, True, "speed scaling"),
    ],
)
def test_what_is_found_in_a_controllers_settings(settings, stamped, said):
    found = findings(settings, 200.0, stamped)
    assert [said in text for text in found] == [True] * bool(said)


def test_the_node_sends_its_schedule(graph):
    off = {f"tasks.{name}.enabled": False for name in ("left_hand", "right_hand", "torso")}
    rig = Rig(graph, "g1_upper_body", off | {"rate": 50, "tasks.posture.max_speed": 0.4, "tasks.posture.gain": 50})
    rig.start_controller()
    rig.start_sim()
    rig.active()
    publisher = graph.publisher(JointState, "/wbik/goals/posture")
    graph.node.create_timer(0.3, lambda: publisher.publish(JointState(name=["waist_yaw_joint"], position=[2.0])))
    messages = rig.commands["waist_controller"]
    graph.until(lambda: messages and messages[-1].points[-1].positions[0] > 1.0)
    steady = [message for message in messages if message.points[0].positions[0] > 0.1 and len(message.points) > 1]
    due = {}
    for message in steady:
        times = [seconds(message.header.stamp) + seconds(point.time_from_start) for point in message.points]
        positions = [point.positions[0] for point in message.points]
        assert (np.diff(positions) / np.diff(times)).max() <= 0.4 * 1.001
        assert [due.setdefault(*each) for each in zip(positions[:-1], times, strict=False)] == pytest.approx(
            times[:-1], rel=0, abs=1e-5
        )
    assert len(steady) > 50


def test_the_node_asks_the_controller_for_its_settings(graph):
    mock = rclpy.create_node("arm_controller", context=graph.context)
    mock.declare_parameter("interpolation_method", "none")
    graph.executor.add_node(mock)
    rig = Rig(graph, "panda", {"stamp_trajectories": False, "rate": 50})
    rig.start_controller()
    rig.start_sim()
    assert rig.status_when(lambda status: "arm_controller has interpolation_method none" in status.reason)
    mock.destroy_node()
