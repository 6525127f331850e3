"""Dense linear algebra on small preallocated arrays."""

import math

from wbik_core.kernels.jit import Array, inline, inner, kernel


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
def inner_product(a: Array, b: Array) -> float:
    """a . b, over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inline
def add_scaled(factor: float, x: Array, out: Array) -> None:
    """out += factor x, over the length of `x`."""
    for i in range(len(x)):
        out[i] += factor * x[i]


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
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest * matrix[j, j] if j < i else 1.0 / math.sqrt(rest)


@inner
def forward_substitute(factor: Array, size: int, x: Array) -> None:
    """x = L^-1 x, for a factor made by `cholesky`."""
    for i in range(size):
        rest = x[i]
        for k in range(i):
            rest -= factor[i, k] * x[k]
        x[i] = rest * factor[i, i]


@inner
def back_substitute(factor: Array, size: int, x: Array) -> None:
    """x = L^-T x, for a factor made by `cholesky`."""
    for i in range(size - 1, -1, -1):
        value = x[i] * factor[i, i]
        x[i] = value
        for k in range(i):
            x[k] -= factor[i, k] * value
