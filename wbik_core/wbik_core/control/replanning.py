"""Take over from the local solver, along a planned path, when it would not get to a goal that stands still."""

import math
from collections.abc import Callable, Collection
from enum import Enum

import numpy as np

from wbik_core.control.goals import Follower
from wbik_core.kernels.jit import Array
from wbik_core.motion.coordinates import aligned
from wbik_core.planning.forecast import Forecast, Forecaster
from wbik_core.planning.goal_search import AT_REST, find_goals
from wbik_core.planning.rrt import find_way
from wbik_core.planning.space import PlanningSpace, Sliced
from wbik_core.planning.tracking import Tracker, make_tracker
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Status, Step
from wbik_core.tasks.task import Task

WORK = 140_000  # the cost that a second's ticks spend on planning, at an effort of 1; see `Sliced`
SELECTING = 400  # the cost of choosing the tasks
STILL = 0.1  # seconds for which the goals must stand still
INTERVAL = 0.6  # seconds between two forecasts while a goal is not met
FAR = 0.01  # m or rad: a nearer goal is left to the solver until that stalls
DESCENTS, SAMPLES = 120, 400  # the most for one search
PATHS = 4  # the most that are planned for one set of goals
SETTLING = 10  # steps
SLOWER, SLACK = 1.5, (1.0, 0.3)  # the solver may take SLOWER times a path's time, plus seconds: at first, and later
STRAINED = 1.5, 2.0  # it may end in that many times a path's strain, plus this
BRIEF = 0.4  # seconds: a shorter motion is never left for the sake of the posture
CREEP, STOPPING = 0.03, 0.02  # shares of a hopeless goal's error: the progress in a second that is none; and braking's
NEARER = 0.8  # for a goal that cannot be met, another pose must leave at most this share of the error
HELD = 0.005  # m or rad: a task with a smaller error can be kept along a path
STOPPED, ARRIVED = 0.02, 0.01  # rad/s; rad


class Phase(Enum):
    """What the planner is doing, as the status tells it."""

    IDLE = ""
    PLANNING = "planning a path"
    FOLLOWING = "following a planned path"
    UNREACHABLE = "no clear pose meets the goals"
    NO_PATH = "no path was found"


