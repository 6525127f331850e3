"""Evaluate the tasks after a step, and take the curvature out of the top level.

Priorities hold to first order only: fast motion of a lower level moves the top one by the square of
the step. A correction solves the top level again at the new configuration, inside the same bounds.
It aims at the error that the linear step predicted, not at zero, or an unreachable level would shake.
"""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels.collision.pairs import collision_rows, went_too_far
from wbik_core.kernels.hierarchy.damping import LEAST, PER_RESIDUAL
from wbik_core.kernels.hierarchy.levels import begin, choose_rows, keep_achieved, optimize, take_trial
from wbik_core.kernels.hierarchy.nullspace import factor_hessian, split_basis
from wbik_core.kernels.hierarchy.problem import ERRORS, ERRORS_AND_JACOBIANS, Problem, ask_python
from wbik_core.kernels.math.kinematics import integrate, place
from wbik_core.kernels.math.linear import copy, fill, is_finite
from wbik_core.kernels.rows.evaluate import evaluate
from wbik_core.kernels.rows.task_rows import COLLISION, PYTHON

CLOSE_ENOUGH = 5e-6
RETREATS = 6
STUCK = 1e-4  # with more damping than this the top level is itself still far off, and no retreat helps


@inner
def evaluate_tasks(p: Problem, first: int, last: int, derive: bool) -> bool:
    """Evaluate the tasks order[first:last] at `p.q`. False, with `failed_task` set, if one is not finite."""
    state = p.state[0]
    if state["python_tasks"]:
        state["requested"][0], state["requested"][1] = first, last
        if not ask_python(state, ERRORS_AND_JACOBIANS if derive else ERRORS):
            return False
    for index in p.order[first:last]:
        task = p.tasks[index]
        if task["kind"] == COLLISION:
            collision_rows(p.tree, p.at, p.scene, task, p.rows, derive)
        elif task["kind"] != PYTHON:
            evaluate(p.tree, p.at, p.q, task, p.rows, derive)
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
    for row in p.region.listed[: p.region.counts[1]]:
        info = p.rows.info[row]
        info["wanted"] = min(info["wanted"] - inner_product(step, p.rows.jacobian[row]), 0.0)


@inner
def _correct(p: Problem, level: int, drift: float, damping: float) -> bool:
    """Add one correction to `vectors.total`."""
    v = p.vectors
    if not evaluate_tasks(p, p.levels[level]["start"], p.levels[level]["stop"], True):
        return False
    begin(p)
    keep_achieved(p, v.x)
    split_basis(p.space, p.rows.jacobian, True)
    p.space.span[0]["damping"] = damping + 0.1 * drift
    factor_hessian(p.space, p.rows.info, True)
    if not optimize(p, len(p.active.remembered) - 1, 0.0, False):
        return False
    take_trial(p)
    add_scaled(1.0, v.x, v.total)
    _shift_region(p, v.x)
    return True


@inner
def _retreat(p: Problem, haven: Array) -> None:
    """Go half of the way back to the step `haven`. The region is convex, so the step stays inside it."""
    v = p.vectors
    for i in range(len(v.x)):
        v.x[i] = 0.5 * (haven[i] - v.total[i])
    add_scaled(1.0, v.x, v.total)
    _shift_region(p, v.x)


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
def take_step(p: Problem, q: Array, top: int) -> bool:
    """Move `p.q` to q plus the corrected step, `vectors.total`, and evaluate every task's error there."""
    v, state = p.vectors, p.state[0]
    tasks = p.levels[state["levels"] - 1]["stop"] if state["levels"] else 0
    copy(v.x, v.total)
    damping = LEAST
    if top >= 0:
        choose_rows(p, top, False)
        _shift_region(p, v.x)
        fill(v.pull, 0.0)
        fill(p.space.joint_damping, 0.0)
        for index in p.order[p.levels[top]["start"] : p.levels[top]["stop"]]:
            damping += PER_RESIDUAL * p.tasks[index]["residual"]
    watched = state["collision"] >= 0 and state["sudden"] != 0
    corrections = retreats = cuts = 0
    while True:
        integrate(p.tree.base, q, v.total, p.q)
        place(p.tree, p.q, p.at)
        if not evaluate_tasks(p, 0, tasks, False):
            return False
        if watched and cuts < RETREATS and went_too_far(p.scene, p.tasks[state["collision"]], p.rows):
            _retreat(p, v.least)
            _halve_the_rest(p, top)
            cuts += 1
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
