"""The search around a classic method: the same restarts, limits and check as the compiled one has."""

import math
import time
from collections.abc import Sequence

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.kernels.math.matrices import is_rigid
from wbik_core.kernels.search.chain_search import (
    ATTEMPTS,
    ERRORS,
    FARTHEST,
    ITERATIONS,
    SOLVED,
    TIMED_OUT,
    ChainQuery,
    Outcome,
    QueryBatch,
    outcome,
)
from wbik_core.kernels.search.levenberg_marquardt import GAIN
from wbik_core.kernels.search.sampling import draw_all, is_learned, new_sampler
from wbik_core.pose.chain.extract import nearest_turns, random_positions, window
from wbik_core.pose.classic import methods
from wbik_core.pose.classic.chain_state import ChainState
from wbik_core.pose.options import Options
from wbik_core.transforms import as_vector

PATIENCE = 10  # iterations without a gain that end an attempt, besides half as many as it has taken
LEAST_ITERATIONS = 100  # the clock does not end a query before these


class ClassicSearch:
    """A search in Python, with the interface of the compiled one."""

    def __init__(self, query: ChainQuery, joints: Sequence[str], options: Options) -> None:
        self._query, self._iterate = query, methods.ITERATIONS[options.method]
        self._limits = query.chain.joints[: len(joints)]
        self._rest = np.array([(a + b) / 2 for a, b in self._limits[["lower", "upper"]].tolist()])
        for name, position in (options.rest or {}).items():
            if name not in joints:
                raise UnknownNameError("moving joint", name, joints)
            self._rest[joints.index(name)] = as_vector([position], 1, f"the rest position of {name!r}")[0]
        # Making an arm also loads its kernel, which must not count against a query's time.
        goals, q = np.tile(np.eye(4), (len(query.chain.tips), 1, 1)), np.zeros(query.chain.joints["index"].max() + 1)
        self._refusal = _refusal(ChainState(query, goals, q), options)

    def search(self, batch: QueryBatch, start: int, stop: int, attempt: int, timeout: float) -> Outcome:
        """As `chain_search.search`."""
        if self._refusal:
            raise InputError(self._refusal)
        goals, q, reports = batch
        for n in range(start, stop):
            near = np.abs(goals[n]).max() < FARTHEST / 2
            if not (near and np.isfinite(q[n]).all() and all(map(is_rigid, goals[n]))):
                return outcome(n, reports[start])
            self._answer(goals[n], q[n], attempt, time.monotonic() + timeout, reports[n])
        return outcome(-1, reports[start])

    def _answer(self, goals: Array, q: Array, attempt: int, deadline: float, report: Array) -> None:
        query, seed = self._query, q[self._limits["index"]]
        arm = ChainState(query, goals, q)
        start = arm.x.copy()
        arm.lower[:], arm.upper[:] = window(query, q)
        arm.rest = np.where(np.isfinite(self._rest), self._rest, seed)
        report[:], best, least, first = 0.0, start, math.inf, attempt
        while True:
            if len(query.networks.first) and is_learned(attempt, first):
                x, sampler = q[None, query.chain.joints["index"]], new_sampler(query.networks, query.chain)
                draw_all(query.chain, sampler, goals, arm.lower, arm.upper, query.random_seed, attempt, x)
                arm.move_to(x[0, : len(seed)])
            elif attempt:
                rng = np.random.default_rng([query.random_seed, attempt])
                arm.move_to(random_positions(rng.random(len(seed)), arm.lower, arm.upper, seed))
            attempt += 1
            cost, x = self._descend(arm, deadline, report)
            if cost < least:
                least, best = cost, x
            if arm.solved or report[TIMED_OUT] or attempt >= query.max_attempts:
                break
        arm.move_to(np.where(self._limits["turns"], nearest_turns(best, arm.lower, arm.upper, seed), best))
        q[self._limits["index"]] = arm.x
        report[SOLVED] = arm.solved and np.abs(start - seed).max() <= query.max_distance
        report[ATTEMPTS], report[ERRORS:] = attempt, arm.misses.ravel()

    def _descend(self, arm: ChainState, deadline: float, report: Array) -> tuple[float, Array]:
        """Iterate until progress stops. Returns the least cost, or -1 for a solution, and where that was."""
        least, best, mark, marked, count = math.inf, arm.x.copy(), math.inf, 0, 0
        while not arm.solved:
            if (cost := float(arm.error @ arm.error)) < least:
                least, best = cost, arm.x.copy()
            if cost < GAIN * mark:
                mark, marked = cost, count
            report[TIMED_OUT] = report[ITERATIONS] >= LEAST_ITERATIONS and time.monotonic() > deadline
            if report[TIMED_OUT] or count > PATIENCE + 1.5 * marked:
                return least, best
            self._iterate(arm)
            count += 1
            report[ITERATIONS] += 1
        return -1.0, arm.x.copy()


def _refusal(arm: ChainState, options: Options) -> str:
    """Why the method cannot serve this query, or nothing."""
    tips, by_joint, reaching = arm.chain.tips, options.method in ("ccd", "fabrik"), options.method == "fabrik"
    lacks = {
        f"has no mode {options.mode!r}": options.mode != "first",
        "cannot move a joint together with one that mimics it": by_joint and len(arm.bodies) > len(arm.x),
        "places one tip, not several": reaching and len(tips) > 1,
        "needs links of a fixed length, so no sliding joint": reaching
        and not all(arm.spin(body).any() for body, _ in arm.bodies),
        "cannot meet an orientation; ask for the position only": reaching
        and np.isfinite(tips["tolerance"][:, 1]).any(),
    }
    return next((f"the method {options.method!r} {what}" for what, lacking in lacks.items() if lacking), "")
