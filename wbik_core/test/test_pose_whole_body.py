"""Whole-body queries on G1. Pinocchio judges every answer."""

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error

G1 = wbik.Robot.from_urdf("g1", base="floating")
JUDGE = Judge(G1)
FEET, HANDS = ([f"{side}_{link}_link" for side in ("left", "right")] for link in ("ankle_roll", "wrist_yaw"))
BENT = {"hip_pitch": -0.3, "knee": 0.6, "ankle_pitch": -0.3, "elbow": 0.2}
STANDING = G1.configuration(
    {f"{side}_{joint}_joint": value for side in ("left", "right") for joint, value in BENT.items()},
    base_pose=(0, 0, 0.8),
)
PATIENT = {"timeout": 30.0, "max_attempts": 100, "position_tolerance": 1e-5, "orientation_tolerance": 1e-5}


def standing_tasks(*more):
    return [*(wbik.FrameTask(foot) for foot in FEET), wbik.ComTask(axes="xy"), *more]


def hand_task(shift, **options):
    return wbik.FrameTask(HANDS[0], target=wbik.make_pose(shift) @ JUDGE.pose(STANDING, HANDS[0]), **options)


def miss(q, task):
    return max(pose_error(JUDGE.pose(q, task.link), task.target))


def assert_standing(q, start=STANDING):
    assert JUDGE.excess(q) == 0
    assert np.linalg.norm((JUDGE.center_of_mass(q) - JUDGE.center_of_mass(start))[:2]) <= 1e-5
    for foot in FEET:
        assert max(pose_error(JUDGE.pose(q, foot), JUDGE.pose(start, foot))) <= 1e-5


def test_feet_hands_and_centre_of_mass_of_random_configurations():
    frames = [wbik.FrameTask(link, priority=int(link in HANDS)) for link in FEET + HANDS]
    com, rng = wbik.ComTask(), np.random.default_rng(0)
    solver, restarts = wbik.WholeBodySolver(G1, [*frames, com]), 0
    for _ in range(100):
        q = JUDGE.random_configuration(rng)
        com.target = JUDGE.center_of_mass(q)
        for task in frames:
            task.target = JUDGE.pose(q, task.link)
        result = solver.solve(seed=STANDING, **PATIENT | {"max_attempts": 1000})
        assert result.success, result.message
        assert max(miss(result.q, task) for task in frames) <= 1e-5
        assert np.linalg.norm(JUDGE.center_of_mass(result.q) - com.target) <= 1e-5
        assert JUDGE.excess(result.q) == 0
        restarts += result.attempts > 1
    assert restarts > 10


def test_a_task_without_a_target_holds_at_each_seed_and_answers_repeat():
    hand, posture = (
        hand_task((0.15, 0, 0.1), priority=1),
        wbik.PostureTask(priority=2, target={"right_elbow_joint": 1.0}),
    )
    tasks = standing_tasks(hand, posture)
    solver, aside = wbik.WholeBodySolver(G1, tasks), STANDING + 0.05 * (np.arange(G1.nq) % 7 == 1)
    first, moved, again = (solver.solve(seed=seed, **PATIENT) for seed in (STANDING, aside, STANDING))
    assert_standing(first.q)
    assert_standing(moved.q, aside)
    assert np.array_equal(first.q, again.q)
    assert (tasks[0].target, posture.target) == (None, {"right_elbow_joint": 1.0})


def test_a_posture_takes_the_freedom_that_is_left():
    hand = hand_task((0.2, 0.1, 0.2), priority=1)
    plain = wbik.WholeBodySolver(G1, standing_tasks(hand)).solve(seed=STANDING, **PATIENT)
    tidy = wbik.WholeBodySolver(G1, standing_tasks(hand, wbik.PostureTask(priority=2))).solve(seed=STANDING, **PATIENT)
    assert tidy.success
    assert_standing(tidy.q)
    assert miss(tidy.q, hand) <= 1e-5
    assert np.linalg.norm((tidy.q - STANDING)[7:]) < 0.98 * np.linalg.norm((plain.q - STANDING)[7:])


