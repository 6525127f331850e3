"""The inverse dynamics of a path, linearised in the frames on either side of each."""

from typing import NamedTuple

import numpy as np
import pinocchio as pin
from scipy.spatial.transform import Rotation

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.solver.trajectory import path_differences


class LinearLoads(NamedTuple):
    """What each frame needs: the ground's force and its moment about the world's origin, then the joints' torques.

    The torques are those of a robot that is held by its base, so they are true for joints that carry no contact.
    """

    values: Array  # (frames, nv)
    jacobians: Array  # (frames, nv, 3, nv), in the steps of the frame before, the frame itself and the frame after


class PathDynamics:
    def __init__(self, robot: Robot, fps: float) -> None:
        self._map, self._fps = robot.pinocchio_map(), fps
        self._data, self._coupling = self._map.model.createData(), self._map.velocity_matrix(robot.configuration())

    def linearize(self, path: Array) -> LinearLoads:
        """For the inner frames of a path (frames + 2, nq), by central differences.

        The Jacobians leave out how the base's rotation turns its own velocity and acceleration.
        """
        fps, steps, q = self._fps, path_differences(path), path[1:-1]
        maps = np.tile(self._coupling, (len(q), 1, 1))  # from wbik's velocity to Pinocchio's
        maps[:, :3, :3] = maps[:, 3:6, 3:6] = Rotation.from_quat(q[:, 3:7]).as_matrix().swapaxes(1, 2)
        v = np.einsum("nij,nj->ni", maps, (steps[1:] + steps[:-1]) * fps / 2)
        a = np.einsum("nij,nj->ni", maps, (steps[1:] - steps[:-1]) * fps**2)
        a[:, :3] -= np.cross(v[:, 3:6], v[:, :3])
        values, derivatives = np.zeros(v.shape), np.zeros((3, *v.shape, v.shape[1]))
        for frame, configuration in enumerate(map(self._map.to_configuration, q)):
            derivatives[:, frame] = pin.computeRNEADerivatives(
                self._map.model, self._data, configuration, v[frame], a[frame]
            )
            values[frame] = self._data.tau
        by_q, by_v, by_a = maps.swapaxes(1, 2) @ derivatives @ maps
        values = np.einsum("nji,nj->ni", maps, values)
        by_q[:, :3, 3:6] -= _skew(values[:, :3])
        by_q[:, 3:6, 3:6] -= _skew(values[:, 3:6])
        jacobians = np.stack(
            [fps**2 * by_a - fps / 2 * by_v, by_q - 2 * fps**2 * by_a, fps**2 * by_a + fps / 2 * by_v], 2
        )
        jacobians[:, 3:6] += np.einsum("nij,njkl->nikl", _skew(q[:, :3]), jacobians[:, :3])
        jacobians[:, 3:6, 1, :3] -= _skew(values[:, :3])
        values[:, 3:6] += np.cross(q[:, :3], values[:, :3])
        return LinearLoads(values, jacobians)


def _skew(vectors: Array) -> Array:
    """The (n, 3, 3) matrices of the cross products with (n, 3) vectors."""
    return np.asarray(np.cross(np.eye(3), vectors[:, None]))
