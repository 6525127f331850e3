"""The signed distance between two convex hulls: GJK while they are apart, and separating axes once they touch.

Everything is in the second hull's frame. `placement` is an affine map of the first hull into that frame, so a
segment or a point is the unit segment under a map of rank one or zero. The second may be the half-space z <= 0.
"""

import math
from typing import Any

from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.collision.distances import Nearest
from wbik_core.kernels.collision.tables import GROUND, CollisionTables
from wbik_core.kernels.math.rotations import (
    Pose,
    Vec,
    add,
    cross,
    dot,
    load,
    norm,
    rotate,
    scale,
    sub,
    transform,
    transpose,
)

TOUCHING = 1e-6  # metres; nearer than this, the direction between the nearest points is too inexact for a normal
ITERATIONS = 64

Corner = tuple[Vec, Vec]  # a point of the Minkowski difference, first less second, and its point of the first


@inline
def segment_placement(a: Vec, b: Vec) -> Pose:
    """The affine map that takes the unit segment to ab."""
    u = sub(b, a)
    return ((u[0], 0.0, 0.0), (u[1], 0.0, 0.0), (u[2], 0.0, 0.0)), a


@inner
def _support(tables: CollisionTables, start: int, stop: int, direction: Vec) -> Vec:
    """The one of vertices[start:stop] that is farthest along `direction`."""
    best, height = start, -math.inf
    for i in range(start, stop):
        along = dot(load(tables.vertices[i], 0), direction)
        if along > height:
            best, height = i, along
    return load(tables.vertices[best], 0)


@inline
def _lowest(tables: CollisionTables, span: tuple[int, int], placement: Pose, up: Vec) -> Vec:
    """The placed vertex that is least far along `up`."""
    return transform(placement, _support(tables, span[0], span[1], scale(-1.0, rotate(transpose(placement[0]), up))))


@inline
def vertices_of(shape: Any) -> tuple[int, int]:
    return shape["vertices"][0], shape["vertices"][1]


@inner
def _nearest_of_triangle(new: Corner, p: Corner, q: Corner) -> Corner:
    """The point nearest the origin: inside the triangle if it is there, else on the edge from `new` to p."""
    u, v = sub(p[0], new[0]), sub(q[0], new[0])
    normal = cross(u, v)
    area = dot(normal, normal)
    s, r = dot(cross(v, new[0]), normal), dot(cross(new[0], u), normal)
    if area > 1e-20 * dot(u, u) * dot(v, v) and s >= 0.0 and r >= 0.0 and s + r <= area:
        s, r = s / area, r / area
    else:
        s, r = min(max(-dot(new[0], u) / (dot(u, u) + 1e-30), 0.0), 1.0), 0.0
    on_first = add(new[1], add(scale(s, sub(p[1], new[1])), scale(r, sub(q[1], new[1]))))
    return add(new[0], add(scale(s, u), scale(r, v))), on_first


@inner
def gjk(tables: CollisionTables, span: tuple[int, int], placement: Pose, second: Any) -> tuple[bool, Vec, Vec]:
    """Whether the hull of the vertices `span` is apart from `second`; if so, their nearest points are (x, x - v).

    Returns (apart, v, x). The simplex is kept as a triangle, whose corners may coincide.
    """
    if second["kind"] == GROUND:
        point = _lowest(tables, span, placement, (0.0, 0.0, 1.0))
        return point[2] > TOUCHING, (0.0, 0.0, point[2]), point
    start, stop = vertices_of(second)
    point = transform(placement, load(tables.vertices[span[0]], 0))
    a = b = c = best = (sub(point, load(tables.vertices[start], 0)), point)
    apart = False
    for _ in range(ITERATIONS):
        v = best[0]
        squared = dot(v, v)
        if squared < TOUCHING**2:
            return False, v, best[1]
        point = _lowest(tables, span, placement, v)
        new = (sub(point, _support(tables, start, stop, v)), point)
        apart = dot(v, new[0]) > 0.5 * squared
        if squared - dot(v, new[0]) < 1e-9 * squared:
            break
        least, p, q = squared, a, b
        for _ in range(3):
            found = _nearest_of_triangle(new, a, b)
            if dot(found[0], found[0]) < least:
                least, best, p, q = dot(found[0], found[0]), found, a, b
            a, b, c = b, c, a
        if least >= squared:
            break
        a, b, c = new, p, q
    return apart, best[0], best[1]


