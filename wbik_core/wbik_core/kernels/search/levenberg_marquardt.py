"""Levenberg-Marquardt inside a box, with repeatable random restarts. The chain's and the tasks' searches both use it.

The two loops take functions as arguments, and are compiled for each. `search` is any tuple that those functions read.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.clock import now
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels._numba.simd import inner_product
from wbik_core.kernels.math.linear import (
    add_combination,
    back_substitute,
    cholesky,
    fill,
    forward_substitute,
    row_products,
)
from wbik_core.kernels.math.six_rows import solve_six_rows

GAIN, PATIENCE = 0.8, 3  # a descent stalls after PATIENCE steps that leave the cost above GAIN times its best
SOLVED, STALLED, OUT_OF_STEPS = range(3)  # how a descent ends


class LeastSquares(NamedTuple):
    """Preallocated arrays for the linearized problem J step = residual, in n variables."""

    lower: Array  # (n,) bounds of the variables
    upper: Array
    residual: Array  # (rows,)
    columns: Array  # (n or more, rows): J^T
    gram: Array  # (rows, rows)
    dual: Array  # (rows,)
    step: Array  # (n,)


def least_squares_shapes(variables: int, columns: int, rows: int) -> tuple[Any, ...]:
    return variables, variables, rows, (columns, rows), (rows, rows), rows, variables


@inner
def damped_step(system: LeastSquares, rows: int, damping: float) -> None:
    """`step` = J^T (J J^T + damping I)^-1 residual over the first `rows`; `gram` = that matrix's Cholesky factor."""
    for i in range(rows):
        system.dual[i] = system.residual[i]
        fill(system.gram[i, :i], 0.0)
        system.gram[i, i] = damping
        add_combination(system.columns, None, 0, system.columns[: len(system.step), i], system.gram[i, : i + 1])
    cholesky(system.gram, rows)
    forward_substitute(system.gram, rows, system.dual)
    back_substitute(system.gram, rows, system.dual)
    row_products(system.columns, None, 0, system.dual[:rows], system.step)


@inline
def is_blocked(system: LeastSquares, x: Array, j: int, motion: float) -> bool:
    """Whether variable j is on a bound, and `motion` would take it outside."""
    return (x[j] <= system.lower[j] and motion < 0.0) or (x[j] >= system.upper[j] and motion > 0.0)


@inner
def projected_step(system: LeastSquares, rows: int, x: Array, damping: float) -> None:
    """`damped_step` without the variables that the gradient holds on their bounds."""
    for j in range(len(system.step)):
        on_bound = not system.lower[j] < x[j] < system.upper[j]
        if on_bound and is_blocked(system, x, j, inner_product(system.residual[:rows], system.columns[j])):
            fill(system.columns[j, :rows], 0.0)
    damped_step(system, rows, damping)


@inner
def active_set_step(system: LeastSquares, x: Array, damping: float) -> None:
    """`damped_step`, solved again without the variables that it would take outside their bounds."""
    blocked = True
    while blocked:
        if len(system.residual) == 6:
            solve_six_rows(system.columns, system.residual, damping, system.step)
        else:
            damped_step(system, len(system.residual), damping)
        blocked = False
        for j in range(len(system.step)):
            if is_blocked(system, x, j, system.step[j]):
                fill(system.columns[j], 0.0)
                blocked = True


@inline
def descend(
    linearize: Callable[[Any], tuple[bool, float]], move: Callable[[Any, float], None], search: Any, most_steps: int
) -> tuple[int, int]:
    """Take steps until the problem is solved or progress stops. Returns how it ended, and the number of steps.

    `linearize` tells whether the present point is a solution, and its cost. `move` takes a step, damped by that cost.
    Steps are taken even when they raise the cost, which often crosses a ridge.
    """
    least, idle, steps = math.inf, 0, 0
    while True:
        solved, cost = linearize(search)
        least, idle = (cost, 0) if cost < GAIN * least else (least, idle + 1)
        if solved or steps == most_steps or idle == PATIENCE:
            return SOLVED if solved else OUT_OF_STEPS if steps == most_steps else STALLED, steps
        move(search, cost)
        steps += 1


@inline
def with_restarts(
    attempt: Callable[[Any, int], bool], search: Any, first: int, most: int, deadline: float
) -> tuple[int, bool]:
    """Make the attempts from number `first` on, until one returns True. The first is made whatever the time.

    Returns the number of the next attempt, and whether the time ran out.
    """
    count = first
    while True:
        done, count = attempt(search, count), count + 1
        if done or count >= most:
            return count, False
        if now() > deadline:
            return count, True


@inline
def uniform(random_seed: int, attempt: int, index: int) -> float:
    """A number in [0, 1) that depends on the arguments alone: SplitMix64's mixing of a counter."""
    z = np.uint64((random_seed << 40) + (attempt << 10) + index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(z >> np.uint64(11)) * 2.0**-53


@inline
def random_position(fraction: float, lower: float, upper: float, seed: float) -> float:
    """The point `fraction` along a joint's range, or along the turn around the seed if it has no ends."""
    if upper - lower == math.inf:
        lower, upper = max(lower, min(seed, upper) - math.pi), min(upper, max(seed, lower) + math.pi)
    return min(lower + fraction * (upper - lower), upper)
