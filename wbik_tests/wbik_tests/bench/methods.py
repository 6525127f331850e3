"""The classic methods beside the default

Every method gets the same reachable targets, the seed mid-range, 0.1 s with restarts, and tolerances of
1e-4 m and rad, and they take turns on each target. Pinocchio judges the answers. Times include failures. "lm" is
compiled and the others are NumPy, so the iterations compare the methods and the times what a user gets.
"""

import time
from collections import defaultdict
from typing import Any

import numpy as np

import wbik_core as wbik
from wbik_core.pose.options import METHODS
from wbik_core.testing import pose_error
from wbik_tests.bench.table import table
from wbik_tests.pose_scenes import EXAMPLE_ARMS, SingleShot

TARGETS, TIMEOUT, TOLERANCE = 100, 0.1, 1e-4
ADVICE = {
    "lm": "always, unless a row below applies",
    "transpose": "to study the simplest method",
    "pseudoinverse": "to draw spare joints toward a posture",
    "dls": "for small, calm steps near a singularity",
    "ccd": "for a position, moving the outer joints most",
    "fabrik": "for a position, spreading the motion along the chain",
}


def _race(scenes: list[SingleShot], position_only: bool) -> dict[str, list[Any]]:
    """For each method that takes the query: the seconds, the iterations, its verdict and Pinocchio's."""
    options: dict[str, Any] = dict.fromkeys(("position_tolerance", "orientation_tolerance"), TOLERANCE)
    options["position_only"] = position_only
    tries = defaultdict(list)
    for scene in scenes:
        ends: dict[str, Any] = {"root": scene.arm.root, "tip": scene.arm.tip}
        solvers = {method: wbik.PoseSolver(scene.robot, **ends, **options, method=method) for method in METHODS}
        for pose in scene.poses:
            for method, solver in solvers.items():
                start = time.perf_counter()
                try:
                    result = solver.solve(pose, seed=scene.seed, timeout=TIMEOUT)
                except wbik.InputError:
                    continue
                seconds, errors = time.perf_counter() - start, pose_error(scene.pose(result.q), pose)
                right = max(errors[: 2 - position_only]) <= TOLERANCE and scene.judge.excess(result.q) == 0
                tries[method].append((seconds, result.iterations, result.success, result.success and right))
    return tries


def _cells(tries: list[tuple[float, ...]]) -> list[str]:
    if not tries:
        return ["refused", "", ""]
    seconds, iterations, _, right = np.array(tries).T
    return [f"{100 * right.mean():.1f}", f"{1e3 * np.median(seconds):.2f}", f"{np.median(iterations):.0f}"]


def run() -> str:
    scenes = [SingleShot(arm, TARGETS) for arm in EXAMPLE_ARMS[:3]]
    races = [_race(scenes, position_only) for position_only in (False, True)]
    false = sum(reported and not right for race in races for tries in race.values() for *_, reported, right in tries)
    columns = [name for goal in ("pose", "position") for name in (f"{goal}: solved, %", "median, ms", "iterations")]
    rows = [[method, *(cell for race in races for cell in _cells(race[method])), ADVICE[method]] for method in METHODS]
    arms = ", ".join(scene.arm.name for scene in scenes)
    note = f"{TARGETS} targets each on {arms}; {false} false successes."
    return table(["method", *columns, "choose it"], rows) + f"\n\n{note}"
