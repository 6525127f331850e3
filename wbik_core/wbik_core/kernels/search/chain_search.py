"""The chain's search: a descent from the seed, then from repeatable random or learned starts, until the time is up."""

import math
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels._numba.clock import now
from wbik_core.kernels._numba.jit import Handle, inline, inner, kernel
from wbik_core.kernels._numba.simd import add_scaled, inner_product
from wbik_core.kernels._numba.view import view
from wbik_core.kernels.math.kinematics import Placement, new_placement
from wbik_core.kernels.math.linear import all_finite, copy, fill
from wbik_core.kernels.math.matrices import is_rigid
from wbik_core.kernels.math.rotations import load, norm
from wbik_core.kernels.search.chain import (
    TURN,
    Chain,
    ChainWork,
    advance,
    descend_chain,
    linearize,
    minimize_locally,
    reached,
)
from wbik_core.kernels.search.levenberg_marquardt import (
    LeastSquares,
    damped_step,
    is_blocked,
    least_squares_shapes,
    random_position,
    uniform,
    with_restarts,
)
from wbik_core.kernels.search.sampling import NO_NETWORKS, Networks, Sampler, draw, is_learned, new_sampler

FIRST, NEAREST, MANIPULABILITY = 0, 1, 2
SOLVED, TIMED_OUT, ATTEMPTS, ITERATIONS, ERRORS = range(5)  # the columns of a report; two errors for each tip
POLISH_STEPS = 20
LINE = 16  # numbers in the two cache lines that a processor fetches together
FARTHEST = 1e100  # metres to a goal; the square of its error must stay finite

# -1, or the first query with a bad goal or seed; then the first report's solved, attempts, iterations and timed out.
Outcome = tuple[int, bool, int, int, bool]


class ChainQuery(NamedTuple):
    """A chain and the options of a query: all but its goals, seed and timeout."""

    chain: Chain
    mode: int
    candidates: int  # the attempts that NEAREST and MANIPULABILITY choose among
    max_attempts: int
    max_distance: float
    random_seed: int
    networks: Networks = NO_NETWORKS  # of a learned model


class Points(NamedTuple):
    """Configurations of the chain that one search keeps, and what draws learned ones."""

    seed: Array
    x: Array
    best: Array
    moved: Array
    sampler: Sampler
    slope: Array
    scores: (
        Array  # (3,) of the attempts so far: the least cost of a miss, the best merit, and the best before polishing
    )


class QueryBatch(NamedTuple):
    """The goals, seeds and results of n queries.

    They are part of the workspace, since every array that a call passes costs time.
    """

    goals: Array  # (n, tips, 4, 4) in the root's frame
    q: Array  # (n, nq) holds the seeds, and receives the answers
    reports: Array  # (n, ERRORS + 2 tips)


class SearchWorkspace(NamedTuple):
    """Preallocated arrays for one search. It serves one thread at a time."""

    query: ChainQuery
    batch: QueryBatch
    points: Points
    work: ChainWork


def new_batch(goals: Array, q: Array) -> QueryBatch:
    return QueryBatch(goals, q, np.zeros((len(goals), ERRORS + 2 * goals.shape[1])))


def new_workspace(query: ChainQuery, batch: QueryBatch) -> tuple[Handle[SearchWorkspace], ChainWork]:
    chain = query.chain
    size, moving, rows = len(chain.joints), chain.moving, 6 * len(chain.tips)
    system = LeastSquares(*(_padded(np.zeros(shape)) for shape in least_squares_shapes(moving, size, rows)))
    at = Placement(*map(_padded, new_placement(chain.tree)))
    work = ChainWork(at, system, _padded(np.zeros((len(chain.tips), 2))), _padded(np.zeros(size)))
    seed, x, best, moved, slope, scores = (_padded(np.zeros(length)) for length in (size, size, size, size, moving, 3))
    points = Points(seed, x, best, moved, new_sampler(query.networks, chain), slope, scores)
    return _handle(SearchWorkspace(query, batch, points, work)), work


def _padded(array: Array) -> Array:
    """A copy that shares no cache line with anything that another thread uses."""
    inside = np.empty(array.size + 2 * LINE)[LINE:-LINE].reshape(array.shape)
    inside[...] = array
    return inside


@kernel
def _handle(workspace: SearchWorkspace) -> Handle[SearchWorkspace]:
    return Handle(workspace)


@inner
def _accepts(chain: Chain, work: ChainWork, x: Array) -> bool:
    """Whether x, where `linearize` was last called, is a solution. Nothing else decides that."""
    inside = True
    for j in range(chain.moving):
        inside &= work.system.lower[j] <= x[j] <= work.system.upper[j]
    return inside and reached(chain, work)


