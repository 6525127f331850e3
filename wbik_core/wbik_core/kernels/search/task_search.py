"""Search for a configuration of the whole robot that meets a list of tasks and constraints.

Priorities decide only what to give up when not everything can be met, so this search has none. It is
Levenberg-Marquardt on all the rows, whose steps are several times cheaper than prioritized ones.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.clock import now
from wbik_core.kernels._numba.jit import Handle, inline, inner, kernel
from wbik_core.kernels._numba.simd import inner_product
from wbik_core.kernels._numba.view import view
from wbik_core.kernels.hierarchy.correction import evaluate_tasks
from wbik_core.kernels.hierarchy.problem import Problem
from wbik_core.kernels.math.kinematics import integrate, place
from wbik_core.kernels.math.linear import copy
from wbik_core.kernels.rows.table import RowTable
from wbik_core.kernels.search.levenberg_marquardt import (
    OUT_OF_STEPS,
    SOLVED,
    STALLED,
    LeastSquares,
    descend,
    least_squares_shapes,
    projected_step,
    random_position,
    uniform,
    with_restarts,
)

MET, MISSED, OUT_OF_TIME, NOT_FINITE = range(4)

DAMPING, LEAST_DAMPING = 0.05, 1e-10
SPREAD = 0.7  # restarts keep to this middle share of each range: a joint that starts near a stop often ends on it
RETRIES = 3  # restarts of one limb that may bring nothing before all joints start afresh
DEEPEST = 6  # violated rows of a constraint that one step takes; links that overlap can make hundreds
OVERSHOOT = 1e-3  # metres beyond its margin that a pair is pushed, so that it gets there in a few steps

PROGRESS = np.dtype(
    [
        ("outcome", "i8"),
        ("steps", "i8"),
        ("rows", "i8"),  # of the least-squares problem
        ("worst", "i8"),  # the task that misses by most; -1 if all are within tolerance
        ("least", "f8"),  # the least cost of all, of this attempt, and of the attempts since all joints restarted
        ("attempt_least", "f8"),
        ("round_least", "f8"),
        ("fruitless", "i8"),  # attempts since `round_least` last fell
    ],
    align=True,
)


class TaskWork(NamedTuple):
    """Preallocated arrays for one search. The caller fills `tolerances` and `mobility`, and reads the best."""

    length: float  # the metres of error that count as one radian
    system: LeastSquares
    progress: Array  # (1,) of PROGRESS
    mobility: Array  # (nv,): a step is the shortest in the norm |step / mobility|
    tolerances: Array  # (tasks, 2) linear, angular; infinity leaves that part out of the search
    errors: Array  # (tasks, 2)
    best_errors: Array  # (tasks, 2)
    best: Array  # (nq,)
    positions: Array  # (nv,) the entries of q that the system's bounds are for


def new_task_work(length: float, tasks: int, rows: int, nq: int, nv: int) -> TaskWork:
    system = LeastSquares(*map(np.zeros, least_squares_shapes(nv, nv, rows)))
    arrays = [np.zeros(shape) for shape in ((tasks, 2), (tasks, 2), (tasks, 2), (nq,), (nv,))]
    return TaskWork(length, system, np.zeros(1, PROGRESS), np.ones(nv), *arrays)


@kernel
def work_handle(work: TaskWork) -> Handle[TaskWork]:
    return Handle(work)


@inner
def _add_row(p: Problem, work: TaskWork, row: int, error: float, unit: float) -> None:
    """Append a row to the system, scaled by `unit` and the mobility, and without what is locked."""
    size = work.progress[0]["rows"]
    work.system.residual[size] = unit * error
    for j in range(len(p.dofs)):
        work.system.columns[j, size] = 0.0 if p.dofs[j]["locked"] else unit * work.mobility[j] * p.rows.jacobian[row, j]
    work.progress[0]["rows"] += 1


@inner
def _deepest_row(task: Any, rows: RowTable) -> tuple[int, float]:
    """A one-sided task's most violated row and its error; -1 and 0 if none is violated."""
    deepest, depth = -1, 0.0
    for row in range(task["start"], task["stop"]):
        if rows.error[row] > depth and rows.info[row]["weight"] > 0.0:
            deepest, depth = row, rows.error[row]
    return deepest, depth


@inner
def _add_inequality(p: Problem, work: TaskWork, index: int) -> float:
    """Add a constraint's most violated rows, each aimed a little inside. Returns by how much it misses.

    Collision rows are in metres. The unit of other rows is not known, so they are scaled by their Jacobians.
    """
    task, miss = p.tasks[index], 0.0
    work.errors[index, 0] = _deepest_row(task, p.rows)[1]
    for _ in range(DEEPEST if work.errors[index, 0] > work.tolerances[index, 0] else 0):
        row, depth = _deepest_row(task, p.rows)
        if row < 0:
            break
        unit, beyond = 1.0 / work.length, OVERSHOOT
        if not task["tables"]:
            slope = max(math.sqrt(inner_product(p.rows.jacobian[row], p.rows.jacobian[row])), 1e-9)
            unit, beyond = 1.0 / slope, min(OVERSHOOT * slope, 0.9 * depth)
        _add_row(p, work, row, depth + beyond, unit)
        p.rows.error[row], miss = 0.0, max(miss, unit * depth)
    return miss


