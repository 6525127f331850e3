"""The batch solver on one core and on all

The two take turns over the same 10,000 targets, and the table has the median of their rates.
"""

import time

import numpy as np

from wbik_core.pose.chain.batch import usable_cores
from wbik_tests.bench.table import table
from wbik_tests.pose_scenes import EXAMPLE_ARMS, SingleShot

TARGETS, REPEATS = 10_000, 9


def _rate(scene: SingleShot, threads: int) -> float:
    start = time.perf_counter()
    solved = scene.solver.solve_batch(scene.poses, seed=scene.seed, threads=threads).success.sum()
    return float(solved / (time.perf_counter() - start))


def run() -> str:
    rows, cores = [], usable_cores()
    for arm in EXAMPLE_ARMS[:3]:
        scene = SingleShot(arm, TARGETS)
        one, every = np.median([(_rate(scene, 1), _rate(scene, cores)) for _ in range(REPEATS)], axis=0)
        rows.append([arm.name, f"{one:,.0f}", f"{every:,.0f}", f"{every / one:.2f}"])
    return table(["arm", "solved a second on 1 core", f"on {cores}", "ratio"], rows)
