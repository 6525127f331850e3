"""Every solution of a pose, a batch of poses, and a path of them."""

import sys

import numpy as np
import pytest

import wbik_core as wbik
from wbik_core.testing import Judge, pose_error

UR5, PANDA = wbik.Robot.from_urdf("ur5"), wbik.Robot.from_urdf("panda")
BENT = np.array([0.3, -1.2, 1.5, -1.0, 1.2, 0.4])
PATIENT = {"timeout": 30.0, "max_attempts": 300}


def wrapped(angles):
    return np.abs((np.asarray(angles) + np.pi) % (2 * np.pi) - np.pi)


def check(ik, judge, q, pose):
    assert max(pose_error(judge.pose(q, ik.tips[0], ik.root), pose)) <= 1e-5
    assert judge.excess(q) == 0


@pytest.mark.parametrize(("root", "tip"), [("base_link", "tool0"), ("tool0", "base")])
def test_the_closed_form_gives_every_branch(root, tip):
    """The branch that made the pose is among them, and so is whatever a numerical search can find."""
    ik, judge, rng = wbik.PoseSolver(UR5, root=root, tip=tip), Judge(UR5), np.random.default_rng(0)
    counts = set()
    for _ in range(60):
        q, seed = judge.random_configuration(rng), judge.random_configuration(rng)
        pose = judge.pose(q, tip, root)
        found = np.array([result.q for result in ik.solve_all(pose, seed=seed, timeout=1e-6)])
        searched = ik.solve_batch([pose] * 20, seed=rng.uniform(-3, 3, (20, 6)), position_tolerance=1e-9, **PATIENT).q
        for known in (q, *searched):
            assert wrapped(found - known).max(axis=1).min() < 2e-3
        for solution in found:
            check(ik, judge, solution, pose)
            for turn in (-2 * np.pi, 2 * np.pi):
                allowed = (judge.lower <= solution + turn) & (solution + turn <= judge.upper)
                assert (np.abs(solution - seed) <= np.abs(solution + turn - seed))[allowed].all()
        assert (np.diff(np.linalg.norm(found - seed, axis=1)) >= 0).all()
        counts.add(len(found))
    assert max(counts) == 8


def test_branches_obey_limits_distance_and_count():
    pose = UR5.frame_pose(BENT, "tool0")
    ik = wbik.PoseSolver(UR5, tip="tool0")
    narrow = wbik.Robot.from_urdf("ur5", limits={"elbow_joint": {"min_position": 0}})
    assert len(ik.solve_all(pose)) == 8
    assert [result.q[2] > 0 for result in wbik.PoseSolver(narrow, tip="tool0").solve_all(pose)] == [True] * 4
    assert len(ik.solve_all(pose, accept=lambda q: q[2] > 0)) == 4
    for options in ({"count": 1}, {"max_distance": 0.5}):
        (only,) = ik.solve_all(pose, seed=BENT + 0.1, **options)
        assert only.q == pytest.approx(BENT)
    assert ik.solve_all(wbik.make_pose((3, 0, 0)), **PATIENT) == []


def test_a_singular_pose_still_has_solutions():
    ik, judge = wbik.PoseSolver(UR5, tip="tool0"), Judge(UR5)
    for q in (np.zeros(6), BENT * [1, 1, 1, 1, 0, 1]):
        results = ik.solve_all(judge.pose(q, "tool0"), **PATIENT)
        assert results
        for result in results:
            check(ik, judge, result.q, judge.pose(q, "tool0"))


def test_a_missing_eaik_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "eaik.IK_HP", None)
    with pytest.raises(wbik.WbikError, match="pip install eaik"):
        wbik.PoseSolver(UR5, tip="tool0").solve_all(np.eye(4))


