"""Solve the levels in turn, each inside what the levels above leave free."""

import math

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inner
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels.hierarchy.active_set import (
    ITERATE,
    NEARLY,
    NEVER,
    REUSE,
    ROUNDING,
    project,
    pull_inside,
    remember_active,
    worst_bound,
)
from wbik_core.kernels.hierarchy.bounds import FULL_BOX, POSITION_BOX, VELOCITY_BOX, inside_box
from wbik_core.kernels.hierarchy.damping import LEAST, damp_level, record_residuals
from wbik_core.kernels.hierarchy.nullspace import apply_inverse, factor_hessian, reset_basis, split_basis
from wbik_core.kernels.hierarchy.pacing import pace_level, settling_pace, tools_have_arrived
from wbik_core.kernels.hierarchy.problem import SOLVE_QP, Problem, ask_python, use_box
from wbik_core.kernels.hierarchy.report import PATIENCE
from wbik_core.kernels.math.linear import add_combination, copy, fill, is_finite, row_products

BASE_GUIDE = 1e-3  # the base's weight in following a guide: on planted feet, the joints decide where it goes
RESCALINGS = 4
ON_LINE = 2e-3  # the share of a level's motion by which the velocity limits may change it before it is slowed
LEAST_SCALE = 0.05  # of one rescaling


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
        add_scaled(-inner_product(last, p.space.basis[j]), p.space.basis[j, : len(last)], force)


@inner
def optimize(p: Problem, slot: int, pace: float, coasts: bool) -> bool:
    """`trial` = the optimum of the factored level inside the region. `slot` holds its last active bounds."""
    v, span, rows, region = p.vectors, p.space.span[0], p.rows, p.region
    for i in range(len(v.x)):
        v.force[i] = pace * v.pull[i] - (span["damping"] + p.space.joint_damping[i]) * v.x[i]
    if coasts:
        _coast(p, v.force)
    chosen, missing = p.space.chosen, p.space.per_row[: span["rows"]]
    row_products(rows.jacobian, chosen, 0, v.x, missing)
    for k in range(len(missing)):
        info = rows.info[chosen[k]]
        missing[k] = info["weight"] * (info["wanted"] - missing[k])
    add_combination(rows.jacobian, chosen, 0, missing, v.force)
    apply_inverse(p.space, v.force, v.trial)
    add_scaled(1.0, v.x, v.trial)
    inside = worst_bound(region, rows, region.counts[1], p.active.is_member, v.trial)[0] < 0
    method = p.state[0]["method"]
    outside = 0.0 if inside else math.inf
    if not inside and method != NEVER:
        outside = project(p.space, region, rows, p.active, slot, method == ITERATE, v.trial)
    solved = outside < NEARLY
    if not (solved or ask_python(p.state[0], SOLVE_QP)) or not is_finite(inner_product(v.trial, v.trial)):
        return False
    if not solved and method == REUSE:
        remember_active(region, rows, p.active.remembered[slot], v.trial)
    if outside > ROUNDING:
        pull_inside(region, rows, p.active.is_member, v.x, v.trial)
    return True


@inner
def take_trial(p: Problem) -> None:
    for i in range(len(p.dofs)):
        p.vectors.x[i] = min(max(p.vectors.trial[i], p.region.lower[i]), p.region.upper[i])


@inner
def _rescale(p: Problem) -> float:
    """Slow the level by the factor at which the velocity limits would no longer bend its motion, and return it.

    With y = J `unlimited` and r = y - J `trial`, r shrinks in proportion as y is scaled, while the same
    bounds stay active. It is zero at the factor 1 - |r|^2 / (r . y).
    """
    v, chosen = p.vectors, p.space.chosen[: p.space.span[0]["rows"]]
    missed = along = whole = 0.0
    for row in chosen:
        weight, motion = p.rows.info[row]["weight"], inner_product(v.unlimited, p.rows.jacobian[row])
        miss = motion - inner_product(v.trial, p.rows.jacobian[row])
        missed, along, whole = missed + weight * miss**2, along + weight * miss * motion, whole + weight * motion**2
    if missed <= ON_LINE**2 * whole or along <= missed:  # the second: no speed would do
        return 1.0
    factor = max(1.0 - missed / along, LEAST_SCALE)
    for row in chosen:
        p.rows.info[row]["wanted"] *= factor
    for i in range(len(v.x)):
        v.unlimited[i] *= factor
    return factor


@inner
def _solve_level(p: Problem, level: int, pace: float) -> bool:
    """Move x to the optimum of the factored level.

    A Cartesian level is solved in each box in turn, until its answer keeps all the limits. What it misses in
    the first is out of its reach, and decides its damping. What it misses in the second only slows it down.
    """
    v, coasts = p.vectors, p.state[0]["accelerated"] != 0 and level < p.state[0]["levels"] - 1
    box = first = POSITION_BOX if p.levels[level]["cartesian"] else FULL_BOX
    rescalings = 0
    while True:
        use_box(p, box)
        if not optimize(p, 3 * level + box, pace, coasts):
            return False
        if box == first:
            record_residuals(p, level, pace)
            copy(v.trial, v.unlimited)
        factor = _rescale(p) if box == VELOCITY_BOX and rescalings < RESCALINGS else 1.0
        if factor < 1.0:
            pace, rescalings = factor * pace, rescalings + 1
        elif box == FULL_BOX or inside_box(p.boxes, FULL_BOX, v.trial):
            break
        else:
            box = FULL_BOX if box == VELOCITY_BOX or inside_box(p.boxes, VELOCITY_BOX, v.trial) else VELOCITY_BOX
    use_box(p, FULL_BOX)
    take_trial(p)
    return True


