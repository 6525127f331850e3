"""Nearest points between a segment and a segment, a point or a half-space.

Each function returns a signed distance, the nearest point of the first shape, and the unit direction
in which moving that point increases the distance fastest.
"""

from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.math.rotations import Pose, Vec, add, cross, dot, norm, scale, sub, transpose

Nearest = tuple[float, Vec, Vec]


@inline
def _unit_interval(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@inline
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


@inline
def segment_to_point(a: Vec, b: Vec, c: Vec) -> Nearest:
    """From the segment ab to the point c."""
    u = sub(b, a)
    point = add(a, scale(_unit_interval(dot(sub(c, a), u) / (dot(u, u) + 1e-30)), u))
    apart = sub(point, c)
    distance = norm(apart)
    return distance, point, scale(1.0 / distance, apart) if distance > 1e-12 else (0.0, 0.0, 1.0)


@inner
def segment_to_ground(a: Vec, b: Vec, pose: Pose) -> Nearest:
    """From the segment ab to all that is under the pose's xy plane."""
    up = transpose(pose[0])[2]
    lowest = a if dot(a, up) <= dot(b, up) else b
    return dot(sub(lowest, pose[1]), up), lowest, up
