"""The classic methods, against the closed form of a two-link arm and against Pinocchio."""

import math

import numpy as np
import pytest
from pose_arms import G1, HANDS, PANDA, PATIENT, SLIDING_AND_MIMIC, TWO_LINKS, arm, check, goals, limit, urdf

import wbik_core as wbik
from wbik_core.pose.options import METHODS
from wbik_core.testing import Judge

UPPER, LOWER = 1.0, 0.6
PLANAR = wbik.Robot(
    urdf(
        ("continuous", "0 0 1", "0 0 0", ""),
        ("revolute", "0 0 1", f"{UPPER} 0 0", limit(-3, 3)),
        ("fixed", "0 0 1", f"{LOWER} 0 0", ""),
    )
)
ORIENTING = [method for method in METHODS if method != "fabrik"]
every_method = pytest.mark.parametrize("method", METHODS)


def planar(method, **options):
    return wbik.PoseSolver(PLANAR, tip="l3", position_only=True, method=method, **options)


def point(radius, bearing):
    return wbik.make_pose((radius * math.cos(bearing), radius * math.sin(bearing), 0))


def closed_form(radius, bearing, side):
    elbow = side * math.acos((radius**2 - UPPER**2 - LOWER**2) / (2 * UPPER * LOWER))
    return np.array([bearing - math.atan2(LOWER * math.sin(elbow), UPPER + LOWER * math.cos(elbow)), elbow])


@every_method
@pytest.mark.parametrize("side", [1, -1])
def test_each_elbow_is_found_from_its_own_side(method, side):
    ik, rng = planar(method), np.random.default_rng(0)
    for radius, bearing in rng.uniform((0.7, -3), (1.45, 3), (8, 2)):
        exact = closed_form(radius, bearing, side)
        result = ik.solve(point(radius, bearing), seed=exact + rng.uniform(-0.3, 0.3, 2), **PATIENT)
        assert (result.success, result.attempts) == (True, 1)
        assert result.q == pytest.approx(exact, abs=1e-4)


@every_method
def test_restarts_find_both_elbows(method):
    found = planar(method).solve_all(point(1.2, 0.5), seed=[0, 0.1], timeout=30, count=2)
    exact = [closed_form(1.2, 0.5, side) for side in (1, -1)]
    assert np.array([result.q for result in found]) == pytest.approx(np.array(exact), abs=1e-4)


@every_method
def test_the_edge_of_the_workspace(method):
    """The arm is singular there, so an error of 1 mm leaves the elbow 0.073 rad from straight."""
    result = planar(method).solve(point(UPPER + LOWER, 1), seed=[0, 1], position_tolerance=1e-3, **PATIENT)
    assert result.success
    assert result.q == pytest.approx([1, 0], abs=0.075)


@every_method
@pytest.mark.parametrize(("radius", "nearest"), [(2.5, UPPER + LOWER), (0.1, abs(UPPER + LOWER * np.exp(3j)))])
def test_out_of_reach_fails_at_the_nearest_point(method, radius, nearest):
    result = planar(method).solve(point(radius, 1), seed=[0, 1], timeout=30, max_attempts=5)
    assert (bool(result), result.cause) == (False, wbik.Cause.OUT_OF_REACH)
    assert result.position_error == pytest.approx(abs(radius - nearest), abs=0.02)


@every_method
def test_limits_and_the_distance_from_the_seed_hold(method):
    robot = wbik.Robot(TWO_LINKS)
    ik, few = wbik.PoseSolver(robot, tip="l3", position_only=True, method=method), {"timeout": 30, "max_attempts": 3}
    beyond = ik.solve(robot.frame_pose([0.2, 1.3], "l3"), **few)
    assert (beyond.success, beyond.cause) == (False, wbik.Cause.JOINT_LIMITS)
    assert np.abs(beyond.q).max() <= 1
    distant = ik.solve(robot.frame_pose([0.8, 0.5], "l3"), seed=[0, 0.5], max_distance=0.3, **few)
    assert (distant.success, distant.cause) == (False, wbik.Cause.MAX_DISTANCE)
    assert np.abs(distant.q - [0, 0.5]).max() <= 0.3 + 1e-12


