"""Search for a configuration of the whole robot that meets all of a list of tasks.

Priorities decide only what to give up when not everything can be had, so this search has none. It is
the pose search's Levenberg-Marquardt on the tasks' rows, whose steps are several times cheaper.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.clock import now
from wbik_core.kernels._numba.jit import Handle, inline, inner, kernel
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels._numba.view import view
from wbik_core.kernels.hierarchy.correction import evaluate_tasks
from wbik_core.kernels.hierarchy.problem import Problem
from wbik_core.kernels.math.kinematics import integrate, place
from wbik_core.kernels.math.linear import back_substitute, cholesky, copy, fill, forward_substitute
from wbik_core.kernels.rows.task_rows import COLLISION, Rows
from wbik_core.kernels.search.chain_search import random_position, uniform
from wbik_core.kernels.search.descent import GAIN, PATIENCE

MET, MISSED, OUT_OF_TIME, NOT_FINITE = range(4)

DAMPING, LEAST_DAMPING = 0.05, 1e-10
SPREAD = 0.7  # restarts keep to this middle share of each range: a joint that starts near a stop often ends on it
RETRIES = 3  # restarts of one limb that may bring nothing before all joints start afresh
DEEPEST = 6  # pairs of shapes that one step pushes apart; links that overlap can make hundreds
OVERSHOOT = 1e-3  # metres beyond its margin that a pair is pushed, so that it gets there in a few steps


class System(NamedTuple):
    """The search's arrays. The caller fills `tolerances` and `mobility`, and reads `best` and `best_errors`."""

    length: float  # the metres of error that count as one radian
    tolerances: Array  # (tasks, 2) linear, angular; infinity leaves that part out of the search
    errors: Array  # (tasks, 2)
    best_errors: Array  # (tasks, 2)
    best: Array  # (nq,)
    jacobian: Array  # (rows, nv), scaled so that the units compare
    residual: Array  # (rows,)
    gram: Array  # (rows, rows)
    step: Array  # (nv,)
    mobility: Array  # (nv,): a step is the shortest in the norm |step / mobility|


def new_system(length: float, tasks: int, rows: int, nq: int, nv: int) -> System:
    shapes = (tasks, 2), (tasks, 2), (tasks, 2), (nq,), (rows, nv), (rows,), (rows, rows), (nv,)
    return System(length, *(np.zeros(shape) for shape in shapes), mobility=np.ones(nv))  # type: ignore[misc]


@kernel
def system_handle(system: System) -> Handle[System]:
    return Handle(system)


@inner
def _gather_pairs(task: Any, rows: Rows, system: System, size: int) -> int:
    """Add the rows of the pairs that are deepest inside their margins. Returns the system's new size."""
    for _ in range(DEEPEST):
        deepest = task["start"]
        for row in range(task["start"], task["stop"]):
            deepest = row if rows.error[row] > rows.error[deepest] else deepest
        if rows.error[deepest] <= 0.0:
            break
        system.residual[size] = (rows.error[deepest] + OVERSHOOT) / system.length
        for j in range(len(system.step)):
            system.jacobian[size, j] = rows.jacobian[deepest, j] / system.length
        rows.error[deepest] = 0.0
        size += 1
    return size


@inline
def _gather_task(task: Any, index: int, rows: Rows, system: System, size: int) -> tuple[int, float]:
    """Add a task's rows, a one-sided one only while it does not hold. Returns the new size, and the task's miss."""
    miss = 0.0
    for part in range(2):
        first, last = (task["start"], task["split"]) if part == 0 else (task["split"], task["stop"])
        unit, squared = 1.0 / system.length if part == 0 else 1.0, 0.0
        for row in range(first, last):
            if rows.info[row]["weight"] > 0.0 and (rows.error[row] > 0.0 or not rows.info[row]["one_sided"]):
                squared += rows.error[row] ** 2
                if system.tolerances[index, part] < math.inf:
                    system.residual[size] = unit * rows.error[row]
                    for j in range(len(system.step)):
                        system.jacobian[size, j] = unit * rows.jacobian[row, j]
                    size += 1
        error = system.errors[index, part] = math.sqrt(squared)
        miss += unit * error if error > system.tolerances[index, part] else 0.0
    return size, miss


@inner
def _gather(tasks: Array, order: Array, rows: Rows, system: System) -> tuple[int, int]:
    """Fill the system from the rows of tasks[order].

    Returns the system's size, and the task that misses by most, or -1 if all are within tolerance.
    """
    size, worst, most = 0, -1, 0.0
    for index in order:
        task, miss = tasks[index], 0.0
        if task["kind"] == COLLISION:
            error = system.errors[index, 0] = max(task["numbers"][2], 0.0)
            if error > system.tolerances[index, 0]:
                size, miss = _gather_pairs(task, rows, system, size), error / system.length
        else:
            size, miss = _gather_task(task, index, rows, system, size)
        if miss > most:
            worst, most = index, miss
    return size, worst