@inner
def _unwind(chain: Chain, work: ChainWork, seed: Array, x: Array) -> bool:
    """Bring each joint as near the seed as whole turns inside the box can. True if that moves any."""
    moved = False
    for j in range(chain.moving):
        if chain.joints[j]["turns"] and abs(seed[j] - x[j]) > math.pi:
            fewest, most = np.ceil((work.system.lower[j] - x[j]) / TURN), np.floor((work.system.upper[j] - x[j]) / TURN)
            turns = min(max(np.rint((seed[j] - x[j]) / TURN), fewest), most)
            x[j] = min(max(x[j] + TURN * turns, work.system.lower[j]), work.system.upper[j])
            moved |= turns != 0.0
    return moved


@inner
def _merit(query: ChainQuery, goals: Array, seed: Array, x: Array, work: ChainWork) -> float:
    """What the mode maximises: -|x - seed|^2 / 2, or log sqrt(det(J J^T))."""
    merit = 0.0
    if query.mode == NEAREST:
        for j in range(query.chain.moving):
            merit -= 0.5 * (x[j] - seed[j]) ** 2
        return merit
    linearize(query.chain, goals, x, work)
    damped_step(work.system, len(work.system.residual), 1e-6)
    for i in range(len(work.system.residual)):
        merit -= math.log(work.system.gram[i, i])
    return merit


@inner
def _projected_gradient(query: ChainQuery, goals: Array, points: Points, work: ChainWork, merit: float) -> None:
    """`points.slope` = the merit's gradient at `points.x`, in the null space of the tips and the active limits."""
    x, slope = points.x, points.slope
    for j in range(len(slope)):
        copy(x, points.moved)
        points.moved[j] += 1e-6
        slope[j] = (_merit(query, goals, points.seed, points.moved, work) - merit) / 1e-6
    linearize(query.chain, goals, x, work)
    blocked = True
    while blocked:
        fill(work.system.residual, 0.0)
        for j in range(len(slope)):
            add_scaled(slope[j], work.system.columns[j], work.system.residual)
        damped_step(work.system, len(work.system.residual), 1e-9)
        blocked = False
        for j in range(len(slope)):
            if is_blocked(work.system, x, j, slope[j] - work.system.step[j]):
                fill(work.system.columns[j], 0.0)
                slope[j], blocked = 0.0, True
    add_scaled(-1.0, work.system.step, slope)


@inner
def _polish(query: ChainQuery, goals: Array, points: Points, work: ChainWork, merit: float) -> float:
    """Raise the merit of the solution `points.x` by self-motion, which leaves the tips in place."""
    rate, stale = 1.0, True
    for _ in range(POLISH_STEPS):
        if stale:
            _projected_gradient(query, goals, points, work, merit)
        steepness = math.sqrt(inner_product(points.slope, points.slope))
        if rate * steepness < 1e-3:
            break
        rate = min(rate, 0.5 / steepness)
        fill(work.system.step, 0.0)
        add_scaled(rate, points.slope, work.system.step)
        copy(points.x, points.moved)
        advance(query.chain, work, points.x, points.moved)
        descend_chain(query.chain, goals, points.moved, work, False)
        valid = _accepts(query.chain, work, points.moved)
        new = _merit(query, goals, points.seed, points.moved, work)
        stale = valid and new > merit
        if stale:
            copy(points.moved, points.x)
            merit = new
        rate *= 1.5 if stale else 0.4
    return merit


@inner
def _largest_solution_cost(chain: Chain) -> float:
    """The largest cost that a solution can have."""
    total = 0.0
    for t in range(len(chain.tips)):
        distance, angle = chain.tips[t]["tolerance"][0] / chain.length, chain.tips[t]["tolerance"][1]
        total += (distance * distance if distance < math.inf else 0.0) + (angle * angle if angle < math.inf else 0.0)
    return total


@inner
def _attempt(search: Any, number: int) -> bool:
    """One descent, which replaces `points.best` if it ends better. True if no more are needed."""
    query, goals, points, work, report, first = search
    chain, x, scores, system = query.chain, points.x, points.scores, work.system
    for j in range(chain.moving):
        fraction = uniform(query.random_seed, number, j)
        x[j] = random_position(fraction, system.lower[j], system.upper[j], points.seed[j]) if number else points.best[j]
    if len(query.networks.first) and is_learned(number, first):
        draw(chain, points.sampler, goals, system.lower, system.upper, query.random_seed, number, x)
    cost, steps = descend_chain(chain, goals, x, work, False)
    if not reached(chain, work) and cost < 2.0 * _largest_solution_cost(chain):
        report[ITERATIONS] += steps
        cost, steps = descend_chain(chain, goals, x, work, True)
    report[ITERATIONS] += steps
    if _accepts(chain, work, x):
        report[SOLVED] = 1.0
        turned = _unwind(chain, work, points.seed, x)
        if query.mode == FIRST:
            copy(x, points.best)
            if turned:
                linearize(chain, goals, x, work)
            return True
        # Polishing costs several descents, so only a candidate that leads without it gets it.
        merit = _merit(query, goals, points.seed, x, work)
        if merit > scores[2] + 1e-4:
            scores[2], merit = merit, _polish(query, goals, points, work, merit)
            if merit > scores[1]:
                scores[1] = merit
                copy(x, points.best)
    elif not report[SOLVED] and cost < scores[0]:
        scores[0] = cost
        copy(x, points.best)
    return bool(report[SOLVED] and number + 1 >= query.candidates)


