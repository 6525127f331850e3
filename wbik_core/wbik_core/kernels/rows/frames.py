"""Rows of the tasks that place, turn or aim a frame, or place the centre of mass."""

from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.math.kinematics import (
    Placement,
    Tree,
    add_angular_jacobian,
    add_com_jacobian,
    add_linear_jacobian,
    add_wrench,
    center_of_mass,
    frame_pose,
)
from wbik_core.kernels.math.rotations import (
    IDENTITY,
    ZERO,
    Pose,
    Rot,
    cross,
    dot,
    load,
    load_pose,
    log_jacobian,
    log_rotation,
    multiply,
    norm,
    rotate,
    scale,
    store,
    sub,
    transpose,
    unit,
)
from wbik_core.kernels.rows.table import RowTable, task_frames


@inline
def _axes(task: Any, reference: Pose, target: Pose) -> Rot:
    """The rotation from the world's axes to those along which the task's rows lie."""
    return transpose(target[0] if task["target_axes"] else reference[0])


@inner
def _feed_forward(task: Any, rows: RowTable) -> None:
    """Each row's velocity, from the target's twist."""
    axes = transpose(load_pose(task["target"])[0]) if task["target_axes"] else IDENTITY
    linear, angular = rotate(axes, load(task["twist"], 0)), rotate(axes, load(task["twist"], 3))
    for row in range(task["start"], task["stop"]):
        is_linear = row < task["split"]
        rows.info[row]["velocity"] = linear[row - task["start"]] if is_linear else angular[row - task["split"]]


@inner
def frame_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """error = axes (p_target - p) if the task has linear rows, then axes log(R_target R^T) if it has angular ones."""
    pose, reference, target = task_frames(at, task)
    axes, start, split = _axes(task, reference, target), task["start"], task["split"]
    if start < split:
        store(rotate(axes, sub(target[1], pose[1])), rows.error, start)
        if derive:
            add_linear_jacobian(tree, at, task["body"], task["reference"], pose[1], axes, rows.jacobian[start:])
    if split < task["stop"]:
        turn = log_rotation(multiply(target[0], transpose(pose[0])))
        store(rotate(axes, turn), rows.error, split)
        if derive:
            mapping = multiply(axes, log_jacobian(turn))
            add_angular_jacobian(tree, at, task["body"], task["reference"], mapping, rows.jacobian[split:])
    if derive and task["fed_forward"]:
        _feed_forward(task, rows)


@inner
def com_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """error = axes (p_target - the centre of mass)."""
    _, reference, target = task_frames(at, task)
    axes, start, center = _axes(task, reference, target), task["start"], center_of_mass(tree, at)
    store(rotate(axes, sub(target[1], center)), rows.error, start)
    if derive:
        add_com_jacobian(tree, at, axes, rows.jacobian[start:])
        add_linear_jacobian(tree, at, 0, task["reference"], center, axes, rows.jacobian[start:])
        if task["fed_forward"]:
            _feed_forward(task, rows)


@inner
def look_at_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """error = R^T u - axis, with u the unit vector from the tool to the target point."""
    pose, _, target = task_frames(at, task)
    start, back, sight = task["start"], transpose(pose[0]), sub(target[1], pose[1])
    u, nearness = unit(sight), 1.0 / max(norm(sight), 1e-6)
    store(sub(rotate(back, u), load(task["axis"], 0)), rows.error, start)
    for i in range(3):
        force = scale(nearness, sub(back[i], scale(dot(back[i], u), u)))
        if derive:
            add_wrench(
                tree, at, task["body"], task["reference"], pose[1], force, cross(u, back[i]), rows.jacobian[start + i]
            )


@inner
def no_side_slip_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """The tool's velocity along its own y is zero. There is never an error to close."""
    pose = frame_pose(at, task["body"], task["offset"])
    rows.error[task["start"]] = 0.0
    if derive:
        add_wrench(tree, at, task["body"], 0, pose[1], transpose(pose[0])[1], ZERO, rows.jacobian[task["start"]])
