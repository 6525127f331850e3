"""What RViz is sent, and what the ROS viewer makes of a controller's messages."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from visualization_msgs.msg import MarkerArray

from wbik_bringup.plan import plan_nodes
from wbik_core.config.build import build_robot
from wbik_core.config.schema import Config
from wbik_core.testing import Judge, pose_error
from wbik_msgs.msg import Status, TaskStatus
from wbik_ros.conversions import xyz
from wbik_ros.messages import pose_message
from wbik_ros.viewer.monitor import ControllerMonitor
from wbik_tests.graph import Rig


def test_the_markers_show_the_robot_a_goal_its_error_and_the_polygon(graph):
    rig = Rig(graph, changes={"collision.enabled": False})
    *_, markers, rviz = plan_nodes(config=str(rig.file), rviz=True)
    displays = yaml.safe_load(Path(rviz.arguments[1]).read_text())["Visualization Manager"]["Displays"]
    arrays = graph.record(MarkerArray, displays[-1]["Topic"]["Value"], 1)
    rig.start_sim()
    rig.start_controller()
    graph.run(markers)
    frame = rig.active().header.frame_id
    goal = PoseStamped()
    goal.header.frame_id, goal.pose.position.x, goal.pose.position.z = frame, 2.0, 1.0
    goals = graph.publisher(PoseStamped, "/wbik/goals/left_hand")

    def far_error():
        goals.publish(goal)
        lines = [each for array in arrays[-1:] for each in array.markers if each.ns == "errors"]
        return next((each for each in lines if xyz(each.points[1]) == pytest.approx((2, 0, 1))), None)

    hand = xyz(graph.until(far_error).points[0])
    shown = arrays[-1].markers
    meshes = {Path(unquote(urlsplit(each.mesh_resource).path)): each for each in shown if each.ns == "robot"}
    assert all(file.is_file() for file in meshes)
    assert xyz(next(each for file, each in meshes.items() if "left_wrist_yaw" in file.name).pose.position) == (
        pytest.approx(hand)
    )
    assert {each.header.frame_id for each in shown} == {frame} == {rviz.arguments[3]}
    assert len({(each.ns, each.id) for each in shown}) == len(shown)
    assert any(each.ns == "goals" and xyz(each.pose.position) == pytest.approx((2, 0, 1)) for each in shown)
    outline = np.array([xyz(point) for each in shown if each.ns == "polygon" for point in each.points])
    between_feet = rig.judge.pose(rig.robot.configuration(), "left_ankle_roll_link", "right_ankle_roll_link")[1, 3]
    assert between_feet < np.ptp(outline[:, 1]) < between_feet + 0.1
    assert abs(outline[:, 2]).max() < 5e-3


def test_a_goal_can_be_dragged_only_while_the_robot_is_seen_and_active():
    config = Config({"urdf": "ur5", "tasks.tool.link": "tool0"})
    monitor = ControllerMonitor(config, robot := build_robot(config))
    joints = JointState(name=robot.joint_names[::-1], position=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6])

    def hear(now, state, task_state=TaskStatus.MOVING):
        monitor.take_joints(now, joints)
        monitor.take_status(now, Status(state=state, tasks=[TaskStatus(name="tool", state=task_state)]))
        return monitor.may_drag("tool", now)

    assert not monitor.may_drag("tool", 0)
    assert not any(hear(0, state) for state in (Status.WAITING, Status.DISABLED, Status.HOLDING))
    assert not hear(0, Status.ACTIVE, TaskStatus.OFF)
    assert hear(0, Status.ACTIVE)
    assert monitor.snapshot(0).q == pytest.approx(joints.position[::-1])
    monitor.take_joints(5, joints)
    assert not monitor.may_drag("tool", 5)
    assert "no status" in monitor.snapshot(5).headline
    joints.position[0] = np.nan
    hear(10, Status.HOLDING)
    assert monitor.snapshot(10).q[-1] == 0.1


def test_a_task_is_green_only_if_the_measured_robot_is_at_its_target():
    config = Config({"urdf": "ur5", "tasks.tool.link": "tool0"})
    monitor = ControllerMonitor(config, robot := build_robot(config))
    judge, commanded = Judge(robot), np.linspace(0.1, 0.6, 6)
    target = judge.pose(commanded, "tool0")
    task = TaskStatus(name="tool", state=TaskStatus.CONVERGED, target=pose_message(target))
    monitor.take_status(0, Status(state=Status.ACTIVE, solver_state=TaskStatus.CONVERGED, tasks=[task]))
    for lag, status in ((0.0, "converged"), (0.05, "moving")):
        monitor.take_joints(0, JointState(name=robot.joint_names, position=commanded - lag))
        shot, (distance, angle) = monitor.snapshot(0), pose_error(judge.pose(commanded - lag, "tool0"), target)
        assert (shot.status, shot.tasks["tool"].status) == (status, status)
        assert shot.tasks["tool"].error == f"{1e3 * distance:.1f} mm  {np.degrees(angle):.1f}°"
