"""One-sided rows that keep a frame inside a region. An error is positive by as much as its row is violated."""

import math
from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner
from wbik_core.kernels.math.kinematics import (
    Placement,
    Tree,
    add_wrench,
)
from wbik_core.kernels.math.rotations import (
    ZERO,
    cross,
    dot,
    load,
    norm,
    rotate,
    scale,
    sub,
    unit,
)
from wbik_core.kernels.rows.table import RowTable, task_frames


@inner
def planes_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """Each row: vector . (p - p_target) >= its target, with the vector in the target's axes."""
    pose, _, target = task_frames(at, task)
    for row in range(task["start"], task["stop"]):
        normal = rotate(target[0], load(rows.info[row]["vector"], 0))
        rows.error[row] = rows.info[row]["target"] - dot(normal, sub(pose[1], target[1]))
        if derive:
            add_wrench(tree, at, task["body"], task["reference"], pose[1], normal, ZERO, rows.jacobian[row])


@inner
def distance_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """Each row: vector[0] |p - p_reference| >= its target."""
    pose, reference, _ = task_frames(at, task)
    apart = sub(pose[1], reference[1])
    for row in range(task["start"], task["stop"]):
        sign = rows.info[row]["vector"][0]
        rows.error[row] = rows.info[row]["target"] - sign * norm(apart)
        if derive:
            add_wrench(
                tree, at, task["body"], task["reference"], pose[1], scale(sign, unit(apart)), ZERO, rows.jacobian[row]
            )


@inner
def cone_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """The first row: the angle from the tool's axis to its vector <= its target. The others: vector . axis >= 0.

    Those are planes that touch the cone. Near the middle the angle has no useful gradient, and they
    keep one step from crossing the whole cone.
    """
    pose, reference, _ = task_frames(at, task)
    axis = rotate(pose[0], load(task["axis"], 0))
    for row in range(task["start"], task["stop"]):
        vector = rotate(reference[0], load(rows.info[row]["vector"], 0))
        torque = cross(axis, vector)
        rows.error[row] = -dot(axis, vector)
        if row == task["start"]:
            rows.error[row] = math.atan2(norm(torque), dot(axis, vector)) - rows.info[row]["target"]
            torque = unit(torque)
        if derive:
            add_wrench(tree, at, task["body"], task["reference"], ZERO, ZERO, torque, rows.jacobian[row])
