"""Configurations as plain vectors, which can be subtracted and averaged but for a floating base's quaternion."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot

LINK_SIZE = 0.2  # metres that a link is taken to reach beyond its frame


def normalized(robot: Robot, q: Array) -> Array:
    """q, with its quaternion scaled in place to unit length."""
    if robot.base == "floating":
        q[3:7] /= math.sqrt(q[3:7] @ q[3:7])
    return q


def aligned(robot: Robot, q: Array, reference: Array) -> Array:
    """A copy of q whose unit quaternion is on the side of the reference's, so that blending takes the short way."""
    q = normalized(robot, q.copy())
    if robot.base == "floating" and q[3:7] @ reference[3:7] < 0:
        q[3:7] *= -1
    return q


def difference(robot: Robot, start: Array, end: Array) -> Array:
    """The step (nv,) from one configuration to another, with the base's turn as a rotation vector in the world."""
    change = end - start
    if robot.base != "floating":
        return np.asarray(change)
    (ax, ay, az, aw), (bx, by, bz, bw) = start[3:7].tolist(), end[3:7].tolist()
    x, y, z = (
        aw * bx - bw * ax + ay * bz - az * by,
        aw * by - bw * ay + az * bx - ax * bz,
        aw * bz - bw * az + ax * by - ay * bx,
    )
    w, sine = aw * bw + ax * bx + ay * by + az * bz, max(math.hypot(x, y, z), 1e-300)
    per_sine = math.copysign(2 * math.atan2(sine, abs(w)) / sine, w)
    change[1:7] = *change[:3], per_sine * x, per_sine * y, per_sine * z
    return np.asarray(change[1:])


def per_coordinate(robot: Robot, values: Array, quaternion_factor: float) -> Array:
    """Values (nv,) for a velocity's entries as values (nq,). A quaternion's entries move half as fast as it turns."""
    if robot.base != "floating":
        return values.copy()
    return np.concatenate([values[:3], np.full(4, quaternion_factor * values[3]), values[6:]])


def levers(robot: Robot) -> Array:
    """(nq,): at most how far, in metres, a unit change of each coordinate moves a link that it carries."""
    bodies, base = robot.tree.bodies, robot.tree.base
    reach = np.full(len(bodies), LINK_SIZE)
    for body, offset in map(robot.frame, robot.link_names):
        reach[body] = max(reach[body], LINK_SIZE + np.linalg.norm(offset[:3, 3]))
    result = np.zeros(robot.nv)
    for index in range(len(bodies) - 1, 0, -1):
        body = bodies[index]
        span = np.ptp(np.c_[robot.limits.lower, robot.limits.upper][body["column"] - base]) if index > base else 0.0
        length = np.linalg.norm(body["origin"][:, 3]) + (min(span, 10.0) if body["slides"] else 0.0)
        reach[body["parent"]] = max(reach[body["parent"]], reach[index] + length)
        result[body["column"]] += abs(body["ratio"]) * (1.0 if body["slides"] else reach[index])
    return per_coordinate(robot, result, 2.0)
