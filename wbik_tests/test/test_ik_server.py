"""The IK server as a real process."""

import math
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, TransformStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String

import wbik_core as wbik
from wbik_bringup.plan import NodePlan, plan_ik_server, plan_nodes
from wbik_core.pose.warmup import warm_up_queries
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import inverse
from wbik_msgs.msg import IKOptions, IKTarget, Obstacle, ObstacleArray
from wbik_msgs.srv import SolveIK, SolveIKBatch
from wbik_ros.conversions import pose_matrix
from wbik_ros.description import LATCHED
from wbik_ros.ik_server.node import KEEP_ALL
from wbik_ros.messages import pose_message, transform_message
from wbik_tests.graph import Rig
from wbik_tests.needs import needs

PANDA = wbik.Robot.from_urdf("panda")
JUDGE = Judge(PANDA)
GOAL = wbik.make_pose((0.4, 0.1, 0.4), (1, 0, 0, 0))
SOLVE = SolveIK, "/wbik_ik_server/solve"
DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.fixture(scope="module", autouse=True)
def _kernels():
    warm_up_queries()


def start(graph, **parameters):
    return graph.run(NodePlan("wbik_ros", "ik_server", [], {"urdf": "panda", "default_timeout": 5} | parameters))


def reach(pose=GOAL, frame="", link="panda_hand", **fields):
    return SolveIK.Request(
        targets=[IKTarget(link=link, pose=pose_message(pose), header=Header(frame_id=frame))], **fields
    )


def assert_reached(joint_state):
    assert max(pose_error(JUDGE.pose(np.array(joint_state.position[:8]), "panda_hand"), GOAL)) <= 1e-5


def test_it_takes_the_model_from_the_topic_survives_bad_requests_and_exits_cleanly(graph):
    graph.node.create_publisher(String, "robot_description", LATCHED).publish(String(data=PANDA.path.read_text()))
    server = start(graph, urdf="", max_batch_size=2)
    not_a_number = SolveIK.Request(targets=[IKTarget(link="panda_hand", pose=Pose(position=Point(x=math.nan)))])
    for request in (SolveIK.Request(), not_a_number, reach(link="hand"), reach(seed=JointState(name=["panda_joint1"]))):
        response = graph.call(*SOLVE, request)
        assert (response.success, response.code, bool(response.message)) == (False, response.BAD_REQUEST, True)
    assert graph.call(*SOLVE, reach(frame="moon")).code == SolveIK.Response.UNKNOWN_FRAME
    for count, code in [(3, SolveIK.Response.BAD_REQUEST), (2, SolveIK.Response.SOLVED)]:
        batch = SolveIKBatch.Request(
            targets=[IKTarget(link="panda_hand")], poses=[0.4, 0.1, 0.4, 1.0, 0.0, 0.0, 0.0] * count
        )
        assert graph.call(SolveIKBatch, "/wbik_ik_server/solve_batch", batch).code == code

    readings = graph.publisher(JointState, "joint_states")

    def answer_with_the_fingers_open():
        readings.publish(JointState(name=["panda_finger_joint1"], position=[0.03]))
        joints = graph.call(*SOLVE, reach()).solutions[0].joint_state
        return joints.position[-1] == 0.03 and joints

    assert_reached(graph.until(answer_with_the_fingers_open))
    server.send_signal(signal.SIGINT)
    assert server.wait(30) == 0
    assert "Traceback" not in graph.log.read_text()


