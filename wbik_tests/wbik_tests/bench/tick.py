"""The whole-body tick beside PlaCo's

A tick is what a user writes: set both hands' targets, solve, integrate. The two take turns of
100 ticks. Each scene runs three times.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

import wbik_core as wbik
from wbik_core.kernels.jit import Array
from wbik_tests import scenes
from wbik_tests.bench.peers import Peer
from wbik_tests.bench.table import table

TICKS, TURN, REPEATS, DT = 2000, 100, 3, 0.005

Setup = Callable[[], tuple[wbik.Solver, list[wbik.FrameTask]]]


class Timed(NamedTuple):
    times: list[float]
    path: list[Array]

    def micros(self, percentile: float) -> float:
        return float(np.percentile(self.times, percentile) * 1e6)


def placo() -> Peer:
    return Peer("placo", ["placo==0.10.2"], Path(__file__).with_name("placo_worker.py"))


def without_geometry(robot: wbik.Robot) -> ElementTree.Element:
    root = ElementTree.fromstring(robot.description.text)
    for link in root.findall("link"):
        for element in [*link.findall("visual"), *link.findall("collision")]:
            link.remove(element)
    return root


def targets_of(humanoid: scenes.Humanoid, offset: scenes.Offset) -> Array:
    start = scenes.load(humanoid)[1].poses(scenes.standing(humanoid), list(humanoid.hands))
    targets = np.tile(start, (TICKS, 1, 1, 1))
    targets[:, :, :3, 3] += [[offset((tick + 1) * DT, side) for side in (1, -1)] for tick in range(TICKS)]
    return targets


def race(peer: Peer, humanoid: scenes.Humanoid, targets: Array, setups: list[Setup], **extra: Any) -> list[Timed]:
    """Time each of wbik's `setups`, and then PlaCo, over the same targets."""
    robot, start = scenes.load(humanoid)[0], scenes.standing(humanoid)
    scene = {
        "urdf": ElementTree.tostring(without_geometry(robot), "unicode"),
        "joints": dict(zip(robot.joint_names, start[7:].tolist(), strict=True)),
        "base": wbik.make_pose(start[:3]).tolist(),
        "pairs": None,
    }
    results = [Timed([], []) for _ in range(len(setups) + 1)]
    for _ in range(REPEATS):
        peer.ask(**scene | extra, dt=DT, feet=humanoid.feet, hands=humanoid.hands, torso=humanoid.torso)
        solvers = [setup() for setup in setups]
        for result in results:
            result.path[:] = [start]
        for turn in np.split(targets, TICKS // TURN):
            for (solver, hands), result in zip(solvers, results, strict=False):
                _ticks(solver, hands, turn, result)
            answer = peer.ask(targets=turn.tolist())
            results[-1].times.extend(answer["times"])
            results[-1].path.extend(np.array(answer["path"]))
    return results


def _ticks(solver: wbik.Solver, hands: list[wbik.FrameTask], targets: Array, result: Timed) -> None:
    (left, right), q = hands, result.path[-1]
    for left_pose, right_pose in targets:
        start = time.perf_counter()
        left.target = left_pose
        right.target = right_pose
        q = solver.step(q).q
        result.times.append(time.perf_counter() - start)
        result.path.append(q)


def run() -> str:
    rows = []
    with placo() as peer:
        for humanoid in (scenes.G1, scenes.TALOS):
            judge = scenes.load(humanoid)[1]
            for name, offset in (("reach", scenes.reach), ("far", scenes.far)):
                targets = targets_of(humanoid, offset)
                results = race(peer, humanoid, targets, [partial(scenes.four_levels, humanoid)])
                for who, result in zip(("wbik", "PlaCo"), results, strict=True):
                    poses = np.array([judge.poses(q, [*humanoid.hands, *humanoid.feet]) for q in result.path])[
                        ..., :3, 3
                    ]
                    hand = np.median(np.linalg.norm(poses[1:, :2] - targets[..., :3, 3], axis=2).max(axis=1))
                    slip = np.linalg.norm(poses[:, 2:] - poses[0, 2:], axis=2).max()
                    times = f"{result.micros(50):.0f}", f"{result.micros(99):.0f}"
                    ratio = f"{result.micros(50) / results[-1].micros(50):.2f}"
                    rows.append([humanoid.name, name, who, *times, ratio, f"{1e3 * hand:.3f}", f"{1e3 * slip:.3f}"])
    header = [
        "robot",
        "scene",
        "solver",
        "median, us",
        "p99, us",
        "median / PlaCo's",
        "hand error, mm",
        "foot slip, mm",
    ]
    return table(header, rows)
