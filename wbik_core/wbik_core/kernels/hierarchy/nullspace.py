"""One level's objective, inside the null space of the levels above.

The rows of `basis` are orthonormal. basis[first:last] spans the steps that change no level above.
A level minimises |J x - wanted|^2 weighted by row, plus (x - centre)^2 weighted by damping, over
that span.
"""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels.math.linear import back_substitute, cholesky, fill, forward_substitute

# A row that moves less than this, per unit of step, once the rows before it are held, is dependent.
RANK_TOLERANCE = 1e-9

SPAN = np.dtype(
    [
        ("first", "i8"),
        ("last", "i8"),
        ("rows", "i8"),  # how many of `chosen` the level has
        ("rank", "i8"),
        ("turned", "i8"),  # `projected` is lower trapezoidal
        ("coupled", "i8"),  # the size of `factor`; beyond it the Hessian is `damping` times the identity
        ("damping", "f8"),
    ],
    align=True,
)


class NullSpace(NamedTuple):
    """Preallocated arrays for the null-space basis, and for one level's Hessian in it."""

    span: Array  # (1,) of SPAN
    basis: Array  # (nv, nv)
    free: Array  # (nv,) the entry of the step that each vector stands for, until the basis is first turned
    chosen: Array  # (rows,) the level's two-sided rows
    projected: Array  # (rows, nv): those rows in the basis
    factor: Array  # (nv, nv): Cholesky factor of the Hessian in the basis
    joint_damping: Array  # (nv,) on top of the span's damping
    scratch: Array  # (2, nv)


def new_null_space(rows: int, nv: int) -> NullSpace:
    return NullSpace(
        np.zeros(1, SPAN),
        np.zeros((nv, nv)),
        np.zeros(nv, np.int64),
        np.zeros(rows, np.int64),
        np.zeros((rows, nv)),
        np.zeros((nv, nv)),
        np.zeros(nv),
        np.zeros((2, nv)),
    )


@inner
def reset_basis(space: NullSpace, lower: Array, upper: Array) -> None:
    """Span every entry of the step that its bounds leave any room."""
    count = 0
    for i in range(len(lower)):
        if lower[i] < upper[i]:
            fill(space.basis[count], 0.0)
            space.basis[count, i], space.free[count] = 1.0, i
            count += 1
    space.span[0]["first"], space.span[0]["last"] = 0, count


@inner
def _project(space: NullSpace, row: Array, out: Array) -> None:
    """out = Z row. That is a mere look-up while Z is made of unit vectors, or if the row has one entry."""
    first = space.span[0]["first"]
    if first == 0:
        for j in range(len(out)):
            out[j] = row[space.free[j]]
        return
    entries = places = 0
    for i in range(len(row)):
        entries += row[i] != 0.0
        places += i * (row[i] != 0.0)
    for j in range(len(out)):
        vector = space.basis[first + j]
        out[j] = row[places] * vector[places] if entries == 1 else inner_product(row, vector)


@inner
def split_basis(space: NullSpace, jacobian: Array, final: bool) -> None:
    """Turn the basis so that only its first `rank` free vectors move the chosen rows (a Householder LQ).

    No damping or weight enters here, so the vectors after those are the exact null space. A `final`
    level needs no null space, and gains nothing by the turn if it has as many rows as vectors.
    """
    span = space.span[0]
    basis, size = space.basis[span["first"] : span["last"]], span["last"] - span["first"]
    projected = space.projected[: span["rows"]]
    for i in range(len(projected)):
        _project(space, jacobian[space.chosen[i]], projected[i, :size])
    span["turned"], span["rank"] = not final or len(projected) < size, size
    if not span["turned"]:
        return
    rank = 0
    for i in range(len(projected)):
        tail = projected[i, rank:size]
        length = math.sqrt(inner_product(tail, tail))
        if length > RANK_TOLERANCE:
            diagonal = -math.copysign(length, tail[0])
            tail[0] -= diagonal
            _reflect(tail, 1.0 / (diagonal * tail[0]), projected[i + 1 :], rank, basis[rank:], space.scratch[0])
            fill(tail, 0.0)
            tail[0] = diagonal
            rank += 1
    span["rank"] = rank


@inner
def _reflect(v: Array, factor: float, rows: Array, start: int, basis: Array, mix: Array) -> None:
    """Apply I + factor v v^T to the columns of `rows` from `start` on, and to the vectors of `basis`."""
    for i in range(len(rows)):
        tail = rows[i, start : start + len(v)]
        add_scaled(factor * inner_product(v, tail), v, tail)
    fill(mix, 0.0)
    for j in range(len(v)):
        if v[j] != 0.0:
            add_scaled(v[j], basis[j], mix)
    for j in range(len(v)):
        if v[j] != 0.0:
            add_scaled(factor * v[j], mix, basis[j])


@inner
def factor_hessian(space: NullSpace, info: Array, uniform: bool) -> None:
    """Factor H = A^T W A + damping I + Z diag(joint_damping) Z^T, with A the projected rows and Z the basis.

    If the damping is `uniform` the last term is dropped, and only the first `rank` vectors couple.
    """
    span, factor = space.span[0], space.factor
    size = span["rank"] if uniform else span["last"] - span["first"]
    span["coupled"] = size
    for i in range(size):
        fill(factor[i, :i], 0.0)
        factor[i, i] = span["damping"]
    for k in range(span["rows"]):
        row, weight = space.projected[k], info[space.chosen[k]]["weight"]
        for i in range(min(k + 1, span["rank"]) if span["turned"] else span["rank"]):
            add_scaled(weight * row[i], row[: i + 1], factor[i])
    if not uniform:
        basis, damped = space.basis[span["first"] :], space.scratch[0]
        for i in range(size):
            for j in range(len(damped)):
                damped[j] = space.joint_damping[j] * basis[i, j]
            for j in range(i + 1):
                factor[i, j] += inner_product(damped, basis[j])
    cholesky(factor, size)


@inner
def apply_inverse(space: NullSpace, gradient: Array, out: Array) -> None:
    """out = Z^T H^-1 Z gradient: the move inside the span that a force `gradient` (nv,) causes."""
    span, y = space.span[0], space.scratch[1]
    basis = space.basis[span["first"] : span["last"]]
    for j in range(len(basis)):
        y[j] = inner_product(gradient, basis[j])
    forward_substitute(space.factor, span["coupled"], y)
    back_substitute(space.factor, span["coupled"], y)
    softness = 1.0 / span["damping"]
    fill(out, 0.0)
    for j in range(len(basis)):
        add_scaled(y[j] if j < span["coupled"] else softness * y[j], basis[j], out)
