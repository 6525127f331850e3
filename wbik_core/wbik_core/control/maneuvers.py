"""Planned motions of a running controller. Each is a computation in slices that decides, plans, and then follows."""

import math
from collections.abc import Collection
from enum import Enum

import numpy as np

from wbik_core.arrays import Array
from wbik_core.motion.coordinates import aligned
from wbik_core.planning.forecast import Forecast, Forecaster
from wbik_core.planning.goal_search import AT_REST, find_goals
from wbik_core.planning.rrt import find_path
from wbik_core.planning.space import PlanningSpace, Sliced
from wbik_core.planning.tracking import PathFollower, make_follower
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step, TaskReport
from wbik_core.tasks.task import Task

NEXT_TICK = 0  # the cost that a slice yields in order to wait
SELECTING = 400  # the cost of choosing the tasks
DESCENTS, SAMPLES, SETTLING = 120, 400, 30  # the most for one search for goals, for a way, and for the best posture
PATHS = 4  # the most that are planned for one set of goals
SLOWER, SLACK = 1.5, (1.0, 0.3)  # the solver may take SLOWER times a path's time, plus seconds: at first, and later
COSTLY = 1.5, 2.0  # it may end in that many times a path's posture cost, plus this
BRIEF = 0.4  # seconds: a shorter motion is never left for the sake of the posture
NEARER = 0.8  # for goals that cannot be met, another pose must leave at most this share of the error
CREEP, LOOK = 0.03, 0.1  # the share of that error in a second that is no progress; and the seconds between two looks
HELD, NOTICEABLE = 0.005, 0.01  # m or rad: an error that counts as none, and a change that counts
STOPPED, ARRIVED = 0.02, 0.01  # rad/s; rad


class PlannerPhase(Enum):
    """What the planner is doing, as the status tells it."""

    IDLE = ""
    PLANNING = "planning a path"
    FOLLOWING = "following a planned path"
    UNREACHABLE = "no clear pose meets the goals"
    NO_PATH = "no path was found"