def test_a_hopeless_query_ends_at_its_timeout_while_the_controller_streams(graph):
    """The stream is measured against itself, so that a slow machine does not matter."""
    rig = Rig(graph)
    rig.start_controller()
    rig.start_sim()
    graph.run(plan_nodes(ik_server=True)[-1])
    rig.active()
    stream = rig.commands[rig.outputs[0].name]
    client = graph.node.create_client(*SOLVE)
    graph.until(client.service_is_ready)
    request = reach(wbik.make_pose((5, 0, 0)), link="", options=IKOptions(group="left_arm"))
    request.options.timeout = Duration(nanosec=200_000_000)
    answers, sent, begin = [], len(stream), time.monotonic()
    for _ in range(5):
        future = client.call_async(request)
        graph.until(future.done)
        answers.append(future.result())
    during, sent = len(stream) - sent, len(stream)
    graph.spin(time.monotonic() - begin)
    assert {(answer.code, answer.timed_out) for answer in answers} == {(SolveIK.Response.OUT_OF_REACH, True)}
    assert 0.2 <= min(answer.solve_time for answer in answers) < 0.4
    assert during > 0.5 * (len(stream) - sent) > 0


def test_a_burst_behind_slow_queries_is_answered_first_and_whole(graph):
    start(graph, max_timeout=60)
    assert graph.call(*SOLVE, reach()).success
    client = graph.node.create_client(*SOLVE, qos_profile=KEEP_ALL)
    graph.until(client.service_is_ready)
    slow = [client.call_async(reach(wbik.make_pose((3, 0, 0)), options=IKOptions(timeout=Duration(sec=60))))]
    quick = [client.call_async(reach()) for _ in range(100)]
    graph.until(lambda: all(future.done() for future in quick))
    assert all(future.result().success for future in quick)
    assert not slow[0].done()


@needs("tf2_ros")
def test_a_goal_in_a_tf_frame(graph):
    from tf2_ros import StaticTransformBroadcaster

    camera = wbik.make_pose((0.5, -0.2, 0.3), (0.1, 0.2, 0.3, 0.9))
    link = TransformStamped(
        header=Header(frame_id="panda_link0"), child_frame_id="camera", transform=transform_message(camera)
    )
    StaticTransformBroadcaster(graph.node).sendTransform(link)
    start(graph)
    (solution,) = graph.until(lambda: graph.call(*SOLVE, reach(inverse(camera) @ GOAL, "camera")).solutions)
    assert_reached(solution.joint_state)


