"""compute_ik and compute_fk follow move_group's rules. This needs no moveit_msgs."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pinocchio as pin
import pytest
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Vector3
from ik_requests import BRIEF, CAMERA, CAPS, HANDS, assert_at, configuration, joint_state, model, new_scene
from sensor_msgs.msg import JointState, MultiDOFJointState
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

import wbik_core as wbik
from wbik_core.config.schema import MODEL, Config
from wbik_core.transforms import inverse, rotation_from_vector
from wbik_ros.conversions import pose_matrix
from wbik_ros.ik_server.constraints import JointRange, OrientationTolerance, PositionRegion
from wbik_ros.ik_server.move_group import (
    MoveItError,
    PositionIKQuery,
    RobotStateFields,
    compute_fk,
    compute_ik,
    error_code_message,
    safety_warnings,
)
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.messages import pose_message, transform_message

PANDA, JUDGE = model("panda")
READY = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.02])
THERE = READY + np.array([0.3] * 7 + [0])


def stamped(pose, frame=""):
    return PoseStamped(header=Header(frame_id=frame), pose=pose_message(pose))


def at(link):
    return stamped(JUDGE.pose(THERE, link))


def ask(**fields):
    usual = {
        "group_name": "arm",
        "pose_stamped": at("panda_link7"),
        "state": RobotStateFields(joint_state=joint_state(PANDA, READY)),
    }
    return compute_ik(new_scene("panda")[0], CAPS, PositionIKQuery(**usual | fields), "virtual_joint")


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"ik_link_name": "/panda_hand_tcp", "pose_stamped": at("panda_hand_tcp"), "ik_link_names": ["ignored"]},
        {"pose_stamped": stamped(inverse(CAMERA) @ JUDGE.pose(THERE, "panda_link7"), "camera")},
        {
            "pose_stamped": stamped(
                inverse(JUDGE.pose(READY, "panda_link4")) @ JUDGE.pose(THERE, "panda_link7"), "panda_link4"
            )
        },
        {"pose_stamped": PoseStamped(), "pose_stamped_vector": [at("panda_link7")], "ik_link_name": "ignored"},
        {"pose_stamped_vector": [at("panda_hand")], "ik_link_names": ["panda_hand", "ignored"]},
    ],
)
def test_every_way_to_name_one_goal(fields):
    joints = ask(**fields).joint_state
    assert joints.name == [*PANDA.joint_names, "panda_finger_joint2"]
    assert (list(joints.position[7:]), joints.header.frame_id) == ([0.02, 0.02], "panda_link0")
    assert_at(JUDGE, configuration(PANDA, joints), "panda_link7", JUDGE.pose(THERE, "panda_link7"))


def test_an_empty_seed_means_the_latest_readings_and_a_follower_follows():
    scene = new_scene("panda")[0]
    scene.update_joints(joint_state(PANDA, THERE))
    query = PositionIKQuery(group_name="arm", pose_stamped=at("panda_link7"))
    assert list(compute_ik(scene, CAPS, query, "").joint_state.position) == [*THERE, 0.02]
    query.state.joint_state = JointState(name=["panda_finger_joint2", "panda_finger_joint1"], position=[0.0, 0.03])
    assert list(compute_ik(scene, CAPS, query, "").joint_state.position) == [*THERE[:7], 0.03, 0.03]


def test_two_hands_on_a_floating_base_and_a_tip_that_holds():
    scene, robot, judge = new_scene("g1", "floating")
    base = wbik.make_pose((1, 2, 0.8), (0, 0, 0.3, 1))
    seed = robot.configuration(base_pose=base)
    resting = judge.poses(seed, HANDS)
    raised = [wbik.make_pose((0, 0, 0.1)) @ pose for pose in resting]
    state = RobotStateFields(
        multi_dof_joint_state=MultiDOFJointState(joint_names=["root"], transforms=[transform_message(base)])
    )
    for count, expected in [(2, raised), (1, [raised[0], resting[1]])]:
        goals = {
            "ik_link_names": HANDS[:count],
            "pose_stamped_vector": [stamped(pose, "world") for pose in raised[:count]],
        }
        solution = compute_ik(
            scene, CAPS, PositionIKQuery(group_name="upper_body", state=state, **goals), "virtual_joint"
        )
        assert solution.multi_dof_joint_state.joint_names == ["root"]
        assert solution.multi_dof_joint_state.transforms[0].translation == Vector3(x=1.0, y=2.0, z=0.8)
        for hand, pose in zip(HANDS, expected, strict=True):
            assert_at(judge, configuration(robot, solution.joint_state, base), hand, pose)


FAR = stamped(wbik.make_pose((3, 0, 0)))
LOST = stamped(np.eye(4), "moon")
MOVED = MultiDOFJointState(joint_names=["virtual_joint"], transforms=[transform_message(CAMERA)])


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"group_name": ""}, -15),
        ({"group_name": "leg", "pose_stamped_vector": [LOST] * 2}, -15),
        ({"pose_stamped_vector": [LOST] * 2, "ik_link_names": ["panda_hand"]}, -18),
        ({"pose_stamped": LOST, "ik_link_name": "nothing"}, -21),
        ({"ik_link_name": "nothing"}, -31),
        ({"ik_link_name": "panda_link4", "pose_stamped": at("panda_link4")}, -31),
        ({"pose_stamped": FAR, "timeout": BRIEF}, -31),
        ({"pose_stamped": PoseStamped(pose=Pose(position=Point(x=math.inf)))}, -31),
        ({"pose_stamped": PoseStamped(pose=Pose(orientation=Quaternion(w=0.0)))}, -31),
        ({"state": RobotStateFields(joint_state=JointState(name=["panda_joint1"]))}, -17),
        ({"state": RobotStateFields(joint_state=JointState(name=["elbow"], position=[0.0]))}, -17),
        ({"state": RobotStateFields(joint_state=JointState(name=["panda_joint1"], position=[math.nan]))}, -17),
        ({"state": RobotStateFields(multi_dof_joint_state=MOVED)}, -17),
        ({"other_constraints": ["a visibility constraint"]}, -16),
        ({"constraints": [JointRange("elbow", 0, 1, 1)]}, -16),
        ({"constraints": [JointRange("panda_joint1", 0, -1, 1)]}, -16),
        ({"constraints": [OrientationTolerance("hand", "", Quaternion(), (1, 1, 1), False)]}, -16),
        ({"constraints": [OrientationTolerance("panda_hand", "moon", Quaternion(), (1, 1, 1), False)]}, -21),
        (
            {
                "constraints": [
                    PositionRegion("panda_hand", "", Vector3(), [SolidPrimitive(type=SolidPrimitive.CONE)], [Pose()])
                ]
            },
            -16,
        ),
        ({"constraints": [JointRange("panda_joint1", 9, 1, 1)]}, -31),
        ({"constraints": [JointRange("panda_finger_joint2", 0, 0.01, 0.01)], "timeout": BRIEF}, -31),
    ],
)
def test_codes(fields, code):
    with pytest.raises(MoveItError) as refusal:
        ask(**fields)
    assert refusal.value.code == code
    assert str(refusal.value)


def test_a_pose_beyond_a_limit_has_no_solution():
    joint = '<joint name="j{1}" type="revolute"><parent link="l{0}"/><child link="l{1}"/><origin xyz="{0} 0 0"/>'
    joint += '<axis xyz="0 0 1"/><limit lower="-1" upper="1" velocity="1"/></joint>'
    urdf = f'<robot><link name="l0"/><link name="l1"/><link name="l2"/>{joint.format(0, 1)}{joint.format(1, 2)}</robot>'
    robot = wbik.Robot(urdf, srdf='<robot><group name="arm"><chain base_link="l0" tip_link="l2"/></group></robot>')
    query = PositionIKQuery(group_name="arm", pose_stamped=stamped(robot.frame_pose([0.2, 1.3], "l2")), timeout=BRIEF)
    with pytest.raises(MoveItError, match="limits of j2") as refusal:
        compute_ik(PlanningScene(robot, Config({}, MODEL), None), CAPS, query, "")
    assert refusal.value.code == -31


def test_a_joint_constraint_steers_and_a_region_filters():
    goal = JUDGE.pose(THERE, "panda_link7")
    free = configuration(PANDA, ask().joint_state)
    steered = configuration(PANDA, ask(constraints=[JointRange("panda_joint3", -0.3, 0.0, 0.01)]).joint_state)
    assert -0.3 <= steered[2] <= -0.29
    assert_at(JUDGE, steered, "panda_link7", goal)

    elbow = JUDGE.pose(steered, "panda_link4")
    ball = SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[0.08])
    region = PositionRegion("panda_link4", "camera", Vector3(), [ball], [pose_message(inverse(CAMERA) @ elbow)])
    filtered = configuration(PANDA, ask(constraints=[region]).joint_state)
    distances = [math.dist(JUDGE.pose(q, "panda_link4")[:3, 3], elbow[:3, 3]) for q in (filtered, free)]
    assert distances[0] <= 0.08 < distances[1]
    assert_at(JUDGE, filtered, "panda_link7", goal)


@pytest.mark.parametrize(
    ("kind", "dimensions", "inside", "outside"),
    [
        (SolidPrimitive.BOX, [0.2, 0.4, 0.6], (0.09, -0.19, 0.29), (0.11, 0.0, 0.0)),
        (SolidPrimitive.CYLINDER, [0.6, 0.1], (0.07, 0.07, -0.29), (0.08, 0.08, 0.0)),
    ],
)
def test_regions_hold_the_offset_point(kind, dimensions, inside, outside):
    shapes = [SolidPrimitive(type=kind, dimensions=dimensions)]
    for point, expected in [(inside, True), (outside, False)]:
        region = PositionRegion(
            "panda_hand", "panda_hand", Vector3(x=point[0], y=point[1], z=point[2]), shapes, [Pose()]
        )
        assert region.test(new_scene("panda")[0])(READY) is expected


def test_euler_tolerances_are_about_the_target_s_axes_and_a_rotation_vector_s_about_the_frame_s():
    turn = np.eye(4)
    turn[:3, :3] = rotation_from_vector((0.5, 0, 0)) @ rotation_from_vector((0, 0, 1.0))
    wanted = pose_message(JUDGE.pose(READY, "panda_hand") @ inverse(turn)).orientation

    def passes(tolerances, as_rotation_vector):
        return OrientationTolerance("panda_hand", "", wanted, tolerances, as_rotation_vector).test(
            new_scene("panda")[0]
        )(READY)

    assert [passes(each, False) for each in [(0.51, 0.01, 1.01), (0.49, 3, 3), (3, 3, 0.99)]] == [True, False, False]
    in_frame = np.abs(
        pin.log3(JUDGE.pose(READY, "panda_hand")[:3, :3] @ pose_matrix(Pose(orientation=wanted))[:3, :3].T)
    )
    assert passes(in_frame + 1e-6, True)
    assert not any(passes(in_frame + 1e-6 - 2e-6 * axis, True) for axis in np.eye(3))


def test_answers_keep_the_safety_controller_s_limits_and_a_frozen_joint_is_named():
    def with_safety(attributes):
        joint = r'(<joint name="panda_joint1".*?)</joint>'
        text = re.sub(r"<safety_controller.*?/>", "", PANDA.path.read_text(), flags=re.DOTALL)
        text = re.sub(joint, rf'\1<safety_controller k_velocity="1" {attributes}/></joint>', text, flags=re.DOTALL)
        return wbik.Robot(text, srdf=PANDA.path.parents[1] / "srdf" / "panda.srdf")

    narrow, frozen = with_safety('soft_lower_limit="-0.5" soft_upper_limit="0.1"'), with_safety("")
    query = PositionIKQuery(group_name="arm", pose_stamped=at("panda_link7"))
    for robot, lower, upper in [(narrow, -0.5, 0.1), (frozen, 0.0, 0.0)]:
        query.state = RobotStateFields(joint_state=joint_state(PANDA, THERE))
        state = compute_ik(PlanningScene(robot, Config({}, MODEL), None), CAPS, query, "")
        assert_at(JUDGE, q := configuration(robot, state.joint_state), "panda_link7", JUDGE.pose(THERE, "panda_link7"))
        assert lower <= q[0] <= upper
    assert not safety_warnings(narrow)
    assert ["'panda_joint1' freezes" in each for each in safety_warnings(frozen)] == [True]


def test_an_error_code_with_only_a_value_is_filled_in():
    class Humble(SimpleNamespace):
        get_fields_and_field_types = staticmethod(lambda: {"val": "int32"})

    assert vars(error_code_message(Humble, -31, "out of reach")) == {"val": -31}


def test_a_constraint_on_a_continuous_joint_ignores_whole_turns():
    scene, robot, _ = new_scene("pr2")
    passes = JointRange("r_wrist_roll_joint", 3.0, 0.1, 0.3).test(scene)
    assert [passes(robot.configuration({"r_wrist_roll_joint": angle})) for angle in (-3.1, 9.3, 2.8)] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("frame", "links", "code", "origin"),
    [
        ("", ["panda_hand", "panda_link3"], 1, np.eye(4)),
        ("camera", ["panda_hand", "panda_link3"], 1, CAMERA),
        ("panda_link5", ["panda_hand", "nothing", "panda_link3"], -18, JUDGE.pose(THERE, "panda_link5")),
        ("moon", ["panda_hand", "nothing", "panda_link3"], -21, np.eye(4)),
    ],
)
def test_fk_gives_what_it_can(frame, links, code, origin):
    found = compute_fk(new_scene("panda")[0], frame, links, RobotStateFields(joint_state=joint_state(PANDA, THERE)))
    assert (found.code, found.links) == (code, ["panda_hand", "panda_link3"])
    for link, pose in zip(found.links, found.poses, strict=True):
        assert pose.header.frame_id == (frame if frame not in ("", "moon") else "panda_link0")
        assert origin @ pose_matrix(pose.pose, link) == pytest.approx(JUDGE.pose(THERE, link))


@pytest.mark.parametrize(("links", "joints", "code"), [([], [], -18), (["panda_hand"], ["panda_joint1"], -17)])
def test_fk_refusals(links, joints, code):
    with pytest.raises(MoveItError) as refusal:
        compute_fk(new_scene("panda")[0], "", links, RobotStateFields(joint_state=JointState(name=joints)))
    assert refusal.value.code == code
