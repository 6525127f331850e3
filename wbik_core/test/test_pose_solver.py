"""One query on a chain or a tree. Pinocchio judges every answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pose_arms import ARMS, G1, HANDS, PATIENT, SLIDING_AND_MIMIC, TWO_LINKS, arm, check, goals, limit, urdf

import wbik_core as wbik
from wbik_core.kernels.math.rotations import sine_cosine
from wbik_core.testing import Judge, pose_error


@pytest.mark.parametrize("name", ARMS)
def test_reachable_poses_are_solved(name):
    ik, judge = arm(name)
    for _, pose in goals(ik, judge, 300):
        check(ik, judge, ik.solve(pose, **PATIENT), pose)


@pytest.mark.parametrize("name", ["ur5", "panda"])
def test_a_singular_zero_seed_is_no_obstacle(name):
    """The UR5 is stretched at zero, and the Panda is outside a limit."""
    ik, judge = arm(name)
    seed = np.zeros(ik.robot.nq)
    for _, pose in goals(ik, judge, 1000, seed=1):
        check(ik, judge, ik.solve(pose, seed=seed, **PATIENT), pose)


def test_no_false_success_with_sliding_and_mimic_joints():
    """Every other pose is moved at random, which puts many out of reach."""
    robot = wbik.Robot(SLIDING_AND_MIMIC)
    ik, judge, rng = wbik.PoseSolver(robot, tip="l9"), Judge(robot, SLIDING_AND_MIMIC), np.random.default_rng(2)
    failures = 0
    for index, (_, pose) in enumerate(goals(ik, judge, 1000)):
        pose[:3, 3] += rng.normal(0, 0.2, 3) * (index % 2)
        result = ik.solve(pose, timeout=30, max_attempts=100)
        if result.success or index % 2 == 0:
            check(ik, judge, result, pose)
        else:
            failures += 1
            assert result.errors["l9"] == pytest.approx(pose_error(judge.pose(result.q, "l9"), pose), abs=1e-7)
            assert judge.excess(result.q) == 0
    assert failures > 100


def test_a_pose_beyond_a_limit_fails_and_names_the_joint():
    robot = wbik.Robot(TWO_LINKS)
    result = wbik.PoseSolver(robot, tip="l3").solve(robot.frame_pose([0.2, 1.3], "l3"), **PATIENT)
    assert not result
    assert (result.cause, result.limiting_joints) == (wbik.Cause.JOINT_LIMITS, ("j2",))
    assert "j2" in result.message
    assert result.q[1] == 1


def test_neighbouring_poses_get_neighbouring_answers():
    ik, judge = arm("ur5")
    q = np.array([0.3, -1.2, 1.5, -1.0, 1.2, 0.4])
    pose = judge.pose(q, "tool0", "base_link")
    for _ in range(300):
        pose[1, 3] -= 0.001
        result = ik.solve(pose, seed=q)
        check(ik, judge, result, pose)
        assert np.abs(result.q - q).max() < 0.05
        q = result.q


@pytest.mark.parametrize("mode", ["first", "nearest", "manipulability"])
def test_a_query_has_one_answer_on_any_solver_and_thread(mode):
    ik, judge = arm("g1")
    poses = [pose for _, pose in goals(ik, judge, 60)]
    first = [ik.solve(pose, mode=mode, **PATIENT) for pose in poses]
    other, _ = arm("g1")
    with ThreadPoolExecutor(3) as pool:
        again = list(pool.map(lambda pose: other.solve(pose, mode=mode, **PATIENT), poses[::-1]))[::-1]
    assert max(result.attempts for result in first) > 1
    assert np.array_equal([result.q for result in first], [result.q for result in again])


def test_both_hands_share_the_waist():
    ik, judge = wbik.PoseSolver(G1, tips=HANDS), Judge(G1)
    assert len(ik.joint_names) == 17
    for _, poses in goals(ik, judge, 50):
        check(ik, judge, ik.solve(poses, timeout=30), poses)


def test_a_tip_without_a_pose_stays_where_the_seed_has_it():
    ik, judge, seed = wbik.PoseSolver(G1, tips=HANDS), Judge(G1), G1.configuration()
    left, right = judge.poses(seed, HANDS)
    left[:3, 3] += 0.05, 0.05, 0.1
    check(ik, judge, ik.solve({HANDS[0]: left}, seed=seed, **PATIENT), [left, right])


def test_joints_outside_the_group_stay_exactly_at_the_seed():
    """The waist lies between the root and the tip, and still does not move."""
    srdf = f'<robot name="g1"><group name="arm"><chain base_link="torso_link" tip_link="{HANDS[0]}"/></group></robot>'
    robot = wbik.Robot.from_urdf("g1", srdf=srdf, base="floating")
    ik, judge, rng = wbik.PoseSolver(robot, group="arm", root="pelvis"), Judge(robot), np.random.default_rng(3)
    moved = [robot.joint_start + robot.joint_index(name) for name in robot.group("arm").joints]
    for q, pose in goals(ik, judge, 30):
        seed = q.copy()
        seed[moved] = judge.random_configuration(rng)[moved]
        result = ik.solve(pose, seed=seed, **PATIENT)
        check(ik, judge, result, pose)
        assert np.array_equal(np.delete(result.q, moved), np.delete(seed, moved))
    assert wbik.PoseSolver(robot, group="arm").root == "torso_link"


def test_locked_and_unlisted_joints_stay():
    robot = wbik.Robot.from_urdf("panda", locked=["panda_joint3"])
    assert "panda_joint3" not in wbik.PoseSolver(robot, tip="panda_hand").joint_names
    assert wbik.PoseSolver(robot, tip="panda_hand", joints=["panda_joint3", "panda_joint5"]).joint_names == [
        "panda_joint5"
    ]


@pytest.mark.parametrize("name", ["g1", "pr2"])
def test_any_link_can_be_the_root(name):
    robot, rng = ARMS[name][0], np.random.default_rng(4)
    judge, solved = Judge(robot), 0
    pairs = (
        [("left_ankle_roll_link", HANDS[1])] if name == "g1" else [("r_gripper_l_finger_tip_link", "head_tilt_link")]
    )
    for root, tip in pairs + [map(str, rng.choice(robot.link_names, 2)) for _ in range(25)]:
        if robot.frame(root).body != robot.frame(tip).body:
            ik = wbik.PoseSolver(robot, root=root, tip=tip)
            for _, pose in goals(ik, judge, 3):
                check(ik, judge, ik.solve(pose, **PATIENT), pose)
                solved += 1
    assert solved > 40


def test_a_tool_offset_is_what_is_placed():
    tool = wbik.make_pose((0.02, 0.0, 0.15), (0.1, 0.2, 0.3, 0.9))
    ik, judge = arm("panda", offset=tool)
    for q, flange in goals(ik, judge, 20):
        assert ik.forward(q) == pytest.approx(flange @ tool)
        result = ik.solve(flange @ tool, **PATIENT)
        assert max(pose_error(judge.pose(result.q, "panda_hand") @ tool, flange @ tool)) <= 1e-5


@pytest.mark.parametrize("seed", range(60))
def test_random_arms_of_any_size_with_any_options(seed):
    rng = np.random.default_rng(seed)
    size, count = 10 ** rng.uniform(-2, 1.3), rng.choice([1, 2, 3, 4, 5, 6, 7, 9, 40])
    joints = []
    for kind in rng.choice(["revolute", "continuous", "prismatic"], count, p=[0.6, 0.2, 0.2]):
        axis = rng.normal(size=3) if seed % 2 else np.eye(3)[rng.integers(3)]
        ends = np.sort(rng.uniform(-4, 4, 2)) * (0.2 * size if kind == "prismatic" else 1)
        origin = size * rng.normal(size=3) * (rng.random(3) < 0.5)
        joints.append((kind, " ".join(map(str, axis)), " ".join(map(str, origin)), limit(*ends)))
    text = urdf(*joints)
    robot = wbik.Robot(text)
    ik, judge = wbik.PoseSolver(robot, tip=f"l{count}"), Judge(robot, text)
    for _, pose in goals(ik, judge, 10, seed):
        mode, start = str(rng.choice(["first", "nearest", "manipulability"])), rng.normal(0, 3, count)
        check(ik, judge, ik.solve(pose, seed=start, mode=mode, candidates=4, timeout=30, max_attempts=2000), pose)
        placed = ik.solve(pose, seed=start, mode=mode, candidates=4, position_only=True, **PATIENT)
        assert pose_error(judge.pose(placed.q, *ik.tips), pose)[0] <= 1e-5
        assert (placed.success, judge.excess(placed.q)) == (True, 0)


def test_the_search_s_own_sine_and_cosine():
    angles = [0.0, np.pi, -np.pi, 999.9, 1e9, *np.random.default_rng(0).uniform(-10, 10, 1000)]
    for angle in angles:
        assert sine_cosine(angle) == pytest.approx(
            (np.sin(angle), np.cos(angle)), abs=1e-15 * (1 + min(abs(angle), 1e3))
        )
