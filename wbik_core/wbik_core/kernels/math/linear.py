"""Dense linear algebra on small preallocated arrays."""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels._numba.simd import add_scaled, inner_product


@inline
def fill(x: Array, value: float) -> None:
    """x = value, for a vector."""
    for i in range(len(x)):
        x[i] = value


@inline
def copy(source: Array, out: Array) -> None:
    """out = source, for vectors."""
    for i in range(len(source)):
        out[i] = source[i]


@inline
def is_finite(value: float) -> bool:
    return abs(value) < math.inf


@kernel
def all_finite(x: Array) -> bool:
    """Whether a vector holds neither NaN nor infinity."""
    finite = True
    for value in x:
        finite &= is_finite(value)
    return finite


@inner
def cholesky(matrix: Array, size: int) -> None:
    """Overwrite the lower triangle of a positive definite matrix[:size, :size] with L, L L^T = matrix.

    The diagonal holds 1 / L[i, i], so that the substitutions below need no division.
    """
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j] - inner_product(matrix[i, :j], matrix[j])
            matrix[i, j] = rest * matrix[j, j] if j < i else 1.0 / math.sqrt(rest)


@inner
def forward_substitute(factor: Array, size: int, x: Array) -> None:
    """x = L^-1 x, for a factor made by `cholesky`."""
    for i in range(size):
        x[i] = (x[i] - inner_product(factor[i, :i], x)) * factor[i, i]


@inner
def back_substitute(factor: Array, size: int, x: Array) -> None:
    """x = L^-T x, for a factor made by `cholesky`."""
    for i in range(size - 1, -1, -1):
        x[i] *= factor[i, i]
        add_scaled(-x[i], factor[i, :i], x)
