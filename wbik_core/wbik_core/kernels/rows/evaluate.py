"""From a built-in task's kind to its rows."""

from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner, kernel
from wbik_core.kernels.math.kinematics import Placement, Tree, frame_pose
from wbik_core.kernels.math.linear import fill
from wbik_core.kernels.math.rotations import compose, load_pose, transpose
from wbik_core.kernels.rows.region_rows import (
    cone,
    distance_range,
    linear,
    look_at,
    no_side_slip,
    planes,
    support_polygon,
)
from wbik_core.kernels.rows.task_rows import (
    COM,
    CONE,
    DISTANCE,
    LINEAR,
    LOOK_AT,
    NO_SIDE_SLIP,
    ORIENTATION,
    PLANES,
    POSITION,
    POSTURE,
    SUPPORT,
    Rows,
    com_rows,
    feed_forward,
    is_cartesian,
    orientation_rows,
    position_rows,
    posture_rows,
)


@inner
def evaluate(tree: Tree, at: Placement, q: Array, task: Any, rows: Rows, derive: bool) -> None:
    """Fill a task's errors at q, and its Jacobian too if `derive`."""
    kind = task["kind"]
    if kind == POSTURE:
        posture_rows(tree, q, task, rows)
        return
    if kind == LINEAR:
        linear(tree, q, task, rows)
        return
    if derive:
        for row in range(task["start"], task["stop"]):
            fill(rows.jacobian[row], 0.0)
    reference = frame_pose(at, task["reference"], task["reference_offset"])
    pose, target = frame_pose(at, task["body"], task["offset"]), compose(reference, load_pose(task["target"]))
    axes = transpose(target[0] if task["target_axes"] else reference[0])
    if kind == COM:
        com_rows(tree, at, task, target, axes, rows, derive)
    elif kind == SUPPORT:
        support_polygon(tree, at, task, rows, derive)
    elif kind == PLANES:
        planes(tree, at, task, pose, target, rows, derive)
    elif kind == DISTANCE:
        distance_range(tree, at, task, pose, reference, rows, derive)
    elif kind == CONE:
        cone(tree, at, task, pose, reference, rows, derive)
    elif kind == LOOK_AT:
        look_at(tree, at, task, pose, target, rows, derive)
    elif kind == NO_SIDE_SLIP:
        no_side_slip(tree, at, task, pose, rows, derive)
    else:
        if kind != ORIENTATION:
            position_rows(tree, at, task, pose, target, axes, rows, derive)
        if kind != POSITION:
            orientation_rows(tree, at, task, pose, target, axes, rows, derive)
    if derive and task["fed_forward"] and is_cartesian(kind):
        feed_forward(task, rows)


@kernel
def evaluate_one(tree: Tree, at: Placement, q: Array, tasks: Array, rows: Rows) -> None:
    """`evaluate` the first of `tasks`, for calls from Python."""
    evaluate(tree, at, q, tasks[0], rows, True)
