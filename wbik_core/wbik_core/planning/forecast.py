"""Where the prioritized solver would take the robot, found ahead of time in long steps."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.planning.space import Sliced, collision_cost, evaluation_cost
from wbik_core.solver.limits import unaccelerated
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status
from wbik_core.tasks.task import Task

DT, MOST_SPEED = 0.05, 4.0  # seconds; rad/s or m/s
MOST_STEPS = 120
WINDOW, PROGRESS = 8, 0.03  # the goals stall if so many steps take less than this share off their error
STEP_COST = 4  # evaluations of the tasks


class Forecast(NamedTuple):
    q: Array  # where it ends
    seconds: float  # until the goals are met; infinite if they stall
    error: float  # of all the goals there, metres and radians together


class _LongStepSolver(Solver):
    """Its steps could reach nearly every pair of shapes, so it only backs out of those that it has got into."""

    _swept = False


class Forecaster:
    """Predicts a solver's motion with a second one that has a long time step and no acceleration limits."""

    def __init__(self, solver: Solver) -> None:
        robot, dofs = solver.robot, solver.dofs
        self._dt, self._max_steps = solver.dt, dofs["max_step"]
        self._names = {task: name for name, task in solver.tasks.items()}
        locked = dofs["locked"][robot.tree.base :] != 0
        self.solver = _LongStepSolver(
            unaccelerated(robot, np.minimum(dofs["max_step"] / solver.dt, MOST_SPEED)),
            self._names,
            constraints=solver.constraints,
            dt=DT,
            locked=[*np.array(robot.joint_names)[locked], *["base"] * bool(dofs["locked"][: robot.tree.base].any())],
            rest=solver.rest,
            unwind=False,
            trunk_stiffness=solver.trunk_stiffness,
            corrections=1,
        )

    @property
    def _cost(self) -> int:
        return STEP_COST * evaluation_cost(self.solver) + collision_cost(self.solver)

    def run(self, q: Array, goals: Collection[Task]) -> Sliced[Forecast]:
        """Step from q until the goals are met or stall.

        Damping slows each step alike, however long it is. So a step stands for as many real ones as the
        velocity limits would need for it, and for one at least. After MOST_STEPS the time is extrapolated.
        """
        self.solver.reset()
        seconds, errors = 0.0, []
        for _ in range(MOST_STEPS):
            step = self.solver.step(q)
            yield self._cost
            q, tasks = step.q, step.tasks
            reports = [tasks[self._names[task]] for task in goals]
            errors.append(math.hypot(*(part for report in reports for part in report[1:])))
            seconds += self._dt * max(float(np.max(np.abs(step.velocity) * DT / self._max_steps)), 1.0)
            if all(report.status is Status.CONVERGED for report in reports):
                return Forecast(q, seconds, errors[-1])
            stuck = any(report.status in (Status.OUT_OF_REACH, Status.FAILED) for report in reports)
            if stuck and len(errors) > WINDOW and not errors[-1] < (1 - PROGRESS) * errors[-1 - WINDOW]:
                return Forecast(q, math.inf, errors[-1])
        return Forecast(
            q, seconds * errors[0] / (errors[0] - errors[-1]) if errors[-1] < errors[0] else math.inf, errors[-1]
        )

    def settle(self, q: Array, steps: int) -> Sliced[Array]:
        """Give the lower levels some steps to take what freedom the upper ones leave."""
        self.solver.reset()
        for step in self.solver.steps(q, steps):
            yield self._cost
            q = step.q
        return q
