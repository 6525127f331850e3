"""One Gauss-Newton step for all the frames of a trajectory at once."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.kernels.math.kinematics import new_placement
from wbik_core.kernels.trajectory import normal_equations as equations
from wbik_core.model.robot import Robot


class PathKinematics(NamedTuple):
    """Forward kinematics of each frame of a path."""

    poses: Array  # (frames, bodies, 3, 4) in the world
    screws: Array  # (frames, bodies, 6): each joint's twist at the world's origin
    coms: Array  # (frames, 1 + nv, 3): the centre of mass, then its Jacobian's columns; zero with no mass


def path_kinematics(robot: Robot, path: Array) -> PathKinematics:
    shape = len(path), len(robot.tree.bodies)
    result = PathKinematics(np.empty((*shape, 3, 4)), np.empty((*shape, 6)), np.zeros((len(path), 1 + robot.nv, 3)))
    equations.place_frames(robot.tree, new_placement(robot.tree), np.ascontiguousarray(path, float), *result)
    return result


def path_differences(path: Array) -> Array:
    """(frames - 1, nv): the steps between the configurations of a floating base, with rotations in the world."""
    steps = np.diff(path, axis=0)
    if len(steps):
        steps[:, 4:7] = (Rotation.from_quat(path[1:, 3:7]) * Rotation.from_quat(path[:-1, 3:7]).inv()).as_rotvec()
    return np.delete(steps, 3, axis=1)


def integrate_path(path: Array, steps: Array) -> Array:
    """The configurations (frames, nq) of a floating base, each moved by its step (frames, nv)."""
    turned = (Rotation.from_rotvec(steps[:, 3:6]) * Rotation.from_quat(path[:, 3:7])).as_quat()
    return np.hstack([path[:, :3] + steps[:, :3], turned, path[:, 7:] + steps[:, 6:]])


class TrajectoryStep:
    """The linear least-squares problem  min sum w (r + j . dq)^2  over a step dq (frames, nv) from a path.

    Rows span at most three consecutive frames, so time and memory are linear in the number of frames.

    Args:
        path: (frames, nq) configurations at which the rows are linearised.
        free: (frames, nv): the coordinates that may move.
    """

    def __init__(self, robot: Robot, path: Array, free: Array) -> None:
        self._tree, self.free, self.kinematics = robot.tree, free, path_kinematics(robot, path)
        count, width = int(free.sum()), 3 * int(free.sum(axis=1).max())
        slots = np.where(free, np.cumsum(free).reshape(free.shape) - 1, -1)
        scratch = np.zeros((3, robot.nv)), np.zeros(3 * robot.nv, np.int64), np.zeros(3 * robot.nv)
        self._system = equations.BandedSystem(slots, np.zeros((count, min(width, count))), np.zeros(count), *scratch)

    def add_projections(self, bodies: Array, vectors: Array, targets: Array) -> None:
        """Rows u . v = c for homogeneous `vectors` v (k, 4) in `bodies`. `targets` (frames, k, 5) is u, c, weight."""
        equations.add_projections(self._system, self._tree, *self.kinematics[:2], bodies, vectors, _dense(targets))

    def add_wrenches(
        self, frames: Array, bodies: Array, wrenches: Array, residuals: Array, weights: Array, curvature: float = 0.0
    ) -> None:
        """Rows with the Jacobian J1^T w1 + J2^T w2, of two `bodies` (n, 2) in the same or consecutive `frames` (n, 2).

        `wrenches` (n, 2, 6) are forces, then torques about the world's origin. Body 0 is the world.
        `curvature` is roughly the rows' second derivative, for a squared radian. Gauss-Newton ignores that, and
        diverges where stiff rows conflict; so each row damps its coordinates by this times its force.
        """
        places = np.ascontiguousarray(np.stack([frames, bodies], axis=2), np.int64)
        arrays = _dense(wrenches), _dense(residuals), _dense(weights)
        equations.add_wrenches(self._system, self._tree, self.kinematics.screws, places, *arrays, float(curvature))

    def add_rows(self, frames: Array, jacobians: Array, residuals: Array, weights: Array) -> None:
        """Rows with any Jacobian (n, 3, nv) in three `frames` (n, 3), each the same as the last or the next."""
        frames = np.ascontiguousarray(frames, np.int64)
        equations.add_rows(self._system, frames, _dense(jacobians), _dense(residuals), _dense(weights))

    def add_com_differences(self, residuals: Array, weights: Array) -> None:
        """Rows on the second differences (frames - 2, 3) of the centre of mass."""
        equations.add_com_differences(self._system, self.kinematics.coms, _dense(residuals), _dense(weights))

    def add_differences(self, order: int, residuals: Array, weights: Array) -> None:
        """Rows on each coordinate's differences (frames - order, nv) of order 0, 1 or 2."""
        weights = np.array(np.broadcast_to(weights, residuals.shape), float, order="C")
        equations.add_differences(self._system, order, _dense(residuals), weights)

    def solve(self) -> Array:
        """The step (frames, nv). It overwrites the rows, which must determine every free coordinate."""
        step, system = np.zeros(self.free.shape), self._system
        step[self.free] = solveh_banded(system.band.T, -system.gradient, True, True, lower=True, check_finite=False)
        return step


def _dense(values: Array) -> Array:
    return np.ascontiguousarray(values, float)
