"""Fit a robot hand's joints to a human's keypoints: bounded least squares in which fingers do not overlap.

The cost is the weighted squared error of some vectors between points of the hand. Each Gauss-Newton step holds the
joint bounds and the linearised distances between links as stiff one-sided rows.
"""

import math
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.jit import Handle, inline, inner, kernel
from wbik_core.kernels.collision.gjk import hull_separation
from wbik_core.kernels.math.kinematics import Placement, Tree, add_linear_jacobian, place
from wbik_core.kernels.math.linear import back_substitute, cholesky, copy, fill, forward_substitute
from wbik_core.kernels.math.rotations import (
    IDENTITY,
    Vec,
    add,
    cross,
    dot,
    load,
    load_pose,
    norm,
    scale,
    store,
    sub,
    transform,
    unit,
)

TOUCH, APART = 0.22, 0.42  # between two human fingertips, in finger lengths: a closed pinch, and no pinch at all
# In a closed pinch, where a fingertip's position has 1: the vector between the tips, and the gap between their links.
PINCH_WEIGHT, GAP_WEIGHT = 1.0, 50.0
BACKWARDS = 0.4  # finger lengths behind the palm that no fingertip reaches: the hand is then of the other side
STIFFNESS = 1e5  # of a contact; a bound has the same for each finger length squared
# In finger lengths squared for a radian squared: a step's damping, and the cost of leaving the last frame's joints.
DAMPING, INERTIA = 1e-3, 2e-3
LONGEST_STEP = 0.3  # radians
NEAR, EXACT = 0.15, 0.04  # finger lengths within which two links get a row, and their exact distance
SLACK = 8e-4  # metres by which two links may come inside their margin
POOR, BETTER = 0.8, 0.5  # finger lengths of error in a poor fit; the share of its cost under which another replaces it
ITERATIONS, PIVOTS, MAX_CONTACTS = 12, 8, 48

# A point of the hand, and the place between two keypoints that it stands for.
POINT = np.dtype([("body", "i8"), ("local", "f8", (3,)), ("keypoint", "i8"), ("onward", "f8")], align=True)
# A vector to a point, from another or (-1) from the wrist's origin. One between two points is a pinch.
# It also draws a pair of hulls to within a gap.
VECTOR = np.dtype(
    [("to", "i8"), ("start", "i8"), ("weight", "f8"), ("target", "f8", (3,)), ("pair", "i8"), ("gap", "f8")], align=True
)
# A body's convex hull: the range of its vertices, and a sphere around them.
HULL = np.dtype([("body", "i8"), ("start", "i8"), ("stop", "i8"), ("center", "f8", (3,)), ("radius", "f8")], align=True)
# Two hulls, the distance to keep, and their latest distance and direction.
PAIR = np.dtype([("hulls", "i8", (2,)), ("margin", "f8"), ("distance", "f8"), ("direction", "f8", (3,))], align=True)


class FingerProblem(NamedTuple):
    tree: Tree
    at: Placement
    palm: Array  # (3, 4): the middle of the knuckles, with x along the fingers, y to the index and z out of the palm
    sizes: Array  # the mean length of the fingers; their number without the thumb; the human's side, +1 or -1
    points: Array  # of POINT
    vectors: Array  # of VECTOR
    vertices: Array  # (n, 3)
    hulls: Array  # of HULL
    pairs: Array  # of PAIR
    bounds: Array  # (2, nv)
    rest: Array  # (2, nv): positions, and the cost of leaving them
    q: Array
    rows: Array  # (2 nv + MAX_CONTACTS, nv + 2): a gradient, a distance and whether it is active
    normal: Array  # (nv + 1, nv): J^T W J, then J^T W e
    factor: Array  # (nv, nv)
    scratch: Array  # (6, nv): a Jacobian, the step, the best configuration and the last frame's


@kernel
def finger_handle(problem: FingerProblem) -> Handle[FingerProblem]:
    return Handle(problem)


@inline
def _finger_length(keypoints: Array, count: int) -> float:
    total = 0.0
    for finger in range(count):
        for bone in range(5 + 4 * finger, 8 + 4 * finger):
            total += norm(sub(load(keypoints[bone + 1], 0), load(keypoints[bone], 0)))
    return total / count


