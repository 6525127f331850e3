"""Pack groups of shapes, and the pairs between them, into the kernels' `CollisionTables`; and measure those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.collision.geometry import GroupGeometry, capsule_geometry
from wbik_core.collision.obstacles import Obstacle
from wbik_core.collision.shapes import moved_capsules
from wbik_core.kernels.collision import clearance
from wbik_core.kernels.collision.tables import CAPSULE, GROUP, GROUP_PAIR, PAIR, CollisionTables
from wbik_core.kernels.math.kinematics import new_placement
from wbik_core.model.robot import Robot

SLACK = 0.003  # metres by which a pair may come nearer than it rests


class ShapeGroup(NamedTuple):
    """A rigid set of shapes on a body."""

    body: int
    geometry: GroupGeometry
    origin: Array | None = None  # (4, 4) in the body; a link's geometry is already in the body's frame


def link_group(robot: Robot, link: str, capsules: Array) -> ShapeGroup:
    body, offset = robot.frame(link)
    return ShapeGroup(body, capsule_geometry(moved_capsules(capsules, offset)))


def obstacle_group(robot: Robot, obstacle: Obstacle) -> ShapeGroup:
    if not obstacle.attached_to:
        return ShapeGroup(0, obstacle.geometry(), obstacle.pose)
    body, offset = robot.frame(obstacle.attached_to)
    return ShapeGroup(body, obstacle.geometry(), offset @ obstacle.pose)


def with_groups(tables: CollisionTables, groups: Sequence[ShapeGroup]) -> CollisionTables:
    """New tables with these groups added."""
    parts = {name: [getattr(tables, name)] for name in ("shapes", "vertices", "faces", "edges", "nodes")}
    sizes, added = {name: len(arrays[0]) for name, arrays in parts.items()}, np.zeros(len(groups), GROUP)
    for index, (record, (body, geometry, origin)) in enumerate(zip(added, groups, strict=True), len(tables.groups)):
        shapes = geometry.shapes.copy()
        shapes["group"] = index
        record["body"], record["start"], record["stop"] = body, sizes["shapes"], sizes["shapes"] + len(shapes)
        record["local_center"], record["extent"], record["lever"] = geometry.center, geometry.extent, geometry.lever
        if origin is not None:
            record["offset"], record["origin"] = True, origin[:3]
        for name, rows in zip(parts, (shapes, *geometry[1:5]), strict=True):
            if len(rows):
                if name != "shapes":
                    shapes[name] += sizes[name]
                parts[name].append(rows)
                sizes[name] += len(rows)
    joined = {name: _joined(arrays) for name, arrays in parts.items() if len(arrays) > 1}
    return tables._replace(groups=_joined([tables.groups, added]), **joined)


def with_pairs(tables: CollisionTables, pairs: Sequence[tuple[int, int]], margins: ArrayLike) -> CollisionTables:
    """New tables with these pairs of groups added, by index, and every pair of their shapes."""
    ends, both = np.array(pairs, dtype=int).reshape(-1, 2), np.zeros(len(pairs), GROUP_PAIR)
    kinds = tables.shapes["kind"][tables.groups["start"][ends]]
    both["first"], both["second"] = np.where(kinds[:, :1] > kinds[:, 1:], ends[:, ::-1], ends).T
    both["held"] = ((tables.groups["offset"] != 0) & (tables.groups["body"] != 0))[ends].any(axis=1)
    starts, sizes = tables.groups["start"], tables.groups["stop"] - tables.groups["start"]
    counts = sizes[ends].prod(axis=1)
    both["stop"] = len(tables.pairs) + np.cumsum(counts)
    both["start"] = both["stop"] - counts
    both["margin"], both["bound"] = margins, -np.inf

    owner = np.repeat(np.arange(len(both)), counts)
    first, second = both["first"][owner], both["second"][owner]
    row, column = np.divmod(len(tables.pairs) + np.arange(len(owner)) - both["start"][owner], sizes[second])
    each = np.zeros(len(owner), PAIR)
    each["first"], each["second"] = starts[first] + row, starts[second] + column
    each["margin"], each["bound"] = both["margin"][owner], -np.inf
    return tables._replace(group_pairs=_joined([tables.group_pairs, both]), pairs=_joined([tables.pairs, each]))


def without_group(tables: CollisionTables, index: int) -> CollisionTables:
    """New tables without one group and its pairs. The other pairs keep their margins and bounds."""
    start, stop = int(tables.groups["start"][index]), int(tables.groups["stop"][index])
    changed = {"groups": _cut(tables.groups, [(index, index + 1)]), "shapes": _cut(tables.shapes, [(start, stop)])}
    for name in ("start", "stop"):
        changed["groups"][name][index:] -= stop - start
    changed["shapes"]["group"][start:] -= 1
    for name in ("vertices", "faces", "edges", "nodes") if start < stop else ():
        low, high = int(tables.shapes[name][start, 0]), int(tables.shapes[name][stop - 1, 1])
        if low < high and tables.shapes["kind"][start] != CAPSULE:  # capsules share the unit segment
            changed[name], later = _cut(getattr(tables, name), [(low, high)]), changed["shapes"][name][start:]
            later -= (high - low) * (later[:, :1] >= high)
    both = tables.group_pairs
    gone = np.concatenate([[False], (both["first"] == index) | (both["second"] == index), [False]])
    runs = np.flatnonzero(gone[1:] != gone[:-1]).reshape(-1, 2).tolist()
    spans = [(int(both["start"][low]), int(both["stop"][high - 1])) for low, high in runs]
    kept, pairs, cut = _cut(both, runs), _cut(tables.pairs, spans), 0
    for (low, high), (first, last) in zip(runs, spans, strict=True):
        for name in ("start", "stop"):
            kept[name][low - cut :] -= last - first
        cut += high - low
    for name in ("first", "second"):
        if len(later := np.flatnonzero(kept[name] > index)):
            kept[name][later] -= 1
            ends, unbroken = pairs[name][kept["start"][later[0]] :], len(later) == len(kept) - later[0]
            ends -= stop - start if unbroken else (stop - start) * (ends > start)
    return tables._replace(group_pairs=kept, pairs=pairs, **changed)


def distance_ranges(robot: Robot, tables: CollisionTables, configurations: Array, cutoff: float = np.inf) -> Array:
    """(2, pairs): each pair's least and greatest distance, exact up to `cutoff`. The tables are not changed."""
    own = tables._replace(shapes=tables.shapes.copy(), groups=tables.groups.copy())
    handle = clearance.scene_handle(clearance.PlacedScene(robot.tree, new_placement(robot.tree), own))
    out = np.empty((2, len(tables.pairs)))
    clearance.distance_ranges(handle, np.array(configurations, ndmin=2), float(cutoff), out)
    return out


def pair_counts(group_pairs: Array) -> Array:
    """How many pairs of shapes each pair of groups has."""
    return np.asarray(group_pairs["stop"] - group_pairs["start"])


def by_group_pair(tables: CollisionTables, values: Array) -> Array:
    """The least of one value for each pair of shapes, over each pair of groups."""
    return np.minimum.reduceat(values, tables.group_pairs["start"]) if len(values) else values


def reduced_margins(distances: Array, margin: ArrayLike) -> Array:
    """The margins for pairs that rest at these distances: less than the distance where that is inside `margin`."""
    return np.where(distances < np.asarray(margin), np.minimum(distances / 2, distances - SLACK), margin)


def _cut(array: Array, spans: Sequence[Sequence[int]]) -> Array:
    """A copy without the rows start:stop of each span. They are in order."""
    edges = [0, *(edge for span in spans for edge in span), len(array)]
    return _joined([array[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)])


def _joined(arrays: list[Array]) -> Array:
    """Concatenated as bytes, since NumPy copies records field by field."""
    rows = np.concatenate([np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays])
    return rows.view(arrays[0].dtype).reshape(-1, *arrays[0].shape[1:])
