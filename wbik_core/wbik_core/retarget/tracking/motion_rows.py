"""The rows that make a trajectory smooth, keep it in its joints' limits, and give its centre of mass possible forces.

As in `contact_rows`, a function raises `violations` (frames,) to its residuals, in tolerances.
"""

import math
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.retarget.robot.humanoid import HumanoidModel
from wbik_core.retarget.tracking.contact_rows import one_sided
from wbik_core.solver.trajectory import TrajectoryStep, path_differences

GRAVITY = 9.81
POSTURE = 0.003  # the weight of a squared radian from rest
CUTOFF = 7.0  # Hz: a segment's motion at this frequency is halved
COM_ACCELERATION = 3e-4  # the weight of a squared m/s^2
SUPPORT = (0.4, 1.7)  # the range of the vertical force, in weights, except around a flight
FALL_TOLERANCE = 0.1  # m/s^2
LIMIT_MARGIN = 2e-3  # radians inside a position limit to aim for


def add_regularization(
    step: TrajectoryStep, humanoid: HumanoidModel, q: Array, fps: float, damping: float, smoothing: float
) -> None:
    """Damping of the step, the rest posture, and the cost of the accelerations of the path `q` (frames, nq)."""
    is_joint = np.arange(humanoid.robot.nv) >= 6
    weights = damping * np.where(np.arange(len(is_joint)) < 3, 0.1, 1.0) + POSTURE * is_joint
    step.add_differences(0, POSTURE * (q - humanoid.rest)[:, 1:] * is_joint / weights, weights)
    smoothness = smoothing * (fps / (2 * math.pi * CUTOFF)) ** 4
    step.add_differences(2, np.diff(path_differences(q), axis=0), smoothness * np.where(is_joint, 1.0, 3.0))


def add_limits(
    step: TrajectoryStep,
    humanoid: HumanoidModel,
    q: Array,
    fps: float,
    stiffness: float,
    reach: float,
    share: float,
    moving: list[Array],
    violations: Array,
) -> None:
    """The limits of position, velocity and acceleration.

    It aims for a `share` of the last two. `moving` says which differences of each order can change.
    """
    limits, (lower, upper) = humanoid.robot.limits, np.clip(humanoid.window, -1e6, 1e6)
    half, values = (upper - lower) / 2, q[:, 7:] - (upper + lower) / 2
    bounds: list[tuple[Array, Any]] = [(half - np.minimum(LIMIT_MARGIN, half), LIMIT_MARGIN)]
    for limit in (limits.velocity / fps, limits.acceleration / fps**2):
        bounds.append((share * limit, (1 - share) * limit))
    for order, (bound, tolerance) in enumerate(bounds):
        differences = np.diff(values, order, axis=0)
        if not (len(differences) and np.isfinite(bound).any()):
            continue
        fineness = np.clip(0.5 * LIMIT_MARGIN / np.maximum(tolerance, 1e-9), 1.0, 100.0)
        residuals, weights = one_sided(bound - np.abs(differences), 0.3 * stiffness * fineness, 3 * reach / fineness)
        weights[weights < 1e-3] = 0.0
        rows = -np.sign(differences) * residuals, weights
        step.add_differences(order, *(np.pad(each, ((0, 0), (6, 0))) for each in rows))
        off = (-residuals / (0.45 * tolerance) * step.free[:, 6:].any(axis=0)).max(axis=1) * moving[order]
        for shift in range(order + 1):
            np.maximum(violations[shift : shift + len(off)], off, out=violations[shift : shift + len(off)])


def add_center_of_mass(
    step: TrajectoryStep,
    flight: Array,
    near_flight: Array,
    fps: float,
    stiffness: float,
    smoothing: float,
    moving: Array,
    violations: Array,
) -> None:
    """The centre of mass falls freely in `flight`. Otherwise it accelerates little, and the floor only pushes.

    `flight`, `near_flight` and `moving` are (frames - 2,), for the frames that have an acceleration.
    """
    accelerations = np.diff(step.kinematics.coms[:, 0], 2, axis=0) * fps**2
    stiff, soft = 1e-4 * stiffness, smoothing * COM_ACCELERATION * np.where(near_flight, 0.2, 1.0)
    residuals = accelerations + np.outer(flight, (0, 0, GRAVITY))
    weights = np.repeat(np.where(flight, stiff, soft)[:, None], 3, axis=1)
    forces = 1 + accelerations[:, 2] / GRAVITY
    low, high = np.where(near_flight, 0.0, SUPPORT[0]), np.where(near_flight, np.inf, SUPPORT[1])
    excess = GRAVITY * (forces - np.clip(forces, low, high))
    firmness = np.minimum(stiff, np.where(forces < 0.1, 0.3, 0.03 * bool(smoothing)))
    bound = one_sided(GRAVITY * np.minimum(forces - low, high - forces), firmness, 0.1)[1] * ~flight
    total = weights[:, 2] + bound + 1e-300  # two rows with one Jacobian are one row
    residuals[:, 2], weights[:, 2] = (weights[:, 2] * residuals[:, 2] + bound * excess) / total, total
    step.add_com_differences(residuals / fps**2, weights * fps**4)
    off = np.abs(residuals).max(axis=1) * (flight & moving) / FALL_TOLERANCE
    np.maximum(violations[1:-1], off, out=violations[1:-1])


def within_limits(humanoid: HumanoidModel, path: Array, fps: float) -> Array:
    """Clip what the penalties left over, so that the limits of position and velocity hold whatever happened."""
    joints, reach = path[:, 7:], (1 - 1e-9) * humanoid.robot.limits.velocity / fps
    np.clip(joints, *humanoid.window, out=joints)
    if (np.abs(np.diff(joints, axis=0)) > reach).any():
        for frame in range(1, len(path)):
            joints[frame] = np.clip(joints[frame], joints[frame - 1] - reach, joints[frame - 1] + reach)
    flips = np.cumprod(np.where(np.sum(path[1:, 3:7] * path[:-1, 3:7], axis=1) < 0, -1.0, 1.0))
    path[1:, 3:7] *= flips[:, None]
    return path
