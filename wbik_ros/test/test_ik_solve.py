"""What ~/solve and ~/solve_batch answer, without a node."""

import math
from dataclasses import replace

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from ik_requests import BRIEF, CAMERA, CAPS, FEET, HANDS, assert_at, configuration, joint_state, new_scene
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

import wbik_core as wbik
from wbik_core.transforms import inverse, quaternion_of
from wbik_msgs.msg import IKOptions, IKTarget, Obstacle
from wbik_msgs.srv import SolveIK, SolveIKBatch
from wbik_ros.conversions import pose_matrix
from wbik_ros.ik_server.batch import solve_batch
from wbik_ros.ik_server.solve import Code, refusal_code, solve
from wbik_ros.messages import pose_message

BENT = np.array([0.3, -1.2, 1.5, -1.0, 1.2, 0.4])
CROUCH = {
    f"{side}_{joint}_joint": angle
    for side in ("left", "right")
    for joint, angle in (("hip_pitch", -0.3), ("knee", 0.6))
}


def target(link, pose, frame="", **fields):
    return IKTarget(link=link, pose=pose_message(pose), header=Header(frame_id=frame), **fields)


def ask(scene, *targets, options=None, **fields):
    return solve(scene, CAPS, SolveIK.Request(targets=list(targets), options=options or IKOptions(), **fields))


def answer(robot, response):
    assert (response.success, response.code) == (True, Code.SOLVED), response.message
    solution = response.solutions[0]
    return configuration(robot, solution.joint_state, pose_matrix(solution.base_pose, "the base"))


@pytest.mark.parametrize("frame", ["", "world", "camera", "/forearm_link"])
def test_a_goal_in_the_model_frame_in_tf_or_in_a_link_of_the_seed(frame):
    scene, robot, judge = new_scene("ur5")
    goal = judge.pose(BENT + 0.3, "tool0")
    origin = {"camera": CAMERA, "/forearm_link": judge.pose(BENT, "forearm_link")}.get(frame, np.eye(4))
    response = ask(scene, target("tool0", inverse(origin) @ goal, frame), seed=joint_state(robot, BENT))
    assert_at(judge, answer(robot, response), "tool0", goal)
    (error,) = response.solutions[0].errors
    assert (error.name, error.met) == ("tool0", True)


def test_the_seed_is_laid_over_the_latest_readings():
    scene, robot, judge = new_scene("g1")
    scene.update_joints(JointState(name=["left_knee_joint", "right_knee_joint", "wheel"], position=[0.5, 0.6, 1.0]))
    scene.update_joints(JointState(name=["left_knee_joint", "waist_yaw_joint"], position=[math.nan, 0.2]))
    scene.update_joints(JointState(name=["waist_yaw_joint", "waist_roll_joint"], position=[0.4]))
    expected = robot.configuration({"left_knee_joint": 0.5, "right_knee_joint": 0.7, "waist_yaw_joint": 0.2})
    goal = wbik.make_pose((0, 0, 0.05)) @ judge.pose(expected, HANDS[0])
    seed = JointState(name=["right_knee_joint"], position=[0.7])
    q = answer(robot, ask(scene, target("", goal), options=IKOptions(group="left_arm"), seed=seed))
    assert_at(judge, q, HANDS[0], goal)
    assert np.array_equal(q[:15], expected[:15])


@pytest.mark.parametrize("whole_body", [False, True])
def test_each_kind_of_target_with_a_tool(whole_body):
    scene, robot, judge = new_scene("ur5")
    tool, axis = wbik.make_pose((0, 0.02, 0.1), (0, 0.3, 0, 1)), np.array([0.6, 0, 0.8])
    goal = judge.pose(BENT + 0.2, "tool0") @ tool
    more = [IKTarget(kind=IKTarget.POSTURE, hold=True, priority=1)] * whole_body

    def reached(kind):
        first = target("tool0", goal, kind=kind, offset=pose_message(tool), free_axis=Vector3(x=3.0, z=4.0))
        q = answer(robot, ask(scene, first, *more, seed=joint_state(robot, BENT)))
        change = inverse(goal) @ judge.pose(q, "tool0") @ tool
        return [
            np.abs(part).max() < 2e-5
            for part in (change[:3, 3], change[:3, :3] @ axis - axis, change[:3, :3] - np.eye(3))
        ]

    assert reached(IKTarget.POSE) == [True, True, True]
    assert reached(IKTarget.POSITION) == [True, False, False]
    assert reached(IKTarget.ORIENTATION) == [False, True, True]
    assert reached(IKTarget.POSE_WITH_FREE_AXIS) == [True, True, False]


