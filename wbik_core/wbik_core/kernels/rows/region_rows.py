"""Rows of the tasks that keep something inside a region, and of those that aim or steer.

A one-sided row's error is positive by as much as it is violated.
"""

import math
from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.math.kinematics import (
    Placement,
    Tree,
    center_of_mass,
    joint_start,
    point_velocity,
    step_inward,
    subtree_momentum,
)
from wbik_core.kernels.math.rotations import (
    ZERO,
    Pose,
    Vec,
    cross,
    dot,
    load,
    load_pose,
    norm,
    rotate,
    scale,
    store,
    sub,
    transform,
    transpose,
)
from wbik_core.kernels.rows.task_rows import Rows

SLACK = -1e3  # the error of a row that has nothing to say


@inner
def _add_wrench(
    tree: Tree, at: Placement, body: int, reference: int, point: Vec, force: Vec, torque: Vec, row: Array
) -> None:
    """row (nv,) += force . v + torque . w, for the motion of `body` at `point` relative to `reference`."""
    while body != reference:
        b, sign, body, reference = step_inward(tree, body, reference)
        power = dot(force, point_velocity(at.screw[b], point)) + dot(torque, load(at.screw[b], 3))
        row[tree.bodies[b]["column"]] += sign * power


@inline
def _unit(v: Vec) -> Vec:
    return scale(1.0 / max(norm(v), 1e-12), v)


@inner
def planes(tree: Tree, at: Placement, task: Any, pose: Pose, target: Pose, rows: Rows, derive: bool) -> None:
    """Each row: vector . (p - p_target) >= its target, with the vector in the target's axes."""
    for row in range(task["start"], task["stop"]):
        normal = rotate(target[0], load(rows.info[row]["vector"], 0))
        rows.error[row] = rows.info[row]["target"] - dot(normal, sub(pose[1], target[1]))
        if derive:
            _add_wrench(tree, at, task["body"], task["reference"], pose[1], normal, ZERO, rows.jacobian[row])


@inner
def distance_range(tree: Tree, at: Placement, task: Any, pose: Pose, reference: Pose, rows: Rows, derive: bool) -> None:
    """Each row: vector[0] |p - p_reference| >= its target."""
    apart = sub(pose[1], reference[1])
    for row in range(task["start"], task["stop"]):
        sign = rows.info[row]["vector"][0]
        rows.error[row] = rows.info[row]["target"] - sign * norm(apart)
        if derive:
            _add_wrench(
                tree, at, task["body"], task["reference"], pose[1], scale(sign, _unit(apart)), ZERO, rows.jacobian[row]
            )


@inner
def cone(tree: Tree, at: Placement, task: Any, pose: Pose, reference: Pose, rows: Rows, derive: bool) -> None:
    """The first row: the angle from the tool's axis to its vector <= its target. The others: vector . axis >= 0.

    Those are planes that touch the cone. Near the middle the angle has no useful gradient, and they
    keep one step from crossing the whole cone.
    """
    axis = rotate(pose[0], load(task["numbers"], 0))
    for row in range(task["start"], task["stop"]):
        vector = rotate(reference[0], load(rows.info[row]["vector"], 0))
        torque = cross(axis, vector)
        rows.error[row] = -dot(axis, vector)
        if row == task["start"]:
            rows.error[row] = math.atan2(norm(torque), dot(axis, vector)) - rows.info[row]["target"]
            torque = _unit(torque)
        if derive:
            _add_wrench(tree, at, task["body"], task["reference"], ZERO, ZERO, torque, rows.jacobian[row])


@inner
def look_at(tree: Tree, at: Placement, task: Any, pose: Pose, target: Pose, rows: Rows, derive: bool) -> None:
    """error = R^T u - axis, with u the unit vector from the tool to the target point."""
    start, back, sight = task["start"], transpose(pose[0]), sub(target[1], pose[1])
    u, nearness = _unit(sight), 1.0 / max(norm(sight), 1e-6)
    store(sub(rotate(back, u), load(task["numbers"], 0)), rows.error, start)
    for i in range(3):
        force = scale(nearness, sub(back[i], scale(dot(back[i], u), u)))
        if derive:
            _add_wrench(
                tree, at, task["body"], task["reference"], pose[1], force, cross(u, back[i]), rows.jacobian[start + i]
            )


@inner
def no_side_slip(tree: Tree, at: Placement, task: Any, pose: Pose, rows: Rows, derive: bool) -> None:
    """The tool's velocity along its own y is zero. There is never an error to close."""
    rows.error[task["start"]] = 0.0
    if derive:
        _add_wrench(tree, at, task["body"], 0, pose[1], transpose(pose[0])[1], ZERO, rows.jacobian[task["start"]])


@inner
def linear(tree: Tree, q: Array, task: Any, rows: Rows) -> None:
    """error = target - J q, over the joints. The Jacobian never changes, and is written with the task."""
    skip = joint_start(tree.base) - tree.base
    for row in range(task["start"], task["stop"]):
        rows.error[row] = rows.info[row]["target"]
        for column in range(tree.base, len(q) - skip):
            rows.error[row] -= rows.jacobian[row, column] * q[column + skip]


@inline
def _contact(at: Placement, info: Any) -> Vec:
    return transform(load_pose(at.pose[info["column"]]), load(info["vector"], 0))


@inner
def _next_corner(at: Placement, infos: Array, corner: Vec) -> int:
    """The farthest active contact that has none to its right, seen from `corner`; -1 if that is inside."""
    best, edge = -1, ZERO
    for sweep in range(2):
        for index in range(len(infos)):
            x, y, _ = sub(_contact(at, infos[index]), corner)
            if infos[index]["target"] == 0.0 or x * x + y * y < 1e-18:
                continue
            left = (edge[0] * y - edge[1] * x) / max(norm(edge), 1e-9)
            if sweep == 1 and left < -1e-6:
                return -1
            if sweep == 0 and (best < 0 or left < -1e-9 or (left < 1e-9 and dot(edge, (x, y, 0.0)) > dot(edge, edge))):
                best, edge = index, (x, y, 0.0)
    return best


@inner
def support_polygon(tree: Tree, at: Placement, task: Any, rows: Rows, derive: bool) -> None:
    """The centre of mass is numbers[0] inside each edge of the active contacts' hull, seen from above.

    Each row holds a contact point (body `column`, at `vector`, active if `target`), and speaks for the
    edge that leaves it anticlockwise.
    """
    center, infos = center_of_mass(tree, at), rows.info[task["start"] : task["stop"]]
    for index in range(len(infos)):
        row, corner = task["start"] + index, _contact(at, infos[index])
        following = _next_corner(at, infos, corner) if infos[index]["target"] else -1
        rows.error[row] = SLACK
        if following < 0:
            continue
        end = _contact(at, infos[following])
        edge = (end[0] - corner[0], end[1] - corner[1], 0.0)
        inward = _unit((-edge[1], edge[0], 0.0))
        rows.error[row] = task["numbers"][0] - dot(inward, sub(center, corner))
        if derive:
            along, jacobian = dot(edge, sub(center, corner)) / dot(edge, edge), rows.jacobian[row]
            _add_wrench(tree, at, infos[index]["column"], 0, corner, scale(along - 1.0, inward), ZERO, jacobian)
            _add_wrench(tree, at, infos[following]["column"], 0, end, scale(-along, inward), ZERO, jacobian)
            for b in range(1, len(tree.bodies)):
                jacobian[tree.bodies[b]["column"]] += dot(inward, subtree_momentum(at, b)) / at.load[0, 3]
