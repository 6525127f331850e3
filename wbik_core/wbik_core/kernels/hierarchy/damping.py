"""How much each level is damped.

A task that stays a distance r from its target bends the objective by about r per unit of joint
motion squared, which the Jacobian does not see. Damping of that size keeps the step stable. It is
taken from what the last step could not remove, so a reachable goal gets none and does not lag.
"""

import math
from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner
from wbik_core.kernels._numba.simd import add_scaled
from wbik_core.kernels.hierarchy.problem import Problem
from wbik_core.kernels.math.linear import copy, fill, row_products
from wbik_core.kernels.rows.table import RowTable

LEAST = 1e-6  # keeps the Hessian definite; weights are at most 1
PER_RESIDUAL = 2.0
PER_STRIDE = 3.0  # times the squared request: no joint moves over 1 / (2 sqrt(3)) rad before a residual is known
LEVER = 0.5  # metres that a tool moves for a radian of a joint
NEAR = 0.2  # m or rad: the trunk does all that it can for arms that are this near their targets
REMOVED = 2e-6  # a residual under this counts as none
SPREAD = 0.1  # the share of a stuck task's damping that joints which do not move it get too
PULL, MOST_PULL = 0.025, 0.02  # a step leans to the rest posture by PULL sqrt(residual) of the way, up to MOST_PULL
SWING = 0.5  # rad or m: a joint further from its rest leans no harder, or a deep squat would be out of reach
FADE = 2e-4  # a one-sided row counts less the further its bound lies behind, and not at all this far
MOMENT = 0.25  # seconds
SHAKE = 0.01  # rad/s: a smaller change of velocity is no shaking


@inner
def _raise_to_influence(task: Any, rows: RowTable, out: Array) -> None:
    """Raise `out` (nv,) to how much each joint moves the task, from 0 to 1.

    A one-sided row fades in as it nears its edge. Switched on and off there, it would keep the joints shaking.
    """
    for row in range(task["start"], task["stop"]):
        info = rows.info[row]
        share = min(1.0, 1.0 + info["wanted"] / FADE) if info["one_sided"] else 1.0
        if info["weight"] > 0.0 and share > 0.0:
            for i in range(len(out)):
                out[i] = max(out[i], share * min(1.0, 4.0 * abs(rows.jacobian[row, i])))


@inner
def _propagate_damping(p: Problem, level: int, stuck: float) -> None:
    """Add a stuck level's own damping, in `joint_damping`, to what it and the levels below get.

    The joints of the levels above bear the stuck task's force, so they are damped with it. The
    damping is centred on a lean towards the rest posture, which keeps the joints from drifting and
    limbs from locking straight. A fold of the workspace at distance r pulls with sqrt(r), so a lean
    that fades alike loses no reachable goal.
    """
    v = p.vectors
    for index in p.order[: p.levels[level]["start"]]:
        _raise_to_influence(p.tasks[index], p.rows, v.held)
    lean = min(PULL * math.sqrt(stuck / PER_RESIDUAL), MOST_PULL)
    for i in range(len(p.dofs)):
        dof, damping = p.dofs[i], max(p.space.joint_damping[i], stuck * v.held[i])
        v.carried[i] += damping
        if not math.isnan(dof["rest"]):
            v.pull[i] += damping * lean * min(max(dof["rest"] - p.q[dof["position_index"]], -SWING), SWING)


@inner
def _stiffen_trunk(p: Problem, level: int) -> None:
    """Pull the trunk upright and to its rest, in this level and below, with the stiffness k (|e|^2 - NEAR^2).

    e holds the errors of the level's arms. A far goal is left to the arms, and for one that is out of reach the
    trunk leans by only about lever / (k |e|). The pull fades as a goal comes near, so one that needs a lean is met.
    """
    squared = 0.0
    for index in p.order[p.levels[level]["start"] : p.levels[level]["stop"]]:
        task = p.tasks[index]
        if task["on_arm"]:
            own = -task["gain"] * NEAR**2
            for info in p.rows.info[task["start"] : task["stop"]]:
                own += info["weight"] * info["closing"] * info["distance"]
            squared += max(own, 0.0)
    stiffness, root = p.state[0]["trunk_stiffness"] * squared, p.at.pose[p.tree.base]
    if stiffness == 0.0:
        return
    p.state[0]["stiffness"] += stiffness
    lean = math.hypot(root[0, 2], root[1, 2])
    per_sine = math.atan2(lean, root[2, 2]) / max(lean, 1e-9)
    for i in range(len(p.dofs)):
        dof = p.dofs[i]
        if dof["trunk"]:
            if dof["position_index"] >= 0:
                to_rest = dof["rest"] - p.q[dof["position_index"]]
            else:  # the base's turn about the world's x or y
                to_rest = per_sine * (root[1, 2] if i == 3 else -root[0, 2])
            p.vectors.carried[i] += stiffness
            p.vectors.pull[i] += stiffness * to_rest


