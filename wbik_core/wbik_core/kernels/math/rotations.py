"""Vectors, rotations and rigid poses as tuples, which the compiler keeps in registers.

A `Rot` is three rows. A `Pose` is a rotation and a translation. Quaternions are xyzw.
"""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner

Vec = tuple[float, float, float]
Rot = tuple[Vec, Vec, Vec]
Pose = tuple[Rot, Vec]
Quat = tuple[float, float, float, float]

ZERO: Vec = (0.0, 0.0, 0.0)
IDENTITY: Rot = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
# Of sin(x) / x and of cos(x), in powers of x^2, the highest first.
SERIES = tuple(((-1) ** k / math.factorial(2 * k + 1), (-1) ** k / math.factorial(2 * k)) for k in range(10, -1, -1))


@inline
def add(a: Vec, b: Vec) -> Vec:
    return (a[0] + b[0], a[1] + b[1], a[2] + b[2])


@inline
def sub(a: Vec, b: Vec) -> Vec:
    return (a[0] - b[0], a[1] - b[1], a[2] - b[2])


@inline
def scale(factor: float, a: Vec) -> Vec:
    return (factor * a[0], factor * a[1], factor * a[2])


@inline
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vec, b: Vec) -> Vec:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


@inline
def norm(a: Vec) -> float:
    return math.sqrt(dot(a, a))


@inline
def unit(v: Vec) -> Vec:
    """v / |v|, or zero."""
    return scale(1.0 / max(norm(v), 1e-12), v)


@inline
def transpose(r: Rot) -> Rot:
    return ((r[0][0], r[1][0], r[2][0]), (r[0][1], r[1][1], r[2][1]), (r[0][2], r[1][2], r[2][2]))


@inline
def rotate(r: Rot, v: Vec) -> Vec:
    """R v."""
    return (dot(r[0], v), dot(r[1], v), dot(r[2], v))


@inline
def multiply(a: Rot, b: Rot) -> Rot:
    """A B."""
    columns = transpose(b)
    return (rotate(columns, a[0]), rotate(columns, a[1]), rotate(columns, a[2]))


@inline
def transform(pose: Pose, point: Vec) -> Vec:
    """R point + p."""
    return add(rotate(pose[0], point), pose[1])


@inline
def compose(a: Pose, b: Pose) -> Pose:
    return (multiply(a[0], b[0]), transform(a, b[1]))


@inline
def invert(pose: Pose) -> Pose:
    back = transpose(pose[0])
    return (back, scale(-1.0, rotate(back, pose[1])))


@inline
def load(x: Array, start: int) -> Vec:
    """x[start:start + 3]."""
    return (x[start], x[start + 1], x[start + 2])


@inline
def store(v: Vec, x: Array, start: int) -> None:
    """x[start:start + 3] = v."""
    x[start], x[start + 1], x[start + 2] = v


@inline
def load_pose(m: Array) -> Pose:
    """Read a (3, 4) or (4, 4) matrix."""
    rotation = ((m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2]))
    return (rotation, (m[0, 3], m[1, 3], m[2, 3]))


@inline
def store_pose(pose: Pose, m: Array) -> None:
    """Write the top three rows of a matrix."""
    m[0, 0], m[0, 1], m[0, 2] = pose[0][0]
    m[1, 0], m[1, 1], m[1, 2] = pose[0][1]
    m[2, 0], m[2, 1], m[2, 2] = pose[0][2]
    m[0, 3], m[1, 3], m[2, 3] = pose[1]


@inline
def sine_cosine(angle: float) -> tuple[float, float]:
    """(sin, cos) of an angle, by the Taylor series of the half angle.

    Unlike a call to libm, it overlaps with the work around it.
    """
    if abs(angle) > 1e3:
        return math.sin(angle), math.cos(angle)
    half = 0.5 * angle - math.pi * np.rint(angle * (0.5 / math.pi))
    squared, sine, cosine = half * half, 0.0, 0.0
    for odd, even in SERIES:
        sine, cosine = sine * squared + odd, cosine * squared + even
    sine *= half
    return 2.0 * sine * cosine, cosine * cosine - sine * sine


@inline
def about_z(angle: float) -> Rot:
    c, s = math.cos(angle), math.sin(angle)
    return ((c, -s, 0.0), (s, c, 0.0), (0.0, 0.0, 1.0))


@inner
def from_quaternion(q: Quat) -> Rot:
    """The rotation of a quaternion of any length but zero."""
    x, y, z, w = q
    s = 2.0 / (x * x + y * y + z * z + w * w)
    return (
        (1.0 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)),
        (s * (x * y + z * w), 1.0 - s * (x * x + z * z), s * (y * z - x * w)),
        (s * (x * z - y * w), s * (y * z + x * w), 1.0 - s * (x * x + y * y)),
    )


@inner
def to_quaternion(r: Rot) -> Quat:
    """The unit quaternion with w >= 0, built around its largest component for precision."""
    a, b, c = r
    trace = a[0] + b[1] + c[2]
    if trace > 0.0:
        x, y, z, w = c[1] - b[2], a[2] - c[0], b[0] - a[1], 1.0 + trace
    elif a[0] >= b[1] and a[0] >= c[2]:
        x, y, z, w = 1.0 + 2.0 * a[0] - trace, a[1] + b[0], a[2] + c[0], c[1] - b[2]
    elif b[1] >= c[2]:
        x, y, z, w = a[1] + b[0], 1.0 + 2.0 * b[1] - trace, b[2] + c[1], a[2] - c[0]
    else:
        x, y, z, w = a[2] + c[0], b[2] + c[1], 1.0 + 2.0 * c[2] - trace, b[0] - a[1]
    s = (1.0 if w >= 0.0 else -1.0) / math.sqrt(x * x + y * y + z * z + w * w)
    return (s * x, s * y, s * z, s * w)


@inner
def exp_quaternion(v: Vec) -> Quat:
    """The unit quaternion of a turn by |v| about v."""
    angle = norm(v)
    s = math.sin(0.5 * angle) / angle if angle > 1e-8 else 0.5
    return (s * v[0], s * v[1], s * v[2], math.cos(0.5 * angle))


@inner
def log_rotation(r: Rot) -> Vec:
    """The rotation vector of R, at most pi long."""
    x, y, z, w = to_quaternion(r)
    sine = norm((x, y, z))
    return scale(2.0 * math.atan2(sine, w) / sine if sine > 1e-8 else 2.0, (x, y, z))


@inner
def log_jacobian(v: Vec) -> Rot:
    """M such that log(exp(v) exp(d)) = v + M d to first order: I + [v]/2 + c [v]^2."""
    x, y, z = v
    squared = dot(v, v)
    half = 0.5 * math.sqrt(squared)
    c = (1.0 - half / math.tan(half)) / squared if squared > 1e-6 else 1.0 / 12.0
    d = 1.0 - c * squared
    return (
        (d + c * x * x, c * x * y - 0.5 * z, c * x * z + 0.5 * y),
        (c * x * y + 0.5 * z, d + c * y * y, c * y * z - 0.5 * x),
        (c * x * z - 0.5 * y, c * y * z + 0.5 * x, d + c * z * z),
    )
