"""The broad phase: placing the shapes, and ruling out the pairs that are far apart.

A gap shrinks no faster than its shapes move. So each group adds up its travel, and a gap is at least what it was
when last measured, less the travel since. Failing that, it is at least the gap between bounding spheres. Only
then is it measured.
"""

import math
from collections.abc import Callable
from typing import Any

from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.collision.narrow_phase import signed_distance
from wbik_core.kernels.collision.tables import CollisionTables
from wbik_core.kernels.math.kinematics import Placement
from wbik_core.kernels.math.rotations import (
    Pose,
    compose,
    dot,
    load,
    load_pose,
    norm,
    store,
    store_pose,
    sub,
    transform,
)

Measure = Callable[[CollisionTables, Any, float, Any], tuple[float, float]]

JUMP = 0.5  # metres; a longer displacement is a new start, and says nothing of the next step


@inner
def _chord(one: Pose, other: Pose) -> float:
    """The most that the rotation between two poses moves a unit vector: |R - S| / sqrt 2, in the Frobenius norm."""
    x, y, z = sub(one[0][0], other[0][0]), sub(one[0][1], other[0][1]), sub(one[0][2], other[0][2])
    return math.sqrt(0.5 * (dot(x, x) + dot(y, y) + dot(z, z)))


@inner
def place_shapes(tables: CollisionTables, at: Placement, new_step: bool) -> None:
    """Move the shapes with their bodies, and count each group's travel. `new_step` marks the start of a step."""
    for group in tables.groups:
        pose, farthest, moved, swing = load_pose(at.pose[group["body"]]), 0.0, 0.0, 0.0
        if group["offset"]:
            pose = compose(pose, load_pose(group["origin"]))
            group["travel"] += group["lever"] * _chord(pose, load_pose(group["pose"]))
            swing = group["lever"] * _chord(pose, load_pose(group["previous"])) if group["body"] else 0.0
            if new_step:
                store_pose(pose, group["previous"])
        store_pose(pose, group["pose"])
        store(transform(pose, load(group["local_center"], 0)), group["center"], 0)
        for shape in tables.shapes[group["start"] : group["stop"]]:
            for end in (0, 3):
                point = transform(pose, load(shape["local"], end))
                hop, shift = sub(point, load(shape["ends"], end)), sub(point, load(shape["previous"], end))
                farthest, moved = max(farthest, dot(hop, hop)), max(moved, dot(shift, shift))
                store(point, shape["ends"], end)
                if new_step:
                    store(point, shape["previous"], end)
                    store(shift, shape["shift"], end)
        group["travel"] += math.sqrt(farthest)
        group["moved"] = math.sqrt(moved) + swing
        if new_step:
            smooth = group["moved"] < JUMP
            group["last_step"], group["last_swing"] = group["moved"] * smooth, swing * smooth
            group["moved"] = 0.0


@inline
def known_gap(tables: CollisionTables, both: Any) -> tuple[float, float]:
    """A lower bound of the gap between a pair of groups, and the travel that their stored bounds include."""
    travel = tables.groups[both["first"]]["travel"] + tables.groups[both["second"]]["travel"]
    return both["bound"] - travel, travel


def culling(measure: Measure) -> Callable[[CollisionTables, Any, float, Any], float]:
    """A function for kernels, `cull(tables, both, reach, context)`, over the pairs of shapes of two groups.

    For each pair whose gap may be within `reach`, it calls `measure(tables, pair, reach, context)`. That returns the
    gap, or a lower bound of it that is over `reach`; and the reach for the remaining pairs. `cull` returns the least
    gap, or a lower bound of it that is over the last reach.
    """

    @inline
    def cull(tables: CollisionTables, both: Any, reach: float, context: Any) -> float:
        gap, travel = known_gap(tables, both)
        if gap > reach or gap == math.inf:
            return gap
        one, other = tables.groups[both["first"]], tables.groups[both["second"]]
        centers = norm(sub(load(one["center"], 0), load(other["center"], 0)))
        least: float = centers - one["extent"] - other["extent"] - both["margin"] + travel
        if least <= reach + travel:
            least, limit = math.inf, reach + travel
            for pair in tables.pairs[both["start"] : both["stop"]]:
                if pair["bound"] <= limit:
                    gap, reach = measure(tables, pair, reach, context)
                    pair["bound"], limit = gap + travel, reach + travel
                least = min(least, pair["bound"])
        both["bound"] = least
        return least - travel

    return cull


@inline
def pair_distance(tables: CollisionTables, pair: Any, cutoff: float) -> float:
    """The `signed_distance` of a pair of shapes."""
    return signed_distance(tables, tables.shapes[pair["first"]], tables.shapes[pair["second"]], cutoff)


@inline
def _gap(tables: CollisionTables, pair: Any, reach: float, _: Any) -> tuple[float, float]:
    gap = pair_distance(tables, pair, reach + pair["margin"]) - pair["margin"]
    return gap, min(reach, gap)


_least_gap = culling(_gap)


@inner
def deepest(tables: CollisionTables) -> float:
    """How far the deepest of the placed pairs is inside its margin; zero if none is."""
    least = 0.0
    for both in tables.group_pairs:
        least = min(least, _least_gap(tables, both, least, 0))
    return -least
