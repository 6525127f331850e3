"""Poses as 4x4 arrays: making, checking and blending them. Quaternions are xyzw."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels import (
    all_finite,
    displace,
    exp_quaternion,
    from_quaternion,
    is_rigid,
    log_rotation,
    move_towards,
    to_quaternion,
    write_pose,
)

_IDENTITY, _NO_TURN = np.eye(4), np.array([0.0, 0.0, 0.0, 1.0])


def as_array(value: Any, what: str) -> Array:
    """A new float64 array of `value`, or an `InputError` that names `what`."""
    try:
        return np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers: {error}") from error


def as_finite(value: Any, what: str) -> Array:
    """A checked copy of finite numbers, in any shape."""
    numbers = as_array(value, what)
    if not all_finite(numbers.reshape(-1)):
        raise InputError(f"{what} is not finite")
    return numbers


def as_named_numbers(value: Any, what: str) -> dict[str, float]:
    """A checked copy of a mapping from names to finite numbers; None is an empty one."""
    if not isinstance(value := {} if value is None else value, Mapping):
        raise InputError(f"{what} must be a mapping from names to numbers, not {value!r}")
    return dict(zip(value, as_vector(list(value.values()), len(value), what).tolist(), strict=True))


def as_vector(value: Any, size: int, what: str) -> Array:
    """A checked copy of `size` finite numbers."""
    vector = as_array(value, what)
    if vector.shape != (size,):
        raise InputError(f"{what} must be {size} numbers, not an array of shape {vector.shape}")
    if not all_finite(vector):
        raise InputError(f"{what} is not finite")
    return vector


def as_pose(value: Any, what: str) -> Array:
    """A checked copy of a 4x4 pose."""
    pose = as_array(value, what)
    if pose.shape != (4, 4):
        raise InputError(f"{what} must be a 4x4 pose, not an array of shape {pose.shape}")
    if not is_rigid(pose):
        if not np.isfinite(pose).all():
            raise InputError(f"{what} is not finite")
        if np.abs(pose[:3, 3]).max() > 1e150:
            raise InputError(f"{what} is so far away that the square of its distance is not finite")
        raise InputError(f"{what} is not a rotation and a translation")
    return pose


def as_offset(value: Any, what: str) -> Array:
    """A checked 4x4 pose from None (no offset), a point, `x y z qx qy qz qw` or a 4x4 pose."""
    if value is None:
        return np.eye(4)
    numbers = as_array(value, what)
    if numbers.shape in ((3,), (7,)):
        return make_pose(numbers[:3], numbers[3:] if len(numbers) == 7 else None, what=what)
    return as_pose(numbers, what)


def make_pose(position: ArrayLike = (0, 0, 0), quaternion: ArrayLike | None = None, *, what: str = "the pose") -> Array:
    """A 4x4 pose. The quaternion is normalised; a zero one is refused."""
    pose, turn = _IDENTITY.copy(), _NO_TURN
    point = as_vector(position, 3, f"the position of {what}")
    if quaternion is not None:
        turn = as_vector(quaternion, 4, f"the quaternion of {what}")
        if math.hypot(*turn.tolist()) < 1e-6:
            raise InputError(f"the quaternion of {what} is zero")
    write_pose(point, turn, pose)
    return pose


def quaternion_of(pose: Array) -> Array:
    """The unit quaternion of a pose or a 3x3 rotation."""
    return np.array(to_quaternion(pose[:3, :3].tolist()))


def rotation_from_rpy(roll: float, pitch: float, yaw: float) -> Array:
    """Turns about the fixed x, y and z axes, in that order, as in URDF."""
    return rotation_from_vector((0, 0, yaw)) @ rotation_from_vector((0, pitch, 0)) @ rotation_from_vector((roll, 0, 0))


def rotation_from_vector(vector: ArrayLike) -> Array:
    """The 3x3 turn by |vector| about it."""
    return np.array(from_quaternion(exp_quaternion(np.asarray(vector, dtype=float).tolist())))


def rotation_vector(rotation: Array) -> Array:
    """The inverse of `rotation_from_vector`, at most pi long."""
    return np.array(log_rotation(rotation[:3, :3].tolist()))


def inverse(pose: Array) -> Array:
    result = _IDENTITY.copy()
    result[:3, :3] = pose[:3, :3].T
    result[:3, 3] = -result[:3, :3] @ pose[:3, 3]
    return result


def displacement(start: Array, end: Array) -> Array:
    """The translation and rotation vector (6,), in the poses' common frame, that take `start` to `end`."""
    return np.concatenate([end[:3, 3] - start[:3, 3], rotation_vector(end[:3, :3] @ start[:3, :3].T)])


def displaced(pose: Array, change: Array) -> Array:
    """`pose` moved by a `displacement`."""
    displace(result := _shaped(pose, (4, 4)), _shaped(change, (6,)))
    return result


def blend(start: Array, end: Array, fraction: float) -> Array:
    """The pose `fraction` of the way along the straight line and the shortest turn."""
    move_towards(result := _shaped(start, (4, 4)), _shaped(end, (4, 4)), float(fraction))
    return result


def best_fit(points: Array, onto: Array) -> Array:
    """The rigid motion that takes three or more points (n, 3) nearest to others."""
    left, _, right = np.linalg.svd((onto - onto.mean(axis=0)).T @ (points - points.mean(axis=0)))
    pose = np.eye(4)
    pose[:3, :3] = (left * (1, 1, np.linalg.det(left @ right))) @ right
    pose[:3, 3] = onto.mean(axis=0) - pose[:3, :3] @ points.mean(axis=0)
    return pose


def _shaped(value: ArrayLike, shape: tuple[int, ...]) -> Array:
    """A copy that a kernel may read to its end."""
    if (array := as_array(value, "a pose or a displacement")).shape != shape:
        raise InputError(f"an array of shape {shape} is needed, not one of {array.shape}")
    return array
