"""The QP back ends, and the QP that one level is for them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import daqp
import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import UnknownNameError
from wbik_core.kernels.hierarchy.active_set import EASE, NEARLY
from wbik_core.kernels.hierarchy.problem import Problem

MAX_ITERATIONS = 4000


class QuadraticProgram(NamedTuple):
    """Minimise y^T hessian y / 2 + gradient . y subject to lower <= matrix y <= upper."""

    hessian: Array
    gradient: Array
    matrix: Array
    lower: Array
    upper: Array


Backend = Callable[[QuadraticProgram], Array]


def solve_with_daqp(qp: QuadraticProgram) -> Array:
    lower, upper = np.maximum(qp.lower, -1e30), np.minimum(qp.upper, 1e30)
    y, _, flag, _ = daqp.solve(qp.hessian, qp.gradient, qp.matrix, upper, lower, primal_tol=1e-9)
    if flag < 1:
        raise ArithmeticError(f"DAQP stopped with exit flag {flag}")
    return np.asarray(y)


def solve_with_osqp(qp: QuadraticProgram) -> Array:
    import osqp  # with SciPy's sparse matrices it takes a while to import, and most runs never need it
    from scipy.sparse import csc_matrix

    solver = osqp.OSQP(algebra="builtin")  # or it searches the disk for its GPU builds at every call
    solver.setup(
        *(csc_matrix(np.triu(qp.hessian)), qp.gradient, csc_matrix(qp.matrix), qp.lower, qp.upper),
        eps_abs=1e-10,
        eps_rel=1e-10,
        eps_prim_inf=1e-12,
        max_iter=MAX_ITERATIONS,
        adaptive_rho_interval=25,
        verbose=False,
    )
    return np.asarray(solver.solve(raise_error=False).x)


def load_backends() -> None:
    """Import what OSQP needs now, and not in the middle of a step."""
    solve_with_osqp(QuadraticProgram(np.eye(1), np.zeros(1), np.eye(1), -np.ones(1), np.ones(1)))


def backends_for(backend: str | Backend) -> list[Backend]:
    """The back ends to try, in order."""
    if callable(backend):
        return [backend]
    known: dict[str, list[Backend]] = {
        "daqp": [solve_with_daqp, solve_with_osqp],
        "osqp": [solve_with_osqp, solve_with_daqp],
    }
    if str(backend).lower() not in known:
        raise UnknownNameError("back end", backend, known)
    return known[backend.lower()]


def solve_level(problem: Problem, backends: Sequence[Backend]) -> str:
    """Put the optimum of the level that the kernel has factored into `vectors.trial`.

    Returns why no back end could, or nothing. The answer is checked, since OSQP can overstep.
    """
    qp, basis, unit = _level_program(problem)
    reasons = []
    for backend in backends:
        try:
            y = np.asarray(backend(qp), dtype=float).reshape(len(qp.gradient))
        except Exception as error:  # whatever a back end does, the robot must get an answer
            reasons.append(f"{type(error).__name__}: {error}")
            continue
        rows = qp.matrix @ y
        if not np.isfinite(y).all():
            reasons.append("its answer is not finite")
        elif unit * np.max(np.maximum(qp.lower - rows, rows - qp.upper), initial=0.0) > NEARLY:
            reasons.append("its answer is outside the bounds")
        else:
            problem.vectors.trial[:] = problem.vectors.x + unit * y[: len(basis)] @ basis
            return ""
    return f"the QP back end failed ({'; '.join(reasons)})"


def _level_program(problem: Problem) -> tuple[QuadraticProgram, Array, float]:
    """The level over y, where the step is x + unit y @ basis, with one slack more for each soft row.

    `unit` brings the answer near 1, where the back ends' tolerances are meant to work.
    """
    space, region, rows, x = problem.space, problem.region, problem.rows, problem.vectors.x
    span = space.span[0]
    basis = space.basis[span["first"] : span["last"]]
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
    unit = 1e-2
    qp = QuadraticProgram(
        hessian, gradient / unit, matrix[used], (lower[used] - EASE) / unit, (upper[used] + EASE) / unit
    )
    return qp, basis, unit