@pytest.mark.parametrize("method", ORIENTING)
def test_full_poses_on_a_real_arm(method):
    ik, judge = arm("panda", method=method)
    seed, rng = PANDA.configuration("default"), np.random.default_rng(1)
    for _ in range(3):
        pose = judge.pose(seed + rng.uniform(-0.4, 0.4, len(seed)), "panda_hand")
        result = ik.solve(pose, seed=seed, **PATIENT)
        check(ik, judge, result, pose)
        assert result.q[-1] == seed[-1]


@every_method
def test_positions_on_a_real_arm_alone_and_in_a_batch(method):
    ik, judge = arm("ur5", method=method, position_only=True)
    poses = np.array([pose for _, pose in goals(ik, judge, 4)])
    batch = ik.solve_batch(poses, **PATIENT)
    for pose, q in zip(poses, batch.q, strict=True):
        assert np.linalg.norm(judge.pose(q, "tool0", "base_link")[:3, 3] - pose[:3, 3]) <= 1e-5
        assert judge.excess(q) == 0
    assert np.array_equal(ik.solve(poses[0], **PATIENT).q, batch.q[0])


@pytest.mark.parametrize("method", ORIENTING)
def test_sliding_joints_a_free_axis_and_several_tips(method):
    text = urdf(
        ("prismatic", "1 0 0", "0 0 0", limit(-1, 1)),
        ("revolute", "0 0 1", "0 0 0", limit(-2, 2)),
        ("revolute", "0 1 0", "0.2 0 0", limit(-2, 2)),
    )
    robot = wbik.Robot(text)
    pose = Judge(robot, text).pose(np.array([0.4, 1, -0.7]), "l3") @ wbik.make_pose(quaternion=(1, 0, 0, 1))
    result = wbik.PoseSolver(robot, tip="l3", method=method).solve(pose, free_axis="x", **PATIENT)
    assert result.q == pytest.approx([0.4, 1, -0.7], abs=1e-4)
    judge, seed = Judge(G1), G1.configuration()
    poses = np.array(judge.poses(seed + 0.2, HANDS))
    both = wbik.PoseSolver(G1, tips=HANDS, method=method).solve(poses, seed=seed, position_only=True, **PATIENT)
    assert np.linalg.norm(np.array(judge.poses(both.q, HANDS))[:, :3, 3] - poses[:, :3, 3], axis=1).max() <= 1e-5


def test_the_null_space_goal_draws_the_spare_joint():
    ik, judge = arm("panda", method="pseudoinverse")
    seed = PANDA.configuration("default")
    pose = judge.pose(seed, "panda_hand") @ wbik.make_pose((0.1, 0, 0))
    left, right = (ik.solve(pose, seed=seed, rest={"panda_joint1": side}, **PATIENT) for side in (1.5, -1.5))
    check(ik, judge, left, pose)
    check(ik, judge, right, pose)
    assert left.q[0] > 0.15
    assert right.q[0] < -0.15


def test_the_clock_ends_a_classic_search():
    result = planar("ccd").solve(point(5, 0), timeout=0.002)
    assert (result.success, result.timed_out) == (False, True)


@pytest.mark.parametrize(
    ("tips", "options", "message"),
    [
        ("l3", {"method": "fabrik", "joints": ["j2"]}, "cannot meet an orientation"),
        ("l3", {"method": "fabrik", "position_only": True}, "no sliding joint"),
        (["l2", "l3"], {"method": "fabrik"}, "one tip"),
        ("l9", {"method": "ccd"}, "mimics"),
        ("l9", {"method": "dls", "mode": "nearest"}, "no mode 'nearest'"),
        ("l9", {"method": "DLS"}, "did you mean 'dls'"),
        ("l9", {"rest": {"j1": 0}}, "only the method 'pseudoinverse'"),
        ("l9", {"method": "pseudoinverse", "rest": {"j": 0}}, "unknown moving joint"),
    ],
)
def test_a_method_says_what_it_cannot_do(tips, options, message):
    with pytest.raises(wbik.WbikError, match=message):
        wbik.PoseSolver(wbik.Robot(SLIDING_AND_MIMIC), tip=tips, **options).solve({})


def test_bad_input_is_refused_as_by_the_default():
    with pytest.raises(wbik.InputError, match="not a rotation"):
        planar("dls").solve(np.diag([2.0, 1, 1, 1]))
    with pytest.raises(wbik.InputError, match="seed is not finite"):
        planar("dls").solve(np.eye(4), seed=[0, np.nan])
