"""Single-shot IK beside OptIK and TRAC-IK

Each solver gets 5 ms for each target, and they take turns of 200 targets. Times include failures.
A false success is one that a solver reports and Pinocchio refuses.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.transforms import quaternion_of
from wbik_tests.bench.peers import Peer
from wbik_tests.bench.table import table
from wbik_tests.needs import DATA
from wbik_tests.pose_scenes import DATA_ARMS, EXAMPLE_ARMS, TOLERANCE, SingleShot

TARGETS, TURN, TIMEOUT = 10_000, 200, 0.005


class Try(NamedTuple):
    seconds: float
    reported: bool
    right: bool


def open_peers() -> Peer:
    return Peer("pose", ["numpy", "optik-py==0.5.0", "pytracik==0.0.3"], Path(__file__).with_name("pose_worker.py"))


def race(peer: Peer, scene: SingleShot, others: Mapping[str, Callable[[Array], list[Try]]]) -> dict[str, list[Try]]:
    """The tries of wbik, of the peers and of `others`, which take their turns too."""
    robot, solver, seed = scene.robot, scene.solver, scene.seed
    chain = [
        robot.joint_index(joint.name) for joint in robot.description.descending if joint.name in solver.joint_names
    ]
    limits = [scene.judge.lower[chain].tolist(), scene.judge.upper[chain].tolist()]
    ends = {"path": str(robot.path), "root": scene.arm.root, "tip": scene.arm.tip}
    peer.ask(**ends, seed=seed[chain].tolist(), limits=limits, timeout=TIMEOUT, tolerance=TOLERANCE)
    tries = defaultdict(list)
    for poses in np.split(scene.poses, len(scene.poses) // TURN):
        timed = []
        for pose in poses:
            start = time.perf_counter()
            result = solver.solve(pose, seed=seed, timeout=TIMEOUT)
            timed.append((time.perf_counter() - start, result))
        for pose, (seconds, result) in zip(poses, timed, strict=True):
            tries["wbik"].append(Try(seconds, result.success, result.success and scene.is_right(result.q, pose)))
        for name, take_turn in others.items():
            tries[name] += take_turn(poses)
        flat = [[*pose[:3, 3], *quaternion_of(pose)] for pose in poses]
        for name, turn in peer.ask(matrices=poses.tolist(), poses=flat).items():
            for pose, seconds, answer in zip(poses, turn["times"], turn["answers"], strict=True):
                q = seed.copy()
                q[chain] = answer or 0.0
                tries[name].append(Try(seconds, bool(answer), bool(answer) and scene.is_right(q, pose)))
    return tries


def run() -> str:
    rows = []
    with open_peers() as peer:
        for arm in EXAMPLE_ARMS + DATA_ARMS * DATA.is_dir():
            columns = {name: np.array(tries).T for name, tries in race(peer, SingleShot(arm, TARGETS), {}).items()}
            reference = np.array([np.median(columns["OptIK"][0]), columns["OptIK"][0].mean()])
            for name, (seconds, reported, right) in columns.items():
                times = np.array([np.median(seconds), seconds.mean()])
                figures = [*(f"{1e6 * each:.0f}" for each in times), *(f"{each:.3f}" for each in times / reference)]
                rows.append([arm.name, name, f"{100 * right.mean():.2f}", int(reported.sum() - right.sum()), *figures])
    header = [
        "arm",
        "solver",
        "solved, %",
        "false successes",
        "median, us",
        "mean, us",
        "median / OptIK's",
        "mean / OptIK's",
    ]
    absent = "" if DATA.is_dir() else f"\n\nNot run, for want of WBIK_DATA: {', '.join(arm.name for arm in DATA_ARMS)}."
    return table(header, rows) + absent
