"""CollisionScene the distances between shapes, and turn those that matter into one-sided rows.

Shapes come in groups: a link, or an obstacle. The broad phase rests on the fact that a distance
shrinks no faster than its shapes move. Each group adds up how far it has travelled, and a pair is
measured again only when that could have used up the gap it had.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import Handle, inline, inner, kernel
from wbik_core.kernels._numba.view import address_of, view, view_at
from wbik_core.kernels.collision.distances import Nearest, segment_to_box, segment_to_ground, segment_to_segment
from wbik_core.kernels.math.kinematics import Placement, Tree, point_velocity, step_inward
from wbik_core.kernels.math.linear import fill
from wbik_core.kernels.math.rotations import Vec, dot, load, load_pose, store, sub, transform
from wbik_core.kernels.rows.table import RowTable

CAPSULE, BOX, GROUND = range(3)
MAX_ROWS = 256
REACH = 0.02  # a pair this near its margin always gets a row, and more while it moves
RUNNER_UP = 0.003  # unless another pair of the same two groups is nearer by this much
LEAP = 0.5
GROWTH = 3.0  # one step may take a group REACH / 2 plus this many times as far as the last one did

SHAPE = np.dtype(
    [
        ("kind", "i8"),
        ("radius", "f8"),
        ("local", "f8", (6,)),  # a capsule's two ends in its body; a box's half-lengths
        ("pose", "f8", (3, 4)),  # of a box or the ground, which stand in the world
        ("ends", "f8", (6,)),  # a capsule's, in the world
        ("earlier", "f8", (6,)),  # the same when the last step began
        ("shift", "f8", (6,)),  # how far the last step moved them
    ],
    align=True,
)
GROUP = np.dtype(
    [
        ("body", "i8"),
        ("start", "i8"),  # its shapes are start:stop
        ("stop", "i8"),
        ("travelled", "f8"),  # in all
        ("moved", "f8"),  # since the step began
        ("stride", "f8"),  # in the last step
    ],
    align=True,
)
# `budget` is the gap beyond the margin when it was last measured, plus what the two had travelled by then.
GROUP_PAIR = np.dtype(
    [("first", "i4"), ("second", "i4"), ("start", "i4"), ("stop", "i4"), ("budget", "f8")], align=True
)
PAIR = np.dtype([("first", "i4"), ("second", "i4"), ("margin", "f8"), ("budget", "f8")], align=True)


class CollisionTables(NamedTuple):
    shapes: Array  # of SHAPE
    groups: Array  # of GROUP
    group_pairs: Array  # of GROUP_PAIR; each has the shape pairs start:stop
    pairs: Array  # of PAIR; the first shape is always a capsule


def empty_tables() -> CollisionTables:
    return CollisionTables(*(np.zeros(0, dtype) for dtype in (SHAPE, GROUP, GROUP_PAIR, PAIR)))


_tables_at = view_at(empty_tables())


@kernel
def pin_tables(tables: CollisionTables) -> Any:
    """A handle of the tables, and their address for task["tables"], which is valid while the handle is kept."""
    handle: Any = Handle(tables)
    return handle, address_of(view(handle))


@inner
def follow(scene: CollisionTables, at: Placement, new_step: bool) -> None:
    """Move the capsules with their bodies, and count the travel."""
    for group in scene.groups:
        pose, farthest, moved = load_pose(at.pose[group["body"]]), 0.0, 0.0
        for shape in scene.shapes[group["start"] : group["stop"]]:
            for end in (0, 3):
                point = transform(pose, load(shape["local"], end))
                hop, shift = sub(point, load(shape["ends"], end)), sub(point, load(shape["earlier"], end))
                farthest, moved = max(farthest, dot(hop, hop)), max(moved, dot(shift, shift))
                store(point, shape["ends"], end)
                if new_step:
                    store(point, shape["earlier"], end)
                    store(shift, shape["shift"], end)
        group["travelled"] += math.sqrt(farthest)
        group["moved"] = math.sqrt(moved)
        if new_step:  # a leap is a new start, not a speed
            group["stride"], group["moved"] = group["moved"] if group["moved"] < LEAP else 0.0, 0.0


@inner
def measure(first: Any, second: Any) -> Nearest:
    """Between the surfaces of a capsule and any shape; negative if they overlap."""
    a, b = load(first["ends"], 0), load(first["ends"], 3)
    if second["kind"] == CAPSULE:
        distance, point, normal = segment_to_segment(a, b, load(second["ends"], 0), load(second["ends"], 3))
    elif second["kind"] == BOX:
        distance, point, normal = segment_to_box(a, b, load_pose(second["pose"]), load(second["local"], 0))
    else:
        distance, point, normal = segment_to_ground(a, b, load_pose(second["pose"]))
    return distance - first["radius"] - second["radius"], point, normal


@inline
def _approach(first: Any, second: Any, normal: Vec) -> float:
    """At most how far the two closed in during the last step."""
    towards = min(dot(normal, load(first["shift"], 0)), dot(normal, load(first["shift"], 3)))
    return max(max(dot(normal, load(second["shift"], 0)), dot(normal, load(second["shift"], 3))) - towards, 0.0)


@inner
def _add_row(tree: Tree, at: Placement, bodies: tuple[int, int], found: Nearest, task: Any, rows: RowTable) -> None:
    """Ask that the gap in `found` stay positive. When the rows are full, it replaces one with a wider gap."""
    gap, point, normal = found
    row = task["stop"]
    if row < task["start"] + MAX_ROWS:
        task["stop"] += 1
    else:
        row = task["start"] + 1
        for other in range(row, task["stop"]):
            row = other if rows.error[other] < rows.error[row] else row
        if rows.error[row] > -gap:
            return
    rows.error[row] = -gap
    fill(rows.jacobian[row], 0.0)
    body, reference = bodies
    while body != reference:
        b, sign, body, reference = step_inward(tree, body, reference)
        rows.jacobian[row, tree.bodies[b]["column"]] += sign * dot(normal, point_velocity(at.screw[b], point))


@inner
def collision_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """With `derive`, make a row for each pair that could reach its margin. Without, only find the worst.

    The task's first row stands for the worst: its error is how deep that pair is inside its margin.
    """
    scene = _tables_at(task["tables"])
    follow(scene, at, derive)
    moving, braking, deepest = derive and task["swept"] != 0, task["braking"], -REACH
    if derive:
        task["stop"] = task["start"] + 1
    for both in scene.group_pairs:
        one, other = scene.groups[both["first"]], scene.groups[both["second"]]
        travelled, stride = one["travelled"] + other["travelled"], one["stride"] + other["stride"]
        near = min(REACH, max(both["budget"] - travelled, 0.0) + RUNNER_UP) + GROWTH * stride if moving else 0.0
        watch = travelled + near + (braking * stride * stride if moving else 0.0)
        if both["budget"] > watch:
            continue
        least = math.inf
        for pair in scene.pairs[both["start"] : both["stop"]]:
            if pair["budget"] <= watch:
                first, second = scene.shapes[pair["first"]], scene.shapes[pair["second"]]
                distance, point, normal = measure(first, second)
                gap = distance - pair["margin"]
                pair["budget"], deepest = gap + travelled, max(deepest, -gap)
                if derive and gap < near + (braking * _approach(first, second, normal) ** 2 if moving else 0.0):
                    _add_row(tree, at, (one["body"], other["body"]), (gap, point, normal), task, rows)
            least = min(least, pair["budget"])
        both["budget"] = least
    if derive:
        task["depth"], rows.error[task["start"]] = deepest, -1.0
    else:
        fill(rows.error[task["start"] : task["stop"]], 0.0)
        rows.error[task["start"]] = deepest


@inner
def went_too_far(task: Any, rows: RowTable) -> bool:
    """Whether the step cut into a margin by its curvature, or was long enough to reach a pair that had no row."""
    hasty = rows.error[task["start"]] > max(task["depth"], 0.0) + 2e-4
    for group in _tables_at(task["tables"]).groups:
        hasty |= group["moved"] > 0.5 * REACH + GROWTH * group["stride"]
    return bool(hasty)
