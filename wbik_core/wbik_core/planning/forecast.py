"""Where the prioritized solver would take the robot, found ahead of time in long steps."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from wbik_core.kernels.jit import Array
from wbik_core.planning.space import Sliced
from wbik_core.solver.limits import unaccelerated
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status
from wbik_core.tasks.task import Task

DT, MOST_SPEED = 0.05, 4.0  # seconds; rad/s or m/s
HORIZON = 8.0  # seconds
STEP_COST = 5  # evaluations


class Forecast(NamedTuple):
    q: Array  # where it ends
    seconds: float  # until the goals are met; infinite if they stall
    error: float  # of all the goals there, metres and radians together


class Forecaster:
    """A solver's twin with a long time step and no acceleration limits. The two share their tasks."""

    def __init__(self, solver: Solver, rest: Array) -> None:
        robot, dofs = solver.robot, solver.dofs
        self._names = {task: name for name, task in solver.tasks.items()}
        locked = dofs["locked"][robot.tree.base :] != 0
        self.solver = Solver(
            unaccelerated(robot, np.minimum(dofs["max_step"] / solver.dt, MOST_SPEED)),
            self._names,
            constraints=[solver.collision] if solver.collision else [],
            dt=DT,
            locked=[*np.array(robot.joint_names)[locked], *["base"] * bool(dofs["locked"][: robot.tree.base].any())],
            rest=rest,
            unwind=False,
            corrections=1,
        )

    def run(self, q: Array, goals: Collection[Task]) -> Sliced[Forecast]:
        """Step from q until the goals are met or stall. Past HORIZON, their time is extrapolated."""
        self.solver.reset()
        first = error = math.nan
        for count in range(1, round(HORIZON / DT) + 1):
            step = self.solver.step(q)
            yield STEP_COST
            q, tasks = step.q, step.tasks
            reports = [tasks[self._names[task]] for task in goals]
            error = math.hypot(*(part for report in reports for part in report[1:]))
            first = error if count == 1 else first
            statuses = {report.status for report in reports}
            if Status.MOVING not in statuses:
                return Forecast(q, count * DT if statuses == {Status.CONVERGED} else math.inf, error)
        return Forecast(q, HORIZON * first / (first - error) if error < first else math.inf, error)

    def settle(self, q: Array, steps: int) -> Sliced[Array]:
        """Give the lower levels some steps to take what freedom the upper ones leave."""
        self.solver.reset()
        for _ in range(steps):
            step = self.solver.step(q)
            yield STEP_COST
            q = step.q
            if step.status is Status.CONVERGED:
                break
        return q
