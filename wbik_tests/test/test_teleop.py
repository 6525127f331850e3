"""Teleoperation: in one process with a controller, and as a node over DDS."""

from dataclasses import replace

import numpy as np
import pytest
from std_msgs.msg import String
from std_srvs.srv import Trigger

import wbik_core as wbik
from wbik_bringup.plan import NodePlan, find_config, plan_nodes
from wbik_core.config.build import build_controller, build_robot
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.retarget import load_clip
from wbik_core.retarget.human.bvh import parse_bvh
from wbik_core.retarget.teleop.settings import RobotState
from wbik_core.retarget.teleop.teleoperator import Teleoperator
from wbik_core.testing import Judge, pose_error
from wbik_msgs.msg import BodyPoses, TaskGoalArray
from wbik_ros.description import LATCHED
from wbik_ros.messages import point_message
from wbik_tests.bench.retarget_human import Style, bvh_text, raise_arm
from wbik_tests.graph import Rig
from wbik_tests.needs import DATA, needs_data

CLIP = parse_bvh(bvh_text(raise_arm(), Style(up="z", unit=1.0)))
FRAMES = [CLIP.frames(slice(index, index + 1)) for index in range(0, len(CLIP.positions), 2)]
ARM = np.diff(CLIP.positions[-1, [CLIP.names.index(name) for name in ("LeftArm", "LeftHand")]], axis=0)[0]


def config_of(robot, **changes):
    return Config(read_parameter_file(find_config(robot)) | changes)


def degrees(a, b):
    return np.degrees(np.arccos(a @ b / np.linalg.norm(a) / np.linalg.norm(b)))


def test_goals_do_not_depend_on_where_the_human_stands():
    operator, lasts = Teleoperator(config_of("g1"), calibration=0.2), []
    for turn, shift in ((1, 0), (-1, 4)):
        operator.calibrate()
        goals = [
            operator.follow(replace(frame, positions=frame.positions * (turn, turn, 1) + shift, rotations=None))
            for frame in FRAMES
        ]
        assert [bool(each) for each in goals[:7]] == [False] * 6 + [True]
        assert [goal.task for goal in goals[-1]] == ["left_hand", "right_hand", "pelvis", "torso", "posture"]
        lasts.append(goals[-1][0].position)
    np.testing.assert_allclose(*lasts, atol=2e-3)
    assert lasts[0][0] > 0.25
    assert lasts[0][2] > 1.0
    with pytest.raises(wbik.InputError, match="calibrate again"):
        operator.follow(FRAMES[0])


def test_the_goals_of_an_upper_body_agree_with_its_posture():
    config = config_of("g1_upper_body")
    operator, robot = Teleoperator(config, calibration=0), build_robot(config)
    left, _, _, posture = [operator.follow(frame) for frame in FRAMES][-1]
    assert left.frame == "pelvis"
    hand = Judge(robot).pose(robot.configuration(posture.joints), "left_wrist_yaw_link", "pelvis")
    assert max(pose_error(hand, wbik.make_pose(left.position, left.quaternion))) < 1e-9


def test_a_base_that_is_not_known_is_refused():
    with pytest.raises(wbik.ConfigError, match="taken from its feet"):
        Teleoperator(config_of("g1", **{"base.source": "odometry"}))


def test_the_robot_raises_its_arm_with_the_human_and_stops_with_the_stream(graph):
    rig = Rig(graph, changes={"rate": 50})
    rig.start_controller()
    rig.start_sim(rate=50)
    graph.run(NodePlan("wbik_ros", "teleop", [], {"config": str(rig.file), "calibration": 0.1, "lifetime": 1.0}))
    goals, mappings = (
        graph.record(TaskGoalArray, "/wbik/task_goals"),
        graph.record(String, "/wbik_teleop/mapping", LATCHED),
    )
    rig.active()
    publisher, shown = graph.publisher(BodyPoses, "/body_poses"), [CLIP.positions[0]]

    def publish():
        points = [point_message(point) for point in shown[-1]]
        publisher.publish(BodyPoses(names=CLIP.names, parents=CLIP.parents.tolist(), positions=points))

    def arm():
        shoulder, wrist = (
            rig.pose(f"left_{link}_link", "left_ankle_roll_link") for link in ("shoulder_roll", "wrist_yaw")
        )
        return (wrist - shoulder)[:3, 3]

    timer = graph.node.create_timer(1 / 30, publish)
    graph.until(lambda: goals and mappings and all(rig.commands.values()))
    assert "human: LeftForeArm" in mappings[0].data
    stance = rig.pose("left_ankle_roll_link", "right_ankle_roll_link")
    shown.append(shown[0] * np.nan)
    graph.until(lambda: "refused a frame" in graph.log.read_text())
    shown.append(CLIP.positions[-1])
    graph.until(lambda: degrees(arm(), ARM) < 8)

    graph.node.destroy_timer(timer)
    status = rig.status_when(lambda status: not any(task.has_goal for task in status.tasks))
    assert not status.refused
    assert max(pose_error(rig.pose("left_ankle_roll_link", "right_ankle_roll_link"), stance)) < 2e-3
    assert graph.call(Trigger, "/wbik_teleop/calibrate", Trigger.Request()).success