class Replanner:
    """Watches the goals, and does a fixed amount of planning at each tick, so that the same inputs give the same path.

    Args:
        pursues: Whether it plans for stalled goals. It goes to the rest posture on request either way.
        effort: Scales the work of a tick.
    """

    def __init__(self, solver: Solver, followers: Collection[Follower], pursues: bool, effort: float) -> None:
        self._solver, self._followers, self._pursues = solver, followers, pursues
        self._work = effort * WORK * solver.dt
        self._prepared: tuple[PlanningSpace, Forecaster] | None = None
        self._job: Sliced[None] | None = None
        self._after_rest: Callable[[], None] | None = None
        self._seen: list[int] = []
        self._changed: set[Task] = set()
        self._rest_keeps: Collection[Task] = ()
        self._step: Step | None = None
        self._tracker: Tracker | None = None
        self._q, self._scene = solver.robot.configuration(), 0
        self.drop()

    @property
    def text(self) -> str:
        return self.phase.value + " to the rest posture" * (self._resting and self.phase is not Phase.IDLE)

    def prepare(self, q: Array) -> tuple[PlanningSpace, Forecaster]:
        """Allocate and load what planning needs. Without a rest posture in the solver, q is that."""
        if self._prepared is None:
            rest = q.copy() if self._solver.rest is None else self._solver.rest
            self._prepared = PlanningSpace(self._solver, rest), Forecaster(self._solver, rest)
        return self._prepared

    def rehearse(self, q: Array) -> None:
        """Do now what the first slices would take long over."""
        space, forecaster = self.prepare(q)
        space.select(q, ())
        forecaster.solver.step(q, only=())
        for _ in make_tracker(space, [q, q]):
            pass

    def interrupt(self) -> None:
        """Note that the robot has been stopped, and so has left any path: it is planned again from where it is."""
        if self._after_rest:
            self._tracker, self._paths, self.phase, self._job = None, 0, Phase.PLANNING, self._rest(self._rest_keeps)
        else:
            self.drop()

    def drop(self) -> None:
        """Forget any plan, and start afresh once the goals stand still."""
        self._leave_rest()
        self.phase, self._resting, self._holds, self._job = Phase.IDLE, False, False, None
        self._tracker = None
        self._wait, self._credit, self._rounds, self._paths = STILL, 0.0, 0, 0

    def go_to_rest(self, kept: Collection[Task], after: Callable[[], None]) -> None:
        """Plan to the rest posture with these tasks kept. `after` is called when that ends, however it does."""
        self.drop()
        self._seen, self._resting, self._after_rest, self._rest_keeps = self._versions(), True, after, kept
        self.interrupt()

    def step(self, q: Array, last: Step | None) -> Step | None:
        """The step from q if the planner is in charge, else None. `last` is the step before."""
        if not (self._pursues or self._resting):
            return None
        self._q, self._step = q, last
        self._watch_goals()
        if self._job is None and last and self._pursues:
            self._consider(last)
        if self._job:
            self._credit = min(self._credit, 0.0) + self._work
            while self._credit > 0:
                if (cost := next(self._job, None)) is None:
                    self._job, self._tracker = None, None
                    break
                self._credit -= cost or self._credit  # no cost: it waits for the next tick
        if self.phase not in (Phase.PLANNING, Phase.FOLLOWING) and not self._holds:
            return None
        velocity = self._tracker.velocity(q) if self._tracker else np.zeros(self._solver.robot.nv)
        return self._solver.follow(q, velocity, keep=self.prepare(q)[0].kept)

    def _versions(self) -> list[int]:
        return [follower.moves + follower.task.revision for follower in self._followers]

    def _watch_goals(self) -> None:
        if (versions := self._versions()) != self._seen:
            if self._rounds or self._job or self._wait <= 0:
                self._changed = set()
            olds = self._seen or versions
            self._changed |= {
                each.task for each, old, new in zip(self._followers, olds, versions, strict=True) if old != new
            }
            self.drop()
            self._seen = self._versions()
        self._wait -= self._solver.dt

    def _consider(self, last: Step) -> None:
        """Begin a round of planning if it is time for one, and a goal is far or has stalled."""
        if self._wait > 0 or last.status in (Status.CONVERGED, Status.FAILED):
            return
        self._wait, reports = STILL, last.tasks
        unmet = {
            each.task: reports[each.name]
            for each in self._followers
            if each.goal and not each.task.yields and reports[each.name].status in (Status.MOVING, Status.OUT_OF_REACH)
        }
        stalled = any(report.status is Status.OUT_OF_REACH for report in unmet.values())
        if stalled or (unmet and (self._rounds or max(max(report[1:]) for report in unmet.values()) > FAR)):
            self._scene = self._solver.collision.revision if self._solver.collision else 0
            self._job = self._pursue(min(task.priority for task in unmet), stalled)

    def _pursue(self, first: int, stalled: bool) -> Sliced[None]:
        """One round for the goals of priority `first` and below: all of them if it can be, else that level alone."""
        space, forecaster = self.prepare(self._q)
        rng, slack = np.random.default_rng(self._rounds), SLACK[min(self._rounds, 1)]
        self._rounds, tried = self._rounds + 1, self._paths
        enabled = [each.task for each in self._followers if each.task.enabled]
        last = max(each.task.priority for each in self._followers if each.goal and not each.task.yields)
        for lowest in dict.fromkeys([last, first]):
            required = [task for task in enabled if task.priority < lowest + (not task.yields)]
            goals = [task for task in required if task.priority >= first]
            space.select(start := self._q.copy(), [task for task in required if task not in goals], goals)
            yield SELECTING
            forecast = yield from forecaster.run(start, goals)
            if stalled:
                forecast = forecast._replace(seconds=math.inf)
            if forecast.seconds < slack and space.strain(forecast.q) < STRAINED[1]:
                break
            if ends := (yield from find_goals(space, start, rng, DESCENTS, [np.where(space.free, forecast.q, start)])):
                if tried < PATHS and self._improves(forecast, start, ends[0], slack):
                    yield from self._move(ends, rng, SAMPLES)
                break
        else:
            yield from self._approach(forecast, rng)
        if self.phase is Phase.IDLE and tried >= PATHS and stalled:
            self.phase = Phase.NO_PATH
        if self.phase is not Phase.IDLE:
            yield from self._come_to_rest()
        self._wait = INTERVAL if self._paths == tried else STILL

    def _improves(self, forecast: Forecast, start: Array, end: Array, slack: float) -> bool:
        """Whether a path to `end` is so much quicker or more natural that the tools should leave their lines for it."""
        space = self.prepare(start)[0]
        needs = max(space.seconds(start, end), *map(self._least_seconds, space.goals))
        if forecast.seconds > SLOWER * needs + slack:
            return True
        if forecast.seconds < BRIEF or self._rounds > 1:
            return False
        if (strain := space.strain(end)) < AT_REST:
            return space.strain(forecast.q) > STRAINED[1] / 4
        strained = space.strain(forecast.q) > STRAINED[0] * strain + STRAINED[1]
        return bool(strained and (space.free & ~space.arms).any() and needs < forecast.seconds + 1.0)

    def _least_seconds(self, task: Task) -> float:
        """How long a task takes by its own gain and speed caps."""
        assert self._step
        _, error, angle = self._step.tasks[next(each.name for each in self._followers if each.task is task)]
        closing = math.log(max(error / task.tolerance, angle / task.angular_tolerance, 1.0)) / max(task.gain, 1e-9)
        return float(max(error / task.max_speed, angle / task.max_angular_speed) + closing)

    def _approach(self, forecast: Forecast, rng: np.random.Generator) -> Sliced[None]:
        """For goals that cannot be met: go to where the solver ends from the rest posture, if that is better."""
        space, forecaster = self.prepare(self._q)
        if forecast.seconds < math.inf:
            return  # the search missed what the solver finds, as where a base must drive
        if not space.rolls and self._paths == 0:
            fresh = yield from forecaster.run(space.rest, space.goals)
            calmer = space.strain(forecast.q) > STRAINED[0] * space.strain(fresh.q) + STRAINED[1]
            if fresh.error < (1.05 if calmer else NEARER) * forecast.error - FAR:
                found = yield from space.project(fresh.q, slices=2)
                if found.met:
                    yield from self._move([aligned(space.robot, found.q, self._q)], rng, SAMPLES // 20, settles=False)
            if fresh.seconds < math.inf:
                return
        self.phase = Phase.UNREACHABLE

    def _come_to_rest(self) -> Sliced[None]:
        """After giving up: stop the robot once the goals' errors hardly shrink, for as long as nothing changes."""
        dt, collision, before = self._solver.dt, self._solver.collision, math.inf
        while not collision or collision.revision == self._scene:
            assert self._step
            reports = self._step.tasks
            error = math.hypot(*(part for each in self._followers if each.goal for part in reports[each.name][1:]))
            if not self._holds:
                creeps = self._step.out_of_reach and not self._step.at_velocity_limit
                self._holds, before = bool(creeps) and not error < (1 - CREEP * STILL) * before, error
            elif abs(error - before) > FAR + STOPPING * before:  # the base or a joint that is only measured has moved
                break
            for _ in range(math.ceil(STILL / dt)):
                yield 0
        self.phase, self._holds, self._paths = Phase.IDLE, False, 0

    def _rest(self, kept: Collection[Task]) -> Sliced[None]:
        space = self.prepare(self._q)[0]
        space.select(self._q, kept)
        found = yield from space.project(space.rest, with_goals=True, slices=4)
        self.phase = Phase.NO_PATH
        while found.met and self._paths < PATHS:
            if (yield from self._move([found.q], np.random.default_rng(self._paths), SAMPLES, settles=False)):
                break
            self.phase = Phase.NO_PATH
        self._leave_rest()

    def _leave_rest(self) -> None:
        after, self._after_rest = self._after_rest, None
        if after:
            after()
            self._seen = self._versions()

    def _move(self, ends: list[Array], rng: np.random.Generator, samples: int, *, settles: bool = True) -> Sliced[bool]:
        """Stop, find a way to one of the ends, and follow it. Returns whether it arrived."""
        space, forecaster = self.prepare(self._q)
        self.phase, self._paths, kept, goals = Phase.PLANNING, self._paths + 1, space.kept, space.goals
        held = self._held() if settles else []
        space.select(self._q, [*kept, *held], [task for task in goals if task not in held])
        if settles and not space.rolls:
            settled = yield from forecaster.settle(ends[0], SETTLING)
            if (found := (yield from space.project(settled, with_goals=True, slices=2))).met:
                ends = [aligned(space.robot, found.q, self._q), *ends[1:]]
        yield 0
        for _ in range(round(2 / self._solver.dt)):  # limited, since a measured joint or an obstacle can keep it moving
            if self._step and np.abs(self._step.velocity).max() < STOPPED:
                break
            yield 0
        start = self._q.copy()
        ends = [np.where(space.free, end, start) for end in ends]
        way = yield from find_way(space, start, ends, rng, samples)
        if way is None and held:
            space.select(start, kept, goals)
            way = yield from find_way(space, start, ends, rng, samples)
        if way is None:
            self.phase = Phase.IDLE
            return False
        tracker = yield from make_tracker(space, way)
        self.phase, self._tracker = Phase.FOLLOWING, tracker
        while not (tracker.arrived(ARRIVED / 100 if self._resting else ARRIVED) or tracker.blocked):
            yield 0
        self.phase, self._tracker = Phase.IDLE, None
        return tracker.arrived(ARRIVED)

    def _held(self) -> list[Task]:
        """The goal tasks that are met and were not given anything new, such as the other hand: they should stay."""
        assert self._step
        reports, goals = self._step.tasks, self.prepare(self._q)[0].goals
        return [
            each.task
            for each in self._followers
            if each.task in goals and each.task not in self._changed and max(reports[each.name][1:]) < HELD
        ]
