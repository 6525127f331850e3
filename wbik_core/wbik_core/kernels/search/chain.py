"""The least-squares problem of a chain's tips, and its descent inside a box of joint limits.

A chain is a small fixed-base `Tree` whose world is the root link. Its configuration x holds the
joints that the search moves, then those that lie on the way but stay at the seed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import inline, inner
from wbik_core.kernels.math.kinematics import Placement, Tree, frame_pose, place_joints, point_velocity
from wbik_core.kernels.math.linear import copy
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
from wbik_core.kernels.search.levenberg_marquardt import LeastSquares, active_set_step, descend, projected_step

TURN = 2.0 * math.pi
DAMPING = 0.02  # times the squared error: large steps are cautious, and the last ones are Newton's
LEAST_DAMPING = 1e-12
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
    """A chain's tree, joint limits and tips, as arrays."""

    tree: Tree
    tips: Array  # (tips,) of TIP
    joints: Array  # (len(x),) of JOINT
    moving: int  # how many of `joints` the search moves
    length: float  # the metres of position error that count as one radian


class ChainWork(NamedTuple):
    """Preallocated arrays for one query at a time."""

    at: Placement
    system: LeastSquares  # six rows for each tip, in the moving joints
    errors: Array  # (tips, 2) distance and angle to each goal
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
def linearize(chain: Chain, goals: Array, x: Array, work: ChainWork) -> float:
    """Fill `work.errors`, the system's `residual` and the system's `columns` at x, and return the squared residual.

    A step d that gives columns^T d = residual reaches the (tips, 4, 4) `goals`, to first order.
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
        store(scale(linear, shift), work.system.residual, 6 * t)
        store(turn, work.system.residual, 6 * t + 3)
        cost += linear * linear * dot(shift, shift) + dot(turn, turn)

        axis = rotate(rotation, load(tip["axis"], 0))
        for j in range(len(x)):  # `fill` would be a call to memset
            store(ZERO, work.system.columns[j], 6 * t)
            store(ZERO, work.system.columns[j], 6 * t + 3)
        b = tip["body"]
        while b:
            column, spin = work.system.columns[chain.tree.bodies[b]["column"]], load(work.at.screw[b], 3)
            store(add(load(column, 6 * t), scale(linear, point_velocity(work.at.screw[b], point))), column, 6 * t)
            spin = scale(angular, sub(spin, scale(dot(spin, axis), axis)))
            store(add(load(column, 6 * t + 3), spin), column, 6 * t + 3)
            b = chain.tree.bodies[b]["parent"]
    return cost


@inline
def reached(chain: Chain, work: ChainWork) -> bool:
    """Whether every tip was within its tolerances at the last `linearize`."""
    within = True
    for t in range(len(chain.tips)):
        tolerance = chain.tips[t]["tolerance"]
        within &= work.errors[t, 0] <= tolerance[0] and work.errors[t, 1] <= tolerance[1]
    return within


@inner
def shrink_by_tolerance(chain: Chain, work: ChainWork) -> float:
    """Take most of each tolerance off its residual, so that the tight parts win. Returns the new cost.

    A residual e longer than the slack r becomes s e with s = 1 - r / |e|, whose Jacobian is
    (s I + (1 - s) u u^T) J with u = e / |e|. A shorter one becomes zero.
    """
    cost = 0.0
    for part in range(2 * len(chain.tips)):
        error, slack = work.errors[part // 2, part % 2], 0.9 * chain.tips[part // 2]["tolerance"][part % 2]
        share = 1.0 - slack / error if error > slack else 0.0
        residual = load(work.system.residual, 3 * part)
        radial = (1.0 - share) / dot(residual, residual) if share else 0.0
        store(scale(share, residual), work.system.residual, 3 * part)
        cost += share * share * dot(residual, residual)
        for j in range(chain.moving):
            entry = load(work.system.columns[j], 3 * part)
            store(
                add(scale(share, entry), scale(radial * dot(entry, residual), residual)),
                work.system.columns[j],
                3 * part,
            )
    return cost


@inline
def advance(chain: Chain, work: ChainWork, x: Array, out: Array) -> None:
    """out = x + the system's `step`, brought into the box by a whole turn if that does it, or else clamped."""
    for j in range(chain.moving):
        value, lower, upper = x[j] + work.system.step[j], work.system.lower[j], work.system.upper[j]
        if chain.joints[j]["turns"]:
            if value > upper and value - TURN >= lower:
                value -= TURN
            elif value < lower and value + TURN <= upper:
                value += TURN
        out[j] = min(max(value, lower), upper)


@inline
def _linearize_search(search: Any) -> tuple[bool, float]:
    chain, goals, x, work, lenient = search
    cost = linearize(chain, goals, x, work)
    solved = reached(chain, work)
    return solved, shrink_by_tolerance(chain, work) if lenient and not solved else cost


@inline
def _move(search: Any, cost: float) -> None:
    chain, _, x, work, _ = search
    active_set_step(work.system, x, DAMPING * cost + LEAST_DAMPING)
    advance(chain, work, x, x)


@inner
def descend_chain(chain: Chain, goals: Array, x: Array, work: ChainWork, lenient: bool) -> tuple[float, int]:
    """Move x until the goals are `reached` or progress stops. Returns the last cost and the steps taken.

    A `lenient` descent minimises only what is outside the tolerances.
    """
    steps, cost = descend(_linearize_search, _move, (chain, goals, x, work, lenient), MAX_STEPS)[1], 0.0
    for t in range(len(chain.tips)):
        cost += (work.errors[t, 0] / chain.length) ** 2 + work.errors[t, 1] ** 2
    return cost, steps


@inner
def minimize_locally(chain: Chain, goals: Array, x: Array, work: ChainWork) -> int:
    """Move x to a local minimum, taking only steps that lower the cost. Returns their number."""
    copy(x, work.trial)
    cost = linearize(chain, goals, x, work)
    damping, steps = cost, 0
    while steps < MAX_STEPS and not reached(chain, work):
        steps += 1
        projected_step(work.system, len(work.system.residual), x, damping + LEAST_DAMPING)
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