@inner
def damp_level(p: Problem, level: int, stuck_above: float) -> float:
    """Set the level's damping. Returns `stuck_above` plus the damping of its own stuck tasks.

    A task damps mainly the joints that move it, so one hand out of reach does not slow the other.
    """
    stride = even = stuck = 0.0
    fill(p.space.joint_damping, 0.0)
    for index in p.order[p.levels[level]["start"] : p.levels[level]["stop"]]:
        task = p.tasks[index]
        for info in p.rows.info[task["start"] : task["stop"]]:
            if not info["one_sided"] or info["closing"] > 0.0:
                stride += info["weight"] * (info["closing"] + info["motion"]) ** 2
        damping = PER_RESIDUAL * max(task["residual"] - REMOVED, 0.0)
        if task["preference"]:
            even += damping
        elif damping > 0.0:
            stuck += damping
            fill(p.vectors.force, 0.0)
            _raise_to_influence(task, p.rows, p.vectors.force)
            add_scaled(damping, p.vectors.force, p.space.joint_damping)
    if stuck > 0.0:
        _propagate_damping(p, level, stuck)
    _stiffen_trunk(p, level)
    copy(p.vectors.carried, p.space.joint_damping)
    if p.levels[level]["cartesian"]:
        stride = min(stride, (LEVER * p.state[0]["stride"]) ** 2)
    p.space.span[0]["damping"] = LEAST + PER_STRIDE * stride + even + SPREAD * (stuck_above + stuck)
    return stuck_above + stuck


@inner
def record_residuals(p: Problem, level: int, pace: float) -> None:
    """Record what each task of the level misses at the step `trial`, as if at full pace.

    Damping itself makes a task miss a little. A Cartesian one's residual is therefore quadratic in the share that
    it misses, so that the damping dies away, instead of keeping itself up, wherever the way is free.
    """
    achieved = p.space.per_row
    for index in p.order[p.levels[level]["start"] : p.levels[level]["stop"]]:
        task, missed, wanted, asked = p.tasks[index], 0.0, 1e-300, 0.0
        row_products(p.rows.jacobian[task["start"] :], None, 0, p.vectors.trial, achieved[task["start"] : task["stop"]])
        for row in range(task["start"], task["stop"]):
            info = p.rows.info[row]
            if info["weight"] > 0.0:
                missing = info["wanted"] - achieved[row]
                if info["one_sided"] and missing > 0.0 and 0.0 < info["wanted"] < task["gain"] * info["before"]:
                    share = min(missing / info["wanted"], 1.0)  # of a return that has been slowed
                    missed += (info["weight"] * share * pace * task["gain"] * info["before"]) ** 2
                    asked += (info["weight"] * task["gain"] * info["before"]) ** 2
                elif not info["one_sided"] or missing > 0.0:
                    missed += (info["weight"] * missing) ** 2
                    wanted += (info["weight"] * info["wanted"]) ** 2
                    asked += (info["weight"] * (info["closing"] + info["motion"])) ** 2
        task["residual"] = min(math.sqrt(missed) / pace, math.sqrt(asked))
        if task["cartesian"] and not task["preference"]:
            task["residual"] = min(task["residual"], math.sqrt(asked) * missed / wanted)


@inner
def detect_oscillation(p: Problem, step: Array) -> None:
    """Lower the gains of the lower levels when the robot shakes, and let them recover otherwise.

    It shakes if the step's change has reversed twice running; or, under acceleration limits, which slow such
    a cycle down, if a joint has reversed three times in a moment while the targets stood still.
    """
    state, agreement, cycles = p.state[0], 0.0, False
    kept = math.exp(-state["dt"] / MOMENT) * state["still"]
    for i in range(len(step)):
        dof = p.dofs[i]
        change = step[i] - dof["previous"]
        agreement += change * dof["change"]
        reverses = step[i] * dof["previous"] < 0.0 and abs(change) > SHAKE * state["dt"]
        dof["previous"], dof["change"], dof["reversals"] = step[i], change, kept * dof["reversals"] + reverses
        cycles |= reverses and dof["reversals"] > 2.0
    state["flips"] = state["flips"] + 1 if agreement < -((SHAKE * state["dt"]) ** 2) else 0
    if cycles and state["accelerated"]:
        state["gain_scale"] = max(state["gain_scale"] / 10.0, 0.01)
    elif state["flips"] >= 2:
        state["gain_scale"] = max(state["gain_scale"] / 1.5, 0.01)
    else:
        state["gain_scale"] = min(state["gain_scale"] * 100.0 ** state["dt"], 1.0)
