"""The signed distance from a point to a triangle mesh, by a tree of bounding boxes.

The sign is that of the angle-weighted pseudonormal at the nearest feature (Baerentzen and Aanaes, 2005). A mesh is
the union of its parts, which may overlap; each has a tree of its own.
"""

import math
from typing import NamedTuple

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels.math.rotations import ZERO, Vec, add, dot, load, norm, scale, store, sub


class MeshTree(NamedTuple):
    boxes: Array  # (nodes, 6): least and greatest corners. The first nodes are the parts' roots
    nodes: Array  # (nodes, 3): the first of two consecutive children, or -1; then the triangles' start and stop
    triangles: Array  # (n, 9)
    normals: Array  # (n, 7, 3): pseudonormals of the corners a b c, the edges ab bc ca, and the face
    ridges: Array  # (n, 3): whether each edge is convex; one that two triangles share is marked in one
    interiors: Array  # (parts, 6): a box outside which nothing is inside the part
    corners: Array  # (k, 3): the vertices of each part's convex hull
    corner_starts: Array  # (parts + 1,)


@inline
def box_distance_squared(box: Array, p: Vec) -> float:
    x, y, z = (
        max(box[0] - p[0], p[0] - box[3], 0.0),
        max(box[1] - p[1], p[1] - box[4], 0.0),
        max(box[2] - p[2], p[2] - box[5], 0.0),
    )
    return float(x * x + y * y + z * z)


@inline
def _nearest_on_triangle(triangle: Array, p: Vec) -> tuple[Vec, int]:
    """The nearest point, and its feature's index in `MeshTree.normals`, by Voronoi regions."""
    a, b, c = load(triangle, 0), load(triangle, 3), load(triangle, 6)
    ab, ac = sub(b, a), sub(c, a)
    a1, a2 = dot(ab, sub(p, a)), dot(ac, sub(p, a))
    b1, b2 = dot(ab, sub(p, b)), dot(ac, sub(p, b))
    c1, c2 = dot(ab, sub(p, c)), dot(ac, sub(p, c))
    if a1 <= 0.0 and a2 <= 0.0:
        return a, 0
    if b1 >= 0.0 and b2 <= b1:
        return b, 1
    if c2 >= 0.0 and c1 <= c2:
        return c, 2
    u, v, w = b1 * c2 - c1 * b2, c1 * a2 - a1 * c2, a1 * b2 - b1 * a2  # barycentric weights, not normalised
    if w <= 0.0 and a1 >= 0.0 and b1 <= 0.0:
        return add(a, scale(a1 / (a1 - b1), ab)), 3
    if u <= 0.0 and b2 >= b1 and c1 >= c2:
        return add(b, scale((b2 - b1) / (b2 - b1 + c1 - c2), sub(c, b))), 4
    if v <= 0.0 and a2 >= 0.0 and c2 <= 0.0:
        return add(a, scale(a2 / (a2 - c2), ac)), 5
    return add(a, scale(1.0 / (u + v + w), add(scale(v, ab), scale(w, ac)))), 6


@inner
def part_distance(mesh: MeshTree, part: int, p: Vec, stack: Array) -> tuple[float, Vec]:
    """The signed distance to one part, and its gradient. `stack` is scratch for 64 integers."""
    best, offset, outward = math.inf, ZERO, ZERO
    stack[0], size = part, 1
    while size:
        size -= 1
        node = stack[size]
        if box_distance_squared(mesh.boxes[node], p) >= best:
            continue
        child = mesh.nodes[node, 0]
        if child >= 0:
            swap = box_distance_squared(mesh.boxes[child], p) < box_distance_squared(mesh.boxes[child + 1], p)
            stack[size], stack[size + 1] = child + swap, child + 1 - swap  # the nearer is taken first
            size += 2
            continue
        for index in range(mesh.nodes[node, 1], mesh.nodes[node, 2]):
            point, feature = _nearest_on_triangle(mesh.triangles[index], p)
            apart = sub(p, point)
            if dot(apart, apart) < best:
                best, offset, outward = dot(apart, apart), apart, load(mesh.normals[index, feature], 0)
    distance = norm(offset)
    if dot(offset, outward) < 0.0 and box_distance_squared(mesh.interiors[part], p) == 0.0:
        distance = -distance
    return distance, scale(1.0 / distance, offset) if abs(distance) > 1e-9 else outward


@inline
def part_extent(mesh: MeshTree, part: int, direction: Vec) -> float:
    """The greatest value of direction . p over the points p in a part."""
    extent = 1e300 if direction[2] < -1e-9 and mesh.interiors[part, 2] < -1e200 else -1e300
    for index in range(mesh.corner_starts[part], mesh.corner_starts[part + 1]):
        extent = max(extent, dot(direction, load(mesh.corners[index], 0)))
    return extent


@kernel
def point_distances(mesh: MeshTree, points: Array, stack: Array, out: Array) -> None:
    """out (n, 4) = the signed distance from each of `points` (n, 3) to the mesh, then its gradient."""
    for index in range(len(points)):
        p, least = load(points[index], 0), math.inf
        for part in range(len(mesh.interiors)):
            if box_distance_squared(mesh.interiors[part], p) <= max(least, 0.0) ** 2:
                distance, normal = part_distance(mesh, part, p, stack)
                if distance < least:
                    least = distance
                    store(normal, out[index], 1)
        out[index, 0] = least
