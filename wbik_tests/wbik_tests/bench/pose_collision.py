"""Single-shot IK that avoids collisions

Each target is the pose of a uniform configuration that keeps the 20 mm margin, so it has a solution. The Panda stands
on a table among three balls. Each solver gets 50 ms. "Hard" targets are those whose plain answer is inside a margin.
The solvers take turns of 100 targets. Pinocchio judges the poses, and the fitted shapes the margins.
"""

import time
from collections import defaultdict
from itertools import product

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_tests.bench.table import table
from wbik_tests.pose_scenes import EXAMPLE_ARMS, Arm, SingleShot

TARGETS, TURN, TIMEOUT, BATCHES = 1000, 100, 0.05, 9
BALLS = [(0.3, 0.25, 0.5), (0.3, -0.25, 0.5), (-0.3, 0.0, 0.7)]


def _race(arm: Arm) -> list[list[str]]:
    scene, collision, rng = SingleShot(arm, 0), wbik.SelfCollision(), np.random.default_rng(0)
    if arm.model == "panda":
        collision.add("table", wbik.Ground())
        for index, center in enumerate(BALLS):
            collision.add(f"ball {index}", wbik.Sphere(0.08, pose=center))
    solver = wbik.PoseSolver(scene.robot, root=arm.root, tip=arm.tip, constraints=[collision])
    moved = [scene.robot.joint_index(name) for name in solver.joint_names]

    def is_clear(q: Array) -> bool:
        nearest = collision.clearance(q)
        return nearest.distance >= nearest.margin

    filtering = wbik.PoseSolver(scene.robot, root=arm.root, tip=arm.tip, accept=is_clear)
    poses = list[Array]()
    while len(poses) < TARGETS:
        source = scene.seed.copy()
        source[moved] = scene.judge.random_configuration(rng)[moved]
        if is_clear(source):
            poses.append(scene.pose(source))
    solvers = {"plain": scene.solver, "steering": solver, "rejecting only": filtering}
    timed: dict[str, list[tuple[wbik.PoseResult, float]]] = defaultdict(list)
    for turn, (name, each) in product(range(0, TARGETS, TURN), solvers.items()):
        for pose in poses[turn : turn + TURN]:
            start = time.perf_counter()
            result = each.solve(pose, seed=scene.seed, timeout=TIMEOUT)
            timed[name].append((result, time.perf_counter() - start))
    hards, tries = [not is_clear(result.q) for result, _ in timed["plain"]], defaultdict(list)
    for name, results in timed.items():
        for pose, hard, (result, seconds) in zip(poses, hards, results, strict=True):
            right = result.success and scene.is_right(result.q, pose) and (name == "plain" or is_clear(result.q))
            tries[name].append((hard, seconds, right, result.success and not right, result.attempts))
    plain = float(np.median(np.array(tries["plain"])[:, 1]))
    gains = {"steering": f"{_gain_of_two_threads(solver, np.array(poses), scene.seed):.2f}"}
    return [[arm.name, name, *_cells(np.array(rows), plain), gains.get(name, "")] for name, rows in tries.items()]


def _gain_of_two_threads(solver: wbik.PoseSolver, poses: Array, seed: Array) -> float:
    def seconds(threads: int) -> float:
        start = time.perf_counter()
        solver.solve_batch(poses, seed=seed, timeout=TIMEOUT, threads=threads)
        return time.perf_counter() - start

    return float(np.median([seconds(1) / seconds(2) for _ in range(BATCHES)]))


def _cells(tries: Array, plain: float) -> list[str]:
    hard, seconds, right, false, attempts = tries.T
    shares = f"{100 * hard.mean():.1f}", f"{100 * right.mean():.1f}", f"{false.sum():.0f}"
    times = f"{1e6 * np.median(seconds):.0f}", f"{1e6 * seconds.mean():.0f}", f"{np.median(seconds) / plain:.1f}"
    return [*shares, *times, f"{attempts[hard == 1].mean():.1f}"]


def run() -> str:
    header = ["arm", "solver", "hard, %", "solved, %", "false successes", "median, us", "mean, us"]
    header += ["median / plain", "attempts for a hard one", "batch on 2 threads / on 1"]
    return table(header, [row for arm in (EXAMPLE_ARMS[0], EXAMPLE_ARMS[2]) for row in _race(arm)])