@needs_data
def test_the_robot_walks_to_where_the_human_steps():
    clip = load_clip(DATA / "bvh" / "cmu_02_01_walk.bvh").frames(slice(1, 200, 4))
    config = config_of("g1", **{"walking.enabled": True, "rate": 60})
    operator, controller = Teleoperator(config, calibration=0, steps=True), build_controller(config)
    robot, destinations = controller.robot, []
    joints = controller.solver.rest[7:]
    for tick in range(20 * 60):
        now = tick / 60
        controller.measure_joints(now, robot.joint_names, joints)
        controller.enable(now)
        joints = controller.tick(now).positions
        if tick % 2:
            operator.steps.update(now, RobotState.of(controller.status(now), 7))
            frame = min(tick // 2, len(clip.positions) - 1)
            controller.set_goals(now, operator.follow(clip.frames(slice(frame, frame + 1))))
            if (pose := operator.steps.take_destination()) is not None:
                controller.walk_to(now, pose)
                destinations.append(pose)
    feet = [Judge(robot).pose(controller.last_tick().step.q, foot)[:2, 3] for foot in config["base.feet"]]
    hips = clip.positions[:, 0] * operator.live.mapping.scale
    assert len(destinations) > 2
    assert not controller.walking
    assert np.mean(feet, axis=0) == pytest.approx(destinations[-1][:2, 3], abs=0.01)
    assert np.mean(feet, axis=0) == pytest.approx((np.linalg.norm(hips[-1] - hips[0]), 0), abs=0.35)
    with pytest.raises(wbik.ConfigError, match=r"walking\.enabled"):
        Teleoperator(config_of("g1"), steps=True)


@needs_data
def test_a_dancer_does_not_rock_the_launched_robot_over():
    clip = load_clip(DATA / "bvh" / "rokoko_mixamo_dance.bvh")
    launched, *_, node = plan_nodes(teleop="body", walking=True, sim="mujoco")
    assert (node.executable, node.parameters["steps"], node.parameters["adapted"]) == ("teleop", True, True)
    config = config_of("g1", **launched.parameters, rate=100)
    operator, controller = Teleoperator(config, calibration=0, steps=True, fps=25), build_controller(config)
    robot, joints, physics, walked = controller.robot, controller.solver.rest[7:], None, False
    for tick in range(700):
        now = tick / 100
        controller.measure_joints(now, robot.joint_names, physics.q[7:] if physics else joints)
        if physics:
            controller.measure_imu(now, physics.q[3:7])
        joints = controller.tick(now).positions
        physics = physics or wbik.Simulation(robot, controller.last_tick().step.q)
        physics.step(joints, 0.01)
        walked |= controller.walking
        if tick % 4 == 0:
            operator.steps.update(now, RobotState.of(controller.status(now), 7))
            frame = 1 + int(now * clip.fps)
            controller.set_goals(now, operator.follow(clip.frames(slice(frame, frame + 1))))
            if (pose := operator.steps.take_destination()) is not None:
                controller.walk_to(now, pose)
    assert walked
    assert physics.q[2] > 0.7


@pytest.mark.parametrize("arguments", [{"teleop": "hands"}, {"teleop": "body", "tracker": "wave.bvh"}])
def test_launch_refuses_a_teleoperator_that_it_cannot_start(arguments):
    with pytest.raises(wbik.WbikError, match="teleop"):
        plan_nodes(**arguments)
