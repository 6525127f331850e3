"""Check, make and move poses as (4, 4) arrays, for calls from Python."""

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import kernel
from wbik_core.kernels.math.linear import is_finite
from wbik_core.kernels.math.rotations import (
    add,
    cross,
    dot,
    exp_quaternion,
    from_quaternion,
    load,
    load_pose,
    log_rotation,
    multiply,
    norm,
    scale,
    store_pose,
    sub,
    transpose,
)


@kernel
def is_rigid(m: Array) -> bool:
    """Whether a (4, 4) matrix is a finite rotation and translation, to the precision of four decimals."""
    (x, y, z), p = load_pose(m)
    flaw = abs(dot(x, x) - 1.0) + abs(dot(y, y) - 1.0) + abs(dot(x, y)) + norm(sub(cross(x, y), z))
    flaw += norm(load(m[3], 0)) + abs(m[3, 3] - 1.0)
    return flaw < 1e-3 and is_finite(dot(p, p))


@kernel
def write_pose(position: Array, quaternion: Array, out: Array) -> None:
    """The top of `out` (4, 4) = the pose with a position (3,) and a quaternion (4,) of any length but zero."""
    x, y, z, w = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    largest = max(abs(x), abs(y), abs(z), abs(w))
    store_pose((from_quaternion((x / largest, y / largest, z / largest, w / largest)), load(position, 0)), out)


@kernel
def move_towards(pose: Array, end: Array, fraction: float) -> None:
    """Move a (4, 4) pose `fraction` of the way to `end`, along the straight line and the shortest turn."""
    (rotation, point), (end_rotation, end_point) = load_pose(pose), load_pose(end)
    turn = from_quaternion(exp_quaternion(scale(fraction, log_rotation(multiply(end_rotation, transpose(rotation))))))
    store_pose((multiply(turn, rotation), add(point, scale(fraction, sub(end_point, point)))), pose)


@kernel
def displace(pose: Array, change: Array) -> None:
    """Move a (4, 4) pose by change[:3], and turn it by the rotation vector change[3:], both in the outer frame."""
    rotation, point = load_pose(pose)
    turn = from_quaternion(exp_quaternion(load(change, 3)))
    store_pose((multiply(turn, rotation), add(point, load(change, 0))), pose)
