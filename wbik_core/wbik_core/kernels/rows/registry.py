"""The compiled kinds of rows, by the name that a task or a constraint gives as its `kind`."""

import math
from typing import Any

from wbik_core.arrays import Array
from wbik_core.errors import UnknownNameError
from wbik_core.kernels._numba.jit import inner, kernel
from wbik_core.kernels._numba.subroutine import switch
from wbik_core.kernels.collision.pairs import collision_rows
from wbik_core.kernels.math.kinematics import Placement, Tree
from wbik_core.kernels.math.linear import fill
from wbik_core.kernels.rows.frames import com_rows, frame_rows, look_at_rows, no_side_slip_rows
from wbik_core.kernels.rows.joints import linear_rows, posture_rows
from wbik_core.kernels.rows.manipulability import manipulability_rows
from wbik_core.kernels.rows.regions import cone_rows, distance_rows, planes_rows
from wbik_core.kernels.rows.support_polygon import support_polygon_rows
from wbik_core.kernels.rows.table import RowTable

# Each takes (tree, at, q, task, rows, derive). It writes the task's errors, and with `derive` adds its Jacobian.
KERNELS = {
    "frame": frame_rows,
    "com": com_rows,
    "look_at": look_at_rows,
    "no_side_slip": no_side_slip_rows,
    "posture": posture_rows,
    "linear": linear_rows,
    "planes": planes_rows,
    "distance": distance_rows,
    "cone": cone_rows,
    "support_polygon": support_polygon_rows,
    "manipulability": manipulability_rows,
    "collision": collision_rows,
}
NO_KERNEL = -1  # Python writes the rows

_call_kernel = switch(list(KERNELS.values()))


def kernel_index(kind: str | None) -> int:
    """What a TASK record holds for a kind."""
    if kind is not None and kind not in KERNELS:
        raise UnknownNameError("kind of rows", kind, KERNELS)
    return NO_KERNEL if kind is None else list(KERNELS).index(kind)


@inner
def evaluate(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """Write a task's errors at q, and its Jacobian too if `derive`. With no kernel the errors are NaN."""
    if derive and not task["keeps_jacobian"]:
        for row in range(task["start"], task["stop"]):
            fill(rows.jacobian[row], 0.0)
    if not _call_kernel(task["kind"], (tree, at, q, task, rows, derive)):
        fill(rows.error[task["start"] : task["stop"]], math.nan)


@kernel
def evaluate_one(tree: Tree, at: Placement, q: Array, tasks: Array, rows: RowTable) -> None:
    """`evaluate` the first of `tasks`, for calls from Python."""
    evaluate(tree, at, q, tasks[0], rows, True)
