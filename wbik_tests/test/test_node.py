"""The controller node, in its own process, over DDS.

Poses are waited for: while the posture settles, the last commands heard for each controller can be ticks apart.
"""

import math
import re
import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, PoseStamped, TransformStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, UInt64
from std_srvs.srv import Trigger

import wbik_core as wbik
from wbik_bringup.plan import NodePlan
from wbik_bringup.trajectory_controller import rejection
from wbik_core.testing import pose_error
from wbik_msgs.msg import Contact, Obstacle, ObstacleArray, Status, TaskGoal, TaskGoalArray, TaskStatus
from wbik_ros.conversions import pose_matrix, transform_matrix
from wbik_ros.description import LATCHED
from wbik_ros.messages import point_message, pose_message, transform_message
from wbik_ros.replay.testing import assert_replay
from wbik_tests.graph import Rig
from wbik_tests.needs import needs

HAND, FEET = "left_wrist_yaw_link", ("left_ankle_roll_link", "right_ankle_roll_link")


def stamped(pose, frame=""):
    message = PoseStamped(pose=pose_message(pose))
    message.header.frame_id = frame
    return message


def task(status, name):
    return next((entry for entry in status.tasks if entry.name == name), TaskStatus(state=TaskStatus.OFF))


def reach(rig, name, publisher, message):
    """Publish a goal until the task has one, then wait until it is met."""
    timer = rig.graph.node.create_timer(0.1, lambda: publisher.publish(message))
    rig.status_when(lambda status: task(status, name).has_goal)
    rig.graph.node.destroy_timer(timer)
    status = rig.status_when(lambda status: task(status, name).state == TaskStatus.CONVERGED)
    rig.graph.spin(0.2)
    return status


def running(graph, robot="g1", changes=None, **sim):
    rig = Rig(graph, robot, changes)
    rig.process = rig.start_controller()
    rig.start_sim(**sim)
    rig.first = rig.active()
    graph.until(lambda: all(rig.commands.values()))
    return rig


def test_the_rest_service_takes_the_robot_home_and_its_recording_replays_exactly(graph):
    rig = running(graph, "panda", {"record": str(graph.folder / "run")})
    goal = stamped(wbik.make_pose((-0.3, -0.4, 0.5), (0, 0, 0, 1)))
    reach(rig, "hand", graph.publisher(PoseStamped, "/wbik/goals/hand"), goal)
    assert graph.call(Trigger, "/wbik/go_to_rest", Trigger.Request()).success
    rig.status_when(lambda status: status.reason.startswith("following a planned path to the rest posture"))
    graph.until(lambda: np.abs(rig.configuration() - rig.rest).max() < 1e-3)
    rig.enable(False)
    refused = graph.call(Trigger, "/wbik/go_to_rest", Trigger.Request())
    assert (refused.success, "disabled" in refused.message) == (False, True)
    rig.process.send_signal(signal.SIGINT)
    assert rig.process.wait(60) == 0
    assert_replay(graph.folder / "run", config=rig.file, expect=graph.folder / "run", tolerance=0)


