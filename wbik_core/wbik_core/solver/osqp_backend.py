"""The OSQP back end."""

from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.solver.quadratic_program import QuadraticProgram

MAX_WORKSPACES = 64
SETTINGS = {
    "eps_abs": 1e-9,
    "eps_rel": 0.0,
    "eps_prim_inf": 1e-12,
    "max_iter": 1000,
    "adaptive_rho_interval": 25,  # by default it depends on the clock, and a replay would differ
    "check_dualgap": False,
    "scaling": 0,
    "verbose": False,
}


class OsqpBackend:
    """Solves QPs with OSQP, keeping a workspace and its warm start for each shape. One serves one solver.

    A level's Hessian H = L L^T has a condition number of up to 1e6, on which ADMM takes thousands of iterations.
    So OSQP gets the least-distance form: minimise |z|^2 with z = L^T (y - y_free), and constraint rows of length 1.
    """

    def __init__(self) -> None:
        self._workspaces: dict[tuple[int, ...], Any] = {}

    def __reduce__(self) -> Any:
        return OsqpBackend, ()

    def __call__(self, qp: QuadraticProgram) -> Array:
        back = np.linalg.inv(np.linalg.cholesky(qp.hessian)).T  # y = y_free + back z
        free, matrix = -back @ (qp.gradient @ back), qp.matrix @ back
        lengths, at = np.linalg.norm(matrix, axis=1), qp.matrix @ free
        lower, upper = (qp.lower - at) / lengths, (qp.upper - at) / lengths
        if (scale := max(lower.max(initial=0.0), -upper.min(initial=0.0))) == 0.0:
            return np.asarray(free)
        workspace = self._workspace(matrix.shape)
        workspace.update(Ax=(matrix / lengths[:, None]).ravel("F"), l=lower / scale, u=upper / scale)
        result = workspace.solve(raise_error=False)
        if result.info.status != "solved":
            workspace.warm_start(x=np.zeros(len(free)), y=np.zeros(len(at)))
            raise ArithmeticError(f"OSQP stopped with the status {result.info.status!r}")
        return np.asarray(free + scale * back @ result.x)

    def _workspace(self, shape: tuple[int, ...]) -> Any:
        """One that is set up for a dense constraint matrix of this shape."""
        if shape not in self._workspaces:
            import osqp  # with SciPy's sparse matrices it takes a while to import, and most runs never need it
            from scipy.sparse import csc_matrix

            if len(self._workspaces) >= MAX_WORKSPACES:
                self._workspaces.clear()
            (rows, size), workspace = shape, osqp.OSQP(algebra="builtin")  # or it searches the disk for GPU builds
            matrices = {"P": csc_matrix(np.eye(size)), "A": csc_matrix(np.ones(shape))}
            workspace.setup(**matrices, q=np.zeros(size), l=-np.ones(rows), u=np.ones(rows), **SETTINGS)
            self._workspaces[shape] = workspace
        return self._workspaces[shape]
