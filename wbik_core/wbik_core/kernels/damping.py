"""How much each level is damped.

A task that stays a distance r from its target bends the objective by about r per unit of joint
motion squared, which the Jacobian does not see. Damping of that size keeps the step stable. It is
taken from what the last step could not remove, so a reachable goal gets none and does not lag.
"""

import math
from typing import Any

from wbik_core.kernels.jit import Array, inner
from wbik_core.kernels.linear import fill, inner_product
from wbik_core.kernels.problem import Problem
from wbik_core.kernels.task_rows import Rows

LEAST = 1e-6
REMOVED = 2e-6  # a residual under this counts as none


@inner
def _reach(task: Any, rows: Rows, out: Array) -> None:
    """out = at least how much each joint moves the task, from 0 to 1."""
    for row in range(task["start"], task["stop"]):
        info = rows.info[row]
        if info["weight"] > 0.0 and (not info["one_sided"] or info["wanted"] > 0.0):
            for i in range(len(out)):
                out[i] = max(out[i], min(1.0, 4.0 * abs(rows.jacobian[row, i])))


@inner
def damp_level(p: Problem, level: int, carried: float) -> tuple[bool, float, float]:
    v, own, tune = p.vectors, p.space.joint_damping, p.state[0]["tune"]
    tasks = p.order[p.levels[level]["start"] : p.levels[level]["stop"]]
    pace = p.state[0]["calm"] if carried > 0.0 else 1.0
    stride, even, stuck = 0.0, 0.0, 0.0
    fill(own, 0.0)
    for index in tasks:
        task = p.tasks[index]
        for info in p.rows.info[task["start"] : task["stop"]]:
            if not info["one_sided"] or info["closing"] > 0.0:
                stride += info["weight"] * (info["closing"] + info["motion"]) ** 2
        damping = tune[0] * max(task["residual"] - REMOVED, 0.0)
        if task["yields"]:
            even += damping
        elif damping > 0.0:
            stuck += damping
            fill(v.force, 0.0)
            _reach(task, p.rows, v.force)
            for i in range(len(own)):
                own[i] += damping * v.force[i]
    if stuck > 0.0:
        for index in p.order[: p.levels[level]["start"]]:
            _reach(p.tasks[index], p.rows, v.held)
    carried += stuck
    for i in range(len(own)):
        dof = p.dofs[i]
        own[i] = max(own[i], stuck * v.held[i])
        pulled = not math.isnan(dof["rest"])
        v.pull[i] = tune[1] * own[i] * (dof["rest"] - p.q[dof["position_index"]]) if pulled else 0.0
        v.carried[i] += own[i]
        own[i] = v.carried[i]
    p.space.span[0]["damping"] = LEAST + tune[2] * stride + even + tune[3] * carried
    return carried == 0.0, carried, pace


@inner
def note_residuals(p: Problem, level: int, pace: float) -> None:
    """Record what each task of the level still misses after the step, as if at full pace."""
    for index in p.order[p.levels[level]["start"] : p.levels[level]["stop"]]:
        task, missed, asked = p.tasks[index], 0.0, 0.0
        for row in range(task["start"], task["stop"]):
            info = p.rows.info[row]
            if info["weight"] > 0.0:
                missing = info["wanted"] - inner_product(p.vectors.x, p.rows.jacobian[row])
                if not info["one_sided"] or missing > 0.0:
                    missed += (info["weight"] * missing) ** 2
                    asked += (info["weight"] * (info["closing"] + info["motion"])) ** 2
        task["residual"] = min(math.sqrt(missed) / pace, math.sqrt(asked))


@inner
def note_shaking(p: Problem, step: Array) -> None:
    """Calm the lower levels when the step's change has reversed twice running; let them recover otherwise."""
    state, agreement = p.state[0], 0.0
    for i in range(len(step)):
        dof = p.dofs[i]
        change = step[i] - dof["previous"]
        agreement += change * dof["change"]
        dof["previous"], dof["change"] = step[i], change
    state["flips"] = state["flips"] + 1 if agreement < -((state["tune"][4] * state["dt"]) ** 2) else 0
    if state["flips"] >= 2:
        state["calm"] = max(state["calm"] / 1.5, 0.01)
    else:
        state["calm"] = min(state["calm"] * 100.0 ** (state["dt"] * state["tune"][6]), 1.0)
