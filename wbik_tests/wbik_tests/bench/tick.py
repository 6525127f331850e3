"""The whole-body tick beside the peers'

A tick is what a user writes: set both hands' targets, solve, integrate. The solvers take turns of
100 ticks. Each scene runs three times.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_tests import scenes
from wbik_tests.bench.peers import Peer
from wbik_tests.bench.plot import plot_ticks
from wbik_tests.bench.table import table

TICKS, TURN, REPEATS, DT = 2000, 100, 3, 0.005
PEERS = {
    "PlaCo": ["placo==0.10.2"],
    "OInK": ["roboplan==0.7.0"],
    "mink": ["mink==1.3.0", "daqp"],
    "Pink": ["pin-pink==4.4.0", "daqp"],
}

Setup = Callable[[], tuple[wbik.Solver, list[wbik.FrameTask]]]


class Timed(NamedTuple):
    times: list[float]
    path: list[Array]

    def micros(self, percentile: float) -> float:
        return float(np.percentile(self.times, percentile) * 1e6)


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


def race(
    humanoid: scenes.Humanoid, targets: Array, setups: dict[str, Setup], peers: Iterable[str], **extra: Any
) -> dict[str, Timed]:
    """Time each of wbik's `setups`, and then the peers, over the same targets."""
    robot, start = scenes.load(humanoid)[0], scenes.standing(humanoid)
    scene = {
        "urdf": ElementTree.tostring(without_geometry(robot), "unicode"),
        "joints": dict(zip(robot.joint_names, start[7:].tolist(), strict=True)),
        "speeds": robot.limits.velocity.tolist(),
        "base": start[:7].tolist(),
        "root": robot.root_link,
        "feet": humanoid.feet,
        "hands": humanoid.hands,
        "torso": humanoid.torso,
        "pairs": None,
    }
    results, script = {name: Timed([], []) for name in (*setups, *peers)}, Path(__file__).with_name("tick_worker.py")
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Peer(name.lower(), PEERS[name], script)) for name in peers}
        for _ in range(REPEATS):
            for name, worker in workers.items():
                worker.ask(**scene | extra, dt=DT, solver=name)
            solvers = {name: setup() for name, setup in setups.items()}
            for result in results.values():
                result.path[:] = [start]
            for turn in np.split(targets, TICKS // TURN):
                for name, (solver, hands) in solvers.items():
                    _ticks(solver, hands, turn, results[name])
                for name, worker in workers.items():
                    answer = worker.ask(targets=turn.tolist())
                    results[name].times.extend(answer["times"])
                    results[name].path.extend(np.array(answer["path"]))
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


def _quality(humanoid: scenes.Humanoid, targets: Array, path: list[Array]) -> list[str]:
    judge = scenes.load(humanoid)[1]
    points = np.array([judge.poses(q, [*humanoid.hands, *humanoid.feet]) for q in path])[..., :3, 3]
    hand = np.median(np.linalg.norm(points[1:, :2] - targets[..., :3, 3], axis=2).max(axis=1))
    slip = np.linalg.norm(points[:, 2:] - points[0, 2:], axis=2).max()
    speed = np.sqrt(np.mean(np.diff(path[-TICKS // 4 :], axis=0)[:, 7:] ** 2)) / DT
    return [f"{1e3 * hand:.3f}", f"{1e3 * slip:.3f}", f"{speed:.3f}"]


def run() -> str:
    rows, times = [], {}
    for humanoid in (scenes.G1, scenes.TALOS):
        for scene, offset in (("reach", scenes.reach), ("far", scenes.far)):
            targets = targets_of(humanoid, offset)
            results = race(humanoid, targets, {"wbik": partial(scenes.four_levels, humanoid)}, PEERS)
            times[f"{humanoid.name}, {scene}"] = {name: each.times for name, each in results.items()}
            for name, result in results.items():
                hand, slip, speed = _quality(humanoid, targets, result.path)
                micros = f"{result.micros(50):.0f}", f"{result.micros(99):.0f}"
                ratio = f"{result.micros(50) / results['PlaCo'].micros(50):.2f}"
                quality = [hand, slip, ""] if scene == "reach" else ["", slip, speed]
                rows.append([humanoid.name, scene, name, *micros, ratio, *quality])
    plot_ticks(times, Path("out/bench/tick.png"))
    header = ["robot", "scene", "solver", "median, us", "p99, us", "median / PlaCo's"]
    return table([*header, "hand error, mm", "foot slip, mm", "residual speed, rad/s"], rows)
