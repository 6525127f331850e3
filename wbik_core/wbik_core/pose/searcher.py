"""Run the search kernel for one set of options, and read its reports."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from wbik_core.errors import InputError
from wbik_core.kernels import search as kernels
from wbik_core.kernels.descent import Chain
from wbik_core.kernels.jit import Array, Handle
from wbik_core.kernels.search import ATTEMPTS, ERRORS, ITERATIONS, SOLVED, TIMED_OUT
from wbik_core.pose.classic import ClassicSearch
from wbik_core.pose.options import Options
from wbik_core.pose.result import PoseResult
from wbik_core.poses import as_pose


def _compiled(desk: Handle[kernels.Desk]) -> Any:
    """Load the kernel, which must not count against a query's time, and return its compiled entry.

    That entry does not look at its arguments' types, which saves a tenth of a query. Every array
    must be C-contiguous float64, as those are that this package makes itself.
    """
    dispatcher: Any = kernels.search
    dispatcher(desk, np.empty((0, 0, 4, 4)), np.empty((0, 0)), 0, 0.0, np.empty((0, 0)))
    return dispatcher.get_overload(dispatcher.signatures[0])


class Searcher:
    """A chain with its options packed. Goals are (1, tips, 4, 4) and seeds (1, nq), as the kernel takes them."""

    def __init__(self, chain: Chain, tips: tuple[str, ...], joints: Sequence[str], options: Options) -> None:
        self.chain, self.tips, self.joints, self.options = chain, tips, joints, options
        self.query = options.pack(chain, tips, joints)
        self.indices = chain.joints["index"][: chain.moving]
        self.screened = bool(options.accept is not None or options.avoid_collisions or options.approximate)
        self.width = ERRORS + 2 * len(tips)
        self._idle = [kernels.new_desk(self.query)[0]]  # those that no thread is using
        self._search = _compiled(self._idle[0])
        self._classic = None if options.method == "lm" else ClassicSearch(self.query, joints, options)

    def varied(self, **changes: object) -> "Searcher":
        return Searcher(self.chain, self.tips, self.joints, self.options.updated(changes))

    @cached_property
    def plain(self) -> "Searcher":
        """This one, taking the first solution that it finds."""
        return self if self.options.mode == "first" else self.varied(mode="first")

    @cached_property
    def local(self) -> "Searcher":
        """One that descends from its seed and no more, which checks a solution from elsewhere."""
        return self.varied(mode="first", max_attempts=1)

    def search(self, goals: Array, q: Array, attempt: int, timeout: float, reports: Array) -> int:
        """The kernel, at a desk that this thread has to itself."""
        if self._classic:
            return self._classic.search(goals, q, attempt, timeout, reports)
        try:
            desk = self._idle.pop()
        except IndexError:
            desk = kernels.new_desk(self.query)[0]
        bad = self._search(desk, goals, q, attempt, timeout, reports)
        self._idle.append(desk)
        return bad

    def run(self, goals: Array, seed: Array, timeout: float, attempt: int = 0) -> PoseResult:
        """One call of the kernel, from the given attempt on. A failure is not explained yet."""
        q, reports = seed.copy(), np.empty((1, self.width))
        if self.search(goals, q, attempt, timeout, reports) >= 0:
            self.refuse(goals[0], "")
        report = reports.tolist()[0]
        return PoseResult(
            report[SOLVED] == 1.0,
            q[0],
            self.tips,
            report[ERRORS::2],
            report[ERRORS + 1 :: 2],
            int(report[ATTEMPTS]),
            int(report[ITERATIONS]),
            report[TIMED_OUT] == 1.0,
        )

    def results(self, goals: Array, seed: Array, timeout: float) -> Iterator[PoseResult]:
        """One solution after another, each from later attempts, until the time or the attempts run out.

        The last one may be a failure.
        """
        deadline = time.monotonic() + timeout
        result = self.run(goals, seed, timeout)
        while True:
            left = deadline - time.monotonic()
            result.timed_out |= result.success and left <= 0
            yield result
            if left <= 0 or not result.success or result.attempts >= self.query.max_attempts:
                return
            iterations = result.iterations
            result = self.run(goals, seed, deadline - time.monotonic(), result.attempts)
            result.iterations += iterations

    def check(self, goals: Array, where: str) -> None:
        """Refuse one question's goals (tips, 4, 4) if the kernel would."""
        for tip, goal in zip(self.tips, goals, strict=True):
            what = f"the pose of {tip!r}{where}"
            if not math.hypot(*as_pose(goal, what)[:3, 3]) < kernels.FARTHEST:
                raise InputError(f"{what} is not finite, or is {kernels.FARTHEST:g} m away or more")

    def refuse(self, goals: Array, where: str) -> NoReturn:
        """Say what the kernel found wrong with one question's goals or seed."""
        self.check(goals, where)
        raise InputError(f"the seed{where} is not finite")
