"""Solve the levels in turn, each inside what the levels above leave free."""

import math

from wbik_core.kernels.active_set import project, pull_inside, worst_bound
from wbik_core.kernels.damping import LEAST, damp_level, note_residuals
from wbik_core.kernels.jit import Array, inner
from wbik_core.kernels.linear import copy, fill, is_finite
from wbik_core.kernels.nullspace import apply_inverse, factor_hessian, reset_basis, split_basis
from wbik_core.kernels.problem import SOLVE_QP, Problem, ask_python
from wbik_core.kernels.simd import add_scaled, inner_product

DECELERATION = 0.25  # the share of the acceleration limits with which a level plans to stop
CURVATURE = 0.05  # the share of the damping that stands for true curvature; the rest is margin


@inner
def begin(p: Problem) -> None:
    """Start from the shortest step inside the box, with everything free."""
    for i in range(len(p.dofs)):
        p.vectors.x[i] = min(max(0.0, p.region.lower[i]), p.region.upper[i])
    reset_basis(p.space, p.region.lower, p.region.upper)


@inner
def choose_rows(p: Problem, level: int, one_sided: bool) -> None:
    """Hand the level's two-sided rows to the null space, and list its one-sided ones as soft bounds."""
    count = 0
    for index in p.order[p.levels[level]["start"] : p.levels[level]["stop"]]:
        for row in range(p.tasks[index]["start"], p.tasks[index]["stop"]):
            if p.rows.info[row]["weight"] == 0.0:
                continue
            if not p.rows.info[row]["one_sided"]:
                p.space.chosen[count] = row
                count += 1
            elif one_sided:
                p.region.listed[p.region.counts[1]] = row
                p.region.counts[1] += 1
    p.space.span[0]["rows"] = count


@inner
def _coast(p: Problem, force: Array) -> None:
    """force += LEAST times the part of the last step that the level leaves to those below.

    They decide that part anew, so any value will do. Under acceleration limits zero is outside most
    joints' bounds, and finding the nearest point inside them would cost more than the rest of the step.
    """
    span, last = p.space.span[0], p.vectors.trial
    for i in range(len(last)):
        last[i] = LEAST * p.dofs[i]["previous"]
    add_scaled(1.0, last, force)
    for j in range(span["first"], span["first"] + span["rank"]):
        add_scaled(-inner_product(last, p.space.basis[j]), p.space.basis[j], force)


@inner
def solve_chosen(p: Problem, slot: int, pace: float) -> bool:
    """Move x to the optimum of the factored level. `slot` is its number, or one past the last for a correction."""
    v, span, rows, region = p.vectors, p.space.span[0], p.rows, p.region
    for i in range(len(v.x)):
        v.force[i] = pace * v.pull[i] - (span["damping"] + p.space.joint_damping[i]) * v.x[i]
    if p.state[0]["accelerated"] and slot < p.state[0]["levels"] - 1:
        _coast(p, v.force)
    for row in p.space.chosen[: span["rows"]]:
        missing = rows.info[row]["wanted"] - inner_product(v.x, rows.jacobian[row])
        add_scaled(rows.info[row]["weight"] * missing, rows.jacobian[row], v.force)
    apply_inverse(p.space, v.force, v.trial)
    add_scaled(1.0, v.x, v.trial)
    inside = worst_bound(region, rows, region.counts[1], p.active.is_member, v.trial)[0] < 0
    solved = inside or (p.state[0]["use_active_set"] != 0 and project(p.space, region, rows, p.active, slot, v.trial))
    if not (solved or ask_python(p.state[0], SOLVE_QP)) or not is_finite(inner_product(v.trial, v.trial)):
        return False
    if not inside:
        pull_inside(region, rows, p.active.is_member, v.x, v.trial)
    for i in range(len(v.x)):
        v.x[i] = min(max(v.trial[i], region.lower[i]), region.upper[i])
    return True


@inner
def _pace(p: Problem) -> float:
    """The share of the level's closing that this step may take, so that the joints can brake in time.

    The unconstrained step, stretched by as much as gains and damping have shortened it, is the
    distance d left in joint space. A joint that is to stop over |d| at deceleration a may move at sqrt(2 a |d|).
    """
    v = p.vectors
    copy(v.pull, v.force)
    for row in p.space.chosen[: p.space.span[0]["rows"]]:
        add_scaled(p.rows.info[row]["weight"] * p.rows.info[row]["closing"], p.rows.jacobian[row], v.force)
    apply_inverse(p.space, v.force, v.trial)
    farthest = 1e-300
    for i in range(len(p.dofs)):
        farthest = max(farthest, abs(v.trial[i]) / p.dofs[i]["max_change"])
    moved, closing, distance = 0.0, 1e-300, 1e-300
    for row in p.space.chosen[: p.space.span[0]["rows"]]:
        info = p.rows.info[row]
        moved += info["weight"] * inner_product(v.trial, p.rows.jacobian[row]) ** 2
        closing += info["weight"] * info["closing"] ** 2
        distance += info["weight"] * info["distance"] ** 2
    share = moved / max(inner_product(v.force, v.trial), 1e-300)
    stretch = 1.0 / (share * math.sqrt(closing / distance) + CURVATURE * (1.0 - share))
    return min(1.0, math.sqrt(2.0 * DECELERATION * stretch / farthest))


@inner
def keep_achieved(p: Problem, x: Array) -> None:
    """Turn every listed row into a hard bound that x satisfies."""
    for row in p.region.listed[: p.region.counts[1]]:
        info = p.rows.info[row]
        info["wanted"] = min(info["wanted"], inner_product(x, p.rows.jacobian[row]))
    p.region.counts[0] = p.region.counts[1]


@inner
def solve_levels(p: Problem) -> tuple[int, int]:
    """Fill `vectors.x` with the step.

    Returns the first level with two-sided rows (-1 if none has any), and the level that could not
    be solved (-1 if all were).
    """
    v, span, top = p.vectors, p.space.span[0], -1
    begin(p)
    copy(v.x, v.least)
    p.region.counts[0] = p.region.counts[1] = 0
    fill(v.held, 0.0)
    fill(v.pull, 0.0)
    fill(v.carried, 0.0)
    stuck = 0.0
    for level in range(p.state[0]["levels"]):
        choose_rows(p, level, True)
        split_basis(p.space, p.rows.jacobian, level == p.state[0]["levels"] - 1)
        pace = p.state[0]["calm"] if stuck > 0.0 else 1.0
        stuck = damp_level(p, level, stuck)
        factor_hessian(p.space, p.rows.info, stuck == 0.0)
        if p.state[0]["accelerated"] and (span["rows"] > 0 or stuck > 0.0):
            pace = min(pace, _pace(p))
        for row in p.space.chosen[: span["rows"]]:
            p.rows.info[row]["wanted"] = p.rows.info[row]["motion"] + pace * p.rows.info[row]["closing"]
        if not solve_chosen(p, level, pace):
            return top, level
        note_residuals(p, level, pace)
        keep_achieved(p, v.x)
        span["first"] += span["rank"]
        if top < 0 and span["rows"] > 0:
            top = level
            copy(v.x, v.top)
    return top, -1