@inner
def _step(dofs: Array, q: Array, system: System, size: int, damping: float) -> None:
    """`system.step` = J^T (J J^T + damping I)^-1 residual, without what is locked or pulled into a stop."""
    jacobian, y = system.jacobian, system.residual
    for j in range(len(dofs)):
        dof, pull, position = dofs[j], 0.0, q[dofs[j]["position_index"]]
        for i in range(size if system.mobility[j] != 1.0 else 0):
            jacobian[i, j] *= system.mobility[j]
        if dof["locked"] or not dof["lower"] < position < dof["upper"]:
            for i in range(size):
                pull += y[i] * jacobian[i, j]
            if dof["locked"] or (position <= dof["lower"] and pull < 0.0) or (position >= dof["upper"] and pull > 0.0):
                for i in range(size):
                    jacobian[i, j] = 0.0
    for i in range(size):
        for k in range(i + 1):
            system.gram[i, k] = inner_product(jacobian[i], jacobian[k])
        system.gram[i, i] += damping
    cholesky(system.gram, size)
    forward_substitute(system.gram, size, y)
    back_substitute(system.gram, size, y)
    fill(system.step, 0.0)
    for i in range(size):
        add_scaled(y[i], jacobian[i], system.step)
    for j in range(len(dofs)):
        system.step[j] *= system.mobility[j]


@inner
def _scatter(p: Problem, task: int, seed: Array, random_seed: int, attempt: int) -> None:
    """Give new random positions to the joints that move one task, or with -1 to all. The base stays."""
    for j in range(p.tree.base, len(p.dofs)):
        dof, involved = p.dofs[j], task < 0
        for row in range(p.tasks[task]["start"], p.tasks[task]["stop"]):
            involved |= p.rows.jacobian[row, j] != 0.0
        if involved and not dof["locked"]:
            fraction, index = 0.5 + SPREAD * (uniform(random_seed, attempt, j) - 0.5), dof["position_index"]
            p.q[index] = random_position(fraction, dof["lower"], dof["upper"], seed[index])


@kernel
def search_tasks(
    problem: Handle[Problem],
    arrays: Handle[System],
    seed: Array,
    random_seed: int,
    attempts: int,
    timeout: float,
    most_steps: int,
) -> tuple[int, int, int]:
    """Descend from the seed (nq,), then restart. Returns how it ended, and the attempts and steps it took.

    `most_steps` ends it as `timeout` does, but always at the same point; -1 allows any number.
    """
    p, system = view(problem), view(arrays)
    count = p.levels[p.state[0]["levels"] - 1]["stop"] if p.state[0]["levels"] else 0
    deadline, least, attempt, steps = now() + timeout, math.inf, 1, 0
    attempt_best, idle, round_best, fruitless = math.inf, 0, math.inf, 0
    copy(seed, p.q)
    while True:
        for dof in p.dofs:
            if dof["position_index"] >= 0 and not dof["locked"]:
                p.q[dof["position_index"]] = min(max(p.q[dof["position_index"]], dof["lower"]), dof["upper"])
        place(p.tree, p.q, p.at)
        if not evaluate_tasks(p, 0, count, True):
            return NOT_FINITE, attempt, steps
        size, worst = _gather(p.tasks, p.order[:count], p.rows, system)
        cost = inner_product(system.residual[:size], system.residual)
        if worst < 0 or cost < least or steps == 0:
            least = cost
            copy(p.q, system.best)
            for index in range(len(p.tasks)):
                copy(system.errors[index], system.best_errors[index])
        if worst < 0:
            return MET, attempt, steps
        attempt_best, idle = (cost, 0) if cost < GAIN * attempt_best else (attempt_best, idle + 1)
        if steps == most_steps:
            return OUT_OF_TIME, attempt, steps
        if idle < PATIENCE:
            _step(p.dofs, p.q, system, size, DAMPING * cost + LEAST_DAMPING)
            integrate(p.tree.base, p.q, system.step, p.q)
            steps += 1
        elif attempt >= attempts:
            return MISSED, attempt, steps
        elif now() > deadline:
            return OUT_OF_TIME, attempt, steps
        else:  # usually one limb is stuck and the others are right, so only that one starts again
            round_best, fruitless = (
                (attempt_best, 0) if attempt_best < 0.9 * round_best else (round_best, fruitless + 1)
            )
            if fruitless == RETRIES:
                round_best, fruitless, worst = math.inf, 0, -1
                copy(seed, p.q)
            _scatter(p, worst, seed, random_seed, attempt)
            attempt_best, idle, attempt = math.inf, 0, attempt + 1
