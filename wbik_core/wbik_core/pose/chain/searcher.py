"""Run the search kernel for one set of options, and read its reports."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.kernels._numba.jit import Handle
from wbik_core.kernels.search import chain_search as kernels
from wbik_core.kernels.search.chain import Chain
from wbik_core.kernels.search.chain_search import ERRORS, Outcome, QueryBatch
from wbik_core.kernels.search.sampling import NO_NETWORKS, Networks
from wbik_core.pose.classic.search import ClassicSearch
from wbik_core.pose.options import Options
from wbik_core.pose.result import PoseResult
from wbik_core.transforms import as_pose

Search = Callable[[Any, int, int, int, float], Outcome]  # `kernels.search`, on what `Searcher.workspace` gives


class Searcher:
    """The search of one chain under one set of options. Goals are (tips, 4, 4), and seeds are (`size`,)."""

    def __init__(
        self,
        chain: Chain,
        tips: tuple[str, ...],
        joints: Sequence[str],
        size: int,
        options: Options,
        networks: Networks = NO_NETWORKS,
    ) -> None:
        self.chain, self.tips, self.joints, self.size, self.options = chain, tips, joints, size, options
        self.query = options.pack(chain, tips, joints)._replace(networks=networks)
        self.indices = chain.joints["index"][: chain.moving]
        self.tolerances, self.free_axes = self.query.chain.tips["tolerance"], self.query.chain.tips["axis"].tobytes()
        self.filtered = bool(options.accept is not None or options.avoid_collisions or options.approximate)
        self._idle = [self._new_slot()]  # those that no thread is using
        self.repairs_in_kernel = options.method == "lm" and options.mode == "first" and options.accept is None
        self.search: Search
        if options.method == "lm":
            self.search = _compiled(self._idle[0][0])
        else:
            self.search = ClassicSearch(self.query, joints, options).search

    def __reduce__(self) -> Any:
        return Searcher, (self.chain, self.tips, self.joints, self.size, self.options, self.query.networks)

    def varied(self, **changes: object) -> "Searcher":
        return Searcher(
            self.chain, self.tips, self.joints, self.size, self.options.updated(changes), self.query.networks
        )

    @cached_property
    def plain(self) -> "Searcher":
        """A copy that returns the first solution that it finds."""
        return self if self.options.mode == "first" else self.varied(mode="first")

    @cached_property
    def local(self) -> "Searcher":
        """A copy with no restarts, which checks a solution from elsewhere."""
        return self.varied(mode="first", max_attempts=1)

    def workspace(self, batch: QueryBatch) -> Any:
        """The workspace of one thread. The batch's arrays must be C-contiguous float64."""
        return kernels.new_workspace(self.query, batch)[0] if self.options.method == "lm" else batch

    def run(
        self, goals: Array, seed: Array, timeout: float, attempt: int = 0, search: Search | None = None
    ) -> PoseResult:
        """One call of the kernel, or of another `search`, from the given attempt on. A failure is not explained yet."""
        try:
            slot = self._idle.pop()
        except IndexError:
            slot = self._new_slot()
        workspace, own_goals, q, errors = slot
        own_goals[...] = goals
        q[...] = seed
        bad, solved, attempts, iterations, timed_out = (search or self.search)(workspace, 0, 1, attempt, timeout)
        linear, angular = errors.tolist()
        result = PoseResult(solved, q.copy(), self.tips, linear, angular, attempts, iterations, timed_out)
        self._idle.append(slot)
        if bad >= 0:
            self.refuse(goals.reshape(-1, 4, 4), "")
        return result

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
        """Refuse one query's goals (tips, 4, 4) if the kernel would."""
        for tip, goal in zip(self.tips, goals, strict=True):
            what = f"the pose of {tip!r}{where}"
            if not math.hypot(*as_pose(goal, what)[:3, 3]) < kernels.FARTHEST:
                raise InputError(f"{what} is not finite, or is {kernels.FARTHEST:g} m away or more")

    def refuse(self, goals: Array, where: str) -> NoReturn:
        """Raise the error for the goals or the seed that the kernel has refused."""
        self.check(goals, where)
        raise InputError(f"the seed{where} is not finite")

    def _new_slot(self) -> tuple[Any, Array, Array, Array]:
        """A workspace for one query, with views of its goals, its configuration and its (2, tips) errors."""
        batch = kernels.new_batch(np.zeros((1, len(self.tips), 4, 4)), np.zeros((1, self.size)))
        return self.workspace(batch), batch.goals.squeeze(), batch.q[0], batch.reports[0, ERRORS:].reshape(-1, 2).T


def _compiled(workspace: Handle[kernels.SearchWorkspace]) -> Any:
    """Load the kernel, which must not count against a query's time, and return its compiled entry.

    That entry does not look at its arguments' types, which saves a tenth of a query.
    """
    dispatcher: Any = kernels.search
    dispatcher(workspace, 0, 0, 0, 0.0)
    return dispatcher.get_overload(dispatcher.signatures[0])
