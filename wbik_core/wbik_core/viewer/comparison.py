"""Every solver on the same targets, each from the same start."""

import copy
import time
from typing import NamedTuple

from wbik_core.pose.options import METHODS
from wbik_core.solver.step import Status
from wbik_core.viewer.figures import is_met, task_errors
from wbik_core.viewer.limb_ik import Attempt
from wbik_core.viewer.session import WHOLE_BODY, InteractiveSession

TIMEOUT = 2.0  # seconds for one limb
LONGEST = 10.0  # seconds of motion after which the whole-body solver counts as stalled


class Outcome(NamedTuple):
    """One solver's line of the table. Errors are measured at the configuration that it gave."""

    attempt: Attempt
    solved: bool
    error: float  # the greatest of the targets that were moved, in metres
    angle: float  # in radians
    disturbance: float  # how far the tool of another limb is from its target, in metres


def compare_solvers(session: InteractiveSession) -> dict[str, Outcome]:
    """By the solver's name. The session is left as it is."""
    goals, robot, outcomes = session.limb_goals(required=True), session.robot, {}
    limbs = {name: task for name, task in session.limb_ik.limbs.items() if task.enabled}
    for mode in (WHOLE_BODY, *METHODS):
        is_method = mode != WHOLE_BODY
        attempt = session.limb_ik.solve(mode, session.origin, goals, TIMEOUT) if is_method else _whole_body(session)
        errors = {name: task_errors(task, robot, attempt.q, goals.get(name)) for name, task in limbs.items()}
        turns = not (is_method and session.limb_ik.position_only)
        outcomes[mode] = Outcome(
            attempt,
            all(is_met(limbs[name], errors[name][0], errors[name][1] * turns) for name in goals),
            max(errors[name][0] for name in goals),
            max(errors[name][1] for name in goals),
            max((errors[name][0] for name in limbs if name not in goals), default=0.0),
        )
    return outcomes


def _whole_body(session: InteractiveSession) -> Attempt:
    """An iteration is a step of dt, inside the limits of speed."""
    solver, goals = copy.deepcopy(session.solver), session.limb_goals()
    solver.reset()
    for name, goal in session.goals.items():
        solver.tasks[name].target = goal
    q, count, began = session.origin, 0, time.thread_time()
    for step in solver.steps(q, round(LONGEST / solver.dt)):
        q, count, reports = step.q, count + 1, step.tasks
        if all(reports[name].status is not Status.MOVING for name in goals):
            break
    return Attempt(q.copy(), count, time.thread_time() - began)
