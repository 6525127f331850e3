"""Second-order corrections of a step: of the top level, and of the inequality constraints.

Priorities hold to first order only: fast motion of a lower level moves the top one by the square of
the step. A correction solves the top level again at the new configuration, inside the same bounds.
It aims at the error that the linear step predicted, not at zero, or an unreachable level would shake.
"""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels.collision.pairs import went_too_far
from wbik_core.kernels.hierarchy.damping import LEAST, PER_RESIDUAL
from wbik_core.kernels.hierarchy.levels import begin, choose_rows, keep_achieved, optimize, take_trial
from wbik_core.kernels.hierarchy.nullspace import factor_hessian, split_basis
from wbik_core.kernels.hierarchy.problem import ERRORS, ERRORS_AND_JACOBIANS, Problem, ask_python
from wbik_core.kernels.math.kinematics import integrate, place
from wbik_core.kernels.math.linear import copy, fill, is_finite, row_products
from wbik_core.kernels.rows.registry import evaluate

CLOSE_ENOUGH = 5e-6
RETREATS = 6
RESTORATIONS = 4
VIOLATED = 1e-9  # a constraint's error may grow by this much in a step, for rounding
OVERSHOOT = 1.1  # of a violation, by which it is taken back, so that the remainder is on the right side
STUCK = 1e-4  # with more damping than this the top level is itself still far off, and no retreat helps


@inner
def evaluate_tasks(p: Problem, first: int, last: int, derive: bool) -> bool:
    """Evaluate the tasks order[first:last] at `p.q`. False, with `failed_task` set, if one is not finite."""
    state = p.state[0]
    for index in p.order[first:last]:
        evaluate(p.tree, p.at, p.q, p.tasks[index], p.rows, derive)
    if state["python_tasks"]:
        state["requested"][0], state["requested"][1] = first, last
        if not ask_python(state, ERRORS_AND_JACOBIANS if derive else ERRORS):
            return False
    for index in p.order[first:last]:
        task = p.tasks[index]
        error = p.rows.error[task["start"] : task["stop"]]
        if not is_finite(inner_product(error, error)):
            state["failed_task"] = index
            return False
    return True


@inner
def _drift(p: Problem) -> float:
    """Set what the chosen rows want to their distance from the prediction, and return its norm."""
    total = 0.0
    for row in p.space.chosen[: p.space.span[0]["rows"]]:
        info = p.rows.info[row]
        info["wanted"] = p.rows.error[row] - info["predicted"]
        total += info["wanted"] ** 2
    return math.sqrt(total)


@inner
def _shift_region(p: Problem, step: Array) -> None:
    """Measure the bounds from the end of `step`."""
    add_scaled(-1.0, step, p.region.lower)
    add_scaled(-1.0, step, p.region.upper)
    achieved = p.region.products[: p.region.counts[1]]
    row_products(p.rows.jacobian, p.region.listed, 0, step, achieved)
    for k in range(len(achieved)):
        info = p.rows.info[p.region.listed[k]]
        info["wanted"] = min(info["wanted"] - achieved[k], 0.0)


@inner
def _add_move(p: Problem, move: Array) -> None:
    add_scaled(1.0, move, p.vectors.total)
    _shift_region(p, move)


@inner
def _solve_correction(p: Problem, damping: float, slot: int) -> bool:
    """`vectors.x` = the optimum of the chosen and the listed rows. Call `begin` first."""
    split_basis(p.space, p.rows.jacobian, True)
    p.space.span[0]["damping"] = damping
    factor_hessian(p.space, p.rows.info, True)
    if not optimize(p, slot, 0.0, False):
        return False
    take_trial(p)
    return True


@inner
def _correct(p: Problem, level: int, drift: float, damping: float) -> bool:
    """Add one correction of the top level to `vectors.total`."""
    if not evaluate_tasks(p, p.levels[level]["start"], p.levels[level]["stop"], True):
        return False
    begin(p)
    keep_achieved(p, p.vectors.x)
    solved = _solve_correction(p, damping + 0.1 * drift, len(p.active.remembered) - 1)
    if solved:
        _add_move(p, p.vectors.x)
    return solved