class Maneuvers:
    """The maneuvers for one set of goals. Its owner sets `q` and `last` at each tick, and runs the slices.

    Attributes:
        q, last: The last command, and the step that gave it.
        rounds, paths: How often it has looked ahead, and how many paths it has planned.
    """

    q: Array
    last: Step

    def __init__(self, solver: Solver, space: PlanningSpace, forecaster: Forecaster) -> None:
        self._solver, self._space, self._forecaster = solver, space, forecaster
        self.phase, self.rounds, self.paths = PlannerPhase.IDLE, 0, 0
        self._tracker: PathFollower | None = None
        self._holds, self._steady = False, set[Task]()

    def step(self) -> Step | None:
        """The next step while a maneuver is in charge, else None."""
        if self.phase not in (PlannerPhase.PLANNING, PlannerPhase.FOLLOWING) and not self._holds:
            return None
        velocity = self._tracker.velocity(self.q) if self._tracker else np.zeros(self._solver.robot.nv)
        return self._solver.follow(self.q, velocity, keep=self._space.kept)

    def pursue(self, wanted: Collection[Task], first: int, stalled: bool) -> Sliced[None]:
        """Look ahead once, and move along a path if the solver would not get to the goals, or only badly.

        Args:
            wanted: The tasks that have goals. It tries for all of them, and then for those down to `first`.
            first: The highest priority of those that are not met. The tasks above it hold on the way.
        """
        space, enabled = self._space, [task for task in self._solver.tasks.values() if task.enabled]
        rng, slack, exhausted = np.random.default_rng(self.rounds), SLACK[min(self.rounds, 1)], self.paths >= PATHS
        if not self.rounds:
            self._steady = self._met(enabled)
        self.rounds, revision = self.rounds + 1, self._obstacles()
        for lowest in dict.fromkeys([max(task.priority for task in wanted if not task.preference), first]):
            required = [task for task in enabled if task.priority < lowest + (not task.preference)]
            goals = [task for task in required if task.priority >= first]
            space.select(start := self.q.copy(), [task for task in required if task not in goals], goals)
            yield SELECTING
            forecast = yield from self._forecaster.run(start, goals)
            forecast = forecast._replace(seconds=math.inf) if stalled else forecast
            if forecast.seconds < slack and space.posture_cost(forecast.q) < COSTLY[1]:
                break
            if ends := (yield from find_goals(space, start, rng, DESCENTS, [np.where(space.free, forecast.q, start)])):
                if exhausted:
                    self.phase = PlannerPhase.NO_PATH if stalled else PlannerPhase.IDLE
                elif self._improves(forecast, start, ends[0], slack):
                    yield from self._move(ends, rng, SAMPLES, to_goals=True)
                break
        else:
            yield from self._approach(forecast, rng)
        if self.phase is not PlannerPhase.IDLE:
            yield from self._come_to_rest(wanted, revision)

    def go_to_rest(self, kept: Collection[Task]) -> Sliced[bool]:
        """Move to the rest posture with these tasks kept. Returns whether it arrived."""
        space, self.phase = self._space, PlannerPhase.PLANNING
        space.select(self.q, kept)
        found = yield from space.project(space.rest, with_goals=True, slices=4)
        while found.met and self.paths < PATHS:
            if (yield from self._move([found.q], np.random.default_rng(self.paths), SAMPLES, within=ARRIVED / 100)):
                return True
        self.phase = PlannerPhase.NO_PATH
        return False

    def _reports(self) -> dict[Task, TaskReport]:
        return dict(zip(self._solver.tasks.values(), self.last.tasks.values(), strict=False))

    def _met(self, tasks: Collection[Task]) -> set[Task]:
        return {task for task, report in self._reports().items() if task in tasks and max(report[1:]) < HELD}

    def _obstacles(self) -> int:
        return self._solver.collision.revision if self._solver.collision else 0

    def _improves(self, forecast: Forecast, start: Array, end: Array, slack: float) -> bool:
        """Whether a path to `end` is so much quicker or more natural that the tools should leave their lines for it."""
        space, reports = self._space, self._reports()
        needs = max(space.seconds(start, end), *(_least_seconds(task, reports[task]) for task in space.goals))
        if forecast.seconds > SLOWER * needs + slack:
            return True
        if forecast.seconds < BRIEF or self.rounds > 1:
            return False
        if (posture_cost := space.posture_cost(end)) < AT_REST:
            return space.posture_cost(forecast.q) > COSTLY[1] / 4
        strained = space.posture_cost(forecast.q) > COSTLY[0] * posture_cost + COSTLY[1]
        return bool(strained and (space.free & ~space.arms).any() and needs < forecast.seconds + 1.0)

    def _approach(self, forecast: Forecast, rng: np.random.Generator) -> Sliced[None]:
        """For goals that cannot be met: go to where the solver ends from the rest posture, if that is better."""
        space = self._space
        if forecast.seconds < math.inf:
            return  # the search missed what the solver finds, as where a base must drive
        if not space.rolls and self.paths == 0:
            fresh = yield from self._forecaster.run(space.rest, space.goals)
            calmer = space.posture_cost(forecast.q) > COSTLY[0] * space.posture_cost(fresh.q) + COSTLY[1]
            if fresh.error < (1.05 if calmer else NEARER) * forecast.error - NOTICEABLE:
                found = yield from space.project(fresh.q, slices=2)
                if found.met:
                    yield from self._move([aligned(space.robot, found.q, self.q)], rng, SAMPLES // 20)
            if fresh.seconds < math.inf:
                return
        self.phase = PlannerPhase.UNREACHABLE

    def _come_to_rest(self, wanted: Collection[Task], revision: int) -> Sliced[None]:
        """After giving up: stop the robot once the goals' errors hardly shrink, for as long as nothing changes."""
        before = math.inf
        while self._obstacles() == revision:
            error = math.hypot(
                *(part for task, report in self._reports().items() if task in wanted for part in report[1:])
            )
            if error < HELD / 10 and not self.last.out_of_reach:
                break
            if not self._holds:
                creeps = self.last.out_of_reach and not self.last.at_velocity_limit
                self._holds, before = bool(creeps) and not error < (1 - CREEP * LOOK) * before, error
            elif abs(error - before) > NOTICEABLE + 0.02 * before:  # the base, or a joint that is only measured, moved
                break
            yield from [NEXT_TICK] * math.ceil(LOOK / self._solver.dt)
        self.phase, self._holds, self.paths = PlannerPhase.IDLE, False, 0

    def _move(
        self,
        ends: list[Array],
        rng: np.random.Generator,
        samples: int,
        *,
        to_goals: bool = False,
        within: float = ARRIVED,
    ) -> Sliced[bool]:
        """Stop, find a way to one of the ends, and follow it. Returns whether it arrived.

        A goal that has been met all along, such as the other hand's, is kept on the way if a way allows that.
        """
        space, kept, goals = self._space, self._space.kept, self._space.goals
        self.phase, self.paths = PlannerPhase.PLANNING, self.paths + 1
        held = self._met(goals) & self._steady if to_goals else set()
        space.select(self.q, [*kept, *(task for task in goals if task in held)], [t for t in goals if t not in held])
        if to_goals and not space.rolls:
            ends = [(yield from self._settled(ends[0])), *ends[1:]]
        for _ in range(round(2 / self._solver.dt)):  # limited, since a measured joint or an obstacle can keep it moving
            yield NEXT_TICK
            if np.abs(self.last.velocity).max() < STOPPED:
                break
        start = self.q.copy()
        ends = [np.where(space.free, end, start) for end in ends]
        way = yield from find_path(space, start, ends, rng, samples)
        if way is None and held:
            space.select(start, kept, goals)
            way = yield from find_path(space, start, ends, rng, samples)
        if way:
            tracker = yield from make_follower(space, way)
            self.phase, self._tracker = PlannerPhase.FOLLOWING, tracker
            while not (tracker.arrived(within) or tracker.blocked):
                yield NEXT_TICK
        self.phase, self._tracker = PlannerPhase.IDLE, None
        return bool(way) and tracker.arrived(ARRIVED)

    def _settled(self, end: Array) -> Sliced[Array]:
        """The end as the lower levels would leave it, so that the robot rests on arriving; unless that is far."""
        space = self._space
        settled = yield from self._forecaster.settle(end, SETTLING)
        found = yield from space.project(settled, with_goals=True, slices=2)
        settled = aligned(space.robot, found.q, self.q)
        return settled if found.met and space.seconds(self.q, settled) < space.seconds(self.q, end) + 0.5 else end


def _least_seconds(task: Task, report: TaskReport) -> float:
    """How long a task takes by its own gain and speed caps."""
    _, error, angle = report
    closing = math.log(max(error / task.tolerance, angle / task.angular_tolerance, 1.0)) / max(task.gain, 1e-9)
    return float(max(error / task.max_speed, angle / task.max_angular_speed) + closing)
