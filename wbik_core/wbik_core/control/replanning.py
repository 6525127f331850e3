"""Start and drop the planner's maneuvers as the goals change, and give them a fixed amount of work at each tick."""

import math
from collections.abc import Collection
from typing import Any

from wbik_core.arrays import Array
from wbik_core.control.goals import GoalTracker
from wbik_core.control.maneuvers import NOTICEABLE, Maneuvers, PlannerPhase
from wbik_core.control.settings import ControlSettings
from wbik_core.planning.forecast import Forecaster
from wbik_core.planning.space import PlanningSpace, Sliced
from wbik_core.planning.tracking import PathFollower, make_follower
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status, Step

WORK = 140_000  # the cost that a second's ticks spend on planning, at an effort of 1; see `Sliced`
STILL = 0.1  # seconds for which the goals must stand still
INTERVAL = 0.6  # seconds between two looks ahead while a goal is not met


class Replanner:
    """Plans and follows a path when the solver alone would not reach goals that stand still. It never moves a foot.

    The work is counted, not timed, so the same inputs give the same commands on every machine.
    """

    def __init__(self, solver: Solver, settings: ControlSettings) -> None:
        self._solver, self._settings, self._rest = solver, settings, solver.robot.configuration()
        self._trackers: Collection[GoalTracker] = ()
        self._maneuvers: Maneuvers | None = None
        self._job: Sliced[None] | None = None
        self._loaded: tuple[PlanningSpace, Forecaster] | None = None
        self._released: list[GoalTracker] = []  # from their goals, on the way to the rest posture
        self._to_rest, self._seen, self._wait, self._credit = False, self._versions(), STILL, 0.0

    def __getstate__(self) -> dict[str, Any]:
        """A generator cannot be copied, so a copy plans again from where the robot is."""
        return {**vars(self), "_job": None, "_maneuvers": None}

    def follow_solver(self, trackers: Collection[GoalTracker]) -> None:
        """Drop any plan, and take up the solver's tasks, constraints and limits as they are now."""
        self._trackers, self._loaded = trackers, None
        self._rest = self._rest if self._solver.rest is None else self._solver.rest
        self._drop()
        if self._settings.planner:
            self._load()  # now, and not while the robot follows a goal

    @property
    def text(self) -> str:
        if self._maneuvers is None:
            return ""
        phase = self._maneuvers.phase
        return phase.value + " to the rest posture" * (self._to_rest and phase is not PlannerPhase.IDLE)

    @property
    def follower(self) -> PathFollower | None:
        """Of the path that is being followed."""
        return self._maneuvers._tracker if self._maneuvers else None

    def warm_up(self, q: Array) -> None:
        """Load the kernels and allocate now what the first slices of planning would."""
        space, forecaster = self._load()
        space.select(q, ())
        forecaster.solver.step(q, only=())
        list(make_follower(space, [q, q]))

    def restart(self, q: Array) -> None:
        """As at enabling. Unless the solver has a rest posture, q is that."""
        self._drop()
        self._rest = q.copy() if self._solver.rest is None else self._rest

    def interrupt(self) -> None:
        """Note that the robot has been stopped, and so has left any path: it is planned again from where it is."""
        self._maneuvers, self._job, self._wait = None, None, STILL

    def cancel(self) -> None:
        """Forget any plan, also one to the rest posture."""
        self._drop()

    def go_to_rest(self) -> None:
        """Drop the goals of all but the feet, the inequalities and what is above the tools, and plan to the rest."""
        self._drop()
        tasks = [
            each.task for each in self._trackers if each.task.enabled and (self._is_tool(each) or each.task.preference)
        ]
        first = min((task.priority for task in tasks), default=math.inf)
        for each in self._trackers:
            if each.task.preference or not (each.task.priority < first or each.task.one_sided or self._is_foot(each)):
                self._released.append(each)
                if each.goal:
                    each.hold()
        self._to_rest, self._seen = True, self._versions()

    def step(self, q: Array, last: Step | None) -> Step | None:
        """The step from q if the planner is in charge, else None. `last` is the step before."""
        if not (self._settings.planner or self._to_rest):
            return None
        if self._versions() != self._seen:
            self._drop()
        self._wait -= self._solver.dt
        if self._job is None and last:
            self._job = self._next_job(last)
        if self._job is None or self._maneuvers is None or last is None:
            return None
        self._maneuvers.q, self._maneuvers.last = q, last
        self._credit = min(self._credit, 0.0) + self._settings.planner_effort * WORK * self._solver.dt
        while self._credit > 0:
            if (cost := next(self._job, None)) is None:
                self._job = None
                break
            self._credit -= cost or self._credit
        return self._maneuvers.step()

    def _load(self) -> tuple[PlanningSpace, Forecaster]:
        self._loaded = self._loaded or (PlanningSpace(self._solver, self._rest), Forecaster(self._solver))
        return self._loaded

    def _is_foot(self, tracker: GoalTracker) -> bool:
        return tracker.link in self._settings.base.feet

    def _is_tool(self, tracker: GoalTracker) -> bool:
        return bool(tracker.link) and not self._is_foot(tracker)

    def _versions(self) -> list[int]:
        return [tracker.moves + tracker.task.revision for tracker in self._trackers]

    def _drop(self) -> None:
        """Forget any plan, and start afresh once the goals stand still. A tool on its way to rest stays where it is."""
        self._hold(list(filter(self._is_tool, self._released)))
        self._to_rest, self._credit = False, 0.0
        self.interrupt()

    def _hold(self, trackers: list[GoalTracker]) -> None:
        for tracker in trackers:
            if tracker.goal is None:
                tracker.hold()
        self._released, self._seen = [], self._versions()

    def _begin(self) -> Maneuvers:
        space, forecaster = self._load()
        space.rest_posture = self._rest
        self._maneuvers = self._maneuvers or Maneuvers(self._solver, space, forecaster)
        return self._maneuvers

    def _next_job(self, last: Step) -> Sliced[None] | None:
        """The way to rest if that was asked for; else a look ahead if one is due, and a goal is far or has stalled."""
        if self._released:
            return self._rest_job(self._begin())
        if self._wait > 0 or self._to_rest or last.status in (Status.CONVERGED, Status.FAILED):
            return None
        self._wait, reports = STILL, last.tasks
        unmet = {
            each: reports[each.name]
            for each in self._trackers
            if each.goal
            and not each.task.preference
            and reports[each.name].status in (Status.MOVING, Status.OUT_OF_REACH)
        }
        if not unmet or any(map(self._is_foot, unmet)):
            return None
        stalled = any(report.status is Status.OUT_OF_REACH for report in unmet.values())
        if stalled or self._maneuvers or max(max(report[1:]) for report in unmet.values()) > NOTICEABLE:
            return self._goal_job(self._begin(), min(each.task.priority for each in unmet), stalled)
        return None

    def _goal_job(self, maneuvers: Maneuvers, first: int, stalled: bool) -> Sliced[None]:
        paths = maneuvers.paths
        yield from maneuvers.pursue([each.task for each in self._trackers if each.goal], first, stalled)
        self._wait = INTERVAL if maneuvers.paths == paths else STILL

    def _rest_job(self, maneuvers: Maneuvers) -> Sliced[None]:
        kept = [each.task for each in self._trackers if each.task.enabled and each not in self._released]
        arrived = yield from maneuvers.go_to_rest(kept)
        self._hold([each for each in self._released if arrived or self._is_tool(each)])
