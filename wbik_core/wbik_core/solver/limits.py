"""Write a robot's limits into the kernels' table of degrees of freedom."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from wbik_core.errors import InputError
from wbik_core.kernels.bounds import DOF
from wbik_core.kernels.jit import Array
from wbik_core.model.robot import Robot
from wbik_core.poses import as_array

PerJoint = float | Mapping[str, float]

REST_MARGIN = 0.15  # the rest posture keeps this share of each joint's range clear of its stops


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
    dofs["rest"] = math.nan
    lock(robot, dofs, (*robot.locked, *locked))
    return dofs


def lock(robot: Robot, dofs: Array, names: Iterable[str]) -> None:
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
