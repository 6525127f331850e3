"""Choose the QP back ends, and solve a level with them."""

from collections.abc import Sequence

import daqp
import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import UnknownNameError
from wbik_core.kernels.hierarchy.active_set import ITERATE, NEARLY, NEVER, REUSE
from wbik_core.kernels.hierarchy.problem import Problem
from wbik_core.solver.osqp_backend import OsqpBackend
from wbik_core.solver.quadratic_program import UNIT, Backend, QuadraticProgram, level_program

__all__ = ["Backend", "QuadraticProgram", "backends_for", "kernel_method", "load_backends", "solve_level"]


def solve_with_daqp(qp: QuadraticProgram) -> Array:
    lower, upper = np.maximum(qp.lower, -1e30), np.minimum(qp.upper, 1e30)
    y, _, flag, _ = daqp.solve(qp.hessian, qp.gradient, qp.matrix, upper, lower, primal_tol=1e-9)
    if flag < 1:
        raise ArithmeticError(f"DAQP stopped with exit flag {flag}")
    return np.asarray(y)


def load_backends() -> None:
    """Import what OSQP needs now, and not in the middle of a step."""
    OsqpBackend()(QuadraticProgram(np.eye(1), np.zeros(1), np.eye(1), np.ones(1), np.ones(1)))


def backends_for(backend: str | Backend) -> list[Backend]:
    """The back ends to try, in order."""
    if callable(backend):
        return [backend]
    known: dict[str, list[Backend]] = {
        "daqp": [solve_with_daqp, OsqpBackend()],
        "osqp": [OsqpBackend(), solve_with_daqp],
    }
    if str(backend).lower() not in known:
        raise UnknownNameError("back end", backend, known)
    return known[backend.lower()]


def kernel_method(backend: str | Backend, active_set: bool | None) -> int:
    """How much the kernel's own active set does before a QP goes to the back end; see `Solver`."""
    if active_set is not None:
        return ITERATE if active_set else NEVER
    return {"daqp": ITERATE, "osqp": REUSE}.get(str(backend).lower(), NEVER)


def solve_level(problem: Problem, backends: Sequence[Backend]) -> str:
    """Put the optimum of the level that the kernel has factored into `vectors.trial`.

    Returns why no back end could, or nothing. The answer is checked, since OSQP can overstep.
    """
    qp, basis = level_program(problem)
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
        elif UNIT * np.max(np.maximum(qp.lower - rows, rows - qp.upper), initial=0.0) > NEARLY:
            reasons.append("its answer is outside the bounds")
        else:
            problem.vectors.trial[:] = problem.vectors.x + UNIT * y[: len(basis)] @ basis
            return ""
    return f"the QP back end failed ({'; '.join(reasons)})"