def test_goals_of_every_kind_give_commands_that_the_controllers_accept(graph):
    rig = running(graph, changes={"limits.max_velocity": 1})
    rejected = graph.record(UInt64, "/wbik_sim/rejected", LATCHED)
    diagnostics = graph.record(DiagnosticArray, "/diagnostics")
    stance, world = rig.pose(*FEET), pose_matrix(task(rig.first, "left_foot").target)
    assert world[2, 3] == pytest.approx(0.035)

    target = wbik.make_pose((0.25, 0.25, 1.15))
    hand = graph.publisher(PoseStamped, "/wbik/goals/left_hand")
    reach(rig, "left_hand", hand, stamped(target))
    graph.until(lambda: max(pose_error(world @ rig.pose(HAND, FEET[0]), target)) < 1e-3)

    com = PointStamped(point=point_message(np.array([0.0, 0.03, 0.0])))
    status = reach(rig, "com", graph.publisher(PointStamped, "/wbik/goals/com"), com)
    assert status.center_of_mass.y == pytest.approx(0.03, abs=1e-4)

    array = TaskGoalArray(goals=[TaskGoal(task="right_hand", pose=pose_message(wbik.make_pose((0.2, -0.3, 1.0))))])
    array.goals.append(TaskGoal(task="posture", joint_names=["left_knee_joint"], joint_positions=[0.9]))
    array.header.frame_id = FEET[1]
    status = reach(rig, "right_hand", graph.publisher(TaskGoalArray, "/wbik/task_goals"), array)
    assert task(status, "posture").has_goal
    graph.until(lambda: math.dist(rig.pose("right_wrist_yaw_link", FEET[1])[:3, 3], (0.2, -0.3, 1.0)) < 1e-3)

    bad = stamped(target)
    bad.pose.position.x = math.nan
    hand.publish(bad)
    assert "goal for 'left_hand'" in rig.status_when(lambda status: status.refused).last_refusal
    graph.until(lambda: max(pose_error(world @ rig.pose(HAND, FEET[0]), target)) < 1e-3)

    graph.until(lambda: max(pose_error(rig.pose(*FEET), stance)) < 1e-3)
    for output in rig.outputs:
        path = rig.path(output.name)
        assert not any(rejection(message, output.joints, 0.0) for message in rig.commands[output.name])
        assert ((path >= rig.judge.lower[output.indices]) & (path <= rig.judge.upper[output.indices])).all()
        assert np.abs(path[0] - rig.rest[output.indices]).max() < 1e-9
    assert np.percentile(np.abs(np.diff(rig.path("arms_controller"), axis=0)).max(axis=1), 99) <= 1 / 200 + 1e-9
    assert rejected[-1].data == 0
    assert diagnostics[-1].status[0].name == "/wbik"


def test_obstacles_and_contacts_and_the_recording_of_them_replays_exactly(graph):
    bag = graph.folder / "bag"
    rig = running(graph, changes={"record": str(bag), "rate": 50}, rate=50)
    world = pose_matrix(task(rig.first, "left_foot").target)
    obstacles, goals = (
        graph.publisher(ObstacleArray, "/wbik/obstacles"),
        graph.publisher(TaskGoalArray, "/wbik/task_goals"),
    )
    start = world @ rig.pose(HAND, FEET[0])
    target = wbik.make_pose((0, 0.03, 0.2)) @ start
    ball = Obstacle(name="ball", shape=Obstacle.SPHERE, dimensions=[0.05], pose=pose_message(target))
    obstacles.publish(ObstacleArray(obstacles=[ball]))
    message = TaskGoalArray(goals=[TaskGoal(task="left_hand", pose=pose_message(target))])
    graph.node.create_timer(0.1, lambda: goals.publish(message))
    status = rig.status_when(lambda status: "ball" in status.nearest_pair and status.clearance < 0.021)
    graph.spin(0.3)
    assert status.clearance > 0.015
    assert pose_error(world @ rig.pose(HAND, FEET[0]), target)[0] > 0.07

    removal = Obstacle(name="ball", action=Obstacle.REMOVE)
    obstacles.publish(ObstacleArray(obstacles=[removal, Obstacle(name="flat", shape=Obstacle.BOX, dimensions=[1.0])]))
    status = rig.status_when(lambda status: "the obstacle 'flat'" in status.last_refusal)
    assert task(status, "left_hand").error > 0.05
    obstacles.publish(ObstacleArray(obstacles=[removal]))
    graph.until(lambda: max(pose_error(world @ rig.pose(HAND, FEET[0]), target)) < 1e-3)

    lifted = wbik.make_pose((0, 0, 0.05)) @ pose_matrix(task(rig.first, "right_foot").target)
    message.goals = [TaskGoal(task="right_foot", pose=pose_message(lifted))]
    rig.status_when(lambda status: "release its contact first" in status.last_refusal)
    message.contacts = [Contact(link=link, active=False) for link in FEET]
    rig.status_when(lambda status: "no foot would be left" in status.last_refusal)
    message.contacts = message.contacts[1:]
    graph.until(lambda: max(pose_error(world @ rig.pose(FEET[1], FEET[0]), lifted)) < 1e-3)
    assert rig.active().contacts == [FEET[0]]
    q = rig.configuration()
    com = np.linalg.solve(rig.judge.pose(q, FEET[0]), [*rig.judge.center_of_mass(q), 1])
    assert -0.05 < com[0] < 0.12  # over the sole
    assert abs(com[1]) < 0.03

    rig.process.terminate()
    assert rig.process.wait(60) == 0
    assert assert_replay(bag, config=rig.file, expect=bag, tolerance=0, min_clearance=0.0).commands > 50