@pytest.mark.parametrize("joints", [None, [f"panda_joint{number}" for number in range(1, 7)]])
def test_an_arm_with_seven_joints_or_with_one_held(joints):
    ik, judge, q = wbik.PoseSolver(PANDA, tip="panda_hand", joints=joints), Judge(PANDA), PANDA.configuration("default")
    pose = judge.pose(q, "panda_hand")
    found = np.array([result.q for result in ik.solve_all(pose, seed=q, count=12, separation=0.3, **PATIENT)])
    assert found[0] == pytest.approx(q, abs=1e-4)
    assert len(found) == 12 if joints is None else (found[:, 6] == q[6]).all()
    for index, solution in enumerate(found):
        check(ik, judge, solution, pose)
        assert (wrapped(found[:index] - solution).max(axis=1) >= 0.3).all()


@pytest.mark.parametrize("threads", [1, 3, None])
def test_a_batch_answers_as_single_queries_do(threads):
    ik, judge, rng = wbik.PoseSolver(PANDA, tip="panda_hand"), Judge(PANDA), np.random.default_rng(1)
    poses = np.array([judge.pose(judge.random_configuration(rng), "panda_hand") for _ in range(101)])
    poses[7, 0, 3] = 5.0
    seeds = np.array([judge.random_configuration(rng) for _ in poses])
    batch = ik.solve_batch(poses, seed=seeds, threads=threads, timeout=0.2)
    assert np.flatnonzero(~batch.success).tolist() == [7]
    assert batch.position_errors[7, 0] > 3
    for index in np.flatnonzero(batch.success):
        assert np.array_equal(batch.q[index], ik.solve(poses[index], seed=seeds[index], **PATIENT).q)
        check(ik, judge, batch.q[index], poses[index])


def test_empty_and_bad_series():
    ik = wbik.PoseSolver(UR5, tip="tool0")
    assert ik.solve_batch([]).q.shape == ik.solve_path([]).q.shape == (0, 6)
    poses = np.array([UR5.frame_pose(BENT, "tool0")] * 5)
    poses[3, 0, 3] = np.nan
    for solve in (ik.solve_batch, ik.solve_path):
        with pytest.raises(wbik.InputError, match="at index 3 is not finite"):
            solve(poses)
        with pytest.raises(wbik.InputError, match=r"shape \(n, 4, 4\)"):
            solve(np.eye(4))
        with pytest.raises(wbik.InputError, match="at most 10000000"):
            solve(np.broadcast_to(np.eye(4), (10**8, 4, 4)))
    with pytest.raises(wbik.InputError, match="neither accept"):
        ik.solve_batch(poses[:2], accept=lambda q: True)


def line(pose, shift, count):
    return np.array([wbik.make_pose(np.multiply(shift, index / count)) @ pose for index in range(count + 1)])


@pytest.mark.parametrize(
    ("robot", "tip", "seed"), [(UR5, "tool0", BENT), (PANDA, "panda_hand", PANDA.configuration("default"))]
)
def test_a_path_has_no_jump_and_breaks_where_the_reach_ends(robot, tip, seed):
    ik, judge = wbik.PoseSolver(robot, tip=tip), Judge(robot)
    poses = line(judge.pose(seed, tip), (1.5, 0.1, 0), 750)
    assert ik.solve_path(poses[:50], seed=seed).broken_at is None
    path = ik.solve_path(poses, seed=seed, max_step=0.1)
    assert not path
    assert 50 < path.broken_at == len(path.q) < 400
    assert np.abs(np.diff([seed, *path.q], axis=0)).max() <= 0.1 + 1e-12
    assert not ik.solve(poses[path.broken_at + 25], **PATIENT).success
    for q, pose in zip(path.q, poses, strict=False):
        check(ik, judge, q, pose)


def test_a_path_breaks_at_a_limit_instead_of_unwinding_a_turn():
    ik, seed = wbik.PoseSolver(UR5, tip="tool0"), BENT.copy()
    seed[5] = 2 * np.pi - 0.25
    poses = [UR5.frame_pose(seed + 0.1 * step * np.eye(6)[5], "tool0") for step in range(6)]
    path = ik.solve_path(poses, seed=seed)
    assert (path.broken_at, path.failure.cause) == (3, wbik.Cause.JOINT_LIMITS)
    assert path.failure.limiting_joints == ("wrist_3_joint",)
    assert ik.solve(poses[3], seed=path.q[-1], **PATIENT).success
