"""The scenes with collision and balance, on G1."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

import wbik_core as wbik
from wbik_bringup.plan import find_config
from wbik_core.arrays import Array
from wbik_core.config.build import build_robot, build_solver
from wbik_core.config.schema import Config, read_parameter_file
from wbik_tests import scenes
from wbik_tests.meshes import MeshWatch
from wbik_tests.scenes import G1

MARGIN = 0.02
SOLE = np.array([(-0.05, 0.025, -0.03), (-0.05, -0.025, -0.03), (0.12, 0.03, -0.03), (0.12, -0.03, -0.03)])


def arm_pairs(*parts: str) -> list[tuple[str, str]]:
    """The elbow and wrist links of each arm, and any other `parts`, against the trunk and the other arm."""
    names = ("elbow_link", "wrist_roll_link", "wrist_pitch_link", "wrist_yaw_link", *parts)
    left, right = ([f"{side}_{name}" for name in names] for side in ("left", "right"))
    trunk = ["torso_link", "pelvis_contour_link", "left_hip_roll_link", "right_hip_roll_link"]
    return [*product(left + right, trunk), *product(left, right)]


def collide(t: float, side: int) -> Array:
    return scenes.reach(t, side) + min(t, 1.0) * np.array([-0.15, -0.15 * side, 0.0])


def collide_and_stop(t: float, side: int) -> Array:
    return collide(min(t, scenes.STOP), side)


@cache
def g1_collision() -> wbik.SelfCollision:
    """With all its pairs. Solvers can share it, as long as none adds an obstacle."""
    return wbik.SelfCollision(margin=MARGIN).bind(scenes.load(G1)[0], scenes.standing(G1))


def shipped_config(**changes: Any) -> Config:
    return Config(read_parameter_file(find_config("g1")) | changes)


def inside_polygon(q: Array, feet: tuple[str, ...] = G1.feet) -> float:
    """How far the centre of mass is inside the hull of the soles' four spheres, by Pinocchio."""
    judge = scenes.load(G1)[1]
    points = np.vstack([SOLE @ pose[:3, :3].T + pose[:3, 3] for pose in judge.poses(q, list(feet))])
    return float(-(ConvexHull(points[:, :2]).equations @ [*judge.center_of_mass(q)[:2], 1.0]).max())


class RandomRun(NamedTuple):
    clearance: float  # between real meshes, where that is under 5 mm
    pair: tuple[str, str]
    excess: float  # past a position or velocity limit
    inside: float  # the least of `inside_polygon`
    foot_slip: float
    failed: bool


def random_runs(seeds: range, ticks: int = 500) -> Iterator[RandomRun]:
    """g1.yaml's tasks with random goals for both hands, half of them in the trunk. Odd seeds drop its limits."""
    judge, start = scenes.load(G1)[1], scenes.standing(G1)
    unlimited = {"limits.max_velocity": None, "limits.max_acceleration": 1e6}
    unlimited |= {
        f"base.max_{part}_{what}": 1e6 for part in ("linear", "angular") for what in ("velocity", "acceleration")
    }
    configs = [shipped_config(), shipped_config(**unlimited)]
    solvers = [build_solver(config, build_robot(config)) for config in configs]
    pairs, feet = g1_collision().pairs.watched, np.array(judge.poses(start, list(G1.feet)))
    meshes = MeshWatch(judge, pairs)
    for seed in seeds:
        rng, solver, path, failed = np.random.default_rng(seed), solvers[seed % 2], [start], False
        solver.reset()
        for name in ("left_hand", "right_hand"):
            spread = (0.08, 0.1, 0.2) if rng.random() < 0.5 else (0.5, 0.5, 0.6)
            solver.tasks[name].target = wbik.make_pose(
                np.add((0, 0, 0.9), rng.uniform(-1, 1, 3) * spread), rng.normal(size=4)
            )
        for _ in range(ticks):
            step = solver.step(path[-1])
            path.append(step.q)
            failed |= step.status == "failed"
        meshes.least = np.inf
        speeds = np.abs(np.diff(path, axis=0))[:, 7:] / solver.dt
        yield RandomRun(
            meshes.watch(path, enough=1e-3),
            meshes.pair,
            max(max(map(judge.excess, path)), (speeds - judge.velocity).max()),
            min(map(inside_polygon, path[::5])),
            max(np.abs(judge.poses(q, list(G1.feet)) - feet)[:, :3, 3].max() for q in path[::5]),
            failed,
        )
