"""An MJCF file in the commands, the nodes, replay and the viewer. MuJoCo judges the poses."""

import json

import mujoco
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

import wbik_core as wbik
from wbik_bringup.plan import plan_nodes
from wbik_core.cli import main
from wbik_core.config.schema import read_parameter_file
from wbik_core.pose.warmup import warm_up_queries
from wbik_core.viewer.session import InteractiveSession, default_parameters
from wbik_msgs.msg import IKTarget, Status, TaskStatus
from wbik_msgs.srv import SolveIK
from wbik_ros.description import LATCHED
from wbik_ros.messages import pose_message
from wbik_ros.replay.testing import assert_replay

# Two joints on a body, references, an anchor away from its body's origin, a coupling, a mesh, a site and a keyframe.
ARM = """<mujoco model="arm">
  <default><geom type="capsule" size="0.03 0.09" pos="0 0 0.15"/><joint range="-150 150"/></default>
  <asset><mesh name="cone" vertex="0 0 0.05  0.02 0 0  -0.01 0.02 0  -0.01 -0.02 0"/></asset>
  <worldbody><geom type="plane" size="1 1 1"/>
    <body name="upper" pos="0.1 0 0.2"><joint name="pan"/><joint name="lift" axis="0 1 0" ref="10"/><geom/>
      <body name="lower" pos="0 0 0.3"><joint name="elbow" axis="0 1 0" ref="-20" pos="0.02 0 0"/><geom/>
        <body name="wrist" pos="0 0 0.3"><joint name="roll"/><joint name="pitch" axis="0 1 0"/>
          <joint name="yaw" axis="1 0 0"/>
          <geom type="mesh" mesh="cone" pos="0 0 0.02"/><site name="tool" pos="0 0 0.1" euler="0 0 30"/>
        </body></body></body>
    <body name="dial" pos="-0.5 0 0"><joint name="needle"/><geom/></body>
  </worldbody>
  <equality><joint joint1="needle" joint2="elbow" polycoef="0 0.5 0 0 0"/></equality>
  <keyframe><key name="home" qpos="0 0.4 0.9 0 0.7 0 0.6245"/></keyframe>
</mujoco>"""
JOINTS = ["pan", "lift", "elbow", "roll", "pitch", "yaw"]


def tool_pose(positions):
    model = mujoco.MjModel.from_xml_string(ARM)
    data = mujoco.MjData(model)
    data.qpos[:6] = positions
    mujoco.mj_kinematics(model, data)
    return np.r_[np.c_[data.site("tool").xmat.reshape(3, 3), data.site("tool").xpos], [[0, 0, 0, 1]]]


GOAL = tool_pose([0.3, 0.5, 0.7, 0.2, 0.8, -0.1])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    return str(tmp_path / "arm.xml")


def test_the_commands(path, tmp_path, capsys):
    def printed(*words):
        assert main([words[0], path, *words[1:], "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    summary = printed("info")
    assert ([joint["name"] for joint in summary["joints"]], summary["states"]) == (JOINTS, ["home"])
    home = printed("fk", "--joints", "home", "--tip", "tool")["poses"]["tool"]
    np.testing.assert_allclose(wbik.make_pose(*home.values()), tool_pose([0, 0.4, 0.9, 0, 0.7, 0]), atol=1e-9)
    solved = printed("ik", "--tip", "tool", "--avoid-collisions", "--timeout", "5", "--pose", *map(str, GOAL[:3, 3]))
    np.testing.assert_allclose(tool_pose(solved["q"])[:3, 3], GOAL[:3, 3], atol=1e-4)
    assert main(["shapes", path, "-o", str(tmp_path / "shapes.yaml")]) == 0
    assert set(wbik.CollisionShapes.load(tmp_path / "shapes.yaml").capsules) == {"upper", "lower", "wrist", "dial"}
    coarse = ["--voxel", "0.4", "--orientations", "4", "-o", str(tmp_path / "reach.npz")]
    assert main(["reach", path, "--tip", "tool", *coarse]) == 0
    reach = wbik.ReachabilityMap.load(tmp_path / "reach.npz")
    assert reach.can_reach([GOAL, wbik.make_pose((0, 0, 2))]).tolist() == [True, False]


def test_the_viewer(path):
    robot = wbik.Robot.from_urdf(path)
    session = InteractiveSession(default_parameters(robot), robot)
    session.drag("tool", GOAL)
    for _ in range(40):
        session.advance(0.05)
    np.testing.assert_allclose(tool_pose(session.q), GOAL, atol=1e-3)


def test_the_nodes_and_a_replay_of_their_recording(path, graph):
    warm_up_queries()
    config, bag = graph.folder / "arm.yaml", graph.folder / "run"
    assert main(["init", path, "-o", str(config)]) == 0
    statuses, models = graph.record(Status, "/wbik/status"), graph.record(String, "/robot_description", LATCHED)
    commands = graph.record(JointTrajectory, "/joint_trajectory_controller/joint_trajectory", 1)
    nodes = plan_nodes(config=str(config), urdf=path, ik_server=True, record=str(bag))
    nodes[0].parameters |= {"rate": 50, "state_timeout": 2.0}
    controller, *_ = map(graph.run, nodes)
    goals = graph.publisher(PoseStamped, "/wbik/goals/tool")
    graph.until(lambda: statuses and statuses[-1].state == Status.ACTIVE)
    goals.publish(PoseStamped(pose=pose_message(GOAL)))
    graph.until(lambda: statuses[-1].tasks[0].has_goal and statuses[-1].tasks[0].state == TaskStatus.CONVERGED)
    graph.spin(0.3)
    np.testing.assert_allclose(tool_pose(commands[-1].points[-1].positions), GOAL, atol=2e-3)

    request = SolveIK.Request(targets=[IKTarget(link="tool", pose=pose_message(GOAL))])
    request.options.timeout.sec = 5
    response = graph.call(SolveIK, "/wbik_ik_server/solve", request)
    solution = dict(
        zip(response.solutions[0].joint_state.name, response.solutions[0].joint_state.position, strict=True)
    )
    np.testing.assert_allclose(tool_pose([solution[name] for name in JOINTS]), GOAL, atol=1e-4)
    published = wbik.Robot.from_string(graph.until(lambda: models)[0].data)
    np.testing.assert_allclose(published.frame_pose(np.ones(6), "tool"), tool_pose(np.ones(6)), atol=1e-9)

    controller.terminate()
    graph.until(lambda: controller.poll() is not None)
    parameters = read_parameter_file(config) | {"rate": 50, "state_timeout": 2.0}
    for model in (path, ""):  # the file, and the URDF that the node recorded in its place
        assert_replay(bag, config=parameters | {"urdf": model}, expect=bag)
