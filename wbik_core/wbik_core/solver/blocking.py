"""What keeps a stalled task from its target.

A task pulls the robot along g = J^T e. Where it has stalled, that pull is balanced in the null space N of the
equalities above it: N g + sum_i lambda_i N a_i = 0, where a_i are the gradients of the inequalities that are at their
bounds, and lambda_i >= 0. An inequality blocks the task if it takes a share of the pull. An equality blocks it if the
pull is no longer balanced without that one.
"""

from collections import Counter
from collections.abc import Collection, Generator, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from wbik_core.arrays import Array
from wbik_core.collision.touching import SLICE, touching_pairs
from wbik_core.constraints.closed_loop import closed_loops
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.solver.solver import Solver
from wbik_core.tasks.rows import Rows
from wbik_core.tasks.task import Task

AT_BOUND = 2e-3  # rad or m
LEAST_PULL = 0.02  # for an error of norm 1: what is weaker counts as balanced
LEAST_SHARE = 0.15  # of the pull that the strongest cause takes
MAX_CAUSES = 4


class _Bound(NamedTuple):
    """Rows that restrict a step."""

    cause: str  # in words; empty for what is taken for granted, as a planted foot is
    priority: int  # it holds against the tasks from this priority down
    jacobian: Array  # (rows, nv); of an inequality, towards where it is met
    source: Rows | None = None


def find_blockers(solver: Solver, q: Array, names: Collection[str]) -> Generator[int, None, dict[str, list[str]]]:
    """For each of these stalled tasks, what blocks it at q, the strongest first. Nothing does if it is out of reach.

    It yields the cost of each slice of the work.
    """
    robot, tasks, free = solver.loaded_robot, solver.tasks, solver.dofs["locked"] == 0
    lowest = max((tasks[name].priority for name in names), default=-1)
    equalities, inequalities = [], list(_joint_limits(solver, q))
    sources: list[tuple[str, Rows]] = [(f"task {name}", task) for name, task in tasks.items()]
    sources += [(f"constraint {each.name}", each) for each in solver.constraints]
    sources += [("", loop) for loop in closed_loops(solver.robot, free)]
    for cause, source in sources:
        priority = source.priority if isinstance(source, Task) else -1
        if not source.enabled or priority > lowest:
            continue
        yield SLICE
        if isinstance(source, SelfCollision):
            pairs = yield from touching_pairs(source._scene_at(solver.robot, q), q, AT_BOUND)
            inequalities += [_Bound(" against ".join(pair), -1, row[None]) for pair, row in pairs]
        elif not source.one_sided:
            cause = "" if source in solver._planted else cause
            equalities.append(_Bound(cause, priority, np.atleast_2d(source.jacobian(robot, q)), source))
        elif (at_bound := np.atleast_1d(source.error(robot, q)) > -AT_BOUND).any():
            inequalities.append(_Bound(cause, priority, np.atleast_2d(source.jacobian(robot, q))[at_bound], source))

    found = {}
    for name in names:
        yield SLICE
        task = tasks[name]
        error = np.atleast_1d(task.error(robot, q))
        error = np.maximum(error, 0.0) if task.one_sided else error
        pull = error @ np.atleast_2d(task.jacobian(robot, q)) / (np.linalg.norm(error) or 1.0)
        equal, unequal = (
            [each for each in bounds if each.priority <= task.priority and each.source is not task]
            for bounds in (equalities, inequalities)
        )
        shares, unbalanced = _balance(pull, equal, unequal, free)
        for bound in equal:
            if bound.cause:
                yield SLICE
                others = [each for each in equal if each is not bound]
                shares[bound.cause] = _balance(pull, others, unequal, free)[1] - 2 * unbalanced
        least = max(LEAST_PULL, LEAST_SHARE * max(shares.values(), default=0.0))
        found[name] = [cause for cause, share in shares.most_common(MAX_CAUSES) if share > least]
    return found


def blocked_text(name: str, causes: list[str]) -> str:
    return f"{name} is blocked by {', '.join(causes)}" if causes else f"{name} is out of reach"


def _joint_limits(solver: Solver, q: Array) -> Iterator[_Bound]:
    robot, joints = solver.robot, q[solver.robot.joint_start :]
    for sign, gaps in ((1.0, joints - robot.limits.lower), (-1.0, robot.limits.upper - joints)):
        for index in np.flatnonzero(gaps < AT_BOUND):
            yield _Bound(
                f"the limit of {robot.joint_names[index]}", -1, sign * np.eye(1, robot.nv, robot.tree.base + index)
            )


def _balance(pull: Array, equalities: list[_Bound], inequalities: list[_Bound], free: Array) -> tuple[Any, float]:
    """How much of the pull each cause among the inequalities takes, and how much is left."""
    basis = np.eye(len(free))[free]
    if equalities and free.any():
        _, values, axes = np.linalg.svd(np.vstack([each.jacobian for each in equalities]) @ basis.T)
        basis = axes[np.count_nonzero(values > 1e-4) :] @ basis
    shares: Any = Counter()
    if not (inequalities and len(basis)):
        return shares, float(np.linalg.norm(basis @ pull))
    rows = basis @ np.vstack([each.jacobian for each in inequalities]).T
    # The damping keeps opposed contacts from pressing against each other without end.
    damped = np.vstack([rows, 1e-3 * np.eye(rows.shape[1])])
    multipliers = nnls(damped, np.r_[-basis @ pull, np.zeros(rows.shape[1])], maxiter=100 * rows.shape[1])[0]
    causes = [each.cause for each in inequalities for _ in each.jacobian]
    for cause, share in zip(causes, multipliers * np.linalg.norm(rows, axis=0), strict=True):
        shares[cause] += share
    return shares, float(np.linalg.norm(rows @ multipliers + basis @ pull))
