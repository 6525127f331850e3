"""The options of a query, its failures, and its refusals."""

import math
import pickle

import numpy as np
import pytest
from pose_arms import PANDA, PATIENT, SLIDING_AND_MIMIC, TWO_LINKS, arm, check, goals, urdf

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import rotation_from_vector


def test_five_joints_meet_a_position_or_all_but_one_axis():
    ik, judge = arm("so101")
    rng = np.random.default_rng(5)
    for _, pose in goals(ik, judge, 100):
        spun, tumbled = pose.copy(), pose.copy()
        spun[:3, :3] = pose[:3, :3] @ rotation_from_vector((0, 0, rng.uniform(-3, 3)))
        tumbled[:3, :3] = rotation_from_vector(rng.normal(size=3))
        placed = judge.pose(ik.solve(tumbled, position_only=True, **PATIENT).q, *ik.tips)
        pointed = judge.pose(ik.solve(spun, free_axis="z", **PATIENT).q, *ik.tips)
        assert np.linalg.norm(placed[:3, 3] - pose[:3, 3]) <= 1e-5
        assert np.linalg.norm(pointed[:3, 2:] - pose[:3, 2:], axis=0).max() <= 1e-5
    assert "position alone" in ik.solve(tumbled, **PATIENT).message


def test_a_free_axis_can_start_pointing_the_other_way():
    robot = wbik.Robot(urdf(("continuous", "0 1 0", "0 0 0", ""), ("continuous", "1 0 0", "0 0 0", "")))
    result = wbik.PoseSolver(robot, tip="l2").solve(np.diag([1, -1, -1, 1]), free_axis=(0, 0, 2), **PATIENT)
    assert result.success
    assert robot.frame_pose(result.q, "l2")[2, 2] == pytest.approx(-1)


def test_a_loose_tolerance_gives_way_to_a_tight_one():
    """Five joints cannot meet these poses, and least squares would share the error between both parts."""
    ik, judge = arm("so101")
    rng = np.random.default_rng(6)
    for _, pose in goals(ik, judge, 100):
        pose[:3, :3] = pose[:3, :3] @ rotation_from_vector(rng.uniform(-0.08, 0.08, 3))
        result = ik.solve(pose, position_tolerance=1e-6, orientation_tolerance=0.2, **PATIENT)
        distance, angle = pose_error(judge.pose(result.q, *ik.tips), pose)
        assert result.success
        assert distance <= 1e-6
        assert angle <= 0.2


def test_nearest_finds_the_nearest_branch():
    ik, judge = arm("ur5")
    seed = np.array([0.1, -1.0, 1.0, 0.0, 1.0, 5.0])
    ratios = []
    for _, pose in goals(ik, judge, 50):
        result = ik.solve(pose, seed=seed, mode="nearest", **PATIENT)
        check(ik, judge, result, pose)
        ratios.append(np.linalg.norm(result.q - seed) / np.linalg.norm(ik.solve_all(pose, seed=seed)[0].q - seed))
    assert np.mean(np.isclose(ratios, 1, atol=1e-3)) >= 0.95


def test_the_modes_improve_on_a_redundant_arm():
    ik, judge = arm("panda")
    seed = PANDA.configuration("default")

    def merits(pose, mode):
        result = ik.solve(pose, seed=seed, mode=mode, **PATIENT)
        check(ik, judge, result, pose)
        return np.linalg.norm(result.q - seed), np.prod(np.linalg.svd(judge.jacobian(result.q, "panda_hand"))[1])

    table = [
        [merits(pose, mode) for mode in ("first", "nearest", "manipulability")] for _, pose in goals(ik, judge, 40)
    ]
    first, nearest, dexterous = np.transpose(table, (1, 2, 0))
    assert (nearest[0] <= first[0] + 1e-9).all()
    assert (dexterous[1] >= first[1] * 0.999).all()
    assert nearest[0].mean() < 0.95 * first[0].mean()
    assert dexterous[1].mean() > 1.1 * first[1].mean()


def test_a_continuous_joint_answers_near_its_reading():
    robot = wbik.Robot(SLIDING_AND_MIMIC)
    ik, seed = wbik.PoseSolver(robot, tip="l9"), robot.configuration({"j2": 70.0})
    for _, pose in goals(ik, Judge(robot, SLIDING_AND_MIMIC), 30):
        assert abs(ik.solve(pose, seed=seed, **PATIENT).q[1] - 70.0) <= math.pi


def test_max_distance_and_bounds_hold():
    ik, judge = arm("ur5")
    seed = np.array([0.3, -1.2, 1.5, -1.0, 1.2, 0.4])
    pose = judge.pose(seed + np.eye(6)[0], "tool0", "base_link")
    check(ik, judge, ik.solve(pose, seed=seed, max_distance=1.1, **PATIENT), pose)
    result = ik.solve(pose, seed=seed, max_distance=0.5, **PATIENT)
    assert (result.success, result.cause) == (False, wbik.Cause.MAX_DISTANCE)
    assert "shoulder_pan_joint" in result.limiting_joints
    assert np.abs(result.q - seed).max() <= 0.5 + 1e-12
    other_elbow = ik.solve(pose, seed=seed, bounds={"elbow_joint": (-3, 0)}, **PATIENT)
    check(ik, judge, other_elbow, pose)
    assert other_elbow.q[2] < 0