@inner
def _set_targets(problem: FingerProblem, keypoints: Array) -> bool:
    """Carry the keypoints to the robot by the similarity that matches the palms and the fingers' lengths."""
    count, knuckles = int(problem.sizes[1]), (0.0, 0.0, 0.0)
    size = _finger_length(keypoints, count)
    along, across = (
        sub(load(keypoints[9], 0), load(keypoints[0], 0)),
        sub(load(keypoints[5], 0), load(keypoints[17], 0)),
    )
    if not (size > 1e-3 and norm(cross(along, across)) > 1e-3 * size * size):
        return False
    x, z = unit(along), unit(cross(along, across))
    y = cross(z, x)
    for finger in range(count):
        knuckles = add(knuckles, scale(1.0 / count, load(keypoints[5 + 4 * finger], 0)))
    lowest, highest = math.inf, -math.inf
    for tip in range(4, 21, 4):
        depth = dot(z, sub(load(keypoints[tip], 0), knuckles))
        lowest, highest = min(lowest, depth), max(highest, depth)
    if problem.sizes[2] * (lowest + highest) < -BACKWARDS * size:
        problem.sizes[2] = -problem.sizes[2]
    z, ratio, palm = scale(problem.sizes[2], z), problem.sizes[0] / size, load_pose(problem.palm)
    for vector in problem.vectors:
        point = problem.points[vector["to"]]
        there = load(keypoints[point["keypoint"]], 0)
        if point["onward"] > 0:
            there = add(there, scale(point["onward"], sub(load(keypoints[point["keypoint"] + 1], 0), there)))
        if vector["start"] < 0:
            away = scale(ratio, sub(there, knuckles))
            store(transform(palm, (dot(x, away), dot(y, away), dot(z, away))), vector["target"], 0)
            continue
        away = sub(there, load(keypoints[problem.points[vector["start"]]["keypoint"]], 0))
        opening = min(max((norm(away) / size - TOUCH) / (APART - TOUCH), 0.0), 1.0)
        vector["gap"] = ratio * max(norm(away) - TOUCH * size, 0.0)
        away, vector["weight"] = scale(ratio, away), PINCH_WEIGHT * (1.0 - opening) ** 2
        store(transform((palm[0], (0.0, 0.0, 0.0)), (dot(x, away), dot(y, away), dot(z, away))), vector["target"], 0)
    return True


@inline
def _locate(problem: FingerProblem, index: int) -> Vec:
    point = problem.points[index]
    return transform(load_pose(problem.at.pose[point["body"]]), load(point["local"], 0))