@needs("moveit_msgs")
def test_moveit_s_own_types(graph):
    from moveit_msgs import msg
    from moveit_msgs.srv import GetPositionFK, GetPositionIK
    from shape_msgs.msg import Mesh, SolidPrimitive

    from wbik_ros.ik_server.move_group import MoveItCode as Code

    assert all(getattr(msg.MoveItErrorCodes, code.name) == code for code in Code)
    start(graph, **{"obstacles.table.shape": "ground"})

    def ask(**fields):
        request = msg.PositionIKRequest(group_name="arm", ik_link_name="panda_hand", **fields)
        request.pose_stamped.pose = pose_message(GOAL)
        return graph.call(GetPositionIK, "/wbik_ik_server/compute_ik", GetPositionIK.Request(ik_request=request))

    def constrained(radius=0.01, tilt=0.1, meshes=(), **more):
        ball = SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[radius])
        centre = pose_message(wbik.make_pose((0.005, 0, 0)) @ GOAL)
        region = msg.BoundingVolume(primitives=[ball], primitive_poses=[centre], meshes=list(meshes))
        turned = pose_message(GOAL @ wbik.make_pose((0, 0, 0), (0.02, 0, 0, 1))).orientation
        constraints = msg.Constraints(
            joint_constraints=[msg.JointConstraint(joint_name="panda_joint3", position=0.5, tolerance_above=0.1)],
            position_constraints=[msg.PositionConstraint(link_name="panda_hand", constraint_region=region)],
            orientation_constraints=[
                msg.OrientationConstraint(
                    link_name="panda_hand",
                    orientation=turned,
                    absolute_x_axis_tolerance=tilt,
                    absolute_y_axis_tolerance=0.01,
                    absolute_z_axis_tolerance=0.01,
                )
            ],
            **more,
        )
        return ask(constraints=constraints, timeout=Duration(nanosec=300_000_000))

    answer = constrained()
    assert (answer.error_code.val, answer.solution.is_diff) == (1, False)
    assert 0.5 <= answer.solution.joint_state.position[2] <= 0.6
    assert_reached(answer.solution.joint_state)
    refusals = [
        (constrained(radius=0.001), -31),
        (constrained(tilt=0.01), -31),
        (constrained(meshes=[Mesh()]), -16),
        (constrained(visibility_constraints=[msg.VisibilityConstraint()]), -16),
        (ask(robot_state=msg.RobotState(attached_collision_objects=[msg.AttachedCollisionObject()])), -17),
        (ask(robot_state=msg.RobotState(joint_state=JointState(name=["elbow"], position=[0.0]))), -17),
    ]
    for response, code in refusals:
        assert (response.error_code.val, response.solution) == (code, msg.RobotState())

    clear = ask(avoid_collisions=True).solution.joint_state
    assert_reached(clear)
    ball = Obstacle(name="ball", dimensions=[0.05], pose=pose_message(GOAL))
    obstacles, hurried = graph.publisher(ObstacleArray, "/wbik_ik_server/obstacles"), Duration(nanosec=100_000_000)

    def blocked_by_the_ball():
        obstacles.publish(ObstacleArray(obstacles=[Obstacle(name="shapeless")]))
        obstacles.publish(ObstacleArray(obstacles=[ball]))
        code = ask(avoid_collisions=True, timeout=hurried).error_code
        return code.val == -31 and "and ball overlap" in code.message

    graph.until(blocked_by_the_ball)
    assert ask().error_code.val == 1

    request = GetPositionFK.Request(fk_link_names=["nothing", "panda_hand"], robot_state=answer.solution)
    poses = graph.call(GetPositionFK, "/wbik_ik_server/compute_fk", request)
    assert (poses.error_code.val, poses.fk_link_names) == (-18, ["panda_hand"])
    assert max(pose_error(pose_matrix(poses.pose_stamped[0].pose), GOAL)) <= 1e-5

    (client,) = re.findall(r"```py\n(.*?)```", (DOCS / "ik-services.md").read_text(), re.DOTALL)
    printed = subprocess.run([sys.executable, "-c", client], capture_output=True, text=True, timeout=60, check=True)
    assert printed.stdout.count("JointConstraint(") == 7


@needs("launch_ros", "ros2cli", "moveit_msgs")
def test_the_launch_file_with_move_group_s_names_and_ros2_service_call(graph):
    launch = graph.run(
        ["ros2", "launch", "wbik_bringup", "ik_server.launch.py", "urdf:=panda", "move_group_names:=true"]
    )
    graph.until(lambda: {"/compute_ik", "/compute_fk"} <= dict(graph.node.get_service_names_and_types()).keys())
    request = "{ik_request: {group_name: arm, pose_stamped: {pose: {position: {x: 0.4, z: 0.9}}}, timeout: {sec: 5}}}"
    command = ["ros2", "service", "call", "/compute_ik", "moveit_msgs/srv/GetPositionIK", request]
    assert "val=1," in subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    launch.send_signal(signal.SIGINT)
    assert launch.wait(30) == 0


def test_the_server_gets_the_controller_s_model_and_its_own_names_by_default():
    talos = plan_nodes(robot="talos", ik_server=True)[-1]
    assert (talos.executable, talos.parameters["base.type"]) == ("ik_server", "floating")
    assert talos.remappings == [("~/obstacles", "wbik/obstacles")]
    assert "head_1_joint" in talos.parameters["locked_joints"]
    assert plan_nodes(robot="panda", ik_server=True)[-1].parameters["obstacles.table.shape"] == "ground"
    assert "rate" not in talos.parameters
    assert ("~/compute_ik", "compute_ik") in plan_ik_server({"urdf": "panda"}, move_group_names=True).remappings
