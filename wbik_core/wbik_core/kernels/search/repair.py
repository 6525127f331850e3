"""The chain's search under constraints: a solution that violates one is repaired by the tasks' search, or passed over.

The problem's first tasks are the chain's tips, as frame tasks.
"""

import math
from typing import NamedTuple

from wbik_core.arrays import Array
from wbik_core.kernels._numba.clock import now
from wbik_core.kernels._numba.jit import Handle, inner, kernel
from wbik_core.kernels._numba.view import view
from wbik_core.kernels.hierarchy.problem import Problem
from wbik_core.kernels.math.kinematics import joint_start
from wbik_core.kernels.math.linear import copy
from wbik_core.kernels.math.rotations import compose, load_pose, store_pose
from wbik_core.kernels.search.chain_search import (
    ATTEMPTS,
    ITERATIONS,
    SOLVED,
    TIMED_OUT,
    Outcome,
    SearchWorkspace,
    answer,
    is_valid,
    measure,
    outcome,
)
from wbik_core.kernels.search.task_search import MET, NOT_FINITE, TaskWork, run_search


class RepairWork(NamedTuple):
    """Preallocated arrays for one query at a time."""

    turns: Array  # (tips, 4, 4): a task's target is its tip's goal times this
    seed: Array  # (nq,)
    repaired: Array  # (nq,)
    refused: Array  # (nq,) the solution that came nearest to keeping the constraints
    depth: Array  # (1,) by how much it violates them; infinite if no solution was refused


@kernel
def repair_handle(work: RepairWork) -> Handle[RepairWork]:
    return Handle(work)


@inner
def _violation(tasks: TaskWork, tips: int) -> float:
    """The largest violation of a constraint at the best point of the last search."""
    depth = 0.0
    for index in range(tips, len(tasks.tolerances)):
        for part in range(2):
            if tasks.best_errors[index, part] > tasks.tolerances[index, part]:
                depth = max(depth, tasks.best_errors[index, part])
    return depth


@inner
def _repair(chain: SearchWorkspace, p: Problem, tasks: TaskWork, work: RepairWork, n: int) -> tuple[bool, int]:
    """Repair the solution of query n in place, if it needs that. Returns whether it passes, and the steps taken."""
    q, tips, system = chain.batch.q[n], len(work.turns), chain.work.system
    for j in range(chain.query.chain.moving):
        dof = p.dofs[chain.query.chain.joints[j]["index"] - joint_start(p.tree.base) + p.tree.base]
        dof["lower"], dof["upper"] = system.lower[j], system.upper[j]
    ending, _, steps = run_search(p, tasks, q, 0, 1, 0.0, -1)
    if ending == NOT_FINITE or (ending == MET and steps == 0):
        return ending == MET, steps
    copy(q, work.repaired)
    for dof in p.dofs:
        if not dof["locked"]:
            work.repaired[dof["position_index"]] = tasks.best[dof["position_index"]]
    if ending == MET and measure(chain, n, work.repaired):  # the chain's own check decides on the goals
        copy(work.repaired, q)
        return True, steps
    if _violation(tasks, tips) == 0.0:
        run_search(p, tasks, q, 0, 1, 0.0, 0)
    if _violation(tasks, tips) < work.depth[0]:
        work.depth[0] = _violation(tasks, tips)
        copy(q, work.refused)
    return False, steps


@inner
def _answer(
    chain: SearchWorkspace, p: Problem, tasks: TaskWork, work: RepairWork, n: int, attempt: int, timeout: float
) -> None:
    """Answer query n with the first solution that passes; else with the one that came nearest, or the nearest miss."""
    goals, q, report, deadline = chain.batch.goals[n], chain.batch.q[n], chain.batch.reports[n], now() + timeout
    for t in range(len(goals)):
        store_pose(compose(load_pose(goals[t]), load_pose(work.turns[t])), p.tasks[t]["target"])
    copy(q, work.seed)
    work.depth[0], iterations = math.inf, 0.0
    while True:
        answer(chain.query, goals, q, chain.points, chain.work, attempt, deadline - now(), report)
        attempt, iterations = int(report[ATTEMPTS]), iterations + report[ITERATIONS]
        if not report[SOLVED]:
            break
        report[SOLVED], steps = _repair(chain, p, tasks, work, n)
        report[TIMED_OUT], iterations = now() >= deadline, iterations + steps
        exhausted = report[TIMED_OUT] or attempt >= chain.query.max_attempts
        if report[SOLVED] or exhausted or tasks.progress[0]["outcome"] == NOT_FINITE:
            break
        copy(work.seed, q)
    report[ITERATIONS] = iterations
    if not report[SOLVED] and work.depth[0] < math.inf:
        copy(work.refused, q)
        measure(chain, n, q)


@kernel
def search_and_repair(
    problem: Handle[Problem],
    tasks: Handle[TaskWork],
    work: Handle[RepairWork],
    workspace: Handle[SearchWorkspace],
    start: int,
    stop: int,
    attempt: int,
    timeout: float,
) -> Outcome:
    """`chain_search.search` for first solutions that keep the constraints. It stops at an error that is not finite."""
    chain, progress = view(workspace), view(tasks).progress[0]
    progress["outcome"] = MET
    for n in range(start, stop):
        if not is_valid(chain.batch.goals[n], chain.batch.q[n]):
            return outcome(n, chain.batch.reports[start])
        _answer(chain, view(problem), view(tasks), view(work), n, attempt, timeout)
        if progress["outcome"] == NOT_FINITE:
            break
    return outcome(-1, chain.batch.reports[start])
