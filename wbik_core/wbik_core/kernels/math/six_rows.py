"""Damped least squares for exactly six rows, in 3x3 blocks that stay in registers."""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.math.rotations import ZERO, Rot, Vec, add, dot, load, multiply, rotate, scale, sub, transpose


@inline
def _add_outer(m: Rot, a: Vec, b: Vec) -> Rot:
    """M + a b^T."""
    return (add(m[0], scale(a[0], b)), add(m[1], scale(a[1], b)), add(m[2], scale(a[2], b)))


@inline
def _inverse_factor(m: Rot) -> Rot:
    """L^-1 for the lower triangular L with L L^T = M."""
    r0 = 1.0 / math.sqrt(m[0][0])
    l10, l20 = m[1][0] * r0, m[2][0] * r0
    r1 = 1.0 / math.sqrt(m[1][1] - l10 * l10)
    l21 = (m[2][1] - l20 * l10) * r1
    r2 = 1.0 / math.sqrt(m[2][2] - l20 * l20 - l21 * l21)
    return ((r0, 0.0, 0.0), (-l10 * r0 * r1, r1, 0.0), ((l21 * l10 * r1 - l20) * r0 * r2, -l21 * r1 * r2, r2))


@inner
def solve_six_rows(columns: Array, residual: Array, damping: float, step: Array) -> None:
    """step (n,) = J^T (J J^T + damping I)^-1 residual, where columns[:n] is J^T.

    With J J^T + damping I = [[A, B^T], [B, D]], its Cholesky factor is [[L, 0], [C, M]], where
    L L^T = A, C = B L^-T and M M^T = D - C C^T.
    """
    a = d = ((damping, 0.0, 0.0), (0.0, damping, 0.0), (0.0, 0.0, damping))
    b = (ZERO, ZERO, ZERO)
    for j in range(len(step)):
        top, bottom = load(columns[j], 0), load(columns[j], 3)
        a, b, d = _add_outer(a, top, top), _add_outer(b, bottom, top), _add_outer(d, bottom, bottom)
    l_inverse = _inverse_factor(a)
    c = multiply(b, transpose(l_inverse))
    taken = multiply(c, transpose(c))
    m_inverse = _inverse_factor((sub(d[0], taken[0]), sub(d[1], taken[1]), sub(d[2], taken[2])))
    halfway = rotate(l_inverse, load(residual, 0))
    lower = rotate(transpose(m_inverse), rotate(m_inverse, sub(load(residual, 3), rotate(c, halfway))))
    upper = rotate(transpose(l_inverse), sub(halfway, rotate(transpose(c), lower)))
    for j in range(len(step)):
        step[j] = dot(load(columns[j], 0), upper) + dot(load(columns[j], 3), lower)
