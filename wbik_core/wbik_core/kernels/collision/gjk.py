"""The separation of two convex hulls, by Gilbert, Johnson and Keerthi's iteration from a guess of the direction."""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.collision.distances import Nearest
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

ITERATIONS = 16
TOLERANCE = 5e-5, 0.02  # metres, and a share of the distance

Corner = tuple[Vec, Vec]  # a point of the first hull less a point of the second, and that point of the first


@inline
def _lowest(vertices: Array, pose: Pose, direction: Vec) -> Vec:
    local, least, best = rotate(transpose(pose[0]), direction), math.inf, 0
    for index in range(len(vertices)):
        height = dot(load(vertices[index], 0), local)
        if height < least:
            least, best = height, index
    return transform(pose, load(vertices[best], 0))


@inline
def _towards(a: Corner, b: Corner, share: float) -> Corner:
    return add(a[0], scale(share, sub(b[0], a[0]))), add(a[1], scale(share, sub(b[1], a[1])))


@inline
def _on_segment(a: Corner, b: Corner) -> Corner:
    edge = sub(b[0], a[0])
    return _towards(a, b, min(max(-dot(a[0], edge) / (dot(edge, edge) + 1e-30), 0.0), 1.0))


@inner
def _on_triangle(a: Corner, b: Corner, c: Corner) -> Corner:
    """The point nearest the origin, if it is not on the edge bc."""
    normal = cross(sub(b[0], a[0]), sub(c[0], a[0]))
    area, u, v = dot(normal, normal), dot(normal, cross(c[0], a[0])), dot(normal, cross(a[0], b[0]))
    if area > 1e-26 and u >= 0.0 and v > 0.0 and u + v <= area:
        return _towards(a, _towards(b, c, v / (u + v)), (u + v) / area)
    one, other = _on_segment(a, b), _on_segment(a, c)
    return one if dot(one[0], one[0]) < dot(other[0], other[0]) else other


@inner
def hull_separation(
    first: Array, first_pose: Pose, second: Array, second_pose: Pose, guess: Vec, enough: float
) -> Nearest:
    """A lower bound on the signed distance between the hulls of two (n, 3) sets of vertices.

    It is the gap along the returned unit direction, and it is tight for hulls that are apart. A `guess` along which the
    gap is `enough` is returned as it is.
    """
    direction, best = guess, (-math.inf, guess, guess)
    a = b = c = nearest = (guess, guess)
    for iteration in range(ITERATIONS):
        point = _lowest(first, first_pose, direction)
        new = sub(point, _lowest(second, second_pose, scale(-1.0, direction))), point
        gap = dot(new[0], direction)
        if gap > best[0]:
            best = gap, point, direction
        if iteration == 0:
            if gap > enough:
                return best
            a = b = c = nearest = new
        elif norm(nearest[0]) - best[0] < TOLERANCE[0] + TOLERANCE[1] * best[0]:
            break
        else:
            before, kept = nearest, (a, b)
            for face in ((a, b), (b, c), (c, a)):
                found = _on_triangle(new, face[0], face[1])
                if dot(found[0], found[0]) < dot(nearest[0], nearest[0]):
                    nearest, kept = found, face
            if nearest[0] == before[0]:
                break
            a, b, c = new, kept[0], kept[1]
        if norm(nearest[0]) < 1e-7:
            break
        direction = scale(1.0 / norm(nearest[0]), nearest[0])
    return best[0], nearest[1] if best[0] > 0.0 else best[1], best[2]
