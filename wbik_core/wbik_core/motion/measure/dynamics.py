"""The ground's wrench and the joint torques that one frame of a motion needs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pinocchio as pin
from scipy.optimize import nnls

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.motion.measure.patches import cross, tangents
from wbik_core.motion.measure.surfaces import Touch

FRICTION = 1.0
BALANCE, SPREAD = 1e4, 1e-3  # the costs of a wrench left over and of any force, against a torque's share of its limit
_AROUND = np.radians(np.arange(0, 360, 45) + 1.0)


class Loads(NamedTuple):
    force: Array  # (3,) from the ground, in the world, in the robot's weights
    moment: Array  # (3,) likewise, about the world's origin
    torques: Array  # (joints,)


class Dynamics:
    """Inverse dynamics of a robot with a floating base.

    Args:
        mounted: Whether something else holds the base, so that the contacts carry nothing.
    """

    def __init__(self, robot: Robot, mounted: bool) -> None:
        self.map = robot.pinocchio_map()
        self._model, self._data, self._mounted = self.map.model, self.map.model.createData(), mounted
        efforts = np.array([robot.description.joints[name].effort for name in robot.joint_names])
        self.efforts = np.where(efforts > 0, efforts, np.inf)
        self._weight = robot.mass * float(np.linalg.norm(self._model.gravity.linear))
        self._scales = np.where(np.isfinite(self.efforts), self.efforts, self._weight)
        self._coupling = self.map.velocity_matrix(robot.configuration())[6:, 6:]

    def place(self, q: Array) -> Array:
        """Set the configuration for `loads`, and return the joints' poses (joints, 4, 4)."""
        self._q = self.map.to_configuration(q)
        pin.computeJointJacobians(self._model, self._data, self._q)
        self._poses = np.array([pose.homogeneous for pose in self._data.oMi])
        return self._poses

    def loads(self, velocity: Array, acceleration: Array, supports: Mapping[int, Touch]) -> Loads:
        """For wbik's velocity and its derivative, and the points that may carry load, by joint, in the world."""
        rotation, origin = self._poses[1, :3, :3], self._poses[1, :3, 3]
        v, a = (np.r_[x[:3] @ rotation, x[3:6] @ rotation, self._coupling @ x[6:]] for x in (velocity, acceleration))
        a[:3] -= cross(v[3:6], v[:3])
        needed = np.array(pin.rnea(self._model, self._data, self._q, v, a))
        force, moment = needed[:6].reshape(2, 3) @ rotation.T
        torques, weight = needed[6:] @ self._coupling, self._weight or 1.0
        if supports and not self._mounted and self._weight:
            torques = self._with_contact_forces(needed[:6], torques, supports)
        return Loads(force / weight, (moment + cross(origin, force)) / weight, torques)

    def _with_contact_forces(self, wrench: Array, torques: Array, supports: Mapping[int, Touch]) -> Array:
        """The torques left when the contacts supply the base's `wrench`, with the least squared shares of the limits.

        Forces lie in the friction cones. What the cones cannot give is left on the base, and the ZMP shows it.
        """
        columns = []
        for body, touch in supports.items():
            jacobian = pin.getJointJacobian(self._model, self._data, body, pin.LOCAL_WORLD_ALIGNED)
            columns.append(self._weight * _cone_wrenches(touch, self._poses[body, :3, 3]) @ jacobian)
        effects = np.vstack(columns).T
        count = effects.shape[1]
        on_joints, scale = self._coupling.T @ effects[6:], BALANCE / self._weight
        matrix = np.vstack([scale * effects[:6], on_joints / self._scales[:, None], SPREAD * np.eye(count)])
        wanted = np.r_[scale * wrench, torques / self._scales, np.zeros(count)]
        return np.asarray(torques - on_joints @ nnls(matrix, wanted, maxiter=100 * count)[0])


def _cone_wrenches(touch: Touch, origin: Array) -> Array:
    """(n, 6) forces and their moments about `origin`: the edges of friction pyramids at the outermost points."""
    sideways = np.column_stack([np.cos(_AROUND), np.sin(_AROUND)]) @ tangents(touch.normals[np.argmin(touch.heights)])
    chosen = np.unique(np.argmax(touch.points @ sideways.T, axis=0))
    forces = touch.normals[chosen, None] + FRICTION * sideways[::2]
    return np.concatenate([forces, cross(touch.points[chosen, None] - origin, forces)], axis=2).reshape(-1, 6)
