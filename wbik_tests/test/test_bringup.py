"""The demo and the launch file, as a user starts them."""

import signal
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from wbik_bringup import demo
from wbik_bringup.plan import NodePlan, find_config, plan_nodes
from wbik_core.errors import WbikError
from wbik_core.model.locate import resolve
from wbik_core.motion.exports import save_motion
from wbik_core.motion.motion import Motion
from wbik_core.solver.warmup import PENDULUM
from wbik_msgs.msg import Status, TaskGoalArray, TaskStatus
from wbik_ros.description import LATCHED
from wbik_ros.replay.testing import assert_replay
from wbik_tests.needs import needs


def test_the_demo_ends_by_itself_with_a_summary_and_a_plot(graph, monkeypatch):
    monkeypatch.setenv("WBIK_DEMO_DOMAIN_ID", str(graph.context.get_domain_id()))
    plot, bag = graph.folder / "plots" / "demo.png", graph.folder / "run"
    outputs = ["--plot", str(plot), "--record", str(bag), "--port", "0"]
    process = graph.run([sys.executable, "-m", "wbik_bringup.demo", "--seconds", "2", *outputs])
    assert process.wait(200) == 0, graph.log.read_text()
    assert "0 commands rejected" in graph.log.read_text()
    assert "along a planned path" in graph.log.read_text()
    assert "drag its hands, at http://127.0.0.1:" in graph.log.read_text()
    assert ":8080" not in graph.log.read_text()
    assert "Traceback" not in graph.log.read_text()
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert (bag / "metadata.yaml").is_file()


