"""Collision avoidance on G1: the tick beside PlaCo's, and the real meshes' clearance

PlaCo gets the same capsules and the same 48 pairs of links: wbik's fitted ones, and then one a link.
coal measures the real meshes, hands included. Half of the random runs have g1.yaml's limits, and half only the URDF's.
"""

from functools import partial
from itertools import chain
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.collision.fitting import fit_capsules
from wbik_core.model.geometry import solids_of
from wbik_tests import collision_scenes as cases
from wbik_tests import scenes
from wbik_tests.bench.table import table
from wbik_tests.bench.tick import Setup, race, targets_of, without_geometry
from wbik_tests.meshes import MeshWatch
from wbik_tests.scenes import G1

RANDOM_RUNS = 100
PLAIN = "wbik, no collision"


def _with_capsules(robot: wbik.Robot, shapes: wbik.CollisionShapes) -> str:
    """A URDF in which Pinocchio, under PlaCo, reads each shape as a capsule: a cylinder that a checker tag names."""
    root, add = without_geometry(robot), ElementTree.SubElement
    for link in root.findall("link"):
        checking = add(link, "collision_checking")
        for index, capsule in enumerate(shapes.capsules.get(link.attrib["name"], ())):
            along, name = capsule[3:6] - capsule[:3], f"{link.attrib['name']}_{index}"
            turn = Rotation.align_vectors([along + 1e-12], [(0, 0, 1)])[0].as_euler("xyz")
            element = add(link, "collision", name=name)
            add(element, "origin", xyz=" ".join(map(str, capsule[:3] + along / 2)), rpy=" ".join(map(str, turn)))
            add(add(element, "geometry"), "cylinder", radius=str(capsule[6]), length=str(np.linalg.norm(along)))
            add(checking, "capsule", name=name)
    return ElementTree.tostring(root, "unicode")


def _one_capsule_a_link(robot: wbik.Robot, links: set[str]) -> wbik.CollisionShapes:
    """The capsule that wbik fits around all of a link's geometry."""
    capsules = {}
    for link in sorted(links):
        solids = solids_of(robot, link, "collision", []) or solids_of(robot, link, "visual", [])
        triangles = np.vstack([solid.triangles() @ solid.origin[:3, :3].T + solid.origin[:3, 3] for solid in solids])
        capsules[link] = fit_capsules(triangles, 0.01, 1).capsules
    return wbik.CollisionShapes(capsules)


def _timing() -> str:
    (robot, judge), everything, pairs = scenes.load(G1), cases.g1_collision(), cases.arm_pairs()
    every, single = f"wbik, all {len(everything.pairs.watched)} pairs", _one_capsule_a_link(robot, set(chain(*pairs)))
    rows = []
    for kind, shapes, more in (("fitted", everything.shapes, {every: [everything]}), ("one a link", single, {})):
        some = wbik.SelfCollision(margin=cases.MARGIN, shapes=shapes, pairs=pairs)
        constraints = {PLAIN: [], **more, "wbik": [some]}
        setups: dict[str, Setup] = {n: partial(scenes.four_levels, G1, constraints=c) for n, c in constraints.items()}
        extra = {"urdf": _with_capsules(robot, shapes), "pairs": pairs, "margin": cases.MARGIN}
        results = race(G1, targets_of(G1, cases.collide), setups, ["PlaCo"], **extra)
        for name, result in results.items():
            watched = {PLAIN: [], every: cases.arm_pairs("rubber_hand")}.get(name, pairs)
            nearest = f"{1e3 * MeshWatch(judge, watched).watch(result.path):.1f}" if watched else ""
            ratios = (f"{result.micros(50) / results[other].micros(50):.2f}" for other in (PLAIN, "PlaCo"))
            label = f"{name}, {len(pairs)} pairs" if watched is pairs else name
            rows.append([kind, label, f"{result.micros(50):.0f}", f"{result.micros(99):.0f}", *ratios, nearest])
    return table(
        ["capsules", "solver", "median, us", "p99, us", "/ no collision", "/ PlaCo", "nearest meshes, mm"], rows
    )


def _random_runs() -> str:
    runs = list(cases.random_runs(range(RANDOM_RUNS)))
    nearest = min(runs, key=lambda run: run.clearance)
    return (
        f"{RANDOM_RUNS} runs of random hand goals: {sum(run.clearance <= 0 for run in runs)} with contact (the nearest "
        f"measured was {1e3 * nearest.clearance:.1f} mm, {' and '.join(nearest.pair)}); "
        f"{sum(run.failed for run in runs)} with a failed step; "
        f"limits passed by {max(run.excess for run in runs):.0e}; "
        f"centre of mass at least {1e3 * min(run.inside for run in runs):.1f} mm inside the polygon; "
        f"foot slip up to {1e3 * max(run.foot_slip for run in runs):.3f} mm."
    )


def run() -> str:
    return f"{_timing()}\n\n{_random_runs()}"
