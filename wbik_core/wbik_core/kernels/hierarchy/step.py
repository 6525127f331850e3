"""One prioritized step, in one compiled call."""

import math
from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import Handle, inner, kernel
from wbik_core.kernels._numba.simd import inner_product
from wbik_core.kernels._numba.view import view
from wbik_core.kernels.hierarchy.bounds import FULL_BOX, ROW_BRAKING, approach_step, step_bounds
from wbik_core.kernels.hierarchy.correction import evaluate_tasks, take_step
from wbik_core.kernels.hierarchy.damping import detect_oscillation
from wbik_core.kernels.hierarchy.levels import solve_levels
from wbik_core.kernels.hierarchy.pacing import idle_time
from wbik_core.kernels.hierarchy.problem import Problem
from wbik_core.kernels.hierarchy.report import AT_REST, FAILED, flag_limits, report_tasks
from wbik_core.kernels.math.kinematics import FLOATING, integrate, place
from wbik_core.kernels.math.linear import copy, is_finite
from wbik_core.kernels.rows.table import RowTable

BAD_CONFIGURATION = -1
INSIDE = 1e-8  # by which a constraint's boundary is moved in, to cover the easing of the bounds
STILL = 1e-7  # m or rad: a target that moves less in a step stands still
JUMP = 2.0  # strides: one that moves more has jumped


@inner
def _bound_one_sided(task: Any, rows: RowTable, dofs: Array, accelerated: bool) -> None:
    """Bound how fast each row may approach its edge, or must come back over it.

    The approach slows at the task's gain. Under acceleration limits it also slows in time to stop,
    with a small share of what the row's most effective joint can do, so that the other tasks hold.
    """
    for row in range(task["start"], task["stop"]):
        info, error, jacobian = rows.info[row], rows.error[row], rows.jacobian[row]
        wanted = min(
            task["gain"] * error + INSIDE * task["constraint"], task["max_step"][0 if row < task["split"] else 1]
        )
        if accelerated:
            change, rate = 0.0, 0.0
            for i in range(len(dofs)):
                if jacobian[i] != 0.0 and not dofs[i]["locked"]:
                    change = max(change, ROW_BRAKING * abs(jacobian[i]) * dofs[i]["max_change"])
                    rate += jacobian[i] * dofs[i]["previous"]
            stoppable = approach_step(abs(error), change)
            wanted = min(wanted, stoppable, max(rate, 0.0) + change) if error > 0.0 else max(wanted, -stoppable)
        info["before"], info["distance"], info["motion"] = error, error, 0.0
        info["closing"] = info["wanted"] = wanted


@inner
def _split_error(task: Any, rows: RowTable, state: Any) -> None:
    """Split what a task asks of this step into closing its error and following its target.

    Under acceleration limits the closing is slowed to brake in time, so the target's own motion has
    to be told apart: it is the velocity that was given, or else how far the error moved since the
    last step, unless that is a jump which no joint could follow.
    """
    shift = 0.0
    for row in range(task["start"], task["stop"]):
        shift = max(shift, abs(rows.error[row] - rows.info[row]["after"]) * (rows.info[row]["weight"] > 0.0))
    tracks = state["accelerated"] and task["ran"] and shift < JUMP * state["stride"]
    if shift > STILL or task["fed_forward"] or not task["ran"]:
        state["still"], state["idle"], task["best"] = 0, 0.0, math.inf
        state["tools_moved_last"] = task["places"]
    for half in range(2):
        first, last = (task["start"], task["split"]) if half == 0 else (task["split"], task["stop"])
        length = 0.0
        for row in range(first, last):
            info, error = rows.info[row], rows.error[row]
            info["before"], info["distance"], info["motion"] = error, error, 0.0
            if task["fed_forward"]:
                info["motion"] = state["dt"] * info["velocity"]
            elif tracks:
                info["distance"], info["motion"] = info["after"], task["gain"] * (error - info["after"])
            info["closing"] = task["gain"] * info["distance"]
            if info["weight"] > 0.0:
                length += (info["closing"] + info["motion"]) ** 2
        if length > task["max_step"][half] ** 2:
            share = task["max_step"][half] / math.sqrt(length)
            for info in rows.info[first:last]:
                info["closing"] *= share
                info["motion"] *= share


@inner
def advance(p: Problem, q: Array) -> bool:
    """Take one step from q: `p.q` is where it ends, and `vectors.total` is the step. False if it failed."""
    state = p.state[0]
    count = p.levels[state["levels"] - 1]["stop"] if state["levels"] else 0
    state["failed_task"], state["still"] = -1, 1
    copy(q, p.q)
    place(p.tree, q, p.at)
    if not evaluate_tasks(p, 0, count, True):
        return False
    for index in p.order[:count]:
        if p.tasks[index]["one_sided"]:
            _bound_one_sided(p.tasks[index], p.rows, p.dofs, state["accelerated"] != 0)
        else:
            _split_error(p.tasks[index], p.rows, state)
    step_bounds(p.dofs, q, p.boxes)
    top, failed = solve_levels(p)
    if failed >= 0:
        state["failed_task"] = p.order[p.levels[failed]["start"]] if p.levels[failed]["start"] < count else -1
        return False
    for index in p.order[: p.levels[top]["stop"] if top >= 0 else 0]:
        for row in range(p.tasks[index]["start"], p.tasks[index]["stop"]):
            p.rows.info[row]["predicted"] = p.rows.error[row] - inner_product(p.vectors.x, p.rows.jacobian[row])
    return take_step(p, q, top)


@inner
def _brake(p: Problem, q: Array) -> None:
    """The shortest step that the limits allow: none, unless the robot has to slow down or come back."""
    step_bounds(p.dofs, q, p.boxes)
    for i in range(len(p.dofs)):
        p.vectors.total[i] = min(max(0.0, p.boxes[FULL_BOX, 0, i]), p.boxes[FULL_BOX, 1, i])
    integrate(p.tree.base, q, p.vectors.total, p.q)


@kernel
def step(handle: Handle[Problem], q: Array, out: Array) -> int:
    """Step from q, and return the state of the whole, or BAD_CONFIGURATION.

    `out` becomes the new configuration (nq), the velocity (nv), the limit flags (nv) and each
    task's report (3 a task), in that order.
    """
    p = view(handle)
    nq, nv, taken = len(q), len(p.dofs), p.vectors.total
    if not is_finite(inner_product(q, q)) or (p.tree.base == FLOATING and inner_product(q[3:7], q[3:7]) < 1e-12):
        return BAD_CONFIGURATION
    solved = advance(p, q)
    if not solved:
        _brake(p, q)
    fastest, limited = 0.0, False
    for i in range(nv):
        dof = p.dofs[i]
        out[nq + i] = taken[i] / p.state[0]["dt"]
        fastest = max(fastest, abs(out[nq + i]))
        gain = abs(taken[i]) - abs(dof["previous"])
        limited |= abs(taken[i]) > 0.99 * dof["max_step"] or gain > 0.5 * dof["max_change"]
        index = dof["position_index"]
        if index >= 0:  # rounding must not leave a joint past its stop
            p.q[index] = min(max(p.q[index], min(dof["lower"], q[index])), max(dof["upper"], q[index]))
    copy(p.q, out)
    flag_limits(p.dofs, p.q, taken, out[nq + nv :])
    p.state[0]["idle"] += idle_time(p, taken)
    detect_oscillation(p, taken)
    state = report_tasks(p, fastest < AT_REST, limited, out[nq + 2 * nv :])
    return state if solved else FAILED
