"""A controller's walking: to a goal, along footsteps or at a velocity, and always to a stop on both feet."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.settings import ControlSettings
from wbik_core.control.status import Notices
from wbik_core.control.task_set import TaskSet
from wbik_core.control.world import World
from wbik_core.errors import InputError
from wbik_core.planning.space import Sliced
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.tasks.task import Task
from wbik_core.walking.biped import Biped
from wbik_core.walking.footsteps import (
    Footing,
    Footstep,
    checked_steps,
    closing_steps,
    planar,
    relative,
    steps_along,
    steps_at,
)
from wbik_core.walking.pattern import PREVIEW, Phase
from wbik_core.walking.task_copies import in_world
from wbik_core.walking.walker import Walker

PREPARING, WALKING = "preparing to walk", "walking"  # in the status
WORK = 140_000  # the cost that a second's ticks spend on a search; see `Sliced`
QUICK_ROUTE = 1500  # the most that a route may cost for the robot to take it without stopping
STOPPED = 0.02  # rad/s or m/s
SLOWEST = 1e-3  # m/s or rad/s: a lower velocity means stop
ARRIVED = np.array([0.02, 0.02, 0.04])  # metres and radians, by the odometry
ATTEMPTS = 4  # the most routes for one goal


class Walking:
    """Takes over from the solver for a walk. Its work is counted, not timed, so a replay gives the same steps.

    A new order takes effect after the step under way and the next: the weight is already moving towards those.

    Attributes:
        text: What it is doing, for the status.
    """

    def __init__(self, solver: Solver, settings: ControlSettings, tasks: TaskSet, world: World) -> None:
        self._solver, self._settings, self._tasks, self._world = solver, settings.walking, tasks, world
        self.biped = Biped(solver.robot, settings.walking.gait, settings.base.feet)
        self.walker, self._now, self._notices = self._new_walker(), 0.0, Notices()
        self.restart()

    def __getstate__(self) -> dict[str, Any]:
        """A generator cannot be copied, so a copy looks for its route again."""
        return {**vars(self), "_search": None}

    @property
    def stepping(self) -> bool:
        return self.walker.walking

    @property
    def busy(self) -> bool:
        """Whether it walks, or is about to."""
        return self.stepping or self._goal is not None or self._velocity is not None or bool(self._steps)

    def restart(self) -> None:
        """Forget everything, as when the controller starts from the measured state."""
        self.walker.pattern, self._surveyed, self.text = None, -1, ""
        self.stop()

    def stop(self, *, frozen: bool = False) -> None:
        """Drop the order. A walk ends with the feet side by side; `frozen` also has the hands stop following."""
        self._goal: Array | None = None  # a 4x4 pose in the world
        self._velocity: Array | None = None
        self._steps: list[Footstep] = []
        self._search: Sliced[list[Array] | None] | None = None
        self._expires, self._attempts, self._routed, self._given, self._frozen = math.inf, 0, False, False, frozen

    def walk_at(self, now: float, velocity: Array) -> None:
        self._check_feet()
        self.stop()
        if np.abs(velocity).max() > SLOWEST:
            self._velocity, self._expires = np.clip(velocity, -1e6, 1e6), now + self._settings.velocity_timeout

    def walk_to(self, q: Array, goal: Array, *, frozen: bool = False) -> None:
        """Walk to a 4x4 pose in the world."""
        self._check_feet()
        self._survey(q)
        self.walker.router.check_goal(self.walker.footing(q).middle(), planar(self._world.to_model @ goal))
        if self._goal is None or np.abs(goal - self._goal).max() > 1e-4:  # else it is the same goal, sent again
            self.stop(frozen=frozen)
            self._goal = goal

    def walk_along(self, q: Array, steps: Iterable[Footstep]) -> None:
        """Take these footsteps, in the model frame, after those that are committed."""
        self._check_feet()
        checked = checked_steps(self.biped, self.walker.footing(q), steps)
        self.stop()
        self._steps = checked

    def step(self, q: Array, last: Step | None, now: float, notices: Notices) -> Step | None:
        """The step from q while it is in charge, else None. `last` is the step before."""
        self._now, self._notices = now, notices
        if now > self._expires:
            self.stop()
        if not self.stepping:
            if not self.busy:
                self.text = ""
                return None
            self.text = PREPARING
            at_rest = last is None or np.abs(last.velocity).max() < STOPPED
            if not (at_rest and (steps := self._first_steps(q))):
                return self._solver.step(q, only=self._tasks.standing(q))
            self.fresh_walker().start(q, steps)
        return self._walk(q)

    def fresh_walker(self) -> Walker:
        """The walker, with the solver's tasks and constraints as they are now, unless it is in mid-walk."""
        if not self.stepping and self._revision != self._solver.revision:
            self.walker, self._surveyed = self._new_walker(), -1
        return self.walker

    def _new_walker(self) -> Walker:
        self._revision, settings = self._solver.revision, self._settings
        return Walker(
            self._solver, self.biped, max_velocity=settings.max_velocity, max_acceleration=settings.max_acceleration
        )

    def _check_feet(self) -> None:
        if not self.stepping and (lifted := set(self.biped.links) - set(self._tasks.stance.active)):
            raise InputError(f"{min(lifted)!r} is off the ground; make its contact active first")
        self.fresh_walker()

    def _survey(self, q: Array) -> None:
        """Show the router the robot and the obstacles; while it walks, only if those have changed."""
        revision = self._solver.collision.revision if self._solver.collision else 0
        if revision != self._surveyed or not (self.stepping or self._search):
            self.walker.survey(q)
            self._surveyed = revision

    def _tell(self, text: str) -> None:
        self._notices.post("walking", text, self._now)

    def _target(self) -> Array:
        assert self._goal is not None
        return planar(self._world.to_model @ self._goal)

    def _first_steps(self, q: Array) -> list[Footstep]:
        """The steps that start a walk from standing. There are none while a route is being searched."""
        footing = self.walker.footing(q)
        if self._search is None:
            self._survey(q)
        if self._goal is None:
            return self._next_steps(footing)
        if self._search is None:
            arrived = (np.abs(relative(footing.middle(), self._target())) < ARRIVED).all()
            if (arrived and self._attempts) or self._attempts >= ATTEMPTS:
                if not arrived:
                    self._tell("the walk did not get to its goal")
                self.stop()
                return []
            self._search, self._attempts = (
                self.walker.router.route(footing.middle(), self._target()),
                self._attempts + 1,
            )
        done, route = run_for(self._search, WORK * self._solver.dt)
        if not done:
            return []
        self._search, self._routed = None, True
        if route is None:
            self._tell("no route to the goal was found")
            self.stop()
        return self._along(footing, route) if route else []

    def _along(self, footing: Footing, route: list[Array]) -> list[Footstep]:
        try:
            return steps_along(self.biped, footing, route)
        except InputError as error:
            self._tell(str(error))
            self.stop()
            return closing_steps(self.biped, footing)

    def _next_steps(self, footing: Footing) -> list[Footstep]:
        """The steps after `footing`, by the present order."""
        walker, pattern = self.walker, self.walker.pattern
        planned = list(islice(pattern.steps, 1, None)) if pattern and self.stepping else []
        if self._steps or (self._given and planned):
            steps, self._steps, self._given = self._steps or planned, [], True
            return steps
        if self._velocity is not None:
            steps = steps_at(self.biped, footing, self._velocity, PREVIEW)
            steps, obstacle = walker.clear_steps(footing, steps, walker.router.room)
        elif self._goal is not None and self._routed:
            steps, obstacle = walker.clear_steps(footing, planned[:PREVIEW], 0.0)
            steps = steps if obstacle else planned
        elif self._goal is not None:
            _, route = run_for(walker.router.route(footing.frame(self.biped), self._target()), QUICK_ROUTE)
            self._routed, self._attempts = bool(route), self._attempts + bool(route)
            return self._along(footing, route or [])
        else:
            return closing_steps(self.biped, footing)
        if obstacle:
            self._tell(f"{obstacle!r} is in the way")
        return steps

    def _walk(self, q: Array) -> Step:
        walker, pattern, trackers = self.walker, self.walker.pattern, self._tasks.trackers.values()
        assert pattern
        if pattern.phase is Phase.TRANSFER:
            self._survey(q)
        pattern.revise = self._next_steps
        carried: list[Task] = [each.task for each in trackers if self._frozen or each.goal is None]
        step = walker.step(q, carried)
        if problem := walker.problem(step):
            self._tell(problem)
            if walker.lags(step):
                self.stop(frozen=True)
        self._tasks.stance.stand_on([link for foot, link in enumerate(self.biped.links) if foot != pattern.swinging])
        self.text = WALKING
        if not walker.walking:
            for each in trackers:
                if in_world(each.task) and (each.goal is None or each.task in walker.replaced):
                    each.hold()
            self._world.stay(step.q)
            self._solver.reset(step.velocity)
            self._routed = self._given = False
        return step


def run_for(computation: Sliced[Any], work: float) -> tuple[bool, Any]:
    """Run slices until they have cost `work`. Returns whether the computation has ended, and its result."""
    try:
        while work > 0:
            work -= next(computation)
    except StopIteration as stop:
        return True, stop.value
    return False, None