def test_once_ready_it_loads_and_compiles_nothing_and_fast_joint_states_do_not_starve_it(graph):
    """What makes a tick slow on a robot. `make bench` has the times themselves."""
    rig = Rig(graph, changes={"rate": 100})
    graph.run(NodePlan("wbik_tests.faults", "audited", [str(rig.file)]))
    rig.start_sim(rate=500)
    rig.active()
    ball = Obstacle(name="ball", dimensions=[0.05], pose=pose_message(wbik.make_pose((0.3, 0.3, 1.1))))
    graph.publisher(ObstacleArray, "/wbik/obstacles").publish(ObstacleArray(obstacles=[ball]))
    publisher = graph.publisher(PoseStamped, "/wbik/goals/left_hand")
    graph.node.create_timer(0.02, lambda: publisher.publish(stamped(wbik.make_pose((2, 1, 1.5)))))
    rig.status_when(lambda status: task(status, "left_hand").state == TaskStatus.OUT_OF_REACH)
    assert re.findall("audit: (.*)", graph.log.read_text()) == ["listening"]


def test_joint_states_from_two_untidy_publishers(graph):
    rig, rng = Rig(graph, changes={"start_enabled": False}), np.random.default_rng(0)
    rig.start_controller()
    assert rig.status_when(lambda status: status.state == Status.WAITING).reason.startswith("no position heard")
    assert not rig.enable().success

    def publish_half(indices, reliability):
        publisher = graph.publisher(JointState, "joint_states", QoSProfile(depth=5, reliability=reliability))

        def publish():
            order = rng.permutation(indices)
            names = [rig.robot.joint_names[index] for index in order]
            publisher.publish(JointState(name=names, position=rig.rest[order].tolist(), effort=[math.nan] * len(order)))

        return graph.node.create_timer(0.01, publish)

    publish_half(range(22), ReliabilityPolicy.BEST_EFFORT)
    right_arm = publish_half(range(22, 29), ReliabilityPolicy.RELIABLE)
    rig.status_when(lambda status: status.state == Status.DISABLED)
    assert not any(rig.commands.values())
    assert rig.enable().success
    graph.until(lambda: rig.commands["arms_controller"])
    np.testing.assert_allclose(rig.path("arms_controller")[0], rig.rest[15:], atol=1e-9)

    right_arm.cancel()
    status = rig.status_when(lambda status: status.state == Status.HOLDING)
    assert status.stale_joints == rig.robot.joint_names[22:]
    assert "right_elbow_joint" in status.reason
    right_arm.reset()
    rig.active()


def test_a_low_late_robot_does_not_sag_and_a_blocked_joint_is_reported(graph):
    rig = running(graph, "g1_upper_body", {"max_gap": 0.1}, bias=-0.002, delay=0.03, blocked=["left_elbow_joint"])
    graph.spin(3)
    held = rig.path("arms_controller")
    assert np.abs(held - held[0]).max() < 1e-4
    assert not graph.node.count_publishers("/legs_controller/joint_trajectory")

    goal = stamped(wbik.make_pose((0, 0, 0.25)) @ rig.pose(HAND, "pelvis"), "pelvis")
    publisher = graph.publisher(PoseStamped, "/wbik/goals/left_hand")
    graph.node.create_timer(0.3, lambda: publisher.publish(goal))
    assert "left_elbow_joint" in rig.status_when(lambda status: "left_elbow_joint" in status.lagging_joints).reason
    graph.spin(1)
    elbow = rig.path("arms_controller")[:, 3]
    assert np.abs(elbow - elbow[0]).max() <= 0.1 + 1e-6


def test_ctrl_c_brakes_and_exits_cleanly(graph):
    rig = running(graph)
    publisher = graph.publisher(PoseStamped, "/wbik/goals/left_hand")
    graph.node.create_timer(0.3, lambda: publisher.publish(stamped(wbik.make_pose((0.3, 0.3, 2.0)))))
    graph.until(lambda: np.abs(np.diff(rig.path("arms_controller")[-2:], axis=0)).max(initial=0) > 0.8 / 200)
    rig.process.send_signal(signal.SIGINT)
    graph.until(lambda: rig.process.poll() is not None)
    graph.spin(0.3)
    assert rig.process.returncode == 0
    assert "Traceback" not in graph.log.read_text()
    assert np.abs(np.diff(rig.path("arms_controller")[-2:], axis=0)).max() < 0.06 / 200


