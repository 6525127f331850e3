"""The servos and the imperfections of a simulated robot."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.transforms import as_finite

LEAST_STIFFNESS, STIFFNESS_PER_KG = 500.0, 15.0  # Nm/rad
DAMPING_TIME = 0.02  # seconds: the default damping over the stiffness
ARMATURE = 0.01  # kg m^2, for a joint whose model gives none
LEVER = 0.1  # metres: a prismatic joint is driven as a revolute one would be through this lever
_RANGES = {
    "mass_error": (0, 0.9),
    "mass_scale": (0.1, 10),
    "delay": (0, 1),
    "friction": (0, 10),
    "timestep": (1e-5, 0.01),
}


@dataclass(frozen=True, kw_only=True)
class SimulationSettings:
    """A servo's torque is stiffness * (set point - position) - damping * velocity, inside its joint's effort limit.

    `stiffness`, `damping` and `armature` take one number a joint, or one for all. That one is in the units of a
    revolute joint, and a prismatic joint gets 100 times it.

    Attributes:
        stiffness: In Nm/rad. By default 15 for each kg of the robot, to the nearest 100, and at least 500.
        damping: In Nm s/rad. By default a fiftieth of the stiffness.
        armature: The rotor's inertia in kg m^2. By default the model's, or 0.01 where that is zero.
        mass_error: Each link's mass and inertia are off by a random share of up to this, either way.
        mass_scale: A factor on every link's mass and inertia.
        seed: Of the mass errors.
        delay: Seconds until a set point reaches the servos.
        friction: The coefficient of every contact.
        timestep: Seconds.
        imu_link: The link that carries the IMU. By default the root link.
    """

    stiffness: ArrayLike | None = None
    damping: ArrayLike | None = None
    armature: ArrayLike | None = None
    mass_error: float = 0.0
    mass_scale: float = 1.0
    seed: int = 0
    delay: float = 0.0
    friction: float = 1.0
    timestep: float = 0.001
    imu_link: str | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if not (isinstance(value := getattr(self, name), Real) and low <= float(value) <= high):
                raise InputError(f"the simulation's {name} must be from {low:g} to {high:g}, not {value!r}")
        if not (isinstance(self.seed, int | np.integer) and self.seed >= 0):
            raise InputError(f"the simulation's seed must be a whole number, zero or more, not {self.seed!r}")

    def servos(self, robot: Robot) -> tuple[Array, Array, Array]:
        """The stiffness, the damping and the armature of each of the robot's joints."""
        joints = [robot.description.joints[name] for name in robot.joint_names]
        units = np.array([LEVER**-2 if joint.type == "prismatic" else 1.0 for joint in joints])

        def each(value: ArrayLike | None, default: Array, what: str) -> Array:
            numbers = default if value is None else as_finite(value, f"the servos' {what}")
            if numbers.shape not in ((), units.shape) or (numbers < 0).any():
                raise InputError(f"the servos' {what} must be one number or {len(joints)}, each zero or more")
            return numbers if numbers.ndim else numbers * units

        stiffness = each(self.stiffness, default_stiffness(robot) * units, "stiffness")
        own = np.array([joint.armature for joint in joints])
        armature = each(self.armature, np.where(own > 0, own, ARMATURE * units), "armature")
        return stiffness, each(self.damping, DAMPING_TIME * stiffness, "damping"), armature


def default_stiffness(robot: Robot) -> float:
    return max(LEAST_STIFFNESS, round(STIFFNESS_PER_KG * robot.mass, -2))


def effort_limits(robot: Robot) -> Array:
    """Each joint's effort limit. Zero in a model means none."""
    return np.array([robot.description.joints[name].effort or math.inf for name in robot.joint_names])