def test_every_branch():
    scene, robot, judge = new_scene("ur5")
    goal = judge.pose(BENT, "tool0")
    response = ask(scene, target("tool0", goal), seed=joint_state(robot, BENT), max_solutions=8)
    assert len(response.solutions) == 8
    assert answer(robot, response) == pytest.approx(BENT)
    for solution in response.solutions:
        assert_at(judge, configuration(robot, solution.joint_state), "tool0", goal)


def test_a_failure_has_a_cause_and_a_best_attempt_but_no_solution():
    scene, robot, judge = new_scene("ur5")
    far = target("tool0", wbik.make_pose((3, 0, 0)), kind=IKTarget.POSITION)
    response = ask(scene, far, options=IKOptions(timeout=BRIEF), max_solutions=4)
    assert (response.success, response.code, response.solutions) == (False, Code.OUT_OF_REACH, [])
    (best,) = response.best_attempt
    tip = judge.pose(configuration(robot, best.joint_state), "tool0")[:3, 3]
    assert (best.errors[0].met, best.errors[0].position_error) == (False, pytest.approx(math.dist(tip, (3, 0, 0))))
    offered = ask(scene, far, options=IKOptions(timeout=BRIEF, approximate=True))
    assert (offered.success, offered.code, len(offered.solutions)) == (False, Code.APPROXIMATE, 1)


def test_a_whole_body_query_starts_from_the_base_in_tf():
    base = wbik.make_pose((1, 2, 0.8), (0, 0, 0.3, 1))
    scene, robot, judge = new_scene("g1", "floating", pelvis=base)
    seed = robot.configuration(CROUCH, base_pose=base)
    goal = wbik.make_pose((0.1, 0.1, -0.2)) @ judge.pose(seed, HANDS[0])
    targets = [
        *(IKTarget(link=foot, hold=True) for foot in FEET),
        IKTarget(kind=IKTarget.CENTER_OF_MASS, hold=True, axes="xy"),
        target(HANDS[0], goal, priority=1),
        IKTarget(link=HANDS[1], hold=True, reference="torso_link", priority=1),
        target("torso_link", wbik.make_pose((9, 0, 0)), kind=IKTarget.POSITION, priority=2, optional=True),
    ]
    options = IKOptions(move_base=True, mode=IKOptions.NEAREST)
    response = ask(scene, *targets, options=options, seed=joint_state(robot, seed))
    q = answer(robot, response)
    for link, pose in [(HANDS[0], goal), *zip(FEET, judge.poses(seed, FEET), strict=True)]:
        assert_at(judge, q, link, pose)
    assert judge.center_of_mass(q)[:2] == pytest.approx(judge.center_of_mass(seed)[:2], abs=1e-5)
    assert judge.pose(q, HANDS[1], "torso_link") == pytest.approx(judge.pose(seed, HANDS[1], "torso_link"), abs=1e-5)
    assert [error.met for error in response.solutions[0].errors] == [True] * 5 + [False]


def test_a_foot_as_the_root_stays_on_the_ground():
    scene, robot, judge = new_scene("g1", "floating")
    seed = robot.configuration(CROUCH, base_pose=(0, 0, 0.8))
    goal = wbik.make_pose((0.3, 0, 0)) @ judge.pose(seed, HANDS[1])
    start = {"seed": joint_state(robot, seed), "seed_base": [pose_message(judge.pose(seed, "pelvis"))]}
    q = answer(robot, ask(scene, target(HANDS[1], goal), options=IKOptions(root=FEET[0]), **start))
    assert_at(judge, q, HANDS[1], goal)
    assert_at(judge, q, FEET[0], judge.pose(seed, FEET[0]))


TOOL = IKTarget(link="tool0", pose=Pose(position=Point(x=0.4, z=0.3)))