@inner
def _add_task(p: Problem, work: TaskWork, index: int) -> float:
    """Add a task's rows, a one-sided one only while it is violated. Returns by how much it misses."""
    task, rows, miss = p.tasks[index], p.rows, 0.0
    for part in range(2):
        first, last = (task["start"], task["split"]) if part == 0 else (task["split"], task["stop"])
        unit, squared = 1.0 / work.length if part == 0 else 1.0, 0.0
        for row in range(first, last):
            if rows.info[row]["weight"] > 0.0 and (rows.error[row] > 0.0 or not rows.info[row]["one_sided"]):
                squared += rows.error[row] ** 2
                if work.tolerances[index, part] < math.inf:
                    _add_row(p, work, row, rows.error[row], unit)
        error = work.errors[index, part] = math.sqrt(squared)
        miss += unit * error if error > work.tolerances[index, part] else 0.0
    return miss


@inner
def _linearize(search: Any) -> tuple[bool, float]:
    """Clamp `p.q` to the limits, fill the system there, and keep the best point so far."""
    p, work = search[0], search[1]
    progress, count = work.progress[0], p.levels[p.state[0]["levels"] - 1]["stop"] if p.state[0]["levels"] else 0
    for j, dof in enumerate(p.dofs):
        work.system.lower[j], work.system.upper[j] = dof["lower"], dof["upper"]
        if dof["position_index"] >= 0 and not dof["locked"]:
            work.positions[j] = min(max(p.q[dof["position_index"]], dof["lower"]), dof["upper"])
            p.q[dof["position_index"]] = work.positions[j]
    place(p.tree, p.q, p.at)
    if not evaluate_tasks(p, 0, count, True):
        progress["outcome"] = NOT_FINITE
        return True, 0.0
    progress["rows"], progress["worst"], most = 0, -1, 0.0
    for index in p.order[:count]:
        is_inequality = p.tasks[index]["constraint"] and p.tasks[index]["one_sided"]
        miss = _add_inequality(p, work, index) if is_inequality else _add_task(p, work, index)
        if miss > most:
            progress["worst"], most = index, miss
    cost = inner_product(work.system.residual[: progress["rows"]], work.system.residual)
    if progress["worst"] < 0 or cost < progress["least"] or progress["least"] == math.inf:
        progress["least"] = cost
        copy(p.q, work.best)
        for index in range(len(p.tasks)):
            copy(work.errors[index], work.best_errors[index])
    progress["attempt_least"] = min(progress["attempt_least"], cost)
    return progress["worst"] < 0, cost


@inline
def _move(search: Any, cost: float) -> None:
    p, work = search[0], search[1]
    projected_step(work.system, work.progress[0]["rows"], work.positions, DAMPING * cost + LEAST_DAMPING)
    for j in range(len(p.dofs)):
        work.system.step[j] *= work.mobility[j]
    integrate(p.tree.base, p.q, work.system.step, p.q)


@inner
def _restart(p: Problem, progress: Any, seed: Array, random_seed: int, attempt: int) -> None:
    """Give random positions to the joints that move the worst task, since usually one limb alone is stuck.

    After RETRIES such restarts without gain, all joints get them. The base stays.
    """
    task, gained = progress["worst"], progress["attempt_least"] < 0.9 * progress["round_least"]
    progress["fruitless"] = 0 if gained else progress["fruitless"] + 1
    if gained:
        progress["round_least"] = progress["attempt_least"]
    if progress["fruitless"] == RETRIES:
        progress["round_least"], progress["fruitless"], task = math.inf, 0, -1
        copy(seed, p.q)
    for j in range(p.tree.base, len(p.dofs)):
        dof, involved = p.dofs[j], task < 0
        for row in range(p.tasks[task]["start"], p.tasks[task]["stop"]):
            involved |= p.rows.jacobian[row, j] != 0.0
        if involved and not dof["locked"]:
            fraction, index = 0.5 + SPREAD * (uniform(random_seed, attempt, j) - 0.5), dof["position_index"]
            p.q[index] = random_position(fraction, dof["lower"], dof["upper"], seed[index])


@inline
def _attempt(search: Any, number: int) -> bool:
    p, work, seed, random_seed, most_steps = search
    progress = work.progress[0]
    if number:
        _restart(p, progress, seed, random_seed, number)
    progress["attempt_least"] = math.inf
    ending, steps = descend(_linearize, _move, search, most_steps - progress["steps"])
    progress["steps"] += steps
    if progress["outcome"] != NOT_FINITE:
        progress["outcome"] = MET if ending == SOLVED else OUT_OF_TIME if ending == OUT_OF_STEPS else MISSED
    return ending != STALLED


@inner
def run_search(
    p: Problem, work: TaskWork, seed: Array, random_seed: int, attempts: int, timeout: float, most_steps: int
) -> tuple[int, int, int]:
    """Descend from the seed (nq,), then restart. Returns how it ended, and the attempts and steps it took.

    `most_steps` ends it as `timeout` does, but always at the same point; -1 allows any number.
    """
    progress = work.progress[0]
    progress["outcome"], progress["steps"], progress["fruitless"] = MISSED, 0, 0
    progress["least"] = progress["round_least"] = math.inf
    copy(seed, p.q)
    made, late = with_restarts(_attempt, (p, work, seed, random_seed, most_steps), 0, attempts, now() + timeout)
    return OUT_OF_TIME if late else progress["outcome"], made, progress["steps"]


@kernel
def search_tasks(
    problem: Handle[Problem],
    work: Handle[TaskWork],
    seed: Array,
    random_seed: int,
    attempts: int,
    timeout: float,
    most_steps: int,
) -> tuple[int, int, int]:
    """`run_search`, for calls from Python."""
    return run_search(view(problem), view(work), seed, random_seed, attempts, timeout, most_steps)
