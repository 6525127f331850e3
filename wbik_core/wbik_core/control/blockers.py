"""What blocks a running solver's stalled tasks, found a little at a time."""

import math
from collections.abc import Collection, Generator
from typing import Any

import numpy as np

from wbik_core.solver.blocking import find_blockers
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status, Step

INTERVAL = 0.5  # the least seconds between two searches
MOVED = 0.01  # rad or m from where the last search was, beyond which its answer may be out of date


class Blockers:
    """Keeps the answer of `find_blockers`, which takes some milliseconds, up to date."""

    def __init__(self, solver: Solver) -> None:
        self._solver, self._searched_at = solver, -math.inf
        self._search: Generator[int, None, dict[str, list[str]]] | None = None
        self._found: dict[str, list[str]] = {}
        self._q, self._revisions = solver.robot.configuration(), (-1, -1)

    def __getstate__(self) -> dict[str, Any]:
        """A generator cannot be copied, so a copy searches again."""
        return {**vars(self), "_search": None, "_found": {}}

    def advance(self, now: float, step: Step, wanted: Collection[str]) -> bool:
        """Do a slice of the work for the `wanted` tasks, if any is due. Returns whether there is more."""
        if self._search is None and not self._begin(now, step, wanted):
            return False
        try:
            assert self._search
            next(self._search)
            return True
        except StopIteration as stop:
            self._found = stop.value
        except Exception:  # a user's task can raise anything, which the solver's own step reports
            self._found = {}
        self._search = None
        return False

    def of(self, step: Step) -> dict[str, list[str]]:
        """The causes for each task that has stalled in this step, as far as they are known."""
        stalled = step.out_of_reach if self._found else ()
        return {name: self._found[name] for name in stalled if name in self._found}

    def _begin(self, now: float, step: Step, wanted: Collection[str]) -> bool:
        if step.status is Status.CONVERGED:
            self._found = {}
            return False
        if 0 <= now - self._searched_at < INTERVAL:
            return False
        solver, self._searched_at = self._solver, now
        names = [name for name in step.out_of_reach if name in wanted]
        revisions = solver.revision, solver.collision.revision if solver.collision else 0
        if not names:
            self._found = {}
        elif names != list(self._found) or revisions != self._revisions or np.abs(step.q - self._q).max() > MOVED:
            self._q, self._revisions = step.q.copy(), revisions
            self._search = find_blockers(solver, self._q, names)
        return self._search is not None
