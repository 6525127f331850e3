"""Several different solutions of one query."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from wbik_core.arrays import Array
from wbik_core.kernels.search.chain import TURN
from wbik_core.pose.chain.closed_form import branches
from wbik_core.pose.chain.extract import nearest_turns
from wbik_core.pose.chain.filter import SolutionFilter
from wbik_core.pose.chain.searcher import Searcher
from wbik_core.pose.options import MAX_TIMEOUT
from wbik_core.pose.result import PoseResult

SAME_BRANCH = 1e-3  # radians; two branches meet at a singularity


def distinct_solutions(
    solution_filter: SolutionFilter, timeout: float, count: int, separation: float
) -> list[PoseResult]:
    """Up to `count` solutions, the nearest to the seed first."""
    searcher, local, goals, seed = (
        solution_filter.searcher.plain,
        solution_filter.searcher.local,
        solution_filter.goals,
        solution_filter.seed,
    )
    from_seed = local.run(goals, seed, timeout)  # this also checks the goals
    exact = branches(searcher.query.chain, goals[0], seed)
    if exact is None:
        found = _apart(solution_filter, searcher.results(goals, seed, timeout), count, separation)
    else:
        # At a singularity a branch is a continuum, of which the closed form gives one point or none.
        found = _apart(solution_filter, _checked(local, goals, seed, exact), len(exact), SAME_BRANCH)
        found = found or _apart(
            solution_filter, chain([from_seed], searcher.results(goals, seed, timeout)), 1, separation
        )
    return sorted(found, key=lambda result: float(np.linalg.norm(result.q - seed)))[:count]


def _checked(local: Searcher, goals: Array, seed: Array, candidates: Array) -> Iterator[PoseResult]:
    """Move each candidate by whole turns to where the limits let it be nearest the seed, and have it checked."""
    joints, start = local.query.chain.joints[: len(local.indices)], seed[local.indices]
    for angles in candidates:
        q = seed.copy()
        q[local.indices] = nearest_turns(angles, joints["lower"] - SAME_BRANCH, joints["upper"] + SAME_BRANCH, start)
        if np.isfinite(q).all():
            result = local.run(goals, q, MAX_TIMEOUT)
            stayed = np.abs(result.q - q).max() < 0.05  # one that wanders off was no branch
            if stayed and np.abs(result.q - seed).max() <= local.query.max_distance:
                yield result


def _apart(
    solution_filter: SolutionFilter, results: Iterator[PoseResult], count: int, separation: float
) -> list[PoseResult]:
    """The first `count` solutions that differ from each other by `separation` in some joint, whole turns aside."""
    searcher = solution_filter.searcher
    turns = searcher.chain.joints["turns"][: len(searcher.indices)] == 1
    kept: list[PoseResult] = []
    points = np.empty((count, len(turns)))
    for result in solution_filter.passing(results):
        x = result.q[searcher.indices]
        gaps = points[: len(kept)] - x
        gaps[:, turns] -= TURN * np.rint(gaps[:, turns] / TURN)
        if (np.abs(gaps) >= separation).any(axis=1).all():
            points[len(kept)] = x
            kept.append(result)
            if len(kept) == count:
                break
    return kept