@inner
def _violates(p: Problem, level: int) -> bool:
    """Whether the step has left an inequality of the level, or gone further outside one."""
    violated = False
    for index in p.order[p.levels[level]["start"] : p.levels[level]["stop"]]:
        for row in range(p.tasks[index]["start"], p.tasks[index]["stop"]):
            info = p.rows.info[row]
            violated |= info["weight"] > 0.0 and p.rows.error[row] > max(info["before"], 0.0) + VIOLATED
    return violated


@inner
def _restore(p: Problem, level: int) -> bool:
    """Add to `vectors.total` the shortest move that undoes the violations of the level, whose rows are listed first."""
    v, region = p.vectors, p.region
    if not evaluate_tasks(p, p.levels[level]["start"], p.levels[level]["stop"], True):
        return False
    listed = region.counts[1]
    region.counts[0] = region.counts[1] = 0
    choose_rows(p, level, True)
    for row in region.listed[: region.counts[1]]:
        excess = p.rows.error[row] - max(p.rows.info[row]["before"], 0.0)
        p.rows.info[row]["wanted"] = max(excess, OVERSHOOT * excess)
    begin(p)
    solved = _solve_correction(p, LEAST, len(p.active.remembered) - 2)
    region.counts[0] = region.counts[1] = listed
    if solved:
        _add_move(p, v.x)
    return solved


@inner
def _retreat(p: Problem, fallback: Array) -> None:
    """Go half of the way back to the step `fallback`. The region is convex, so the step stays inside it."""
    v = p.vectors
    for i in range(len(v.x)):
        v.x[i] = 0.5 * (fallback[i] - v.total[i])
    _add_move(p, v.x)


@inner
def _halve_the_rest(p: Problem, top: int) -> None:
    """After a retreat of the whole step, halve the top level's own step and what it was predicted to do."""
    v = p.vectors
    for i in range(len(v.top)):
        v.top[i] = 0.5 * (v.top[i] + v.least[i])
    for row in p.space.chosen[: p.space.span[0]["rows"] if top >= 0 else 0]:
        info = p.rows.info[row]
        info["predicted"] = 0.5 * (info["predicted"] + info["before"])


@inner
def _outruns_collision_rows(p: Problem, count: int) -> bool:
    """Whether the step is too long for the rows of a collision constraint among order[:count]."""
    outruns = False
    for index in p.order[:count]:
        outruns |= p.tasks[index]["tables"] != 0 and went_too_far(p.tasks[index], p.rows)
    return outruns


@inner
def take_step(p: Problem, q: Array, top: int) -> bool:
    """Move `p.q` to q plus the corrected step, `vectors.total`, and evaluate every task's error there."""
    v, state = p.vectors, p.state[0]
    tasks = p.levels[state["levels"] - 1]["stop"] if state["levels"] else 0
    copy(v.x, v.total)
    damping = LEAST
    _shift_region(p, v.x)
    fill(v.pull, 0.0)
    fill(p.space.joint_damping, 0.0)
    if top >= 0:
        for index in p.order[p.levels[top]["start"] : p.levels[top]["stop"]]:
            damping += PER_RESIDUAL * p.tasks[index]["residual"]
    corrections = retreats = cuts = restorations = 0
    while True:
        integrate(p.tree.base, q, v.total, p.q)
        place(p.tree, p.q, p.at)
        if not evaluate_tasks(p, 0, tasks, False):
            return False
        violated = state["inequalities"] >= 0 and _violates(p, state["inequalities"])
        if violated and restorations < RESTORATIONS and _restore(p, state["inequalities"]):
            restorations += 1
            continue
        if top >= 0:
            choose_rows(p, top, False)
        if cuts < RETREATS and (violated or (state["sudden"] and _outruns_collision_rows(p, tasks))):
            _retreat(p, v.least)
            _halve_the_rest(p, top)
            cuts, restorations = cuts + 1, min(restorations, RESTORATIONS - 2)
            continue
        drift = _drift(p) if top >= 0 and state["corrections"] else 0.0
        if drift < CLOSE_ENOUGH:
            return True
        if corrections < state["corrections"] and _correct(p, top, drift, damping):
            corrections += 1
        elif retreats < RETREATS and damping < STUCK and not state["accelerated"]:
            _retreat(p, v.top)
            corrections, retreats = state["corrections"] - 1, retreats + 1
        else:
            return True
