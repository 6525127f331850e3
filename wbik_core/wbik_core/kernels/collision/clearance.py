"""Queries of a scene outside a solver's step: the nearest pair, the least gap, and the range of every distance."""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import Handle, inline, inner, kernel
from wbik_core.kernels._numba.view import view
from wbik_core.kernels.collision.broad_phase import culling, deepest, pair_distance, place_shapes
from wbik_core.kernels.collision.tables import CollisionTables
from wbik_core.kernels.math.kinematics import Placement, Tree, place
from wbik_core.kernels.math.linear import fill

INSIDE = -1e-3  # a pair of links with a reduced margin counts from this gap down
RESTING = -1e-4  # the least rank of a held object that keeps its reduced margin
ROUNDING = 1e-9

# `owner` is the index of a pair of groups, or -1 if none counts. The least `rank`, which is about the gap, is nearest.
NEAREST = np.dtype([("owner", "i8"), ("distance", "f8"), ("margin", "f8"), ("rank", "f8")])


class PlacedScene(NamedTuple):
    tree: Tree
    at: Placement
    tables: CollisionTables


@kernel
def scene_handle(scene: PlacedScene) -> Any:
    return Handle(scene)


@inner
def _place(scene: PlacedScene, q: Array) -> None:
    place(scene.tree, q, scene.at)
    place_shapes(scene.tables, scene.at, False)


@inner
def _widen_ranges(scene: PlacedScene, q: Array, cutoff: float, out: Array) -> None:
    _place(scene, q)
    tables = scene.tables
    for index in range(len(tables.pairs)):
        distance = pair_distance(tables, tables.pairs[index], cutoff)
        out[0, index], out[1, index] = min(out[0, index], distance), max(out[1, index], distance)


@kernel
def distance_ranges(handle: Handle[PlacedScene], configurations: Array, cutoff: float, out: Array) -> None:
    """out (2, pairs) = each pair's least and greatest distance over (n, nq) configurations, exact up to `cutoff`."""
    fill(out[0], math.inf)
    fill(out[1], -math.inf)
    for k in range(len(configurations)):
        _widen_ranges(view(handle), configurations[k], cutoff, out)


@kernel
def margin_depth(handle: Handle[PlacedScene], q: Array) -> float:
    """Place the shapes at q. Returns how far the deepest pair is inside its margin, or zero if none is."""
    scene = view(handle)
    _place(scene, q)
    return deepest(scene.tables)


@inline
def _rank(tables: CollisionTables, pair: Any, reach: float, context: Any) -> tuple[float, float]:
    """Make a pair of shapes the `found` one if it ranks before that; see `culling`."""
    owner, found = context
    both, distance = tables.group_pairs[owner], pair_distance(tables, pair, reach + pair["margin"])
    rank = gap = distance - pair["margin"]
    if both["held"]:
        rank = min(gap, max(distance - both["margin"], RESTING))
    counts = both["held"] != 0 or pair["margin"] >= both["margin"] or gap < INSIDE
    if counts and gap <= reach and (rank, distance, owner) < (found["rank"], found["distance"], found["owner"]):
        found["rank"], found["distance"], found["owner"], found["margin"] = rank, distance, owner, pair["margin"]
    return gap, _reach(tables, both, found)


@inline
def _reach(tables: CollisionTables, both: Any, found: Any) -> float:
    """The widest gap at which a pair of these groups could rank before the one found."""
    reduction = both["margin"] - tables.pairs[both["start"]]["margin"] if both["held"] else 0.0
    return float(found["rank"] + ROUNDING + reduction)


_rank_groups = culling(_rank)


@inner
def _find_nearest(tables: CollisionTables, found: Any) -> None:
    last, count = found["owner"], len(tables.group_pairs)
    found["rank"], found["distance"], found["owner"] = math.inf, math.inf, -1
    for k in range(count):
        owner = (max(last, 0) + k) % count  # the last nearest goes first, as it rules out most
        both = tables.group_pairs[owner]
        _rank_groups(tables, both, _reach(tables, both, found), (owner, found))


@kernel
def nearest_pair(handle: Handle[PlacedScene], q: Array, found: Array) -> None:
    """Update `found`, (1,) of NEAREST, to the pair with the least gap at q.

    A pair with a reduced margin counts only inside it. A held object's pairs always count, by their nominal margin,
    but they never hide a pair that is inside its own.
    """
    scene = view(handle)
    _place(scene, q)
    _find_nearest(scene.tables, found[0])
