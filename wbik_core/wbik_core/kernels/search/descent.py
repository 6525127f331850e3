"""Levenberg-Marquardt descent of a chain's tips toward their goals, inside a box of joint limits.

A chain is a small fixed-base `Tree` whose world is the root link. Its configuration x holds the
joints that the search moves, then those that lie on the way but stay at the seed.
"""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels._numba.simd import inner_product
from wbik_core.kernels.math.kinematics import Placement, Tree, frame_pose, place_joints, point_velocity
from wbik_core.kernels.math.linear import back_substitute, cholesky, copy, fill, forward_substitute
from wbik_core.kernels.math.rotations import (
    IDENTITY,
    ZERO,
    Rot,
    Vec,
    add,
    cross,
    dot,
    load,
    load_pose,
    log_rotation,
    multiply,
    norm,
    rotate,
    scale,
    store,
    sub,
    transpose,
)
from wbik_core.kernels.math.six_rows import solve_six_rows

TURN = 2.0 * math.pi
DAMPING = 0.02  # times the squared error: large steps are cautious, and the last ones are Newton's
LEAST_DAMPING = 1e-12
GAIN, PATIENCE = 0.8, 3  # a descent ends after PATIENCE steps that leave the cost above GAIN times its best
MAX_STEPS = 100

TIP = np.dtype(
    [
        ("body", "i8"),
        ("offset", "f8", (3, 4)),
        ("axis", "f8", (3,)),  # a unit vector in the tip's frame about which it may turn, or zero
        ("tolerance", "f8", (2,)),  # metres, radians; infinity leaves that part free
    ],
    align=True,
)
JOINT = np.dtype(
    [
        ("index", "i8"),  # in the robot's configuration
        ("lower", "f8"),
        ("upper", "f8"),
        ("turns", "i8"),  # whether a whole turn leaves the chain as it was
    ],
    align=True,
)


class Chain(NamedTuple):
    tree: Tree
    tips: Array  # (tips,) of TIP
    joints: Array  # (len(x),) of JOINT
    moving: int  # how many of `joints` the search moves
    length: float  # the metres of position error that count as one radian


class Work(NamedTuple):
    """Scratch space for one query at a time."""

    at: Placement
    lower: Array  # (moving,) this query's box
    upper: Array
    errors: Array  # (tips, 2) distance and angle to each goal
    residual: Array  # (rows,) six for each tip
    columns: Array  # (len(x), rows) the transposed Jacobian
    gram: Array  # (rows, rows)
    dual: Array  # (rows,)
    step: Array  # (moving,)
    trial: Array  # (len(x),)


@inline
def _swing(a: Vec, b: Vec) -> Vec:
    """The rotation vector of the shortest turn from the unit vector a to b."""
    normal = cross(a, b)
    sine, cosine = norm(normal), dot(a, b)
    if sine < 1e-12 and cosine < 0.0:
        normal = cross(a, (1.0, 0.0, 0.0) if abs(a[0]) < 0.5 else (0.0, 1.0, 0.0))
        return scale(math.pi / norm(normal), normal)
    return scale(math.atan2(sine, cosine) / sine if sine > 0.0 else 1.0, normal)


@inline
def _turn_to(goal: Rot, rotation: Rot, axis: Vec) -> Vec:
    """The rotation vector from `rotation` to `goal`, less any part about the free `axis`."""
    if dot(axis, axis) > 0.0:
        return _swing(rotate(rotation, axis), rotate(goal, axis))
    return log_rotation(multiply(goal, transpose(rotation)))


@inner
def linearize(chain: Chain, goals: Array, x: Array, work: Work) -> float:
    """Fill `work.errors`, `work.residual` and `work.columns` at x, and return the squared residual.

    A step d that gives columns^T d = residual reaches the (tips, 4, 4) `goals`, to first order.
    Every row that the search minimises is made here; the rest of it takes any number of rows.
    """
    place_joints(chain.tree, (IDENTITY, ZERO), x, work.at)
    cost = 0.0
    for t in range(len(chain.tips)):
        tip = chain.tips[t]
        rotation, point = frame_pose(work.at, tip["body"], tip["offset"])
        goal = load_pose(goals[t])
        linear = 1.0 / chain.length if tip["tolerance"][0] < math.inf else 0.0
        angular = 1.0 if tip["tolerance"][1] < math.inf else 0.0
        shift = sub(goal[1], point) if linear else ZERO
        turn = _turn_to(goal[0], rotation, load(tip["axis"], 0)) if angular else ZERO
        work.errors[t, 0], work.errors[t, 1] = norm(shift), norm(turn)
        store(scale(linear, shift), work.residual, 6 * t)
        store(turn, work.residual, 6 * t + 3)
        cost += linear * linear * dot(shift, shift) + dot(turn, turn)

        axis = rotate(rotation, load(tip["axis"], 0))
        for j in range(len(x)):  # `fill` would be a call to memset
            store(ZERO, work.columns[j], 6 * t)
            store(ZERO, work.columns[j], 6 * t + 3)
        b = tip["body"]
        while b:
            column, spin = work.columns[chain.tree.bodies[b]["column"]], load(work.at.screw[b], 3)
            store(add(load(column, 6 * t), scale(linear, point_velocity(work.at.screw[b], point))), column, 6 * t)
            spin = scale(angular, sub(spin, scale(dot(spin, axis), axis)))
            store(add(load(column, 6 * t + 3), spin), column, 6 * t + 3)
            b = chain.tree.bodies[b]["parent"]
    return cost


