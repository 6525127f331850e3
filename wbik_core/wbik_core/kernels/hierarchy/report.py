"""Judge a step: each task's error and state, and which limits were reached."""

import math
from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.hierarchy.pacing import fading
from wbik_core.kernels.hierarchy.problem import Problem

CONVERGED, MOVING, OUT_OF_REACH, FAILED, OFF = range(5)
AT_POSITION, AT_VELOCITY, AT_ACCELERATION = 1, 2, 4

AT_REST = 1e-3  # rad/s or m/s
PATIENCE = 0.25  # seconds without progress before a task counts as out of reach
PROGRESS = 0.02  # the share of its error by which a task must come nearer to count as making any
NEGLIGIBLE = 0.01  # rad or m: and by which, unless it places a tool. A limb would swing for less
HORIZON = 5.0  # progress that would need longer than this many seconds is none
RETURNING = 0.1  # 1/s: a posture whose error shrinks at this rate is on its way back, and is not slowed
SETTLING_PROGRESS, SETTLING_HORIZON = 0.25, 1.0  # the same around tools that have arrived


@inline
def _counted(one_sided: int, error: float) -> float:
    """A row's squared error; a one-sided row has none while it holds."""
    return 0.0 if one_sided and error < 0.0 else error * error


@inner
def _report_task(p: Problem, task: Any, limited: bool, out: Array) -> None:
    """out = the task's linear error, angular error and state. A target with a velocity has moved on by dt.

    However slowly it comes nearer, it has not stalled while its own cap, or a joint that is `limited`, sets the pace.
    """
    dt = p.state[0]["dt"]
    linear = angular = before = asked = 0.0
    for row in range(task["start"], task["stop"]):
        info = p.rows.info[row]
        info["after"] = p.rows.error[row] + (dt * info["velocity"] if task["fed_forward"] else 0.0)
        if info["weight"] > 0.0:
            before += _counted(info["one_sided"], info["before"])
            asked += _counted(info["one_sided"], info["closing"])
            if row < task["split"]:
                linear += _counted(info["one_sided"], info["after"])
            else:
                angular += _counted(info["one_sided"], info["after"])
    if task["tables"]:  # collision rows change from step to step, so only the deepest overlap is compared
        before = _counted(1, task["depth"])
    out[0], out[1] = math.sqrt(linear), math.sqrt(angular)
    after = math.sqrt(linear + angular)
    met = out[0] <= task["tolerance"][0] and out[1] <= task["tolerance"][1]
    gained = math.sqrt(before) - after
    advances = gained > 0.05 * math.sqrt(asked) or (limited and gained > 0.0 and after < task["best"])
    stalled = not (met or advances) and gained < after * dt / HORIZON
    task["stalled"] = min(task["stalled"] + dt, 2 * PATIENCE) if stalled else max(task["stalled"] - dt, 0.0) * (not met)
    task["ran"], task["unmet"] = 1, not met
    least, share = 1e-5 if task["places"] else NEGLIGIBLE, fading(p.state[0])
    progress, horizon = (SETTLING_PROGRESS, SETTLING_HORIZON) if p.state[0]["settling"] else (PROGRESS, HORIZON)
    if p.state[0]["settling"]:
        advances = gained > 0.1 * math.sqrt(asked)
    advances |= share < 0.1 and gained > share * dt * (after / horizon + 5 * least)  # the way has become free
    lowest = task["best"] if advances and not met else (1 - progress) * task["best"] - least
    if not task["one_sided"] and not lowest < after < 1.3 * task["best"] + 0.01:
        p.state[0]["idle"], task["best"] = 0.0, after
    if task["preference"] and not task["one_sided"] and gained > RETURNING * after * dt:
        p.state[0]["settled"] = max(p.state[0]["settled"] - 2.0 * dt, 0.0)
    out[2] = CONVERGED if met else OUT_OF_REACH if task["stalled"] >= PATIENCE else MOVING


@inner
def report_tasks(p: Problem, at_rest: bool, limited: bool, out: Array) -> int:
    """Fill `out` (3 a task) and return the state of the whole.

    A preference, with a level above it, is done once the robot rests.
    """
    overall = CONVERGED
    for i in range(len(p.tasks)):
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = 0.0, 0.0, OFF
    for level in range(p.state[0]["levels"]):
        for index in p.order[p.levels[level]["start"] : p.levels[level]["stop"]]:
            report = out[3 * index :]
            _report_task(p, p.tasks[index], limited, report)
            if p.tasks[index]["preference"] and level > 0 and report[2] != CONVERGED:
                report[2] = CONVERGED if at_rest else MOVING
            overall = max(overall, int(report[2]))
    return overall


@inner
def flag_limits(dofs: Array, q: Array, step: Array, out: Array) -> None:
    """out (nv,) = which limits each entry of the step, or of the new configuration q, has reached."""
    for i in range(len(dofs)):
        dof, flags = dofs[i], 0
        if not dof["locked"]:
            if dof["position_index"] >= 0 and not dof["lower"] + 1e-6 < q[dof["position_index"]] < dof["upper"] - 1e-6:
                flags |= AT_POSITION
            if abs(step[i]) >= 0.9999 * dof["max_step"]:
                flags |= AT_VELOCITY
            if abs(step[i] - dof["previous"]) >= 0.9999 * dof["max_change"]:
                flags |= AT_ACCELERATION
        out[i] = flags
