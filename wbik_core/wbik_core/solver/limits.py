"""Write a robot's limits into the kernels' table of degrees of freedom."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels.hierarchy.bounds import DOF
from wbik_core.model.limbs import find_trunk
from wbik_core.model.limits import BaseLimits
from wbik_core.model.robot import Robot
from wbik_core.transforms import as_array

PerJoint = float | Mapping[str, float]

LONGEST_AVERAGE = 0.2  # seconds
REST_MARGIN = 0.15  # the rest posture keeps this share of each joint's range clear of its stops


def time_step(dt: float) -> float:
    if not (isinstance(dt, float | Real) and 1e-6 <= dt <= 1e3):
        raise InputError(f"dt must be from 1e-6 to 1000 seconds, not {dt!r}")
    return float(dt)


def as_per_joint(value: PerJoint, what: str) -> Any:
    """A copy of a limit: one number, one for each joint, or a mapping by joint name."""
    if isinstance(value, Mapping):
        return dict(value)
    return limits if (limits := as_array(value, what)).ndim else float(limits)


def dof_table(
    robot: Robot, dt: float, max_velocity: PerJoint, max_acceleration: PerJoint, locked: Iterable[str]
) -> Array:
    """The table for a step of `dt`. The two maxima can only tighten the robot's own limits."""
    base, joints = robot.base_limits.arrays(robot.tree.base), robot.limits
    dofs = np.zeros(robot.nv, DOF)
    dofs["position_index"] = np.arange(robot.nv) + robot.nq - robot.nv
    if robot.base == "floating":
        dofs["position_index"][:6] = 0, 1, 2, -1, -1, -1
    dofs["lower"], dofs["upper"] = np.r_[base.lower, joints.lower], np.r_[base.upper, joints.upper]
    dofs["window"] = -math.inf, math.inf
    velocity = np.minimum(joints.velocity, _per_joint(robot, max_velocity, "max_velocity"))
    acceleration = np.minimum(joints.acceleration, _per_joint(robot, max_acceleration, "max_acceleration"))
    dofs["max_step"] = np.r_[base.velocity, velocity] * dt
    dofs["max_change"] = np.r_[base.acceleration, acceleration] * dt * dt
    dofs["rest"], dofs["trunk"][list(find_trunk(robot).columns)] = math.nan, 1
    _lock(robot, dofs, (*robot.locked, *locked))
    return dofs


def limit_jerk(robot: Robot, dofs: Array, dt: float, max_jerk: PerJoint) -> int:
    """The number of steps over which a moving average keeps the jerk limits; 1 if there are none.

    Averaging over the time T turns accelerations within +-a into jerks within 2 a / T. The table's
    acceleration limits are lowered where T would be over LONGEST_AVERAGE.
    """
    jerk, joints = np.minimum(robot.jerk_limits, _per_joint(robot, max_jerk, "max_jerk")), dofs[robot.tree.base :]
    limited = np.isfinite(jerk) & (joints["locked"] == 0)
    per_step = jerk[limited] * dt**3 / 2
    changes = np.minimum(joints["max_change"][limited], per_step * max(math.floor(LONGEST_AVERAGE / dt), 1))
    joints["max_change"][limited] = changes
    return math.ceil(np.max(changes / per_step, initial=1.0) - 1e-9)


def unaccelerated(robot: Robot, speeds: Array) -> Robot:
    """The robot with these (nv,) speed limits in place of its own, and none on acceleration or jerk."""
    base, none, base_limits = robot.tree.base, np.full(len(robot.joint_names), math.inf), robot.base_limits
    if base:
        lower, upper = base_limits.lower, base_limits.upper
        base_limits = BaseLimits(linear_velocity=speeds[0], angular_velocity=speeds[base - 1], lower=lower, upper=upper)
    limits = robot.limits._replace(velocity=speeds[base:], acceleration=none)
    return robot.replace(limits=limits, jerk_limits=none, base_limits=base_limits)


def longest_steps(dofs: Array) -> tuple[float, float]:
    """The longest step that a finite velocity limit allows; and about the longest that is taken.

    The second is also bounded by what a typical joint gains in accelerating over one radian.
    """
    free = dofs[dofs["locked"] == 0]
    cruise = float(np.max(free["max_step"], initial=0.0, where=np.isfinite(free["max_step"])))
    return cruise, min(cruise or math.inf, math.sqrt(2 * np.median(free["max_change"]))) if len(free) else 0.0


def _lock(robot: Robot, dofs: Array, names: Iterable[str]) -> None:
    for name in names:
        is_base = name == "base" and name not in robot.joint_names
        dofs["locked"][slice(robot.tree.base) if is_base else robot.tree.base + robot.joint_index(name)] = 1


def rest_posture(robot: Robot, q: Array) -> Array:
    """The joints of q, moved off their stops: a straight knee or elbow is where a limb sticks."""
    lower, upper = robot.limits.lower, robot.limits.upper
    margin = REST_MARGIN * np.minimum(upper - lower, math.pi)
    return np.asarray(np.clip(q[robot.joint_start :], lower + margin, upper - margin))


def _per_joint(robot: Robot, value: PerJoint, what: str) -> Array:
    if isinstance(value, Mapping):
        limits = np.full(len(robot.joint_names), math.inf)
        limits[[robot.joint_index(name) for name in value]] = as_array(list(value.values()), what)
    else:
        limits = as_array(value, what)
    if limits.shape not in ((), (len(robot.joint_names),)) or not (limits > 0).all():
        raise InputError(f"{what} must be above zero: one number, or a mapping by joint name")
    return limits