@inner
def _separate(problem: FingerProblem, index: int, enough: float, near: float) -> float:
    """A pair's distance, exact under `enough`. If that is under `near`, its gradient is left in `scratch[0]`."""
    pair = problem.pairs[index]
    one, other = problem.hulls[pair["hulls"][0]], problem.hulls[pair["hulls"][1]]
    here, there = load_pose(problem.at.pose[one["body"]]), load_pose(problem.at.pose[other["body"]])
    apart = sub(transform(here, load(one["center"], 0)), transform(there, load(other["center"], 0)))
    gap, point, direction = norm(apart) - one["radius"] - other["radius"], apart, unit(apart)
    if gap < near:
        first, second = problem.vertices[one["start"] : one["stop"]], problem.vertices[other["start"] : other["stop"]]
        gap, point, direction = hull_separation(first, here, second, there, load(pair["direction"], 0), enough)
    if gap < near:
        fill(problem.scratch[0], 0.0)
        axes = (direction, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
        add_linear_jacobian(problem.tree, problem.at, one["body"], other["body"], point, axes, problem.scratch)
    pair["distance"] = gap
    store(direction, pair["direction"], 0)
    return gap


@inner
def _add_gap(problem: FingerProblem, pair: int, most: float, weight: float) -> float:
    """Add to `normal` the cost of a pair's distance beyond `most`, and return that cost."""
    excess = max(_separate(problem, pair, math.inf, math.inf) - most, 0.0)
    gradient, nv = problem.scratch[0], len(problem.q)
    for i in range(nv if excess > 0.0 else 0):
        problem.normal[nv, i] -= weight * gradient[i] * excess
        for j in range(i + 1):
            problem.normal[i, j] += weight * gradient[i] * gradient[j]
    return weight * excess * excess


@inner
def _add_vectors(problem: FingerProblem) -> float:
    """Fill `normal` at the current placement, and return the cost."""
    tree, at, normal, jacobian, nv, cost = (
        problem.tree,
        problem.at,
        problem.normal,
        problem.scratch,
        len(problem.q),
        0.0,
    )
    for i in range(nv + 1):
        fill(normal[i], 0.0)
    for i in range(nv):
        weight, back = INERTIA * problem.sizes[0] ** 2, problem.scratch[5, i] - problem.q[i]
        pull, home = problem.rest[1, i], problem.rest[0, i] - problem.q[i]
        normal[i, i], normal[nv, i] = weight + pull, weight * back + pull * home
        cost += weight * back * back + pull * home * home
    for vector in problem.vectors:
        if vector["weight"] == 0.0:
            continue
        if vector["pair"] >= 0:
            cost += _add_gap(problem, vector["pair"], vector["gap"], GAP_WEIGHT / PINCH_WEIGHT * vector["weight"])
        for axis in range(3):
            fill(jacobian[axis], 0.0)
        end = _locate(problem, vector["to"])
        add_linear_jacobian(tree, at, problem.points[vector["to"]]["body"], 0, end, IDENTITY, jacobian)
        if vector["start"] >= 0:
            start, negated = _locate(problem, vector["start"]), ((-1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, -1.0))
            add_linear_jacobian(tree, at, problem.points[vector["start"]]["body"], 0, start, negated, jacobian)
            end = sub(end, start)
        error = sub(load(vector["target"], 0), end)
        cost += vector["weight"] * dot(error, error)
        for i in range(nv):
            column = scale(vector["weight"], (jacobian[0, i], jacobian[1, i], jacobian[2, i]))
            if dot(column, column) > 0.0:
                normal[nv, i] += dot(column, error)
                for j in range(i + 1):
                    normal[i, j] += dot(column, (jacobian[0, j], jacobian[1, j], jacobian[2, j]))
    return cost


@inner
def _add_rows(problem: FingerProblem) -> tuple[int, float]:
    """Fill `rows` with the bounds and the near pairs. Returns their number, and the deepest overlap."""
    rows, nv, size, deepest = problem.rows, len(problem.q), problem.sizes[0], 0.0
    for i in range(nv):
        rows[2 * i, i], rows[2 * i, nv] = size, size * (problem.q[i] - problem.bounds[0, i])
        rows[2 * i + 1, i], rows[2 * i + 1, nv] = -size, size * (problem.bounds[1, i] - problem.q[i])
    count = 2 * nv
    for index in range(len(problem.pairs)):
        gap, margin = _separate(problem, index, EXACT * size, NEAR * size), problem.pairs[index]["margin"]
        deepest = max(deepest, margin - gap)
        if gap < NEAR * size and margin > -math.inf and count < len(rows):
            copy(problem.scratch[0], rows[count])
            rows[count, nv], count = gap - margin, count + 1
    return count, deepest


@inner
def _solve_step(problem: FingerProblem, count: int, damping: float) -> None:
    """The step that minimises the linearised cost, with a row active where the step would violate it."""
    rows, factor, step, nv = problem.rows, problem.factor, problem.scratch[3], len(problem.q)
    for r in range(count):
        rows[r, nv + 1] = rows[r, nv] < 1e-5
    for pivot in range(PIVOTS):
        copy(problem.normal[nv], step)
        for i in range(nv):
            copy(problem.normal[i], factor[i])
            factor[i, i] += damping
        for r in range(count):
            for i in range(nv if rows[r, nv + 1] else 0):
                if rows[r, i] != 0.0:
                    step[i] -= STIFFNESS * rows[r, i] * rows[r, nv]
                    for j in range(i + 1):
                        factor[i, j] += STIFFNESS * rows[r, i] * rows[r, j]
        cholesky(factor, nv)
        forward_substitute(factor, nv, step)
        back_substitute(factor, nv, step)
        changed = False
        for r in range(count):
            after = rows[r, nv]
            for i in range(nv):
                after += rows[r, i] * step[i]
            active = after < 0.0 or (2 * pivot >= PIVOTS and rows[r, nv + 1] != 0.0)  # no late release, so no cycle
            changed |= active != (rows[r, nv + 1] != 0.0)
            rows[r, nv + 1] = active
        if not changed:
            return


@kernel
def measure_pairs(handle: Handle[FingerProblem]) -> None:
    """Write each pair's distance at `q`."""
    place(handle.value.tree, handle.value.q, handle.value.at)
    _add_rows(handle.value)


@inner
def _descend(problem: FingerProblem) -> float:
    """Move `q` to a local minimum of the cost plus a penalty on overlap, and return that sum."""
    q, step, last, size = problem.q, problem.scratch[3], problem.scratch[4], problem.sizes[0]
    best, damping, longest, largest = math.inf, DAMPING * size * size, LONGEST_STEP, 0.0
    copy(q, last)
    for iteration in range(ITERATIONS + 1):
        place(problem.tree, q, problem.at)
        cost = _add_vectors(problem)
        count, overlap = _add_rows(problem)
        merit = cost + 1e2 * size * max(overlap - SLACK, 0.0)
        if merit < best:
            settled, best = best - merit < 3e-3 * merit + 1e-7, merit
            copy(q, last)
            if settled or iteration == ITERATIONS:
                break
            _solve_step(problem, count, damping)
            longest = min(2 * longest, LONGEST_STEP)
        else:
            longest, damping = min(longest, largest) / 3, damping * 4
        largest = 1e-12
        for i in range(len(q)):
            largest = max(largest, abs(step[i]))
        for i in range(len(q)):
            moved = last[i] + step[i] * min(1.0, longest / largest)
            q[i] = min(max(moved, problem.bounds[0, i]), problem.bounds[1, i])
    copy(last, q)
    return best


@kernel
def fit_fingers(handle: Handle[FingerProblem], keypoints: Array) -> bool:
    """Move `q` to fit (21, 3) keypoints in MediaPipe's order. False, with nothing moved, if they are no hand.

    A finger can be caught on its stop, or behind the thumb. So a poor fit is tried again from the rest posture.
    """
    problem = handle.value
    if not _set_targets(problem, keypoints):
        return False
    q = problem.q
    copy(q, problem.scratch[5])
    merit = _descend(problem)
    if merit > (POOR * problem.sizes[0]) ** 2:
        first = q.copy()
        for i in range(len(q)):
            q[i] = min(max(problem.rest[0, i], problem.bounds[0, i]), problem.bounds[1, i])
        if not _descend(problem) < BETTER * merit:
            copy(first, q)
    return True