@inner
def _separating_axis(tables: CollisionTables, first: Any, placement: Pose, second: Any) -> tuple[float, Vec]:
    """The greatest separation along any axis, and that axis. For hulls that overlap it is minus the depth.

    It is the normal of a face of either, or is across an edge of each whose arcs cross on the Gauss map.
    """
    (start, stop), rotation = vertices_of(second), placement[0]
    best, axis = -math.inf, (0.0, 0.0, 1.0)
    for i in range(second["faces"][0], second["faces"][1]):
        normal = load(tables.faces[i], 0)
        gap = dot(normal, _lowest(tables, vertices_of(first), placement, normal)) - tables.faces[i, 3]
        if gap > best:
            best, axis = gap, normal
    for i in range(first["faces"][0], first["faces"][1]):
        normal = scale(-1.0, rotate(rotation, load(tables.faces[i], 0)))
        gap = dot(normal, sub(placement[1], _support(tables, start, stop, normal))) - tables.faces[i, 3]
        if gap > best:
            best, axis = gap, normal
    for i in range(first["edges"][0], first["edges"][1]):
        point, along = transform(placement, load(tables.edges[i], 0)), rotate(rotation, load(tables.edges[i], 3))
        left, right = rotate(rotation, load(tables.edges[i], 6)), rotate(rotation, load(tables.edges[i], 9))
        arc, least = cross(left, right), 1e-7 * norm(along)
        for j in range(second["edges"][0], second["edges"][1]):
            one, other = load(tables.edges[j], 6), load(tables.edges[j], 9)
            s, r = dot(one, along), dot(other, along)
            if s * r >= 0.0 or abs(s - r) < least:
                continue
            normal = add(scale(abs(r), one), scale(abs(s), other))
            if dot(cross(left, normal), arc) <= 0.0 and dot(cross(normal, right), arc) <= 0.0:
                normal = scale(1.0 / norm(normal), normal)
                gap = dot(normal, sub(point, load(tables.edges[j], 0)))
                if gap > best + 1e-12:
                    best, axis = gap, normal
    return best, axis


@inner
def hull_to_hull(tables: CollisionTables, first: Any, placement: Pose, second: Any) -> Nearest:
    """Their signed distance, radii aside. If they overlap it is minus the shortest translation that parts them."""
    apart, v, point = gjk(tables, vertices_of(first), placement, second)
    if second["kind"] == GROUND:
        return point[2], point, (0.0, 0.0, 1.0)
    if apart:
        return norm(v), point, scale(1.0 / norm(v), v)
    distance, normal = _separating_axis(tables, first, placement, second)
    lift = scale(max(-distance, 0.0) + 100 * TOUCHING, normal)  # so that GJK finds where they touch
    point = gjk(tables, vertices_of(first), (placement[0], add(placement[1], lift)), second)[2]
    return distance, sub(point, lift), normal


@inner
def hull_to_point(tables: CollisionTables, hull: Any, point: Vec, cutoff: float) -> Nearest:
    """From a hull to a point in its frame. A distance over `cutoff` may be given as a lower bound over it."""
    faces, height, normal = tables.faces, -math.inf, (0.0, 0.0, 1.0)
    for i in range(hull["faces"][0], hull["faces"][1]):
        above = dot(load(faces[i], 0), point) - faces[i, 3]
        if above > height:
            height, normal = above, load(faces[i], 0)
    foot = sub(point, scale(height, normal))
    if 0.0 < height <= cutoff:
        for i in range(hull["faces"][0], hull["faces"][1]):
            if dot(load(faces[i], 0), foot) > faces[i, 3] + 1e-12:  # it is nearest to an edge or a vertex
                apart, v, _ = gjk(tables, (0, 1), segment_placement(point, point), hull)
                if apart:
                    return norm(v), sub(point, v), scale(-1.0 / norm(v), v)
                break
    return height, foot, scale(-1.0, normal)
