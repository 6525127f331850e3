"""Whole-body queries: both feet, both hands and the centre of mass

The targets come from a configuration with uniform joints, and the seed is standing. A query counts
if Pinocchio accepts it and the call, with setting the five targets, took at most 10 ms.
"""

import time

import numpy as np

from wbik_tests import scenes
from wbik_tests.bench.table import table
from wbik_tests.pose_scenes import WholeBody

TARGETS, TIMEOUT = 10_000, 0.01


def _row(humanoid: scenes.Humanoid, random_base: bool) -> list[object]:
    scene, tries = WholeBody(humanoid), []
    for poses, com in scene.targets(TARGETS, random_base=random_base):
        start = time.perf_counter()
        result = scene.solve(poses, com, TIMEOUT)
        seconds = time.perf_counter() - start
        tries.append((seconds, result.success, result.success and scene.is_right(result.q, poses, com)))
    times, reported, right = np.array(tries).T
    return [
        humanoid.name,
        "anywhere, any way up" if random_base else "standing",
        f"{100 * np.mean(right * (times <= TIMEOUT)):.2f}",
        int(reported.sum() - right.sum()),
        *(f"{1e3 * each:.2f}" for each in (np.median(times), times.mean(), np.percentile(times, 99))),
    ]


def run() -> str:
    header = [
        "robot",
        "the targets' base",
        "solved in 10 ms, %",
        "false successes",
        "median, ms",
        "mean, ms",
        "p99, ms",
    ]
    return table(header, [_row(scenes.G1, False), _row(scenes.G1, True), _row(scenes.TALOS, False)])
