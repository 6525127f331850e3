"""Measure a scene's pairs outside a step: all of them, or only as many as it takes to find the nearest."""

import math
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels.collision.pairs import CAPSULE, CollisionTables, follow, measure
from wbik_core.kernels.math.kinematics import Placement, Tree, place
from wbik_core.kernels.math.linear import fill
from wbik_core.kernels.math.rotations import load, norm, sub

INSIDE = -1e-3  # a pair with a smaller margin counts from this gap down
ROUNDING = 1e-9


@inner
def _place_shapes(tree: Tree, at: Placement, scene: CollisionTables, q: Array, extents: Array) -> None:
    """`extents` becomes how far each capsule reaches from its first end."""
    place(tree, q, at)
    follow(scene, at, False)
    for index, shape in enumerate(scene.shapes):
        extents[index] = norm(sub(load(shape["ends"], 3), load(shape["ends"], 0))) + shape["radius"]


@inline
def _distance(shapes: Array, extents: Array, pair: Any, cutoff: float) -> float:
    """A distance over `cutoff` may be given as any smaller one that is still over it."""
    first, second = shapes[pair["first"]], shapes[pair["second"]]
    if second["kind"] == CAPSULE:
        least = norm(sub(load(first["ends"], 0), load(second["ends"], 0)))
        least -= extents[pair["first"]] + extents[pair["second"]]
        if least > cutoff:
            return least
    return measure(first, second)[0]


@kernel
def survey(tree: Tree, at: Placement, scene: CollisionTables, configurations: Array, cutoff: float, out: Array) -> None:
    """out (2, pairs) = each pair's least and greatest distance over (n, nq) configurations, exact up to `cutoff`."""
    fill(out[0], math.inf)
    fill(out[1], -math.inf)
    extents = np.empty(len(scene.shapes))
    for k in range(len(configurations)):
        _place_shapes(tree, at, scene, configurations[k], extents)
        for index in range(len(scene.pairs)):
            distance = _distance(scene.shapes, extents, scene.pairs[index], cutoff)
            out[0, index], out[1, index] = min(out[0, index], distance), max(out[1, index], distance)


@kernel
def nearest_pair(tree: Tree, at: Placement, scene: CollisionTables, q: Array, margin: float) -> tuple[int, int, float]:
    """The pair of groups and the pair of shapes with the least gap at q, and their distance; -1 if none counts.

    The budgets rule out what cannot have become the nearest, and are renewed.
    """
    extents = np.empty(len(scene.shapes))
    _place_shapes(tree, at, scene, q, extents)
    found, best = (-1, -1, math.inf), math.inf
    for owner in range(len(scene.group_pairs)):
        both = scene.group_pairs[owner]
        travelled = scene.groups[both["first"]]["travelled"] + scene.groups[both["second"]]["travelled"]
        if best + ROUNDING < both["budget"] - travelled < math.inf:
            continue
        least = math.inf
        for index in range(both["start"], both["stop"]):
            pair = scene.pairs[index]
            to_beat = best if pair["margin"] == margin else min(best, INSIDE)
            if pair["budget"] - travelled <= to_beat + ROUNDING:
                distance = _distance(scene.shapes, extents, pair, to_beat + pair["margin"] + ROUNDING)
                gap = distance - pair["margin"]
                pair["budget"] = gap + travelled
                if gap < to_beat:
                    found, best = (owner, index, distance), gap
            least = min(least, pair["budget"])
        if both["budget"] < math.inf:  # which marks a pair that no step can move
            both["budget"] = least
    return found
