"""Single-shot IK that avoids collisions

Each target is the pose of a uniform configuration that keeps the 20 mm margin, so it has a solution. The Panda stands
on a table among three balls. Both solvers get 50 ms. "Hard" targets are those whose plain answer is inside a margin.
Pinocchio judges the poses, and the fitted shapes the margins.
"""

import time
from collections import defaultdict

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_tests.bench.table import table
from wbik_tests.pose_scenes import EXAMPLE_ARMS, Arm, SingleShot

TARGETS, TIMEOUT = 1000, 0.05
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
    tries: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    while len(tries["steering"]) < TARGETS:
        source = scene.seed.copy()
        source[moved] = scene.judge.random_configuration(rng)[moved]
        if is_clear(source):
            pose = scene.pose(source)
            hard = not is_clear(scene.solver.solve(pose, seed=scene.seed).q)
            for name, each in (("steering", solver), ("rejecting only", filtering)):
                start = time.perf_counter()
                result = each.solve(pose, seed=scene.seed, timeout=TIMEOUT)
                seconds = time.perf_counter() - start
                right = result.success and scene.is_right(result.q, pose) and is_clear(result.q)
                tries[name].append((hard, seconds, right, result.success and not right, result.attempts))
    return [[arm.name, name, *_cells(np.array(rows))] for name, rows in tries.items()]


def _cells(tries: Array) -> list[str]:
    hard, seconds, right, false, attempts = tries.T
    shares = f"{100 * hard.mean():.1f}", f"{100 * right.mean():.1f}", f"{false.sum():.0f}"
    return [*shares, f"{1e3 * np.median(seconds):.2f}", f"{attempts[hard == 1].mean():.1f}"]


def run() -> str:
    header = ["arm", "solver", "hard, %", "solved, %", "false successes", "median, ms", "attempts for a hard one"]
    return table(header, [row for arm in (EXAMPLE_ARMS[0], EXAMPLE_ARMS[2]) for row in _race(arm)])
