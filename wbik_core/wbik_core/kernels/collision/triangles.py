"""Whether two triangle meshes intersect, at many poses."""

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels.math.rotations import Vec, cross, dot, load, load_pose, sub, transform

Triangle = tuple[Vec, Vec, Vec]


@inline
def _pierces(start: Vec, end: Vec, triangle: Triangle) -> bool:
    """Whether a segment passes through a triangle: its ends on either side, and each edge to the same hand of it."""
    a, b, c, way = sub(triangle[0], start), sub(triangle[1], start), sub(triangle[2], start), sub(end, start)
    normal = cross(sub(b, a), sub(c, a))
    if dot(normal, a) * dot(normal, sub(a, way)) >= 0.0:
        return False
    u, v, w = dot(way, cross(a, b)), dot(way, cross(b, c)), dot(way, cross(c, a))
    return min(u, v, w) >= 0.0 or max(u, v, w) <= 0.0


@inner
def _intersect(one: Triangle, other: Triangle) -> bool:
    for i in range(3):
        if _pierces(one[i], one[(i + 1) % 3], other) or _pierces(other[i], other[(i + 1) % 3], one):
            return True
    return False


@inner
def _touches(triangle: Triangle, fixed: Array, boxes: Array, starts: Array, members: Array) -> bool:
    a, b, c = triangle
    low = min(a[0], b[0], c[0]), min(a[1], b[1], c[1]), min(a[2], b[2], c[2])
    high = max(a[0], b[0], c[0]), max(a[1], b[1], c[1]), max(a[2], b[2], c[2])
    for x in range(max(int(low[0]), 0), min(int(high[0]) + 1, starts.shape[0])):
        for y in range(max(int(low[1]), 0), min(int(high[1]) + 1, starts.shape[1])):
            for z in range(max(int(low[2]), 0), min(int(high[2]) + 1, starts.shape[2])):
                for k in range(starts[x, y, z, 0], starts[x, y, z, 1]):
                    index, overlaps = members[k], True
                    for i in range(3):
                        overlaps &= boxes[index, 0, i] <= high[i] and low[i] <= boxes[index, 1, i]
                    corners = fixed[index]
                    if overlaps and _intersect(triangle, (load(corners, 0), load(corners, 3), load(corners, 6))):
                        return True
    return False


@kernel
def meshes_touch(fixed: Array, boxes: Array, starts: Array, members: Array, moving: Array, poses: Array) -> Array:
    """(n,): whether the triangles `moving` (m, 9), placed by each of the poses (n, 4, 4), intersect `fixed` (f, 9).

    Lengths are in cells of a grid. `boxes` (f, 2, 3) bound the fixed triangles, and those in a cell
    are members[starts[x, y, z, 0] : starts[x, y, z, 1]].
    """
    touching = np.zeros(len(poses), np.bool_)
    for k in range(len(poses)):
        pose = load_pose(poses[k])
        for t in range(len(moving)):
            a, b, c = load(moving[t], 0), load(moving[t], 3), load(moving[t], 6)
            if _touches((transform(pose, a), transform(pose, b), transform(pose, c)), fixed, boxes, starts, members):
                touching[k] = True
                break
    return touching
