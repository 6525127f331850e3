"""The row of Yoshikawa's manipulability measure, m = sqrt(det(J J^T))."""

from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels.math.kinematics import (
    Placement,
    Tree,
    add_angular_jacobian,
    add_linear_jacobian,
    frame_pose,
    point_velocity,
)
from wbik_core.kernels.math.linear import cholesky, fill
from wbik_core.kernels.math.rotations import IDENTITY, ZERO, Vec, add, cross, dot, load, scale
from wbik_core.kernels.rows.table import SCRATCH_ROWS, RowTable

SINGULAR = 1e-14  # added to the diagonal of J J^T, so that it has a Cholesky factor at a singularity


@inline
def _column(matrix: Array, row: int, column: int) -> Vec:
    return matrix[row, column], matrix[row + 1, column], matrix[row + 2, column]


@inner
def _solve_rows(factor: Array, size: int, matrix: Array) -> None:
    """matrix[:size] = (L L^T)^-1 matrix[:size], for a factor made by `cholesky`. Its other rows become zero."""
    for i in range(size):
        for k in range(i):
            add_scaled(-factor[i, k], matrix[k], matrix[i])
        add_scaled(factor[i, i] - 1.0, matrix[i], matrix[i])
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            add_scaled(-factor[k, i], matrix[k], matrix[i])
        add_scaled(factor[i, i] - 1.0, matrix[i], matrix[i])
    for i in range(size, len(matrix)):
        fill(matrix[i], 0.0)


@inner
def _add_gradient(tree: Tree, at: Placement, task: Any, tip: Vec, inverse: Array, measure: float, out: Array) -> None:
    """out (nv,) += dm/dq_k = m tr(J^+ dJ/dq_k), where `inverse` (6, nv) is the transpose of J^+.

    A joint turns the columns of the joints beyond it, and moves the tip in the columns of those before it.
    The first pass sums the terms of all joints, so that the second can take off those beyond.
    """
    before = beyond = ZERO
    for second in range(2):
        body = task["body"]
        while body != task["reference"]:
            column, v, w = tree.bodies[body]["column"], point_velocity(at.screw[body], tip), load(at.screw[body], 3)
            on_v, on_w = _column(inverse, 0, column), _column(inverse, 3, column)
            before = add(before, scale(1.0 - 2.0 * second, cross(on_v, w)))
            if second:
                beyond = add(beyond, add(cross(v, on_v), cross(w, on_w)))
                out[column] += measure * (dot(w, beyond) + dot(v, before))
            body = tree.bodies[body]["parent"]


@inner
def manipulability_rows(tree: Tree, at: Placement, q: Array, task: Any, rows: RowTable, derive: bool) -> None:
    """error = target - m, where J is the first `dimension` rows of the tool's Jacobian relative to the reference."""
    scratch, size = rows.jacobian[len(rows.jacobian) - SCRATCH_ROWS :], task["dimension"]
    jacobian, gram, tip = scratch[:6], scratch[6:], frame_pose(at, task["body"], task["offset"])[1]
    for i in range(6):
        fill(jacobian[i], 0.0)
    add_linear_jacobian(tree, at, task["body"], task["reference"], tip, IDENTITY, jacobian)
    add_angular_jacobian(tree, at, task["body"], task["reference"], IDENTITY, jacobian[3:])
    for i in range(size):
        for k in range(i + 1):
            gram[i, k] = inner_product(jacobian[i], jacobian[k])
        gram[i, i] += SINGULAR * (1.0 + gram[i, i])
    cholesky(gram, size)
    measure = 1.0
    for i in range(size):
        measure /= gram[i, i]
    rows.error[task["start"]] = rows.info[task["start"]]["target"] - measure
    if derive:
        _solve_rows(gram, size, jacobian)
        _add_gradient(tree, at, task, tip, jacobian, measure, rows.jacobian[task["start"]])
