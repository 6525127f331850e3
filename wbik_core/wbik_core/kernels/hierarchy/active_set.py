"""Bring a level's unconstrained optimum inside its bounds, by a warm-started dual active set.

Every bound reads a . x >= b. With P the level's inverse Hessian (`apply_inverse`), the optimum is
x_free + sum of multiplier_i P a_i over the bounds that are active. A soft bound, which is a
one-sided row of this level, gives way by its multiplier over its weight.

Bounds are numbered: i for lower[i], nv + i for upper[i], and 2 nv + row for a one-sided row.
"""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels.hierarchy.nullspace import NullSpace, apply_inverse
from wbik_core.kernels.math.linear import back_substitute, copy, fill, forward_substitute, row_products
from wbik_core.kernels.rows.table import RowTable

# The levels above can pin so many bounds that one point is left, which rounding then misses. Every
# bound is eased by EASE to leave some room, and the answer is clipped.
EASE = 1e-10
SATISFIED = EASE + 1e-12
ROUNDING = 1e-9  # the most that may be clipped, since clipping disturbs the levels above
NEARLY = 1e-6  # an answer that is further outside than this is wrong
DEPENDENT = 1e-11
TOUCHING = 1e-9  # a back end's answer that is this near a bound has it active
NEVER, REUSE, ITERATE = range(3)  # it is not used; it only tries the last active bounds; it finds the new ones


class Region(NamedTuple):
    """The feasible set of a step: a box, and one-sided rows."""

    lower: Array  # (nv,)
    upper: Array  # (nv,)
    listed: Array  # (rows,): the one-sided rows in force, each as J x >= wanted
    counts: Array  # (2,): listed[:counts[0]] are hard, and listed[counts[0]:counts[1]] are soft
    products: Array  # (rows,) scratch: J x for each listed row


class ActiveSet(NamedTuple):
    """Preallocated arrays for the active bounds, their multipliers and the Cholesky factor of their Gram matrix."""

    members: Array  # (capacity,) bound numbers
    is_member: Array  # (bounds,)
    softness: Array  # (capacity,)
    multipliers: Array  # (capacity,)
    moves: Array  # (capacity, nv): P a
    gram: Array  # (capacity, capacity): a_i . P a_j, plus the softness on the diagonal
    factor: Array  # its Cholesky factor
    trial: Array  # (capacity,)
    normal: Array  # (nv,)
    remembered: Array  # (levels, capacity + 1): the last members of each level, ended by -1


def new_region(rows: int, nv: int) -> Region:
    return Region(np.zeros(nv), np.zeros(nv), np.zeros(rows, np.int64), np.zeros(2, np.int64), np.zeros(rows))


def new_active_set(rows: int, nv: int, levels: int) -> ActiveSet:
    capacity = nv + min(rows, 128) + 1
    return ActiveSet(
        np.zeros(capacity, np.int64),
        np.zeros(2 * nv + rows, np.bool_),
        np.zeros(capacity),
        np.zeros(capacity),
        np.zeros((capacity, nv)),
        np.zeros((capacity, capacity)),
        np.zeros((capacity, capacity)),
        np.zeros(capacity),
        np.zeros(nv),
        np.full((levels, capacity + 1), -1),
    )


@inline
def _along(bound: int, jacobian: Array, x: Array) -> float:
    """a . x."""
    nv = len(x)
    if bound < nv:
        return x[bound]
    return -x[bound - nv] if bound < 2 * nv else inner_product(x, jacobian[bound - 2 * nv])


@inline
def _shortfall(bound: int, region: Region, rows: RowTable, x: Array) -> float:
    """b - a . x."""
    nv = len(x)
    if bound < 2 * nv:
        return region.lower[bound] - x[bound] if bound < nv else x[bound - nv] - region.upper[bound - nv]
    return rows.info[bound - 2 * nv]["wanted"] - inner_product(x, rows.jacobian[bound - 2 * nv])


@inner
def worst_bound(region: Region, rows: RowTable, listed: int, skip: Array, x: Array) -> tuple[int, float]:
    """The bound that x falls furthest short of, and by how much, among the box and listed[:listed]."""
    nv, worst, most = len(x), -1, SATISFIED
    for i in range(nv):
        below, above = region.lower[i] - x[i], x[i] - region.upper[i]
        if below > most and not skip[i]:
            worst, most = i, below
        if above > most and not skip[nv + i]:
            worst, most = nv + i, above
    products = region.products[:listed]
    row_products(rows.jacobian, region.listed, 0, x, products)
    for k in range(len(products)):
        row = region.listed[k]
        shortfall = rows.info[row]["wanted"] - products[k]
        if shortfall > most and not skip[2 * nv + row]:
            worst, most = 2 * nv + row, shortfall
    return worst, most


@inner
def _stage(bound: int, size: int, space: NullSpace, region: Region, rows: RowTable, active: ActiveSet) -> bool:
    """Write a bound into the slot after the members. False if it is not in force."""
    nv, softness = len(region.lower), 0.0
    if bound < 2 * nv:
        if math.isinf(region.lower[bound] if bound < nv else region.upper[bound - nv]):
            return False
        fill(active.normal, 0.0)
        active.normal[bound % nv] = 1.0 if bound < nv else -1.0
    else:
        place = 0
        while place < region.counts[1] and region.listed[place] != bound - 2 * nv:
            place += 1
        if place == region.counts[1]:
            return False
        softness = 1.0 / rows.info[bound - 2 * nv]["weight"] if place >= region.counts[0] else 0.0
        copy(rows.jacobian[bound - 2 * nv], active.normal)
    active.members[size], active.softness[size], active.multipliers[size] = bound, softness, 0.0
    apply_inverse(space, active.normal, active.moves[size])
    for i in range(size + 1):
        active.gram[size, i] = _along(active.members[i], rows.jacobian, active.moves[size])
    active.gram[size, size] += softness
    return True


