"""A broad phase for long steps: it finds the pairs that are near now, and not all that a step could reach.

A gap is bounded by what it was, less how far its shapes have moved; failing that, by the gap between
balls around them. Only then is it measured.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import Handle, inline, inner, kernel
from wbik_core.kernels._numba.view import view
from wbik_core.kernels.collision.pairs import CAPSULE, REACH, RUNNER_UP, CollisionTables, follow, measure
from wbik_core.kernels.math.kinematics import Placement, Tree, new_placement, place
from wbik_core.kernels.math.linear import copy
from wbik_core.kernels.math.rotations import load, load_pose, norm, store, sub, transform

STILL = 2e-5  # a configuration that has changed less is not measured again


class Balls(NamedTuple):
    tree: Tree
    at: Placement
    scene: CollisionTables
    q: Array  # where they were last placed
    bodies: Array  # (balls,): a ball for each shape, then one for each group
    local: Array  # (balls, 3): their centres in their bodies
    radii: Array  # (balls,): infinite for a box or the ground
    centers: Array  # (balls, 3): in the world
    margins: Array  # (group pairs,): the greatest among their pairs of shapes
    travels: Array  # (group pairs,): how far they have moved since the budgets of those were set


def new_balls(tree: Tree, scene: CollisionTables, nq: int) -> Balls:
    shapes, groups = scene.shapes, scene.groups
    ends = shapes["local"].reshape(-1, 2, 3)
    spans = [slice(i, i + 1) for i in range(len(shapes))] + [
        slice(*span) for span in groups[["start", "stop"]].tolist()
    ]
    local = np.array([(ends[span].min(axis=(0, 1)) + ends[span].max(axis=(0, 1))) / 2 for span in spans])
    thickness = np.where(shapes["kind"] == CAPSULE, shapes["radius"], math.inf)[:, None]
    radii = [(np.linalg.norm(ends[s] - c, axis=2) + thickness[s]).max() for s, c in zip(spans, local, strict=True)]
    bodies = np.r_[np.repeat(groups["body"], groups["stop"] - groups["start"]), groups["body"]]
    margins = np.maximum.reduceat(scene.pairs["margin"], scene.group_pairs["start"])
    at, nowhere = new_placement(tree), np.full(nq, math.inf)
    return Balls(
        tree, at, scene, nowhere, bodies, local, np.array(radii), local.copy(), margins, np.zeros(len(margins))
    )


@kernel
def make_handle(balls: Balls) -> Any:
    return Handle(balls)


@inline
def _gap(centers: Array, radii: Array, first: int, second: int) -> float:
    return float(norm(sub(load(centers[first], 0), load(centers[second], 0))) - radii[first] - radii[second])


@inner
def _bound_pairs(scene: CollisionTables, centers: Array, radii: Array, both: Any, travel: float) -> float:
    """Renew the budgets of two groups' pairs of shapes, and return the least. Those near it are exact, under REACH."""
    least = math.inf
    for pair in scene.pairs[both["start"] : both["stop"]]:
        gap, matters = pair["budget"] - travel, min(max(least, 0.0) + RUNNER_UP, REACH)
        if gap <= matters:
            gap = _gap(centers, radii, pair["first"], pair["second"]) - pair["margin"]
        if gap <= matters:
            gap = measure(scene.shapes[pair["first"]], scene.shapes[pair["second"]])[0] - pair["margin"]
        pair["budget"], least = gap, min(least, gap)
    return least


@inner
def _bound_groups(b: Balls, q: Array) -> None:
    copy(q, b.q)
    place(b.tree, q, b.at)
    for group in b.scene.groups:
        group["travelled"] = 0.0
    follow(b.scene, b.at, False)
    for i in range(len(b.bodies)):
        store(transform(load_pose(b.at.pose[b.bodies[i]]), load(b.local[i], 0)), b.centers[i], 0)
    count, groups = len(b.scene.shapes), b.scene.groups
    for index in range(len(b.margins)):
        both = b.scene.group_pairs[index]
        travel = groups[both["first"]]["travelled"] + groups[both["second"]]["travelled"]
        b.travels[index] += travel
        both["budget"] -= travel
        if both["budget"] <= REACH:
            both["budget"] = _gap(b.centers, b.radii, count + both["first"], count + both["second"]) - b.margins[index]
        if both["budget"] <= REACH:
            both["budget"], b.travels[index] = _bound_pairs(b.scene, b.centers, b.radii, both, b.travels[index]), 0.0


@kernel
def bound_gaps(handle: Handle[Balls], q: Array) -> float:
    """Place the shapes at q, and make each budget a lower bound of its gap. Returns the least, exact under REACH."""
    b, moved, least = view(handle), 0.0, math.inf
    for i in range(len(q)):
        moved = max(moved, abs(q[i] - b.q[i]))
    if moved >= STILL:
        _bound_groups(b, q)
    for both in b.scene.group_pairs:
        least = min(least, both["budget"])
    return least
