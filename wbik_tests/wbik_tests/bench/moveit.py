"""The MoveIt plugin beside the bare solve and TRAC-IK

The targets are those of the `pose` suite. Each contender gets 5 ms for each, and they take turns of 200 targets.
Times include failures. The plugin's are taken in C++; `setFromIK` is measured only where MoveIt is installed.
"""

import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from wbik_core.arrays import Array
from wbik_tests.bench import pose
from wbik_tests.bench.table import table
from wbik_tests.moveit_driver import Driver, MoveItDriver, PlanningGroup, Query, SolverDriver, program
from wbik_tests.pose_scenes import EXAMPLE_ARMS, SingleShot

TARGETS = 4000


def _plugin_turn(driver: Driver, scene: SingleShot, limited: bool, poses: Array) -> list[pose.Try]:
    """With `limited`, each query has consistency limits, too wide to change its answer."""
    distances = dict.fromkeys(scene.robot.joint_names, 100.0) if limited else None
    answers = driver.solve([Query([goal], scene.seed, pose.TIMEOUT, max_distances=distances) for goal in poses])
    return [
        pose.Try(answer.seconds, answer.q is not None, answer.q is not None and scene.is_right(answer.q, goal))
        for goal, answer in zip(poses, answers, strict=True)
    ]


def run() -> str:
    drivers: dict[str, type[SolverDriver] | type[MoveItDriver]] = {"plugin's solver": SolverDriver}
    if program("moveit_driver").exists():
        drivers["setFromIK"] = MoveItDriver
    rows = []
    with pose.open_peers() as peer:
        for arm in EXAMPLE_ARMS:
            scene = SingleShot(arm, TARGETS)
            with ExitStack() as stack:
                turns = {}
                for name, kind in drivers.items():
                    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                    driver = stack.enter_context(kind(PlanningGroup(scene.robot, arm.root, [arm.tip]), folder))
                    turns[name] = partial(_plugin_turn, driver, scene, False)
                turns[f"{name}, consistency limits"] = partial(_plugin_turn, driver, scene, True)
                tries = pose.race(peer, scene, turns)
            columns = {name: np.array(tries[name]).T for name in ("wbik", *turns, "TRAC-IK")}
            bare = np.array([np.median(columns["wbik"][0]), columns["wbik"][0].mean()])
            for name, (seconds, reported, right) in columns.items():
                times = np.array([np.median(seconds), seconds.mean()])
                figures = [*(f"{1e6 * each:.0f}" for each in times), *(f"{each:.1f}" for each in times / bare)]
                rows.append([arm.name, name, f"{100 * right.mean():.2f}", int(reported.sum() - right.sum()), *figures])
    times_header = ["median, us", "mean, us", "median / wbik's", "mean / wbik's"]
    return table(["arm", "solver", "solved, %", "false successes", *times_header], rows)
