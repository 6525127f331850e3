"""Each task's error and Jacobian, as rows of shared arrays.

The error is what the task still has to move: target minus current. The Jacobian J is minus its
derivative, so a step x that gives J x = error closes it.
"""

from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline
from wbik_core.kernels.math.kinematics import (
    Placement,
    Tree,
    add_angular_jacobian,
    add_com_jacobian,
    add_linear_jacobian,
    center_of_mass,
    joint_start,
)
from wbik_core.kernels.math.rotations import (
    IDENTITY,
    Pose,
    Rot,
    load,
    load_pose,
    log_jacobian,
    log_rotation,
    multiply,
    rotate,
    store,
    sub,
    transpose,
)

PYTHON, FRAME, POSITION, ORIENTATION, COM, POSTURE, LINEAR, PLANES, DISTANCE, CONE, LOOK_AT, NO_SIDE_SLIP, SUPPORT = (
    range(13)
)
COLLISION = 13

TASK = np.dtype(
    [
        ("kind", "i8"),
        ("start", "i8"),  # its rows are start:stop, and those from `split` on are angles
        ("split", "i8"),
        ("stop", "i8"),
        ("body", "i8"),
        ("offset", "f8", (4, 4)),
        ("reference", "i8"),  # the body, and the frame on it, in which the target is given
        ("reference_offset", "f8", (4, 4)),
        ("target", "f8", (4, 4)),
        ("twist", "f8", (6,)),  # the target's own velocity
        ("numbers", "f8", (3,)),  # whatever else its kind needs
        ("target_axes", "i8"),  # rows lie along the target's axes instead of the reference's
        ("one_sided", "i8"),  # its rows are
        ("fed_forward", "i8"),
        ("gain", "f8"),  # the share of its error to close in one step
        ("max_step", "f8", (2,)),  # linear, angular
        ("tolerance", "f8", (2,)),
        ("yields", "i8"),  # a preference: falling short is no failure
        ("on_arm", "i8"),  # it is the pose or the position of a link of an arm that a trunk carries
        ("seen", "i8"),  # it ran in the last step
        ("residual", "f8"),  # what the last step could not remove
        ("best", "f8"),  # its error when it last made progress
        ("unmet", "i8"),  # it was outside its tolerance after the last step
        ("stalled", "f8"),  # seconds without progress
    ],
    align=True,
)

ROW = np.dtype(
    [
        ("share", "f8"),  # its weight as the user gave it
        ("weight", "f8"),  # the same, over the largest of its level; zero leaves the row out
        ("one_sided", "i8"),  # asks for J x >= error instead of J x = error
        ("column", "i8"),  # these three mean what the task's kind says
        ("target", "f8"),
        ("vector", "f8", (3,)),
        ("velocity", "f8"),  # how fast the target's own motion adds to the error
        ("distance", "f8"),  # the error, less the target's motion
        ("closing", "f8"),  # the part of this step that closes that distance
        ("motion", "f8"),  # the part that follows the target's motion
        ("wanted", "f8"),  # the level's right-hand side, and afterwards a one-sided row's bound
        ("before", "f8"),  # the error before the step
        ("predicted", "f8"),  # the error after it, to first order
        ("after", "f8"),  # the true error after it
    ],
    align=True,
)


class Rows(NamedTuple):
    jacobian: Array  # (rows, nv)
    error: Array  # (rows,)
    info: Array  # (rows,) of ROW


def new_rows(count: int, nv: int) -> Rows:
    return Rows(np.zeros((count, nv)), np.zeros(count), np.zeros(count, ROW))


@inline
def is_cartesian(kind: int) -> bool:
    """Whether a task of this kind is a position, a rotation or both."""
    return FRAME <= kind <= COM


@inline
def position_rows(
    tree: Tree, at: Placement, task: Any, pose: Pose, target: Pose, axes: Rot, rows: Rows, derive: bool
) -> None:
    """error = axes (p_target - p)."""
    start = task["start"]
    store(rotate(axes, sub(target[1], pose[1])), rows.error, start)
    if derive:
        add_linear_jacobian(tree, at, task["body"], task["reference"], pose[1], axes, rows.jacobian[start:])


@inline
def orientation_rows(
    tree: Tree, at: Placement, task: Any, pose: Pose, target: Pose, axes: Rot, rows: Rows, derive: bool
) -> None:
    """error = axes log(R_target R^T)."""
    start = task["split"]
    turn = log_rotation(multiply(target[0], transpose(pose[0])))
    store(rotate(axes, turn), rows.error, start)
    if derive:
        mapping = multiply(axes, log_jacobian(turn))
        add_angular_jacobian(tree, at, task["body"], task["reference"], mapping, rows.jacobian[start:])


@inline
def com_rows(tree: Tree, at: Placement, task: Any, target: Pose, axes: Rot, rows: Rows, derive: bool) -> None:
    start, center = task["start"], center_of_mass(tree, at)
    store(rotate(axes, sub(target[1], center)), rows.error, start)
    if derive:
        add_com_jacobian(tree, at, axes, rows.jacobian[start:])
        add_linear_jacobian(tree, at, 0, task["reference"], center, axes, rows.jacobian[start:])


@inline
def posture_rows(tree: Tree, q: Array, task: Any, rows: Rows) -> None:
    """error = target - q, joint by joint. The Jacobian never changes, and is written with the task."""
    skip = joint_start(tree.base) - tree.base
    for row in range(task["start"], task["stop"]):
        rows.error[row] = rows.info[row]["target"] - q[rows.info[row]["column"] + skip]


@inline
def feed_forward(task: Any, rows: Rows) -> None:
    axes = transpose(load_pose(task["target"])[0]) if task["target_axes"] else IDENTITY
    linear, angular = rotate(axes, load(task["twist"], 0)), rotate(axes, load(task["twist"], 3))
    for row in range(task["start"], task["stop"]):
        is_linear = row < task["split"]
        rows.info[row]["velocity"] = linear[row - task["start"]] if is_linear else angular[row - task["split"]]