@pytest.mark.parametrize(
    ("fields", "code", "message"),
    [
        ({"targets": []}, Code.BAD_REQUEST, "from 1 to 32 targets"),
        ({"targets": [TOOL] * 33}, Code.BAD_REQUEST, "from 1 to 32 targets"),
        ({"targets": [IKTarget()]}, Code.BAD_REQUEST, "needs a link"),
        ({"targets": [IKTarget(link="tool")]}, Code.BAD_REQUEST, "did you mean 'tool0'"),
        ({"targets": [IKTarget(link="tool0", kind=99)]}, Code.BAD_REQUEST, "unknown kind"),
        ({"targets": [IKTarget(link="tool0", pose=Pose(position=Point(x=math.nan)))]}, Code.BAD_REQUEST, "not finite"),
        ({"targets": [IKTarget(link="tool0", pose=Pose(orientation=Quaternion(w=0.0)))]}, Code.BAD_REQUEST, "is zero"),
        ({"targets": [IKTarget(link="tool0", position_tolerance=-1.0)]}, Code.BAD_REQUEST, "above zero"),
        ({"targets": [IKTarget(link="tool0", weight=-1.0)]}, Code.BAD_REQUEST, "weight"),
        ({"targets": [IKTarget(link="tool0", header=Header(frame_id="moon"))]}, Code.UNKNOWN_FRAME, "moon"),
        ({"targets": [IKTarget(kind=IKTarget.POSTURE, values=[1.0])]}, Code.BAD_REQUEST, "6 numbers"),
        ({"seed": JointState(name=["elbow_joint"])}, Code.BAD_REQUEST, "1 joint names and 0 positions"),
        ({"seed": JointState(name=["elbow"], position=[0.0])}, Code.BAD_REQUEST, "unknown joint"),
        ({"seed_base": [Pose(position=Point(x=1.0))]}, Code.BAD_REQUEST, "fixed base"),
        ({"max_solutions": 10**6}, Code.BAD_REQUEST, "from 1 to 1000"),
        ({"options": IKOptions(move_base=True)}, Code.BAD_REQUEST, "floating or planar"),
        ({"options": IKOptions(timeout=Duration(sec=-1))}, Code.BAD_REQUEST, "negative"),
        ({"options": IKOptions(method="magic")}, Code.BAD_REQUEST, "unknown method"),
        ({"options": IKOptions(method="fabrik")}, Code.BAD_REQUEST, "cannot meet an orientation"),
        ({"options": IKOptions(obstacles=[Obstacle()])}, Code.BAD_REQUEST, "has no name"),
        ({"options": IKOptions(obstacles=[Obstacle(name="ball")])}, Code.BAD_REQUEST, "'ball': the dimensions"),
        ({"options": IKOptions(clearance=math.nan)}, Code.BAD_REQUEST, "margin must be"),
    ],
)
def test_a_bad_request_is_refused_with_a_code(fields, code, message):
    with pytest.raises(wbik.WbikError, match=message) as refusal:
        solve(new_scene("ur5")[0], CAPS, SolveIK.Request(**{"targets": [TOOL]} | fields))
    assert refusal_code(refusal.value) == code


def test_timeouts_count_nanoseconds_and_are_capped():
    asked = [Duration(), Duration(nanosec=2_000_000), Duration(sec=1, nanosec=500_000_000), Duration(sec=10**9)]
    limits = replace(CAPS, default_timeout=0.05, max_timeout=3.0)
    assert [limits.timeout(each) for each in asked] == pytest.approx([0.05, 0.002, 1.5, 3.0])


def batch(scene, targets, poses, limits=CAPS, **fields):
    numbers = [float(number) for pose in poses for number in (*pose[:3, 3], *quaternion_of(pose))]
    fields.setdefault("options", IKOptions(timeout=Duration(sec=5), max_attempts=200))
    response = solve_batch(scene, limits, SolveIKBatch.Request(targets=targets, poses=numbers, **fields))
    return response, np.reshape(response.positions, (len(response.codes), len(response.joint_names)))


