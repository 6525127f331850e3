"""One level's objective, inside the null space of the levels above.

The vectors of `basis` are orthonormal. basis[first:last] spans the steps that change no level above.
A level minimises |J x - wanted|^2 weighted by row, plus (x - centre)^2 weighted by damping, over
that span.

A row of `basis` holds a vector, and after it the vector's products with the level's rows of J, so
that one operation turns both.
"""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels._numba.simd import add_scaled
from wbik_core.kernels.math.linear import (
    add_combination,
    add_outer,
    back_substitute,
    cholesky,
    fill,
    forward_substitute,
    row_products,
)

# A row that moves less than this, per unit of step, once the rows before it are held, is dependent.
RANK_TOLERANCE = 1e-9

SPAN = np.dtype(
    [
        ("first", "i8"),
        ("last", "i8"),
        ("rows", "i8"),  # how many of `chosen` the level has
        ("rank", "i8"),
        ("coupled", "i8"),  # the size of `factor`; beyond it the Hessian is `damping` times the identity
        ("damping", "f8"),
    ],
    align=True,
)


class NullSpace(NamedTuple):
    """Preallocated arrays for the null-space basis, and for one level's Hessian in it."""

    span: Array  # (1,) of SPAN
    basis: Array  # (nv, padded nv + padded rows)
    free: Array  # (nv,) the entry of the step that each vector stands for, until the basis is first turned
    chosen: Array  # (rows,) the level's two-sided rows
    per_row: Array  # (rows,) scratch
    touched: Array  # (nv,) the vectors that a reflection mixes
    factor: Array  # (nv, nv): Cholesky factor of the Hessian in the basis
    joint_damping: Array  # (nv,) on top of the span's damping
    scratch: Array  # two rows like those of `basis`


@inline
def _padded(length: int) -> int:
    return (length + 3) & -4


def _aligned_zeros(rows: int, columns: int) -> Array:
    """A matrix in which no four entries straddle two cache lines, which would double the cost of storing them."""
    memory = np.zeros(rows * columns + 4)
    return memory[-memory.ctypes.data % 32 // 8 :][: rows * columns].reshape(rows, columns)


def new_null_space(rows: int, nv: int) -> NullSpace:
    width = _padded(nv) + _padded(rows)
    return NullSpace(
        np.zeros(1, SPAN),
        _aligned_zeros(nv, width),
        np.zeros(nv, np.int64),
        np.zeros(rows, np.int64),
        np.zeros(rows),
        np.zeros(nv, np.int64),
        np.zeros((nv, nv)),
        np.zeros(nv),
        _aligned_zeros(2, width),
    )


@inner
def reset_basis(space: NullSpace, lower: Array, upper: Array) -> None:
    """Span every entry of the step that its bounds leave any room."""
    count = 0
    for i in range(len(lower)):
        if lower[i] < upper[i]:
            fill(space.basis[count, : _padded(len(lower))], 0.0)
            space.basis[count, i], space.free[count] = 1.0, i
            count += 1
    space.span[0]["first"], space.span[0]["last"] = 0, count


@inner
def split_basis(space: NullSpace, jacobian: Array, final: bool) -> None:
    """Turn the basis so that only its first `rank` free vectors move the chosen rows (a Householder QR).

    No damping or weight enters here, so the vectors after those are the exact null space. A `final`
    level needs no null space, and gains nothing by the turn if it has as many rows as vectors.
    """
    span, nv = space.span[0], len(space.free)
    basis, start, stop = space.basis[span["first"] : span["last"]], _padded(nv), _padded(nv) + span["rows"]
    for j in range(len(basis)):
        products = basis[j, start:stop]
        if span["first"] == 0:  # the vectors are still unit vectors
            column = np.uintp(space.free[j])
            for k in range(len(products)):
                products[k] = jacobian[np.uintp(space.chosen[k]), column]
        else:
            row_products(jacobian, space.chosen, 0, basis[j, :nv], products)
    rank = len(basis)
    if not final or span["rows"] < rank:
        rank = 0
        for place in range(start, stop):
            if _reflect(space, basis[rank:], place, _padded(stop)):
                fill(basis[rank, start:place], 0.0)
                rank += 1
        for j in range(rank, len(basis)):
            fill(basis[j, start:stop], 0.0)
    span["rank"] = rank


@inner
def _reflect(space: NullSpace, basis: Array, column: int, width: int) -> bool:
    """Turn basis[:, :width] so that only its first row has an entry in `column`. False if none has one to speak of.

    Only the rows that have one are mixed, so the vectors of limbs that share no joint stay apart, and sparse.
    """
    v, touched, count, squared = space.scratch[0], space.touched, 0, 0.0
    for j in range(len(basis)):
        entry = basis[j, np.uintp(column)]
        if entry != 0.0:
            v[np.uintp(count)], touched[np.uintp(count)] = entry, j
            count, squared = count + 1, squared + entry * entry
    if not squared > RANK_TOLERANCE**2:
        return False
    diagonal, mix, v = -math.copysign(math.sqrt(squared), v[0]), space.scratch[1, :width], v[:count]
    v[0] -= diagonal
    fill(mix, 0.0)
    add_combination(basis, touched, 0, v, mix)
    add_outer(basis, touched, 1.0 / (diagonal * v[0]), v, mix)
    if touched[0] != 0:
        first, pivot = basis[0], basis[touched[0]]
        for i in range(width):
            first[i], pivot[i] = pivot[i], first[i]
    return True


@inner
def factor_hessian(space: NullSpace, info: Array, uniform: bool) -> None:
    """Factor H = Z J^T W J Z^T + damping I + Z diag(joint_damping) Z^T, with Z the basis.

    If the damping is `uniform` the last term is dropped, and only the first `rank` vectors couple.
    """
    span, factor, nv = space.span[0], space.factor, len(space.free)
    size = span["rank"] if uniform else span["last"] - span["first"]
    span["coupled"] = size
    basis, weights, weighted = space.basis[span["first"] :], space.per_row[: span["rows"]], space.scratch[0]
    for k in range(len(weights)):
        weights[k] = info[space.chosen[k]]["weight"]
    for i in range(size):
        row = factor[i, : i + 1]
        _weigh(weights, basis[i, _padded(nv) :], weighted)
        row_products(basis, None, _padded(nv), weighted[: len(weights)], row)
        row[i] += span["damping"]
        if not uniform:
            _weigh(space.joint_damping, basis[i], weighted)
            row_products(basis, None, 0, weighted[:nv], space.scratch[1, : i + 1])
            add_scaled(1.0, space.scratch[1, : i + 1], row)
    cholesky(factor, size)


@inline
def _weigh(weights: Array, x: Array, out: Array) -> None:
    for i in range(len(weights)):
        out[i] = weights[i] * x[i]


@inner
def apply_inverse(space: NullSpace, gradient: Array, out: Array) -> None:
    """out = Z^T H^-1 Z gradient: the move inside the span that a force `gradient` (nv,) causes."""
    span = space.span[0]
    basis, y = space.basis[span["first"] :], space.scratch[1, : span["last"] - span["first"]]
    row_products(basis, None, 0, gradient, y)
    forward_substitute(space.factor, span["coupled"], y)
    back_substitute(space.factor, span["coupled"], y)
    softness, uncoupled = 1.0 / span["damping"], y[span["coupled"] :]
    for j in range(len(uncoupled)):
        uncoupled[j] *= softness
    fill(out, 0.0)
    add_combination(basis, None, 0, y, out)