@inner
def _follow_guide(p: Problem, level: int) -> bool:
    """Move x as near to `guide` as the levels above allow, slowed to the speed caps of the level's own tasks."""
    v, span, pace = p.vectors, p.space.span[0], 1.0
    p.state[0]["idle"] = 0.0
    measured, stalled = p.order[p.levels[level]["start"] : p.levels[level]["stop"]], 0.0
    for index in measured:
        stalled = max(stalled, p.tasks[index]["stalled"])
    gave_up = stalled >= PATIENCE and inner_product(v.guide, v.guide) == 0.0  # holding still does not end a stall
    for index in measured:
        task = p.tasks[index]
        task["residual"], task["stalled"] = 0.0, task["stalled"] * gave_up
        for half in range(0 if task["one_sided"] else 2):
            squared = 1e-300
            for row in range(task["split"] if half else task["start"], task["stop"] if half else task["split"]):
                squared += (p.rows.info[row]["weight"] > 0.0) * inner_product(v.guide, p.rows.jacobian[row]) ** 2
            pace = min(pace, task["max_step"][half] / math.sqrt(squared))
    for record in p.levels[level:]:
        record["speed"] = 0.0
    for i in range(len(v.x)):
        p.space.joint_damping[i] = 1.0 if i >= p.tree.base else BASE_GUIDE
        v.pull[i] = p.space.joint_damping[i] * v.guide[i]
    span["rows"], span["damping"] = 0, 0.0
    split_basis(p.space, p.rows.jacobian, True)
    factor_hessian(p.space, p.rows.info, False)
    if not optimize(p, 3 * level + FULL_BOX, pace, False):
        return False
    take_trial(p)
    return True


@inner
def keep_achieved(p: Problem, x: Array) -> None:
    """Turn every listed row into a hard bound that x satisfies."""
    achieved = p.region.products[: p.region.counts[1]]
    row_products(p.rows.jacobian, p.region.listed, 0, x, achieved)
    for k in range(len(achieved)):
        info = p.rows.info[p.region.listed[k]]
        info["wanted"] = min(info["wanted"], achieved[k])
    p.region.counts[0] = p.region.counts[1]


@inner
def solve_levels(p: Problem) -> tuple[int, int]:
    """Fill `vectors.x` with the step.

    Returns the first level with two-sided rows (-1 if none has any), and the level that could not
    be solved (-1 if all were).
    """
    v, span, top, under_tools = p.vectors, p.space.span[0], -1, False
    arrived = p.state[0]["accelerated"] != 0 and tools_have_arrived(p)
    p.state[0]["settling"] = arrived and p.state[0]["tools_moved_last"] != 0
    p.state[0]["settled"] = (p.state[0]["settled"] + p.state[0]["dt"]) * p.state[0]["settling"]
    use_box(p, FULL_BOX)
    begin(p)
    copy(v.x, v.least)
    p.region.counts[0] = p.region.counts[1] = 0
    fill(v.held, 0.0)
    fill(v.pull, 0.0)
    fill(v.carried, 0.0)
    stuck = p.state[0]["stiffness"] = 0.0
    for level in range(p.state[0]["levels"] - p.state[0]["guided"]):
        choose_rows(p, level, True)
        split_basis(p.space, p.rows.jacobian, level == p.state[0]["levels"] - 1)
        scaled = stuck > 0.0 or (top >= 0 and not p.levels[level]["cartesian"]) or (under_tools and p.state[0]["still"])
        pace = p.state[0]["gain_scale"] if scaled else 1.0
        stuck = damp_level(p, level, stuck)
        factor_hessian(p.space, p.rows.info, stuck + p.state[0]["stiffness"] == 0.0)
        if p.levels[level]["cartesian"] or (p.state[0]["accelerated"] and (span["rows"] > 0 or stuck > 0.0)):
            pace = pace_level(p, level, pace, under_tools and arrived)
        pace *= settling_pace(p, level)
        for row in p.space.chosen[: span["rows"]]:
            p.rows.info[row]["wanted"] = p.rows.info[row]["motion"] + pace * p.rows.info[row]["closing"]
        if not _solve_level(p, level, pace):
            return top, level
        keep_achieved(p, v.x)
        span["first"] += span["rank"]
        under_tools |= top >= 0 and p.levels[level]["places"] != 0
        if top < 0 and span["rows"] > 0:
            top = level
            copy(v.x, v.top)
    if p.state[0]["guided"] and not _follow_guide(p, p.state[0]["levels"] - 1):
        return top, p.state[0]["levels"] - 1
    return top, -1
