"""The path planner."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import Fixed, as_names, guarded, refusing
from wbik_core.constraints.constraint import Constraint
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.motion.coordinates import aligned, difference
from wbik_core.motion.timing import TimedPath
from wbik_core.planning.goal_search import find_goals
from wbik_core.planning.rrt import find_path
from wbik_core.planning.space import PlanningSpace, Sliced, T
from wbik_core.planning.tracking import PathFollower, make_follower
from wbik_core.pose.avoidance import bind_collisions
from wbik_core.pose.options import MAX_RANDOM_SEED, seconds, whole_number
from wbik_core.pose.result import Cause
from wbik_core.pose.task_searcher import SearchResult
from wbik_core.solver.arguments import Constrained, as_robot
from wbik_core.solver.limits import PerJoint
from wbik_core.solver.solver import Solver
from wbik_core.tasks.holding import holding_targets
from wbik_core.tasks.task import Task

DESCENTS, SAMPLES = 100, 300  # of one round of the search; each further round has twice the samples
ARRIVED, STOPPED = 1e-6, 1e-4  # rad or m; the same a second
ARRIVED_IN_LOOPS = 1e-4  # since a path's end closes them only to their tolerance
MAX_POINTS = 1_000_000


@dataclass(slots=True, eq=False)
class Plan(TimedPath):
    """The answer of `PathPlanner.plan`. It is true on success; after a failure it holds the start alone."""

    success: bool
    message: str = "planned"
    cause: Cause | None = None

    def __bool__(self) -> bool:
        return self.success


class _OutOfTimeError(Exception):
    pass


@refusing("give it to the constructor", ("dt", "max_velocity", "max_acceleration", "max_jerk", "locked", "rest"))
class PathPlanner(Constrained):
    """Plans timed paths for a whole robot. One planner serves one thread.

    A path is a sequence of a `Solver`'s steps, `dt` apart and from rest to rest, so every edge keeps the
    limits, the clearance and the tasks. Each step is checked.

    Args:
        robot: The model. Its limits always hold.
        tasks: What holds all along a path, such as the feet and the balance. One with no target holds where the
            start has it. Preferences, such as a posture, play no part.
        constraints: Any `Constraint`s, such as a `SelfCollision` with its obstacles.
        dt: The seconds between two configurations of a path.
        max_velocity, max_acceleration, max_jerk, locked: As for `Solver`.
        rest: The posture that a path to goal tasks ends near; by default the start.
    """

    robot = Fixed()

    def __init__(
        self,
        robot: Robot,
        tasks: Iterable[Task] = (),
        *,
        constraints: Iterable[Constraint] | Constraint = (),
        dt: float = 0.005,
        max_velocity: PerJoint = math.inf,
        max_acceleration: PerJoint = 10.0,
        max_jerk: PerJoint = math.inf,
        locked: Iterable[str] = (),
        rest: ArrayLike | None = None,
    ) -> None:
        self.robot, self.constraints = as_robot(robot), constraints
        self._new_solver = partial(
            Solver,
            robot,
            dt=dt,
            max_velocity=max_velocity,
            max_acceleration=max_acceleration,
            max_jerk=max_jerk,
            locked=as_names(locked, "locked"),
            rest=rest,
        )
        self._tasks = self._new_solver(tasks, constraints=self.constraints).tasks.copy()
        self._apply()

    @property
    def tasks(self) -> dict[str, Task]:
        """The tasks by name."""
        return guarded(self._tasks, self, "tasks")  # type: ignore[no-any-return]

    def _apply(self) -> None:
        bind_collisions(self.robot, self.constraints)

    def plan(
        self, start: ArrayLike, goal: ArrayLike | Task | Iterable[Task], *, timeout: float = 10.0, random_seed: int = 0
    ) -> Plan:
        """A path from a configuration to another, or to where some tasks are met too. It is repeatable.

        Args:
            goal: A configuration, or a task or tasks with targets. Those may be among the planner's own.
            timeout: Seconds for the search.
        """
        robot, limit = self.robot, seconds(timeout)
        start = robot.checked(start, "the start")
        start = aligned(robot, start, start)
        rng = np.random.default_rng(whole_number(random_seed, "random_seed", 0, MAX_RANDOM_SEED))
        entries: list[Any] = list(goal) if isinstance(goal, Iterable) else [goal]
        goals = [entry for entry in entries if isinstance(entry, Task) and entry.enabled]
        end = None if goals else aligned(robot, robot.checked(entries, "the goal"), start)
        kept = [task for task in self.tasks.values() if task.enabled and not task.preference and task not in goals]
        solver = self._new_solver(kept + goals, constraints=self.constraints)
        solver.plant(task for task in kept if task.priority == 0 and not task.one_sided)
        with holding_targets(self.loaded_robot, kept + goals, start):
            space = PlanningSpace(solver, start if solver.rest is None else solver.rest.copy())
            space.select(start, kept, goals)
            return _PathQuery(space, start, rng, time.monotonic() + limit).answer(end)


class _PathQuery:
    """One call of `plan`: rounds of finding ends, a way and its steps, until one succeeds or the time is up."""

    def __init__(self, space: PlanningSpace, start: Array, rng: np.random.Generator, deadline: float) -> None:
        self._space, self._start, self._rng, self._deadline = space, start, rng, deadline

    def answer(self, end: Array | None) -> Plan:
        space, start = self._space, self._start
        margin = space.solver.collision.margin if space.solver.collision else 0.0
        for name, q, depth in (("start", start, margin), ("goal", end, 0.0)):
            if q is not None and (fault := self._fault(q, space.measure(q), name, depth)):
                return self._failure(*fault)
        ends, samples = [] if end is None else [end], SAMPLES
        try:
            while True:
                if end is None:
                    ends = self._run(find_goals(space, start, self._rng, DESCENTS)) or ends
                way = self._run(find_path(space, start, ends, self._rng, samples)) if ends else None
                if way and (path := self._run(self._steps(self._run(make_follower(space, way))))):
                    return Plan(space.solver.dt * np.arange(len(path)), np.array(path), True)
                if way:  # it passed through something thin
                    space.resolution = max(0.7 * space.resolution, 0.01)
                samples *= 2 if ends else 1
        except _OutOfTimeError:
            if ends:
                return self._failure(Cause.TIMEOUT, "no path to the goal was found in time")
            return self._failure(Cause.OUT_OF_REACH, "no clear configuration that meets the goal was found")

    def _run(self, computation: Sliced[T]) -> T:
        while time.monotonic() < self._deadline:
            try:
                next(computation)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
        raise _OutOfTimeError

    def _failure(self, cause: Cause, message: str) -> Plan:
        return Plan(np.zeros(1), self._start[None], False, message, cause)

    def _fault(self, q: Array, found: SearchResult, name: str, depth: float) -> tuple[Cause, str] | None:
        """Why no path can pass through q, where it may be `depth` inside a margin."""
        space, robot = self._space, self._space.robot
        names = ["the base"] * robot.joint_start + robot.joint_names
        if (outside := space.free & ((q < space.lower) | (q > space.upper))).any():
            return Cause.JOINT_LIMITS, f"the {name} has {names[np.argmax(outside)]} outside its limits"
        if (moved := ~space.free & (np.abs(q - self._start) > ARRIVED)).any():
            return Cause.JOINT_LIMITS, f"the {name} moves {names[np.argmax(moved)]}, which is locked"
        for constraint, violation in zip(space.constraints, found.violations, strict=True):
            if violation > max(constraint.tolerance, depth):
                return space.cause(found), f"at the {name}, {space.violation(found)}"
        for task, errors in zip(space.solver.tasks.values(), found.errors, strict=True):
            if task in space.kept and (errors > (task.tolerance, task.angular_tolerance)).any():
                return Cause.OUT_OF_REACH, f"the {name} misses task {task.name!r} by {errors.max():.2g}"
        return None

    def _steps(self, follower: PathFollower) -> Sliced[list[Array] | None]:
        """The solver's steps along a reference; None if one of them fails its check, or the end does."""
        space, solver, path = self._space, self._space.solver, [self._start]
        if follower.duration > MAX_POINTS * solver.dt:
            raise InputError(f"the path would have over {MAX_POINTS} configurations; use a longer dt")
        solver.reset()
        moved, depth = math.inf, space.measure(self._start).depth  # a start inside a margin may only back out
        near = ARRIVED_IN_LOOPS if space.robot.loop_closures else ARRIVED
        while not follower.blocked and not (follower.arrived(near) and moved < STOPPED * solver.dt):
            step = solver.follow(path[-1], follower.velocity(path[-1]), keep=space.kept)
            found = space.measure(step.q)
            if step.failure or self._fault(step.q, found, "step", depth + ARRIVED) or len(path) > MAX_POINTS:
                return None
            moved, depth = np.abs(step.q - path[-1]).max(), min(depth, found.depth)
            path.append(step.q)
            yield 1
        if np.abs(difference(space.robot, path[-1], follower.end)).max() > 1e-3:
            return None
        reports, goals = step.tasks, {name for name, task in solver.tasks.items() if task in space.goals}
        return path if all(reports[name].status == "converged" for name in goals) else None
