"""Task scaling: the share of its error that a level closes in one step, under the velocity and acceleration limits."""

import math
from typing import Any

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels._numba.simd import inner_product
from wbik_core.kernels.hierarchy.nullspace import apply_inverse
from wbik_core.kernels.hierarchy.problem import Problem
from wbik_core.kernels.math.linear import add_combination, copy

ACCELERATION, DECELERATION = 0.7, 0.25  # the shares of the acceleration limits with which a level starts and stops
CRUISE = 1.001  # the share of the velocity limits that its closing asks for: all of them, despite rounding
SETTLING = 0.3  # and the share that is left to the motion around tools that have arrived
SETTLING_TIME, SLOWING, CREEP = 0.6, 0.3, 0.01  # seconds until that share decays; its time constant; its end
GRACE, GRACE_STEPS = 0.6, 60  # the seconds, and the steps, without progress after which levels fade
FADING, LEAST_PACE = 0.2, 0.005  # the time constant of that, and where it ends
CONVERGING, TURN = 0.5, 0.2  # 1/s and seconds; see `idle_time`
CURVATURE = 0.05  # the share of the damping that stands for true curvature; the rest is margin


@inner
def _braking_pace(p: Problem, stiffness: float, farthest: float) -> float:
    """The pace from which the joints can stop at the goal. `farthest` is the step in `trial` over max_change.

    That step, stretched by as much as gains and damping have shortened it, is the distance d left
    in joint space. A joint that is to stop over |d| at deceleration a may move at sqrt(2 a |d|).
    """
    v = p.vectors
    moved, closing, distance = 0.0, 1e-300, 1e-300
    for row in p.space.chosen[: p.space.span[0]["rows"]]:
        info = p.rows.info[row]
        moved += info["weight"] * inner_product(v.trial, p.rows.jacobian[row]) ** 2
        closing += info["weight"] * info["closing"] ** 2
        distance += info["weight"] * info["distance"] ** 2
    for i in range(len(p.dofs)):
        moved += stiffness * p.dofs[i]["trunk"] * v.trial[i] ** 2
    share = moved / max(inner_product(v.force, v.trial), 1e-300)
    stretch = 1.0 / (share * math.sqrt(closing / distance) + CURVATURE * (1.0 - share))
    return math.sqrt(2.0 * DECELERATION * stretch / farthest)


@inner
def pace_level(p: Problem, level: int, most: float, settles: bool) -> float:
    """The share, up to `most`, of the factored level's closing that this step takes.

    It is judged by the level's unconstrained step. A Cartesian level also gathers speed and cruises no faster than
    that step allows, so that one joint saturates at most: its tools keep their lines, and the levels below have room.
    One that `settles` the body around tools that have arrived is slow: its way is curved, and it would overshoot.
    """
    v, record = p.vectors, p.levels[level]
    copy(v.pull, v.force)
    closing = p.space.per_row[: p.space.span[0]["rows"]]
    for k in range(len(closing)):
        info = p.rows.info[p.space.chosen[k]]
        closing[k] = info["weight"] * info["closing"]
    add_combination(p.rows.jacobian, p.space.chosen, 0, closing, v.force)
    apply_inverse(p.space, v.force, v.trial)
    farthest = fastest = 1e-300
    for i in range(len(p.dofs)):
        farthest = max(farthest, abs(v.trial[i]) / p.dofs[i]["max_change"])
        fastest = max(fastest, abs(v.trial[i]) / max(p.dofs[i]["max_step"], p.state[0]["cruise"]))
    pace = min(most, _braking_pace(p, p.state[0]["stiffness"], farthest)) if p.state[0]["accelerated"] else most
    if settles:
        slowing = math.exp(min(SETTLING_TIME - p.state[0]["settled"], 0.0) / SLOWING)
        pace = min(pace, max(SETTLING * slowing, CREEP) / fastest)
    if record["cartesian"]:
        pace = min(pace, CRUISE / fastest, (record["speed"] + ACCELERATION) / farthest)
        record["speed"] = pace * farthest
    return pace


@inner
def tools_have_arrived(p: Problem) -> bool:
    """Whether the targets stand still, and every task that places a link is at its own."""
    arrived = p.state[0]["still"] != 0
    for task in p.tasks:
        arrived &= not (task["places"] and task["unmet"] and not task["preference"])
    return arrived


@inline
def fading(state: Any) -> float:
    """The share of their pace that is left to the levels that make no progress."""
    overdue = state["idle"] - max(GRACE, GRACE_STEPS * state["dt"])
    return 1.0 if overdue <= 0.0 else max(math.exp(-overdue / FADING), LEAST_PACE)


@inner
def idle_time(p: Problem, step: Array) -> float:
    """The seconds that a step adds to the time without progress. Call it before the step becomes `previous`.

    Drift adds dt. A motion that converges, or that is leaving a saddle, keeps losing or gaining speed and adds
    nothing. A limit cycle does both by turns, and each turn adds TURN. A settling body is not to leave a saddle:
    it would swing, seconds after its tools have arrived.
    """
    state, now, before = p.state[0], inner_product(step, step), 0.0
    for dof in p.dofs:
        before += dof["previous"] ** 2
    change = math.exp(2.0 * CONVERGING * state["dt"])
    trend = (now > change * before) - (change * now < before)
    if trend == 0 or (trend > 0 and state["settling"]) or fading(state) < 1.0:
        return float(state["dt"])
    turns, state["trend"] = trend != state["trend"], trend
    return TURN if turns else 0.0


@inner
def settling_pace(p: Problem, level: int) -> float:
    """The share of its pace that a level keeps while nothing gets nearer to targets that stand still.

    Whatever still moves then is drift or a limit cycle, so the levels that are not met fade out and the robot comes
    to rest. What is left lets them notice that the way has become free. A preference that is an inequality fades too.
    """
    share, unmet = fading(p.state[0]), False
    if share == 1.0:
        return 1.0
    for index in p.order[p.levels[level]["start"] : p.levels[level]["stop"]]:
        task = p.tasks[index]
        unmet |= task["unmet"] != 0 and not task["one_sided"]
        if task["one_sided"] and task["preference"]:
            for info in p.rows.info[task["start"] : task["stop"]]:
                info["wanted"] = min(info["wanted"], share * info["wanted"])
    return share if unmet else 1.0
