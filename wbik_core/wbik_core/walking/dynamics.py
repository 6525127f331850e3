"""The whole body's momentum, and the joint torques that carry it on its feet. Pinocchio computes both."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.extras import importing
from wbik_core.model.robot import Robot
from wbik_core.motion.measure.patches import cross


class Support(NamedTuple):
    """A link that carries a share of the ground's wrench."""

    link: str
    point: Array  # (3,) in the world: where its share of the force acts
    share: float


class BodyDynamics:
    """The dynamics of one `Robot`, with its payloads, in wbik's configurations and velocities."""

    def __init__(self, robot: Robot) -> None:
        with importing("pinocchio"):
            import pinocchio  # noqa: F401
        self.robot, self._map = robot, robot.pinocchio_map()
        self._model, self._data = self._map.model, self._map.model.createData()

    def __reduce__(self) -> tuple[Any, ...]:
        return BodyDynamics, (self.robot,)

    def momentum(self, q: Array, velocity: Array) -> tuple[Array, Array, Array]:
        """The centre of mass, its velocity, and the angular momentum about it over the mass; each (3,) in the world."""
        import pinocchio as pin

        state = self._map.to_configuration(q), self._map.to_velocity(q, velocity)
        momentum = pin.computeCentroidalMomentum(self._model, self._data, *state).vector / self.robot.mass
        return np.array(self._data.com[0]), momentum[:3], momentum[3:]

    def torques(
        self, q: Array, velocity: Array, acceleration: Array, supports: Sequence[Support], shift: Array | None = None
    ) -> Array:
        """(joints,) by inverse dynamics. The supports share the wrench that the base needs; with none, it is held.

        Args:
            shift: (3,) in the world: have the ground's force act this far from where the motion needs it.
        """
        import pinocchio as pin

        convert, robot = self._map, self.robot
        motion = convert.to_velocity(q, velocity), convert.to_acceleration(q, velocity, acceleration)
        forces = pin.rnea(self._model, self._data, convert.to_configuration(q), *motion) @ convert.velocity_matrix(q)
        if supports:
            force, center = forces[:3].copy(), sum(each.share * each.point for each in supports)
            moment = forces[3:6] + cross(q[:3] - center + (0.0 if shift is None else shift), force)
            for each, pose in zip(supports, robot.frame_poses(q, [each.link for each in supports]), strict=True):
                wrench = np.concatenate([force, moment + cross(each.point - pose[:3, 3], force)])
                forces -= each.share * wrench @ robot.frame_jacobian(q, each.link)
        return np.asarray(forces[robot.tree.base :])
