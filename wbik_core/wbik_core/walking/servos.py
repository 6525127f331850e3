"""Set points for position servos, which make up for their sag and keep a biped upright from its IMU."""

import math
from collections.abc import Mapping

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.transforms import as_array
from wbik_core.walking.biped import GRAVITY, Biped
from wbik_core.walking.dynamics import BodyDynamics, Support
from wbik_core.walking.pattern import weight_shares

Gains = float | Mapping[str, float] | Array

POSITION_GAIN, VELOCITY_GAIN = 1.0, 1.0  # the ZMP's shift over the centre of mass's error, and over its rate / omega
RATE_FILTER = 0.02  # seconds
SOLE_SHARE = 0.8  # of a sole's half length and width: the most that the ZMP is shifted


class Servos:
    """Servos with the torque `stiffness * (set point - q) - damping * velocity`.

    To follow a motion that needs the torque tau, the set point is q + (tau + damping * velocity) / stiffness.

    Args:
        stiffness, damping: In Nm/rad and Nm s/rad: one number, or one for each joint.
        biped: The feet that carry the robot. With none, its base is held.
    """

    def __init__(self, robot: Robot, stiffness: Gains, damping: Gains, biped: Biped | None = None) -> None:
        self.stiffness, self.damping = as_array(stiffness, "the stiffness"), as_array(damping, "the damping")
        if {self.stiffness.shape, self.damping.shape} - {(), (len(robot.joint_names),)}:
            raise InputError("a servo's stiffness and damping are each one number, or one for each joint")
        if not ((self.stiffness > 0).all() and (self.damping >= 0).all() and np.isfinite(self.damping).all()):
            raise InputError("a servo's stiffness must be above zero, and its damping zero or more")
        self.damping = self.damping + [robot.description.joints[name].damping for name in robot.joint_names]
        self._biped, self._dynamics = biped, BodyDynamics(robot)

    def set_points(
        self,
        robot: Robot,
        q: Array,
        velocity: Array,
        acceleration: Array,
        shares: Array | None = None,
        shift: Array | None = None,
    ) -> Array:
        """(joints,) inside the position limits.

        Args:
            robot: With what it holds as payloads.
            shares: (2,) of the weight on each foot. By default they follow the centre of mass.
            shift: (3,) of the ZMP, from a `Stabilizer`.
        """
        if robot is not self._dynamics.robot:
            self._dynamics = BodyDynamics(robot)
        supports = []
        if biped := self._biped:
            points = sole_centers(biped, q)
            shares = standing_shares(robot, points, q) if shares is None else shares
            supports = [Support(*each) for each in zip(biped.links, points, shares, strict=True) if each[2]]
        torques = self._dynamics.torques(q, velocity, acceleration, supports, shift)
        offsets = (torques + self.damping * velocity[robot.tree.base :]) / self.stiffness
        return np.asarray(np.clip(q[robot.joint_start :] + offsets, robot.limits.lower, robot.limits.upper))


class Stabilizer:
    """Shifts the ZMP towards where the centre of mass has strayed, which pushes that back and damps its sway.

    The centre of mass is measured from the feet that carry the weight, by the joints and the root link's tilt.
    """

    def __init__(self, biped: Biped, dt: float) -> None:
        self._biped, self._dt = biped, dt
        self._filtered: Array | None = None

    def reset(self) -> None:
        self._filtered = None

    def shift(self, robot: Robot, q: Array, joints: Array, up: Array, shares: Array) -> Array:
        """(3,) in the world, for the command q, the measured `joints`, and the vertical `up` in the root link."""
        biped, measured = self._biped, np.concatenate([q[:7], joints])
        wanted, found = (robot.center_of_mass(each) - shares @ sole_centers(biped, each) for each in (q, measured))
        root = robot.frame_pose(q, robot.root_link)[:3, :3]
        error = (found - wanted)[:2] - found[2] * (root @ up)[:2]
        self._filtered = error if self._filtered is None else self._filtered
        change = -math.expm1(-self._dt / RATE_FILTER) * (error - self._filtered)
        self._filtered = self._filtered + change
        rate = change / self._dt * math.sqrt(max(wanted[2], 0.0) / GRAVITY)
        axes = biped.soles(q)[int(np.argmax(shares))][:2, :2]
        most = SOLE_SHARE * biped.half_sizes[0]
        return np.append(axes @ np.clip((POSITION_GAIN * self._filtered + VELOCITY_GAIN * rate) @ axes, -most, most), 0)


def sole_centers(biped: Biped, q: Array) -> Array:
    """(2, 3) in the world."""
    return np.array(
        [sole[:3] @ [*center, 0.0, 1.0] for sole, center in zip(biped.soles(q), biped.centers, strict=True)]
    )


def standing_shares(robot: Robot, centers: Array, q: Array) -> Array:
    """(2,) of the weight on soles with these middles, at rest."""
    return weight_shares(centers[0, :2], centers[1, :2], robot.center_of_mass(q)[:2])