def test_a_batch_with_a_seed_for_each_query():
    """The waist is outside the group, so each seed carries the arm's root somewhere else."""
    scene, robot, judge = new_scene("g1")
    rng, waist = np.random.default_rng(0), [name for name in robot.joint_names if "waist" in name]
    sources = np.array([judge.random_configuration(rng) for _ in range(20)])
    poses = [judge.pose(q, HANDS[0]) for q in sources]
    poses[4] = wbik.make_pose((5, 0, 0))
    seeds = {"seed": JointState(name=waist, position=[0.0] * 3), "seed_positions": sources[:, 12:15].ravel().tolist()}
    options = IKOptions(group="left_arm", timeout=Duration(sec=5), max_attempts=200)
    response, positions = batch(scene, [IKTarget()], poses, options=options, **seeds)
    assert (response.success, response.code, response.message) == (False, Code.NO_SOLUTION, "solved 19 of 20")
    assert (response.codes[4], response.position_errors[4] > 4) == (Code.NO_SOLUTION, True)
    assert np.array_equal(positions[:, 12:15], sources[:, 12:15])
    for index in set(range(20)) - {4}:
        assert_at(judge, positions[index], HANDS[0], poses[index])


@pytest.mark.parametrize("more", [[], [IKTarget(kind=IKTarget.POSTURE, hold=True, priority=1)]])
def test_a_path_says_where_it_breaks(more):
    scene, robot, judge = new_scene("ur5")
    poses = [wbik.make_pose((0.005 * step, 0, 0)) @ judge.pose(BENT, "tool0") for step in range(120)]
    response, positions = batch(scene, [IKTarget(link="tool0"), *more], poses, path=True, seed=joint_state(robot, BENT))
    end = response.broken_at
    assert 20 < end < 100
    assert f"breaks at pose {end}" in response.message
    assert list(response.codes) == [Code.SOLVED] * end + [response.code] + [Code.NOT_TRIED] * (119 - end)
    assert np.abs(np.diff(positions[:end], axis=0)).max() <= 0.2 + 1e-12
    assert np.isnan(positions[end + 1 :]).all()
    assert_at(judge, positions[end - 1], "tool0", poses[end - 1])


def test_a_whole_body_batch_gives_the_base():
    scene, robot, judge = new_scene("panda", "planar")
    poses = [wbik.make_pose((x, -2, 0.5), (1, 0, 0, 0)) for x in (3, 4)]
    options = IKOptions(move_base=True)
    response, positions = batch(scene, [IKTarget(link="panda_hand")], poses, options=options)
    assert response.success
    for joints, base, pose in zip(positions, np.reshape(response.base_poses, (2, 7)), poses, strict=True):
        q = robot.configuration(dict(zip(response.joint_names, joints, strict=True)), base_pose=base)
        assert_at(judge, q, "panda_hand", pose)


def test_the_caps_and_flaws_of_a_batch():
    scene, tool, poses = new_scene("ur5")[0], [IKTarget(link="tool0")], [wbik.make_pose((0.4, 0, 0.3))] * 3
    assert batch(scene, tool, [])[0].success
    late, _ = batch(scene, tool, poses, replace(CAPS, max_batch_time=-1.0))
    assert (late.success, late.code, list(late.codes)) == (False, Code.TIMEOUT, [Code.NOT_TRIED] * 3)
    with pytest.raises(wbik.InputError, match="at most 2 poses"):
        batch(scene, tool, poses, replace(CAPS, max_batch_size=2))
    for numbers, message in [([1.0] * 8, "7 numbers"), ([1.0] * 7 + [0.0] * 7, "query 1"), ([math.nan] * 7, "query 0")]:
        with pytest.raises(wbik.InputError, match=message):
            solve_batch(scene, CAPS, SolveIKBatch.Request(targets=tool, poses=numbers))


def test_the_config_s_constraints_hold_in_chain_and_whole_body_answers():
    fields = {"type": "joint_inequality", "coefficients": {"panda_joint1": 1, "panda_joint3": -1}, "minimum": 1.0}
    scene, robot, judge = new_scene("panda", parameters={"constraints": {"twist": fields}})
    hand = target("panda_hand", pose := wbik.make_pose((0.4, 0.1, 0.4), (1, 0, 0, 0)))
    finger = IKTarget(kind=IKTarget.POSTURE, joint_names=["panda_finger_joint1"], values=[0.01], priority=1)
    for targets in ([hand], [hand, finger]):
        q = answer(robot, ask(scene, *targets))
        assert_at(judge, q, "panda_hand", pose)
        assert q[0] - q[2] >= 1.0
