"""Linear algebra on small preallocated arrays.

The matrices are stored dense, but those of a tree are mostly zeros, since a joint moves only its own limb. The products
skip those. They work on a block B of a matrix: the listed `rows`, or with None the first ones, from column `start` on.
"""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner, kernel
from wbik_core.kernels._numba.simd import (
    Indices,
    Numbers,
    add_block_combination,
    add_block_outer,
    add_scaled,
    block_products,
    inner_product,
)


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


@inline
def _four_rows(rows: Array | None, k: int, count: int) -> Indices:
    """The rows from the k-th on. The last one repeats, so that a remainder needs no loop of its own."""
    b, c, d = min(k + 1, count - 1), min(k + 2, count - 1), min(k + 3, count - 1)
    if rows is None:
        return k, b, c, d
    return rows[np.uintp(k)], rows[np.uintp(b)], rows[np.uintp(c)], rows[np.uintp(d)]  # unsigned: no test for k < 0


@inline
def _four_factors(factors: Array, k: int) -> Numbers:
    """The factors from the k-th on, and zeros past the end."""
    left, i, one = len(factors) - k, np.uintp(k), np.uintp(1)
    if left >= 4:
        return factors[i], factors[i + one], factors[i + one + one], factors[i + one + one + one]
    return factors[i], factors[i + one] if left > 1 else 0.0, factors[i + one + one] if left > 2 else 0.0, 0.0


@inner
def row_products(matrix: Array, rows: Array | None, start: int, x: Array, out: Array) -> None:
    """out = B x. B has as many rows as `out` has entries."""
    first, last, count = 0, len(x), len(out)
    while first < last and x[np.uintp(first)] == 0.0:
        first += 1
    while first < last and x[np.uintp(last - 1)] == 0.0:
        last -= 1
    nonzero = x[first:last]
    for k in range(0, count, 4):
        products, places = (
            block_products(matrix, _four_rows(rows, k, count), start + first, nonzero),
            _four_rows(None, k, count),
        )
        for i in range(4):
            out[np.uintp(places[i])] = products[i]


@inner
def add_combination(matrix: Array, rows: Array | None, start: int, factors: Array, out: Array) -> None:
    """out += B^T factors."""
    for k in range(0, len(factors), 4):
        a, b, c, d = four = _four_factors(factors, k)
        if abs(a) + abs(b) + abs(c) + abs(d) != 0.0:
            add_block_combination(matrix, _four_rows(rows, k, len(factors)), start, out, four)


@inner
def add_outer(matrix: Array, rows: Array, scale: float, factors: Array, x: Array) -> None:
    """B += scale factors x^T, from the first column on."""
    whole = len(factors) & -4
    for k in range(0, whole, 4):
        a, b, c, d = _four_factors(factors, k)
        add_block_outer(matrix, _four_rows(rows, k, whole), 0, x, (scale * a, scale * b, scale * c, scale * d))
    for k in range(whole, len(factors)):
        add_scaled(scale * factors[k], x, matrix[rows[k]])


@inner
def cholesky(matrix: Array, size: int) -> None:
    """Overwrite a positive definite matrix[:size, :size], given by its lower triangle, with L and L^T; L L^T = matrix.

    The diagonal holds 1 / L[i, i], so that the substitutions below need no division.
    """
    for j in range(size):
        before, after, below = matrix[j, :j], matrix[j, j + 1 : size], matrix[j + 1 : size]
        fill(after, 0.0)
        add_combination(matrix, None, j + 1, before, after)
        inverse = matrix[j, j] = 1.0 / math.sqrt(matrix[j, j] - inner_product(before, before))
        for i in range(len(after)):
            below[i, j] = after[i] = (below[i, j] - after[i]) * inverse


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
