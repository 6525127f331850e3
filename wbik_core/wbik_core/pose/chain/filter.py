"""Queries whose solutions must pass more than the kernel checks: the user's `accept`, and constraints."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from wbik_core.arrays import Array
from wbik_core.pose.chain.repair import ConstraintRepair
from wbik_core.pose.chain.searcher import Searcher
from wbik_core.pose.classic.chain_state import ChainState
from wbik_core.pose.diagnosis import describe, explain, mark_approximate
from wbik_core.pose.options import MAX_TIMEOUT
from wbik_core.pose.result import Cause, PoseResult
from wbik_core.pose.task_searcher import SearchResult


class SolutionFilter:
    """Repairs or rejects the solutions of one query, which has goals (tips, 4, 4) and a seed (nq,)."""

    def __init__(self, searcher: Searcher, goals: Array, seed: Array, repair: ConstraintRepair | None) -> None:
        self.searcher, self.goals, self.seed, self._repair = searcher, goals, seed, repair
        self._refused: PoseResult | None = None  # the solution that came nearest to passing
        self._last: PoseResult  # the latest that the search gave
        self._depth, self._steps = np.inf, 0
        self._violating: SearchResult | None = None  # what the repair made of `_refused`
        if repair:
            searcher.check(goals, "")
            repair.prepare(searcher, goals, seed)

    def passing(self, results: Iterable[PoseResult]) -> Iterator[PoseResult]:
        """The solutions among `results` that pass, repaired if they need it."""
        for result in results:
            self._last = result
            if result.success and (passed := self._passed(result)):
                yield passed

    def search(self, timeout: float) -> PoseResult:
        """The query's answer. The cause of a failure is known only if there were solutions."""
        searcher, deadline = self.searcher, time.monotonic() + timeout
        if searcher.options.mode == "first":
            answer = next(self.passing(searcher.results(self.goals, self.seed, timeout)), None)
        else:
            answer = self._best(timeout, deadline)
        last = self._last
        effort = {"attempts": last.attempts, "iterations": last.iterations + self._steps, "timed_out": last.timed_out}
        return replace(answer or (last if self._refused is None else self._refused), **effort)  # type: ignore[arg-type]

    def judge(self, refused: PoseResult) -> PoseResult:
        """A solution that the kernel has refused, with the cause."""
        return self._passed(replace(refused, success=True)) or (refused if self._refused is None else self._refused)

    def conclude(self, result: PoseResult) -> PoseResult:
        """The answer, with a failure explained, and offered as an approximation if that is wanted and it passes."""
        options = self.searcher.options
        if result.success:
            return result
        if result.cause is None:
            explain(self.searcher, self.goals, self.seed, result)
        else:
            result.message = describe(result, self.searcher.query.chain.tips["tolerance"])
        if self._repair and self._violating and result.cause in (Cause.COLLISION, Cause.CONSTRAINT):
            result.message += f"; in one solution {self._repair.violation(self._violating)}"
        if options.approximate and result.cause is not Cause.REJECTED:
            self._approximate(result)
        return result

    def _passed(self, result: PoseResult) -> PoseResult | None:
        violating, accept = None, self.searcher.options.accept
        if self._repair:
            found = self._repair.repair(result.q)
            self._steps += found.iterations
            again = (
                self.searcher.local.run(self.goals, found.q, MAX_TIMEOUT) if found.met and found.iterations else None
            )
            if again and np.array_equal(again.q, found.q):  # the chain's own kernel decides on the goals
                result = replace(again, attempts=result.attempts, timed_out=result.timed_out)
            elif found.iterations or not found.met:
                violating = found if found.depth else self._repair.repair(result.q, most_steps=0)
        if violating is None and (accept is None or accept(result.q)):
            return result
        if (depth := violating.depth if violating else -1.0) < self._depth:
            cause = self._repair.cause(violating) if self._repair and violating else Cause.REJECTED
            self._refused, self._depth, self._violating = replace(result, success=False, cause=cause), depth, violating
        return None

    def _best(self, timeout: float, deadline: float) -> PoseResult | None:
        """The mode's own answer if it passes as it is, and else the best candidate that passes."""
        searcher = self.searcher
        ideal = searcher.run(self.goals, self.seed, 0.5 * timeout)
        kept = list(self.passing([ideal]))
        if kept and kept[0] is ideal:
            return ideal
        results = searcher.plain.results(self.goals, self.seed, max(deadline - time.monotonic(), 0.0))
        for result in results:
            kept += self.passing([result])
            if kept and result.attempts >= searcher.options.candidates:
                break
        self._last.timed_out |= ideal.timed_out
        return max(kept, key=self._merit, default=None)

    def _merit(self, result: PoseResult) -> float:
        if self.searcher.options.mode == "nearest":
            return -float(np.linalg.norm(result.q - self.seed))
        jacobian = ChainState(self.searcher.query, self.goals, result.q).jacobian
        return float(np.linalg.slogdet(jacobian @ jacobian.T + 1e-6 * np.eye(len(jacobian)))[1])

    def _approximate(self, result: PoseResult) -> None:
        options, q = self.searcher.options, result.q
        if self._repair:
            found = self._repair.repair(self._repair.repair(q).q, anywhere=True)
            if not found.met:
                return
            q = found.q
        near = np.abs(q - self.seed).max() <= options.max_distance * (1 + 1e-12)
        if near and (options.accept is None or options.accept(q)):
            if q is not result.q:
                result.q, misses = q, ChainState(self.searcher.query, self.goals, q).misses
                result.position_errors, result.orientation_errors = misses.T.tolist()
            mark_approximate(result)
