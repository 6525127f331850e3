"""The QP that one level is for a back end."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.hierarchy.active_set import EASE
from wbik_core.kernels.hierarchy.problem import Problem

UNIT = 1e-2  # rad or m: the scale of the variables, which brings an answer near 1, where tolerances are meant to work


class QuadraticProgram(NamedTuple):
    """Minimise y^T hessian y / 2 + gradient . y subject to lower <= matrix y <= upper."""

    hessian: Array
    gradient: Array
    matrix: Array
    lower: Array
    upper: Array


Backend = Callable[[QuadraticProgram], Array]


def level_program(problem: Problem) -> tuple[QuadraticProgram, Array]:
    """The factored level over y, and a basis: the step is x + UNIT y @ basis. y ends in a slack for each soft row."""
    space, region, rows, x = problem.space, problem.region, problem.rows, problem.vectors.x
    span = space.span[0]
    basis = space.basis[span["first"] : span["last"], : len(x)]
    chosen, listed = space.chosen[: span["rows"]], region.listed[: region.counts[1]]
    soft = listed[region.counts[0] :]
    size, slacks = len(basis), len(soft)

    projected = rows.jacobian[chosen] @ basis.T
    hessian = np.diag(np.concatenate([np.zeros(size), rows.info["weight"][soft]]))
    hessian[:size, :size] = (projected.T * rows.info["weight"][chosen]) @ projected
    hessian[:size, :size] += (basis * (span["damping"] + space.joint_damping)) @ basis.T
    gradient = np.concatenate([-basis @ problem.vectors.force, np.zeros(slacks)])

    matrix = np.zeros((len(x) + len(listed), size + slacks))
    matrix[:, :size] = np.vstack([basis.T, rows.jacobian[listed] @ basis.T])
    matrix[len(matrix) - slacks :, size:] = np.eye(slacks)
    lower = np.concatenate([region.lower - x, rows.info["wanted"][listed] - rows.jacobian[listed] @ x])
    upper = np.concatenate([region.upper - x, np.full(len(listed), np.inf)])
    used = np.abs(matrix).max(axis=1, initial=0.0) > 1e-9
    lower, upper = (lower[used] - EASE) / UNIT, (upper[used] + EASE) / UNIT
    return QuadraticProgram(hessian, gradient / UNIT, matrix[used], lower, upper), basis