@inner
def _factor_row(gram: Array, factor: Array, i: int) -> bool:
    """Extend the factor by row i. False if that bound depends on those before it."""
    row = factor[i, :i]
    copy(gram[i, :i], row)
    forward_substitute(factor, i, row)
    pivot = gram[i, i] - inner_product(row, row)
    factor[i, i] = 1.0 / math.sqrt(max(pivot, 1e-300))
    return pivot > DEPENDENT * gram[i, i] and pivot > 1e-18


@inner
def _remove(active: ActiveSet, index: int, slots: int) -> None:
    """Close the gap at `index` among the first `slots` slots."""
    active.is_member[active.members[index]] = False
    for i in range(index, slots - 1):
        active.members[i], active.softness[i] = active.members[i + 1], active.softness[i + 1]
        active.multipliers[i] = active.multipliers[i + 1]
        copy(active.moves[i + 1], active.moves[i])
        for j in range(i + 1):
            active.gram[i, j] = active.gram[i + 1, j + (j >= index)]
        _factor_row(active.gram, active.factor, i)


@inner
def _advance(active: ActiveSet, size: int, longest: float, x: Array) -> tuple[int, float]:
    """Move the multipliers by up to `longest` times `trial`, stopping where one reaches zero; x follows.

    Returns which one did, or -1, and how far they went.
    """
    blocking, length = -1, longest
    for i in range(size):
        if active.trial[i] < 0.0 and active.multipliers[i] < -length * active.trial[i]:
            blocking, length = i, -active.multipliers[i] / active.trial[i]
    if length < math.inf:
        for i in range(size):
            active.multipliers[i] = max(active.multipliers[i] + length * active.trial[i], 0.0)
            add_scaled(length * active.trial[i], active.moves[i], x)
    return blocking, length


@inner
def _settle(active: ActiveSet, size: int, region: Region, rows: RowTable, x: Array) -> int:
    """Make the members hold exactly, dropping any that would have to pull. Returns how many stay."""
    while True:
        for i in range(size):
            allowed = EASE + active.softness[i] * active.multipliers[i]
            active.trial[i] = _shortfall(active.members[i], region, rows, x) - allowed
        forward_substitute(active.factor, size, active.trial)
        back_substitute(active.factor, size, active.trial)
        blocking, _ = _advance(active, size, 1.0, x)
        if blocking < 0:
            return size
        _remove(active, blocking, size)
        size -= 1


@inner
def _admit(active: ActiveSet, size: int, x: Array) -> tuple[int, bool]:
    """Make the staged bound a member, trading away members that it depends on. False if none can go."""
    while not _factor_row(active.gram, active.factor, size):
        for i in range(size):
            active.trial[i] = -active.factor[size, i]
        back_substitute(active.factor, size, active.trial)
        active.trial[size] = 1.0
        blocking, _ = _advance(active, size + 1, math.inf, x)
        if blocking < 0:
            return size, False
        _remove(active, blocking, size + 1)
        size -= 1
    active.is_member[active.members[size]] = True
    return size + 1, True


@inner
def project(
    space: NullSpace, region: Region, rows: RowTable, active: ActiveSet, level: int, iterate: bool, x: Array
) -> float:
    """Move x from the level's unconstrained optimum to its constrained one.

    Returns how far that is outside the hard bounds, or infinity if it fails.
    Unless it may `iterate`, it fails if the optimum needs a bound that was not active last time.
    """
    remembered, size, done = active.remembered[level], 0, False
    for bound in remembered:
        if bound < 0:
            break
        if _stage(bound, size, space, region, rows, active) and _factor_row(active.gram, active.factor, size):
            active.is_member[bound] = True
            size += 1
    for _ in range(4 * len(active.members)):
        size = _settle(active, size, region, rows, x)
        bound, shortfall = worst_bound(region, rows, region.counts[1], active.is_member, x)
        admitted = False
        if bound >= 0 and iterate and size + 1 < len(active.members):
            _stage(bound, size, space, region, rows, active)
            size, admitted = _admit(active, size, x)
        if not admitted:
            done = bound < 0 or (iterate and shortfall < NEARLY)
            break
    size = _settle(active, size, region, rows, x)  # once more, to take out the rounding of the first
    for i in range(size):
        remembered[i] = active.members[i]
        active.is_member[active.members[i]] = False
    remembered[size if done else 0] = -1
    return worst_bound(region, rows, region.counts[0], active.is_member, x)[1] if done else math.inf


@inner
def remember_active(region: Region, rows: RowTable, remembered: Array, x: Array) -> None:
    """Note the bounds that are active at a back end's answer x, as the next warm start."""
    nv, size = len(x), 0
    for i in range(2 * nv + region.counts[1]):
        bound = i if i < 2 * nv else 2 * nv + region.listed[i - 2 * nv]
        if size + 2 < len(remembered) and _shortfall(bound, region, rows, x) > -TOUCHING:
            remembered[size] = bound
            size += 1
    remembered[size] = -1


@inner
def pull_inside(region: Region, rows: RowTable, skip: Array, x: Array, goal: Array) -> None:
    """Draw `goal` back towards x, which is inside the hard bounds, until it is too, but for ROUNDING."""
    for _ in range(len(x)):
        bound, outside = worst_bound(region, rows, region.counts[0], skip, goal)
        if outside <= ROUNDING:
            break
        inside = _shortfall(bound, region, rows, x)
        share = max(0.5 * ROUNDING - inside, 0.0) / (outside - inside)
        for i in range(len(x)):
            goal[i] = x[i] + share * (goal[i] - x[i])