def test_a_seed_further_outside_a_limit_than_max_distance_has_no_answer():
    robot = wbik.Robot(TWO_LINKS)
    ik = wbik.PoseSolver(robot, tip="l3")
    assert not ik.solve(robot.frame_pose([0, 1], "l3"), seed=[0, 2], max_distance=0.5, approximate=True, **PATIENT)


def test_out_of_reach_carries_the_nearest_miss_and_is_offered_only_on_request():
    ik = wbik.PoseSolver(wbik.Robot(TWO_LINKS), tip="l3", position_only=True)
    pose = wbik.make_pose((3 * math.cos(0.5), 3 * math.sin(0.5), 0))
    plain, asked = (ik.solve(pose, approximate=approximate, **PATIENT) for approximate in (False, True))
    assert (bool(plain), plain.approximate, plain.cause) == (False, False, wbik.Cause.OUT_OF_REACH)
    assert (bool(asked), asked.approximate, asked.success) == (True, True, False)
    assert plain.q == pytest.approx([0.5, 0], abs=1e-3)
    assert plain.position_error == pytest.approx(1.0)
    assert pickle.loads(pickle.dumps(plain)).message == plain.message


def test_the_clock_ends_a_hopeless_search():
    result = arm("ur5")[0].solve(wbik.make_pose((1e99, 0, 0)), timeout=0.002)
    assert (result.success, result.timed_out) == (False, True)
    assert np.isfinite(result.q).all()


def test_the_search_goes_on_past_rejected_solutions():
    ik, judge = arm("ur5")
    seed = np.array([0.3, -1.2, 1.5, -1.0, 1.2, 0.4])
    pose = judge.pose(seed, "tool0", "base_link")
    result = ik.solve(pose, seed=seed, accept=lambda q: q[2] < 0, **PATIENT)
    check(ik, judge, result, pose)
    assert result.q[2] < 0
    for options in ({}, {"approximate": True}, {"mode": "nearest"}):
        refused = ik.solve(pose, seed=seed, accept=lambda q: False, **options, **PATIENT)
        assert (bool(refused), refused.cause) == (False, wbik.Cause.REJECTED)


def test_inputs_are_left_alone_and_may_be_laid_out_in_any_way():
    ik, judge = arm("ur5")
    _, pose = next(goals(ik, judge, 1))
    seed = np.zeros(12)[::2]
    seed.flags.writeable = False
    expected = ik.solve(pose, seed=[0] * 6, **PATIENT).q
    assert np.array_equal(ik.solve(np.asfortranarray(pose), seed=seed, **PATIENT).q, expected)
    assert ik.solve(pose.astype(np.float32), **PATIENT).success
    assert not seed.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pose": np.eye(3)}, "4x4 pose"),
        ({"pose": "here"}, "must be numbers"),
        ({"pose": np.full((4, 4), np.nan)}, "'tool0' is not finite"),
        ({"pose": wbik.make_pose((1e200, 0, 0))}, "not finite"),
        ({"pose": np.diag([2, 1, 1, 1])}, "not a rotation"),
        ({"pose": {"tool": np.eye(4)}}, "did you mean 'tool0'"),
        ({"seed": np.zeros(5)}, "6 numbers"),
        ({"seed": np.full(6, np.inf)}, "seed is not finite"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": math.nan}, "timeout"),
        ({"timeout": 1e9}, "at most 60"),
        ({"timout": 1}, "unknown option 'timout'"),
        ({"mode": "near"}, "did you mean 'nearest'"),
        ({"position_tolerance": -1}, "position_tolerance"),
        ({"free_axis": (0, 0, 0)}, "free_axis is zero"),
        ({"max_attempts": 0}, "max_attempts"),
        ({"bounds": {"elbow_joint": (4, 5)}}, "outside its limits"),
        ({"accept": True}, "function"),
    ],
)
def test_a_bad_query_is_refused(arguments, message):
    with pytest.raises(wbik.WbikError, match=message):
        arm("ur5")[0].solve(**{"pose": np.eye(4)} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "name a tip or a group"),
        ({"tip": "hand"}, "unknown link"),
        ({"group": "leg"}, "unknown group"),
        ({"tip": "panda_hand", "root": "panda_link8"}, "no joint that may move"),
        ({"tips": ["panda_hand"] * 2}, "named twice"),
        ({"tips": [str(number) for number in range(33)]}, "at most 32"),
        ({"tip": 3}, "must be names"),
    ],
)
def test_a_bad_selection_is_refused(arguments, message):
    with pytest.raises(wbik.WbikError, match=message):
        wbik.PoseSolver(PANDA, **arguments)