def test_a_misspelt_parameter_is_an_error_with_a_suggestion(graph):
    rig = Rig(graph)
    rig.file.write_text(rig.file.read_text().replace("max_velocity", "max_velocty"))
    assert rig.start_controller().wait(60) == 2
    assert "'limits.max_velocty'; did you mean 'limits.max_velocity'?" in graph.log.read_text()


def test_the_latched_model_a_forward_controller_and_parameter_descriptions(graph):
    rig = Rig(graph, changes={"urdf": None, "controllers.waist_controller.type": "forward", "rate": 100})
    forward = graph.record(Float64MultiArray, "/waist_controller/commands")
    rig.start_controller()
    rig.start_sim(urdf="g1", **{"start.waist_yaw_joint": 0.25})
    np.testing.assert_allclose(graph.until(lambda: forward)[0].data, (0.25, 0, 0), atol=1e-9)
    request = DescribeParameters.Request(names=["rate", "tasks.left_hand.gain"])
    rate, gain = graph.call(DescribeParameters, "/wbik/describe_parameters", request).descriptors
    assert (rate.read_only, rate.floating_point_range[0].to_value) == (True, 10_000)
    assert "1/s" in gain.description


def test_the_base_pose_from_odometry(graph):
    rig = Rig(graph, "g1_upper_body", {"base.source": "odometry", "world_frame": "odom"})
    rig.start_controller()
    states, odometry = graph.publisher(JointState, "joint_states"), graph.publisher(Odometry, "odom")
    pelvis, reading = wbik.make_pose((2, 1, 0.8), (0, 0, 1, 1)), Odometry(child_frame_id="pelvis")
    reading.header.frame_id, reading.pose.pose = "odom", pose_message(pelvis)
    graph.node.create_timer(
        0.02, lambda: states.publish(JointState(name=rig.robot.joint_names, position=rig.rest.tolist()))
    )
    graph.node.create_timer(0.02, lambda: odometry.publish(reading))
    graph.until(lambda: all(rig.commands.values()))
    target = pelvis @ rig.pose(HAND, "pelvis") @ wbik.make_pose((0.01, 0, 0.02))
    reach(rig, "left_hand", graph.publisher(PoseStamped, "/wbik/goals/left_hand"), stamped(target, "odom"))
    graph.until(lambda: max(pose_error(pelvis @ rig.pose(HAND, "pelvis"), target)) < 1e-3)


@needs("tf2_ros")
@pytest.mark.parametrize("source", ["feet", "tf"])
def test_tf_frames_for_goals_and_the_base(graph, source):
    from tf2_msgs.msg import TFMessage

    def link(parent, child, pose):
        message = TransformStamped(child_frame_id=child, transform=transform_message(pose))
        message.header.frame_id, message.header.stamp = parent, graph.node.get_clock().now().to_msg()
        return message

    table, pelvis = wbik.make_pose((0.3, 0.2, 0.8), (0, 0, 0.1, 1)), wbik.make_pose((0.02, 0, 0.8))
    frames = [("world", "table", table)] + [("world", "pelvis", pelvis)] * (source == "tf")
    broadcaster, heard = graph.node.create_publisher(TFMessage, "/tf", 10), graph.record(TFMessage, "/tf")
    graph.node.create_timer(0.05, lambda: broadcaster.publish(TFMessage(transforms=[link(*f) for f in frames])))
    rig = running(
        graph, changes={"base.source": source, "base.broadcast_tf": source == "feet", "base.correction_rate": 0.001}
    )
    foot = pose_matrix(task(rig.first, "left_foot").target)
    goal = wbik.make_pose((0, 0, 0.1))
    reach(rig, "left_hand", graph.publisher(PoseStamped, "/wbik/goals/left_hand"), stamped(goal, "table"))
    graph.until(lambda: max(pose_error(foot @ rig.pose(HAND, FEET[0]), table @ goal)) < 2e-3)
    if source == "tf":
        np.testing.assert_allclose(pose_matrix(rig.first.base), pelvis, atol=1e-6)
    else:
        heard.clear()

        def misses():  # the measured base follows the commanded one
            bases = [t.transform for message in heard for t in message.transforms if t.child_frame_id == "pelvis"]
            return [pose_error(transform_matrix(base), foot @ rig.pose("pelvis", FEET[0]))[0] for base in bases[-1:]]

        graph.until(lambda: min(misses(), default=1) < 0.01)
