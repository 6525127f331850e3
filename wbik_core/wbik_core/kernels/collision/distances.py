"""Nearest points between a segment and a segment, a box or a half-space.

Each function returns a signed distance, the nearest point of the first shape, and the unit direction
in which moving that point increases the distance fastest.
"""

import math

from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.math.rotations import (
    Pose,
    Vec,
    add,
    cross,
    dot,
    invert,
    norm,
    rotate,
    scale,
    sub,
    transform,
    transpose,
)

Nearest = tuple[float, Vec, Vec]


@inline
def _unit_interval(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@inner
def segment_to_segment(a: Vec, b: Vec, c: Vec, d: Vec) -> Nearest:
    """From the segment ab to the segment cd. Either may be a point."""
    u, v, w = sub(b, a), sub(d, c), sub(a, c)
    uu, uv, vv, uw, vw = dot(u, u) + 1e-30, dot(u, v), dot(v, v) + 1e-30, dot(u, w), dot(v, w)
    skew = uu * vv - uv * uv
    s = _unit_interval((uv * vw - vv * uw) / skew) if skew > 1e-12 * uu * vv else 0.5
    t = _unit_interval((uv * s + vw) / vv)
    s = _unit_interval((uv * t - uw) / uu)
    point = add(a, scale(s, u))
    apart = sub(point, add(c, scale(t, v)))
    distance = norm(apart)
    if distance > 1e-12:
        return distance, point, scale(1.0 / distance, apart)
    across = cross(u, v)
    return 0.0, point, scale(1.0 / norm(across), across) if norm(across) > 1e-12 else (0.0, 0.0, 1.0)


@inner
def _point_to_box(p: Vec, half: Vec) -> tuple[float, Vec]:
    x, y, z = abs(p[0]) - half[0], abs(p[1]) - half[1], abs(p[2]) - half[2]
    deepest = max(x, y, z)
    if deepest > 0.0:
        out = (max(x, 0.0), max(y, 0.0), max(z, 0.0))
        distance = norm(out)
        out = scale(1.0 / distance, out)
    else:
        distance = deepest
        out = (1.0, 0.0, 0.0) if x == deepest else (0.0, 1.0, 0.0) if y == deepest else (0.0, 0.0, 1.0)
    return distance, (math.copysign(out[0], p[0]), math.copysign(out[1], p[1]), math.copysign(out[2], p[2]))


@inner
def segment_to_box(a: Vec, b: Vec, pose: Pose, half: Vec) -> Nearest:
    """From the segment ab to a box with half-lengths `half`; inside it, minus the depth of the deepest point.

    The signed distance to a box is convex along the segment, so its slope is bisected.
    """
    back = invert(pose)
    start, along = transform(back, a), rotate(back[0], sub(b, a))
    low, high = 0.0, 1.0 if dot(along, along) > 0.0 else 0.0
    while high - low > 1e-7:
        middle = 0.5 * (low + high)
        if dot(_point_to_box(add(start, scale(middle, along)), half)[1], along) < 0.0:
            low = middle
        else:
            high = middle
    distance, direction = _point_to_box(add(start, scale(low, along)), half)
    return distance, add(a, scale(low, sub(b, a))), rotate(pose[0], direction)


@inner
def segment_to_ground(a: Vec, b: Vec, pose: Pose) -> Nearest:
    """From the segment ab to all that is under the pose's xy plane."""
    up = transpose(pose[0])[2]
    lowest = a if dot(a, up) <= dot(b, up) else b
    return dot(sub(lowest, pose[1]), up), lowest, up