def test_the_lowest_priority_is_given_up_first():
    near = wbik.FrameTask(HANDS[1], priority=1)
    far = hand_task((2, 0, 0), priority=2)
    result = wbik.WholeBodySolver(G1, standing_tasks(near, far)).solve(seed=STANDING, **PATIENT)
    assert (bool(result), result.cause) == (False, wbik.Cause.OUT_OF_REACH)
    assert HANDS[0] in result.message
    assert HANDS[1] not in result.message
    assert_standing(result.q)
    assert max(pose_error(JUDGE.pose(result.q, HANDS[1]), JUDGE.pose(STANDING, HANDS[1]))) <= 1e-5
    assert result.errors[HANDS[0]] == pytest.approx(pose_error(JUDGE.pose(result.q, HANDS[0]), far.target))
    assert miss(result.q, far) < 1.8

    offered = wbik.WholeBodySolver(G1, standing_tasks(near, far)).solve(seed=STANDING, approximate=True, **PATIENT)
    assert (offered.approximate, offered.success) == (True, False)
    content = wbik.WholeBodySolver(G1, standing_tasks(near, far), optional=[far]).solve(seed=STANDING, **PATIENT)
    assert content.success
    assert_standing(content.q)
    assert miss(content.q, far) < 1.8


def test_locked_joints_limits_and_distance():
    hand, waist = hand_task((0.05, 0, 0.1)), [name for name in G1.joint_names if "waist" in name]
    solver = wbik.WholeBodySolver(G1, [hand], locked=["base", *waist])
    result = solver.solve(seed=STANDING, **PATIENT)
    assert miss(result.q, hand) <= 1e-5
    assert np.array_equal(result.q[:22], STANDING[:22])
    short = solver.solve(seed=STANDING, max_distance=0.05, **PATIENT)
    assert short.cause == wbik.Cause.MAX_DISTANCE
    assert np.abs(short.q - STANDING).max() <= 0.05 + 1e-12

    twisted = wbik.OrientationTask("waist_yaw_link", target=wbik.make_pose((0, 0, 0), (0, 0, 1, 0.1)))
    stopped = wbik.WholeBodySolver(G1, [twisted], locked=["base"]).solve(seed=STANDING, **PATIENT)
    assert (stopped.cause, stopped.limiting_joints) == (wbik.Cause.JOINT_LIMITS, ("waist_yaw_joint",))


class PelvisHeight(wbik.Task):
    def error(self, robot, q):
        return self.target - q[2:3]

    def jacobian(self, robot, q):
        return np.eye(robot.nv)[2:3]


def test_a_task_written_in_python_takes_part():
    height = PelvisHeight(priority=1, target=[0.65])
    solver = wbik.WholeBodySolver(G1, standing_tasks(height))
    result = solver.solve(seed=STANDING, **PATIENT)
    assert result.q[2] == pytest.approx(0.65, abs=1e-5)
    assert_standing(result.q)
    height.error = lambda robot, q: 1 / 0
    with pytest.raises(ZeroDivisionError):
        solver.solve(seed=STANDING)


def test_bad_queries_are_refused():
    tasks = standing_tasks(hand_task((0, 0, 0), priority=1))
    with pytest.raises(wbik.InputError, match="at least one task"):
        wbik.WholeBodySolver(G1, [])
    with pytest.raises(wbik.UnknownNameError, match="unknown task 'hand'"):
        wbik.WholeBodySolver(G1, tasks, optional=["hand"])
    with pytest.raises(wbik.InputError, match="higher priority"):
        wbik.WholeBodySolver(G1, tasks, optional=["com"]).solve(seed=STANDING)
    with pytest.raises(wbik.InputError, match="the seed is not finite"):
        wbik.WholeBodySolver(G1, tasks).solve(seed=STANDING * np.nan)
    with pytest.raises(wbik.InputError, match="finite"):
        wbik.WholeBodySolver(G1, [hand_task((1e200, 0, 0))]).solve(seed=STANDING)


def test_the_default_margins_let_a_humanoid_stand_and_squat(g1, standing):
    feet = [wbik.FrameTask(f"{side}_ankle_roll_link") for side in ("left", "right")]
    hips = wbik.PositionTask("pelvis", axes="z")
    tasks = [*feet, wbik.ComTask(axes="xy"), wbik.OrientationTask("pelvis"), hips]
    solver = wbik.WholeBodySolver(g1, tasks, avoid_collisions=True)
    assert np.array_equal(solver.solve(seed=standing, timeout=30.0, max_attempts=1).q, standing)
    hips.target = (0, 0, 0.65)
    assert solver.solve(seed=standing, timeout=30.0, max_attempts=20).success