@inner
def _attempts(
    query: ChainQuery, goals: Array, points: Points, work: ChainWork, first: int, deadline: float, report: Array
) -> None:
    """Leave the best solution, or else the nearest miss, in `points.best`, and `linearize` there."""
    points.scores[0], points.scores[1], points.scores[2] = math.inf, -math.inf, -math.inf
    search = query, goals, points, work, report, first
    report[ATTEMPTS], report[TIMED_OUT] = with_restarts(_attempt, search, first, query.max_attempts, deadline)
    if not report[SOLVED]:
        report[ITERATIONS] += minimize_locally(query.chain, goals, points.best, work)
    if not report[SOLVED] or query.mode != FIRST:
        _unwind(query.chain, work, points.seed, points.best)
        linearize(query.chain, goals, points.best, work)


@inner
def answer(
    query: ChainQuery,
    goals: Array,
    q: Array,
    points: Points,
    work: ChainWork,
    attempt: int,
    timeout: float,
    report: Array,
) -> None:
    """Search from the robot's configuration q, write the answer into it, and check that answer."""
    chain, deadline = query.chain, now() + timeout
    fill(report, 0.0)
    near = True
    for j in range(len(chain.joints)):
        joint = chain.joints[j]
        seed = points.seed[j] = points.x[j] = points.best[j] = q[joint["index"]]
        if j < chain.moving:
            start = points.best[j] = min(max(seed, joint["lower"]), joint["upper"])
            work.system.lower[j] = min(max(joint["lower"], seed - query.max_distance), start)
            work.system.upper[j] = max(min(joint["upper"], seed + query.max_distance), start)
            near &= abs(start - seed) <= query.max_distance
    _attempts(query, goals, points, work, attempt, deadline, report)
    report[SOLVED] = near and _accepts(chain, work, points.best)
    _report_errors(work, report)
    for j in range(chain.moving):
        q[chain.joints[j]["index"]] = points.best[j]


@inline
def _report_errors(work: ChainWork, report: Array) -> None:
    for t in range(len(work.errors)):
        report[ERRORS + 2 * t], report[ERRORS + 2 * t + 1] = work.errors[t, 0], work.errors[t, 1]


@inner
def measure(workspace: SearchWorkspace, n: int, q: Array) -> bool:
    """After `answer` to query n, report the errors at the robot's configuration q instead. True if q is a solution."""
    chain, x = workspace.query.chain, workspace.points.x
    for j in range(len(chain.joints)):
        x[j] = q[chain.joints[j]["index"]]
    linearize(chain, workspace.batch.goals[n], x, workspace.work)
    _report_errors(workspace.work, workspace.batch.reports[n])
    return _accepts(chain, workspace.work, x)


@inner
def is_valid(goals: Array, q: Array) -> bool:
    """Whether a query's goals and seed can be searched from."""
    valid = all_finite(q)
    for t in range(len(goals)):
        valid &= is_rigid(goals[t]) and norm(load(goals[t, :, 3], 0)) < FARTHEST
    return valid


@inline
def outcome(bad: int, report: Array) -> Outcome:
    return bad, bool(report[SOLVED]), int(report[ATTEMPTS]), int(report[ITERATIONS]), bool(report[TIMED_OUT])


@kernel
def search(workspace: Handle[SearchWorkspace], start: int, stop: int, attempt: int, timeout: float) -> Outcome:
    """Answer the queries start:stop of the batch, each in `timeout` seconds. Attempt 0 is the one from the seed."""
    query, points, work = view(workspace).query, view(workspace).points, view(workspace).work
    goals, q, reports = view(workspace).batch
    for n in range(start, stop):
        if not is_valid(goals[n], q[n]):
            return outcome(n, reports[start])
        answer(query, goals[n], q[n], points, work, attempt, timeout, reports[n])
    return outcome(-1, reports[start])


@kernel
def check_solution(workspace: Handle[SearchWorkspace], goals: Array, x: Array) -> bool:
    """`linearize` at the chain's configuration x, for searches written in Python. True if x is a solution."""
    chain, work = view(workspace).query.chain, view(workspace).work
    linearize(chain, goals, x, work)
    return _accepts(chain, work, x)
