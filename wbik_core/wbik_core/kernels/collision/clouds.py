"""A point cloud's sphere tree: building it, and finding the points that are near a capsule or a convex hull."""

import math
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels.collision.convex import hull_to_point
from wbik_core.kernels.collision.distances import Nearest, segment_to_point
from wbik_core.kernels.collision.tables import CAPSULE, MAX_CONTACTS, CollisionTables
from wbik_core.kernels.math.rotations import Pose, Vec, add, dot, load, scale, store, sub, transform

LEAF = 16  # points
MAX_DEPTH = 60
WIDE, PROBES = 0.2, 64  # with a cutoff of more metres, so many points are tried before the tree


@inner
def _bound_and_split(points: Array, node: Any) -> int:
    """Set a node's sphere, and partition its points at the middle of their longest side. Returns where they part."""
    start, stop = int(node["start"]), int(node["stop"])
    low = high = load(points[start], 0)
    for i in range(start + 1, stop):
        x, y, z = load(points[i], 0)
        low, high = (
            (min(low[0], x), min(low[1], y), min(low[2], z)),
            (max(high[0], x), max(high[1], y), max(high[2], z)),
        )
    center, size = scale(0.5, add(low, high)), sub(high, low)
    store(center, node["center"], 0)
    node["radius"] = 0.5 * math.sqrt(dot(size, size))
    axis, middle = 0 if size[0] >= max(size[1], size[2]) else 1 if size[1] >= size[2] else 2, start
    for i in range(start, stop if stop - start > LEAF else start):
        point = load(points[i], 0)
        store(load(points[middle], 0), points[i], 0)
        store(point, points[middle], 0)
        middle += point[axis] < center[axis]
    return middle


@kernel
def build_tree(points: Array, nodes: Array) -> int:
    """Reorder `points` (n, 3) and fill `nodes`, which has room for 2 n. Returns how many nodes there are."""
    stack = np.empty((MAX_DEPTH + 1, 2), np.int64)  # the nodes above, and where the points of their second child start
    count, depth, start, stop = 0, 0, 0, len(points)
    while True:
        node = nodes[count]
        node["start"], node["stop"] = start, stop
        middle = _bound_and_split(points, node)
        stack[depth, 0], stack[depth, 1] = count, middle if start < middle < stop and depth < MAX_DEPTH else -1
        count += 1
        if stack[depth, 1] >= 0:
            stop, depth = middle, depth + 1
            continue
        while stack[depth, 1] < 0:
            nodes[stack[depth, 0]]["next"] = count
            if depth == 0:
                return count
            depth -= 1
        start, stop = stack[depth, 1], int(nodes[stack[depth, 0]]["stop"])
        stack[depth, 1] = -1
        depth += 1


@inline
def _to_point(tables: CollisionTables, shape: Any, point: Vec, cutoff: float) -> Nearest:
    if shape["kind"] == CAPSULE:
        return segment_to_point(load(shape["local"], 0), load(shape["local"], 3), point)
    return hull_to_point(tables, shape, point, cutoff)


@inline
def _keep(contacts: Array, shape: Any, found: Nearest) -> None:
    """Keep the nearest point for each of six directions of the normal, and each end or octant of the shape."""
    distance, point, normal = found
    a, b = load(shape["local"], 0), load(shape["local"], 3)
    x, y, z = offset = sub(point, scale(0.5, add(a, b)))
    part = int(dot(offset, sub(b, a)) > 0.0) if shape["kind"] == CAPSULE else (x > 0.0) + 2 * (y > 0.0) + 4 * (z > 0.0)
    axis = 0 if abs(normal[0]) >= max(abs(normal[1]), abs(normal[2])) else 1 if abs(normal[1]) >= abs(normal[2]) else 2
    contact = contacts[6 * part + 2 * axis + (normal[axis] > 0.0)]
    if distance < contact[0]:
        contact[0] = distance
        store(point, contact, 1)
        store(normal, contact, 4)


@inner
def shape_to_cloud(
    tables: CollisionTables, shape: Any, cloud: Any, placement: Pose, cutoff: float, keep: bool
) -> float:
    """The distance to the nearest point, radii aside; over `cutoff`, a lower bound that is over it.

    `placement` is the cloud's pose in the shape's frame. With `keep`, `tables.contacts` gets the nearest points within
    `cutoff` on each side of the shape, in that frame; its other rows get an infinite distance.
    """
    nodes, points = tables.nodes[cloud["nodes"][0] : cloud["nodes"][1]], tables.vertices[cloud["vertices"][0] :]
    for i in range(MAX_CONTACTS if keep else 0):
        tables.contacts[i, 0] = math.inf
    least, index = math.inf, 0
    if not keep:  # an evenly spread few give a first upper bound
        count = nodes[0]["stop"]
        for i in range(0, count if cutoff > WIDE else 0, count // PROBES + 1):
            least = min(
                least, _to_point(tables, shape, transform(placement, load(points[i], 0)), min(least, cutoff))[0]
            )
    while index < len(nodes):
        node, limit = nodes[index], cutoff if keep else min(cutoff, least)
        bound = _to_point(tables, shape, transform(placement, load(node["center"], 0)), -math.inf)[0] - node["radius"]
        if bound > limit:
            least, index = min(least, bound), int(node["next"])
            continue
        index += 1
        for i in range(node["start"], node["stop"] if node["next"] == index else 0):
            found = _to_point(tables, shape, transform(placement, load(points[i], 0)), limit)
            least = min(least, found[0])
            if keep and found[0] <= cutoff:
                _keep(tables.contacts, shape, found)
    return least