@inline
def reached(chain: Chain, work: Work) -> bool:
    """Whether every tip was within its tolerances at the last `linearize`."""
    within = True
    for t in range(len(chain.tips)):
        tolerance = chain.tips[t]["tolerance"]
        within &= work.errors[t, 0] <= tolerance[0] and work.errors[t, 1] <= tolerance[1]
    return within


@inner
def shrink_by_tolerance(chain: Chain, work: Work) -> float:
    """Take most of each tolerance off its residual, so that the tight parts win. Returns the new cost.

    A residual e longer than the slack r becomes s e with s = 1 - r / |e|, whose Jacobian is
    (s I + (1 - s) u u^T) J with u = e / |e|. A shorter one becomes zero.
    """
    cost = 0.0
    for part in range(2 * len(chain.tips)):
        error, slack = work.errors[part // 2, part % 2], 0.9 * chain.tips[part // 2]["tolerance"][part % 2]
        share = 1.0 - slack / error if error > slack else 0.0
        residual = load(work.residual, 3 * part)
        radial = (1.0 - share) / dot(residual, residual) if share else 0.0
        store(scale(share, residual), work.residual, 3 * part)
        cost += share * share * dot(residual, residual)
        for j in range(chain.moving):
            entry = load(work.columns[j], 3 * part)
            store(add(scale(share, entry), scale(radial * dot(entry, residual), residual)), work.columns[j], 3 * part)
    return cost


@inner
def least_squares(work: Work, damping: float) -> None:
    """`work.step` = J^T (J J^T + damping I)^-1 residual, and `work.gram` = that matrix's Cholesky factor."""
    rows = len(work.residual)
    for i in range(rows):
        work.dual[i] = work.residual[i]
        for k in range(i + 1):
            work.gram[i, k] = damping if i == k else 0.0
    for j in range(len(work.step)):
        for i in range(rows):
            if work.columns[j, i] != 0.0:  # on a tree, most joints move one tip alone
                for k in range(i + 1):
                    work.gram[i, k] += work.columns[j, i] * work.columns[j, k]
    cholesky(work.gram, rows)
    forward_substitute(work.gram, rows, work.dual)
    back_substitute(work.gram, rows, work.dual)
    for j in range(len(work.step)):
        work.step[j] = inner_product(work.dual, work.columns[j])


@inline
def is_blocked(work: Work, x: Array, joint: int, motion: float) -> bool:
    return (x[joint] <= work.lower[joint] and motion < 0.0) or (x[joint] >= work.upper[joint] and motion > 0.0)


@inner
def bounded_step(work: Work, x: Array, damping: float) -> None:
    """`least_squares`, solved again without the joints that it pushes further into their stops."""
    blocked = True
    while blocked:
        if len(work.residual) == 6:
            solve_six_rows(work.columns, work.residual, damping, work.step)
        else:
            least_squares(work, damping)
        blocked = False
        for j in range(len(work.step)):
            if is_blocked(work, x, j, work.step[j]):
                fill(work.columns[j], 0.0)
                blocked = True


@inline
def advance(chain: Chain, work: Work, x: Array, out: Array) -> None:
    """out = x + `work.step`, brought into the box by a whole turn if that does it, or else clamped."""
    for j in range(chain.moving):
        value, lower, upper = x[j] + work.step[j], work.lower[j], work.upper[j]
        if chain.joints[j]["turns"]:
            if value > upper and value - TURN >= lower:
                value -= TURN
            elif value < lower and value + TURN <= upper:
                value += TURN
        out[j] = min(max(value, lower), upper)


@inner
def descend(chain: Chain, goals: Array, x: Array, work: Work, lenient: bool) -> tuple[float, int]:
    """Move x until the goals are `reached` or progress stops. Returns the last cost and the steps taken.

    Steps are taken even when they raise the cost, which often carries x over a ridge.
    """
    least, idle, steps = math.inf, 0, 0
    while True:
        cost = linearize(chain, goals, x, work)
        if reached(chain, work):
            return cost, steps
        aim = shrink_by_tolerance(chain, work) if lenient else cost
        least, idle = (aim, 0) if aim < GAIN * least else (least, idle + 1)
        if idle == PATIENCE or steps == MAX_STEPS:
            return cost, steps
        bounded_step(work, x, DAMPING * aim + LEAST_DAMPING)
        advance(chain, work, x, x)
        steps += 1


@inner
def settle(chain: Chain, goals: Array, x: Array, work: Work) -> int:
    """Move x to the bottom of its valley, taking only steps that lower the cost. Returns their number."""
    copy(x, work.trial)
    cost = linearize(chain, goals, x, work)
    damping, steps = cost, 0
    while steps < MAX_STEPS and not reached(chain, work):
        steps += 1
        for j in range(chain.moving):
            if is_blocked(work, x, j, inner_product(work.residual, work.columns[j])):
                fill(work.columns[j], 0.0)
        least_squares(work, damping + LEAST_DAMPING)
        advance(chain, work, x, work.trial)
        gain = cost - linearize(chain, goals, work.trial, work)
        if gain > 0.0:
            copy(work.trial, x)
            cost, damping = cost - gain, 0.3 * damping
            if gain < 1e-9 * cost:
                break
        else:
            linearize(chain, goals, x, work)
            damping *= 5.0
    return steps