@pytest.mark.parametrize(
    ("moving", "error"),
    [(range(290, 10**6), None), (range(0), "did not start"), (range(290, 400), "stopped following")],
)
def test_the_demos_deadline_is_lifted_once_the_robot_moves(monkeypatch, moving, error):
    clock = SimpleNamespace(now=0, progress=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(demo, "time", clock)

    def spin():
        clock.now += 1
        clock.progress += clock.now in moving

    with pytest.raises(WbikError, match=f"{error}.*: a cause") if error else nullcontext():
        demo.wait_for(lambda: clock.now > 2000, spin, lambda: clock.progress, lambda: "a cause")


def test_the_moving_goal_lets_go_of_a_hand_that_someone_else_moves(graph):
    arrays = graph.record(TaskGoalArray, "/wbik/task_goals", 1)
    graph.run(NodePlan("wbik_bringup", "moving_goal"))
    statuses, goals = graph.publisher(Status, "/wbik/status"), graph.publisher(PoseStamped, "/wbik/goals/left_hand")
    hands = ["left_hand", "right_hand"]

    def moved_after(publisher, message):
        publisher.publish(message)
        return [goal.task for array in arrays[-1:] for goal in array.goals]

    status = Status(state=Status.ACTIVE, tasks=[TaskStatus(name=name) for name in hands])
    assert graph.until(lambda: moved_after(statuses, status) == hands)
    assert graph.until(lambda: moved_after(goals, PoseStamped()) == ["right_hand"])


@needs("launch_ros", "ros2launch")
@pytest.mark.parametrize("robot", ["g1", "talos", "own", "hardware"])
def test_ros2_launch(graph, robot):
    (graph.folder / "arm.urdf").write_text(PENDULUM)
    (graph.folder / "arm.yaml").write_text("/**/wbik:\n  ros__parameters:\n    tasks.tip.link: bob\n")
    own = [f"config:={graph.folder}/arm.yaml", f"urdf:={graph.folder}/arm.urdf"]
    arguments = {"own": own, "hardware": ["sim:=false"]}.get(robot, [f"robot:={robot}"])
    statuses = graph.record(Status, "/wbik/status")
    graph.run(["ros2", "launch", "--noninteractive", "wbik_bringup", "humanoid.launch.py", *arguments])
    wanted = Status.WAITING if robot == "hardware" else Status.ACTIVE
    graph.until(lambda: len(statuses) > 10 and statuses[-1].state == wanted)
    assert ("wbik_sim" in graph.node.get_node_names()) == (robot != "hardware")


@needs("launch_ros", "ros2launch")
def test_ros2_launch_with_physics_ready_to_walk(graph):
    statuses, imus = graph.record(Status, "/wbik/status"), graph.record(Imu, "/imu", 1)
    arguments = ["sim:=mujoco", "walking:=true", "ik_server:=false"]
    graph.run(["ros2", "launch", "--noninteractive", "wbik_bringup", "humanoid.launch.py", *arguments])
    graph.until(lambda: imus and len(statuses) > 10 and statuses[-1].state == Status.ACTIVE)
    graph.until(lambda: graph.node.count_subscribers("/imu") == 2 and graph.node.count_subscribers("/wbik/walk/goal"))
    assert abs(imus[-1].orientation.w) > 0.99


TWO_ARMS = """
/left/arm: {ros__parameters: {tasks.left_tip.link: bob, status_rate: 30}}
/right/arm: {ros__parameters: {tasks.right_tip.link: absent}}
/**: {ros__parameters: {rate: 50, urdf: absent.urdf, start_enabled: false}}
/camera/**: {ros__parameters: {exposure: 3}}
"""
INCLUDE = """
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_ros.actions import PushRosNamespace

def generate_launch_description():
    return LaunchDescription([PushRosNamespace("left"), IncludeLaunchDescription({!r})])
"""


@needs("launch_ros", "ros2launch")
@pytest.mark.parametrize("pushed", [False, True])
def test_ros2_launch_in_a_namespace_and_its_replay(graph, pushed):
    urdf, config, bag, parent = (graph.folder / name for name in ("arm.urdf", "arms.yaml", "run", "parent.launch.py"))
    urdf.write_text(PENDULUM)
    config.write_text(TWO_ARMS)
    parent.write_text(INCLUDE.format(str(resolve("package://wbik_bringup/launch/humanoid.launch.py"))))
    arguments = [str(parent)] if pushed else ["wbik_bringup", "humanoid.launch.py", "namespace:=left"]
    arguments += [f"config:={config}", f"urdf:={urdf}", f"record:={bag}", "controller_node:=arm", "ik_server:=false"]
    statuses = graph.record(Status, "/left/arm/status")
    launch = graph.run(["ros2", "launch", "--noninteractive", *arguments])
    graph.until(lambda: sum(status.state == Status.ACTIVE for status in statuses) > 5)
    assert [task.name for task in statuses[-1].tasks] == ["left_tip"]
    launch.send_signal(signal.SIGINT)
    assert launch.wait(60) == 0
    assert_replay(bag, config=config, urdf=urdf, node="/left/arm", expect=bag, tolerance=0)


@needs("launch_ros", "ros2launch")
def test_ros2_launch_shows_and_records(graph):
    urls, markers = graph.record(String, "/wbik_viewer/url", LATCHED), graph.record(MarkerArray, "/wbik/markers", 1)
    arguments = ["robot:=panda", "viewer:=true", "rviz:=true", f"record:={graph.folder / 'run'}"]
    launch = graph.run(["ros2", "launch", "--noninteractive", "wbik_bringup", "humanoid.launch.py", *arguments])
    graph.until(lambda: urls and markers and any(marker.ns == "goals" for marker in markers[-1].markers), 200)
    launch.send_signal(signal.SIGINT)
    assert launch.wait(60) == 0
    assert (graph.folder / "run" / "metadata.yaml").is_file()
    assert "Traceback" not in graph.log.read_text()


def test_a_motion_plays_on_the_robot_in_mujoco_and_replays(graph):
    bag, file = graph.folder / "run", graph.folder / "raise.npz"
    statuses, poses = graph.record(Status, "/wbik/status"), graph.record(PoseStamped, "/wbik_sim/pose")
    imus, states = graph.record(Imu, "/imu", 1), graph.record(JointState, "/joint_states", 1)
    controller, _ = (graph.run(node) for node in plan_nodes(sim="mujoco", record=str(bag)))
    q = np.array([[0, 0, 0.76, 0, 0, 0, 1, angle] for angle in np.linspace(0, -1.0, 20)])
    save_motion(Motion(20, ["left_shoulder_pitch_joint"], q), file)
    graph.until(lambda: statuses and statuses[-1].state == Status.ACTIVE)
    sender = graph.run([sys.executable, "-m", "wbik_ros.play", str(file)])
    graph.until(lambda: sender.poll() is not None)
    assert sender.returncode == 0, graph.log.read_text()
    assert states[-1].position[states[-1].name.index("left_shoulder_pitch_joint")] == pytest.approx(-1.0, abs=0.06)
    assert min(pose.pose.position.z for pose in poses) > 0.7
    assert imus[-1].header.frame_id == "pelvis"
    assert imus[-1].linear_acceleration.z == pytest.approx(9.81, abs=1.5)
    controller.send_signal(signal.SIGINT)
    assert controller.wait(60) == 0
    assert_replay(bag, config=find_config("g1"), expect=bag, tolerance=0)
