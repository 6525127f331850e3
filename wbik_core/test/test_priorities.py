"""Priorities are strict, and the hierarchy agrees with an independent solution."""

import copy
import itertools

import numpy as np
import pytest
from scipy.linalg import pinv
from small_robots import joint, urdf

import wbik_core as wbik
from wbik_core.testing import Judge

FEET, HANDS = ["left_ankle_roll_link", "right_ankle_roll_link"], ["left_wrist_yaw_link", "right_wrist_yaw_link"]


@pytest.mark.parametrize("seed", range(6))
def test_a_lower_level_cannot_change_a_higher_levels_linearised_motion(g1, standing, backend, seed):
    rng, judge = np.random.default_rng(seed), Judge(g1)
    hands = [wbik.FrameTask(link, priority=1, target=judge.pose(standing, link)) for link in HANDS]
    for hand in hands:
        hand.target = wbik.make_pose(rng.normal(0, 0.3, 3)) @ hand.target
    tasks = [*map(wbik.FrameTask, FEET), wbik.ComTask(), *hands]
    tasks += [wbik.OrientationTask("torso_link", priority=2), wbik.PostureTask(priority=3)]
    limits = {"max_velocity": 2.0, "max_acceleration": 10.0} if seed % 2 else {}
    solver, q = wbik.Solver(g1, tasks, corrections=0, **limits, **backend), standing
    for _ in range(rng.integers(5, 150)):
        q = solver.step(q).q
    rows = [judge.jacobian(q, link) for link in FEET] + [judge.com_jacobian(q)]
    rows += [judge.jacobian(q, link) for link in [*HANDS, "torso_link"]]
    above = np.vstack([*rows[:-1], rows[-1][3:]])
    original = copy.deepcopy(solver).step(q).velocity
    for name, higher_rows in (("posture", 30), ("torso_link", 27), (HANDS[0], 15)):
        twin = copy.deepcopy(solver)
        twin.tasks[name].weight = 10 ** rng.uniform(-6, 6)
        twin.tasks[name].target = twin.tasks[name].current(g1, judge.random_configuration(rng))
        change = (twin.step(q).velocity - original) * solver.dt
        assert np.abs(above[:higher_rows] @ change).max() <= 1e-8
    assert np.abs(change).max() > 1e-6


class Linear(wbik.Task):
    def __init__(self, matrix, goal, **options):
        super().__init__(**options)
        self.matrix, self.goal = matrix, goal

    def error(self, robot, q):
        return self.goal - self.matrix @ q

    def jacobian(self, robot, q):
        return self.matrix


def lexicographic_residuals(levels, bound):
    """Try every way of pinning joints to a bound; keep the feasible one whose residuals sort first."""
    size, best = levels[0][0].shape[1], None
    for pins in itertools.product((0, -1, 1), repeat=size):
        x, free = bound * np.array(pins, dtype=float), np.eye(size)[:, np.array(pins) == 0]
        for matrix, goal in levels:
            if free.shape[1]:
                inverse, rank = pinv(matrix @ free, atol=1e-9, return_rank=True)
                x = x + free @ inverse @ (goal - matrix @ x)
                free = free @ np.linalg.svd(matrix @ free)[2][rank:].T
        residuals = [round(np.linalg.norm(goal - matrix @ x) / bound, 8) for matrix, goal in levels]
        if np.abs(x).max() <= bound * (1 + 1e-9) and (best is None or residuals < best):
            best = residuals
    return best


@pytest.mark.parametrize("seed", range(25))
def test_random_hierarchies_agree_with_brute_force(backend, seed):
    rng, size, dt = np.random.default_rng(seed), 5, 1e-4
    joints = [joint(f"j{i}", "root", f"l{i}", "prismatic") for i in range(size)]
    robot, bound = wbik.Robot(urdf("root " + " ".join(f"l{i}" for i in range(size)), *joints)), 2 * dt
    shapes = rng.integers(1, 4, rng.integers(2, 5))
    levels = [(10 * rng.normal(size=(rows, size)), 20 * bound * rng.normal(size=rows)) for rows in shapes]
    if seed % 3 == 0:
        levels[1][0][0] = levels[0][0][0]  # a row that the level above has already decided
    tasks = [Linear(*level, priority=priority) for priority, level in enumerate(levels)]
    x = wbik.Solver(robot, tasks, dt=dt, **backend).step(np.zeros(size)).q
    residuals = [np.linalg.norm(goal - matrix @ x) / bound for matrix, goal in levels]
    np.testing.assert_allclose(residuals, lexicographic_residuals(levels, bound), atol=0.02)


def test_the_kernels_active_set_agrees_with_daqp(g1, standing):
    rng = np.random.default_rng(0)
    hands = [wbik.PositionTask(link, priority=1) for link in HANDS]
    tasks = [*map(wbik.FrameTask, FEET), *hands, wbik.PostureTask(priority=2)]
    own, other = (wbik.Solver(g1, tasks, max_velocity=2, max_acceleration=20, active_set=on) for on in (True, False))
    q, bounded = standing, 0
    for tick in range(300):
        if tick % 60 == 0:
            hands[0].target, hands[1].target = rng.normal((0, 0, 0.8), 0.5, (2, 3))
        step = own.step(q)
        np.testing.assert_allclose(other.step(q).q, step.q, atol=1e-5)
        q, bounded = step.q, bounded + bool(step.at_acceleration_limit)
    assert bounded > 100
