"""Velocities, accelerations and resampling of rows of `x y z qx qy qz qw` and then joints, at a steady rate."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation, RotationSpline

from wbik_core.arrays import Array


def pose_matrices(rows: Array) -> Array:
    """The (frames, 4, 4) poses at the start of the rows."""
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = Rotation.from_quat(rows[:, 3:7]).as_matrix(), rows[:, :3]
    return poses


def velocities(rows: Array, fps: float) -> Array:
    """(frames, 6 + joints) by central differences, one-sided at the ends. The twist is in the world, linear first."""
    if len(rows) < 2:
        return np.zeros((len(rows), rows.shape[1] - 1))
    steps = np.pad(_steps(rows), ((1, 1), (0, 0)), mode="edge")
    return np.asarray((steps[:-1] + steps[1:]) * fps / 2)


def accelerations(rows: Array, fps: float) -> Array:
    """The derivative of `velocities`, by second differences. The first and last frame repeat their neighbours'."""
    if len(rows) < 3:
        return np.zeros((len(rows), rows.shape[1] - 1))
    return np.pad(np.diff(_steps(rows), axis=0) * fps**2, ((1, 1), (0, 0)), mode="edge")


def resampled(rows: Array, fps: float, rate: float) -> Array:
    """The rows at another rate, along cubics that never overshoot, so that a joint stays inside its limits."""
    if fps == rate or len(rows) < 2:
        return rows
    frames = np.arange(len(rows))
    places = np.minimum(np.arange(int(frames[-1] * rate / fps + 1e-6) + 1) * fps / rate, frames[-1])
    result = PchipInterpolator(frames, rows)(places)
    result[:, 3:7] = RotationSpline(frames, Rotation.from_quat(rows[:, 3:7]))(places).as_quat()
    return np.asarray(result)


def _steps(rows: Array) -> Array:
    rotations, changes = Rotation.from_quat(rows[:, 3:7]), np.diff(rows, axis=0)
    return np.hstack([changes[:, :3], (rotations[1:] * rotations[:-1].inv()).as_rotvec(), changes[:, 7:]])
