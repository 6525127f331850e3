"""Rows that are linear in the joint positions. Their Jacobians are constant, and are written with the task."""

from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner
from wbik_core.kernels.math.kinematics import (
    Placement,
    Tree,
    joint_start,
)
from wbik_core.kernels.rows.table import RowTable


@inner
def posture_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """error = target - q[column], for each row."""
    skip = joint_start(tree.base) - tree.base
    for row in range(task["start"], task["stop"]):
        rows.error[row] = rows.info[row]["target"] - q[rows.info[row]["column"] + skip]


@inner
def linear_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """error = target - J q, over the joints."""
    skip = joint_start(tree.base) - tree.base
    for row in range(task["start"], task["stop"]):
        rows.error[row] = rows.info[row]["target"]
        for column in range(tree.base, len(q) - skip):
            rows.error[row] -= rows.jacobian[row, column] * q[column + skip]
