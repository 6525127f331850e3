"""Take the robot to where its hands can reach their goals: a biped walks there, and a planar base drives."""

import math
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.goals import GoalTracker
from wbik_core.control.status import Notices
from wbik_core.control.task_set import TaskSet
from wbik_core.control.walking import STOPPED, WORK, Walking, run_for
from wbik_core.control.world import World
from wbik_core.errors import InputError
from wbik_core.planning.space import Sliced, finished
from wbik_core.solver.solver import Solver
from wbik_core.solver.step import Step
from wbik_core.walking.footsteps import spatial
from wbik_core.walking.stance_search import Hand, StanceSearch, is_hand
from wbik_core.walking.task_copies import in_world
from wbik_core.walking.wheels import Wheels

STILL = 0.1  # seconds for which the goals must stand still
NEAR = 0.01  # metres or radians: goals with a smaller error are left to the solver
NEXT_TICK = 10**9  # the cost that a slice yields in order to wait
PATIENCE = 2.0, 5.0  # a drive may take so many times its estimate, plus these seconds


class Reaching:
    """Looks once at each set of still goals, and moves the robot if the solver would not get to them from here."""

    def __init__(self, solver: Solver, tasks: TaskSet, world: World, walking: Walking | None) -> None:
        self._solver, self._tasks, self._world, self._walking = solver, tasks, world, walking
        self._revision, self._going = -1, False
        self._load()
        self.restart()

    def __getstate__(self) -> dict[str, Any]:
        """A generator cannot be copied, so a copy looks at the goals again."""
        return {**vars(self), "_job": None, "_seen": None}

    def warm_up(self, q: Array) -> None:
        """Allocate now what the first look at the goals would."""
        finished(self._search.reaches(q, []))

    def restart(self) -> None:
        """Drop what it is doing, and look at the goals again."""
        self._job: Sliced[None] | None = None
        self._velocity: Array | None = None  # at which it moves the robot; None leaves that to the solver
        self._seen: list[int] | None = None
        self._wait, self.text = STILL, ""

    def leave_goals(self) -> None:
        """Leave the present goals alone: the robot has been sent somewhere, or stopped."""
        self.restart()
        self._seen, self._wait, self._going = self._versions(), math.inf, False

    def step(self, q: Array, last: Step | None, now: float, notices: Notices) -> Step | None:
        """The step from q while it is in charge of the robot, else None."""
        self._q, self._last, self._now, self._notices = q, last, now, notices
        if (versions := self._versions()) != self._seen:
            if self._going and self._walking:
                self._walking.stop(frozen=True)
            self.restart()
            self._seen, self._going = versions, False
        if self._walking and self._walking.busy:
            return None
        self._wait -= self._solver.dt
        if self._wait <= 0 and last:
            self._job, self._wait = self._pursue(last), math.inf
        if self._job and run_for(self._job, WORK * self._solver.dt)[0]:
            self._job, self._velocity, self.text = None, None, ""
        if self._velocity is None:
            return None
        if self._wheels:
            return self._solver.follow(q, self._velocity, keep=self._wheels.tasks)
        return self._solver.step(q, only=self._tasks.standing(q))

    def _load(self) -> None:
        if self._revision != self._solver.revision:
            self._wheels = None if self._walking else Wheels(self._solver)
            self._walker = self._walking.fresh_walker() if self._walking else None
            source = self._wheels or self._walker
            assert source
            self._router, self._revision = source.router, self._solver.revision
            self._search = StanceSearch(self._solver, self._router)

    def _hands(self) -> list[GoalTracker]:
        replaced = self._walker.replaced if self._walker else ()
        return [each for each in self._tasks.trackers.values() if each.goal and each.link and each.task not in replaced]

    def _versions(self) -> list[int]:
        return [each.moves for each in self._hands()]

    def _pursue(self, last: Step) -> Sliced[None]:
        self._load()
        trackers, reports = [each for each in self._hands() if is_hand(each.task)], last.tasks
        hands = [each.task for each in trackers if isinstance(each.task, Hand)]
        if all(max(reports[each.name][1:]) < NEAR for each in trackers):
            return
        if (yield from self._search.reaches(self._q.copy(), hands)):
            return
        self.text, self._velocity = "looking for a place to stand", np.zeros(self._solver.robot.nv)
        for _ in range(round(2 / self._solver.dt)):  # limited, since a measured joint or an obstacle can keep it moving
            yield NEXT_TICK
            if self._last and np.abs(self._last.velocity).max() < STOPPED:
                break
        if self._walker:
            self._walker.survey(self._q)
            start = self._walker.footing(self._q).middle()
        else:
            self._router.hold(self._q, start := self._q[:3].copy(), 0.0)
        try:
            if (found := (yield from self._search.search(start, hands))) is None:
                raise InputError("no place was found from which the goals can be reached")
            if self._walking:
                self._walking.walk_to(self._q, self._world.from_model @ spatial(found[0]), frozen=True)
                self._going = True
            else:
                yield from self._drive(start, found[1])
        except InputError as error:
            self._notices.post("reaching", str(error), self._now)

    def _drive(self, start: Array, route: list[Array]) -> Sliced[None]:
        assert self._wheels
        self.text = "driving to where the goals can be reached"
        for target in route:
            ticks = (PATIENCE[0] * self._router.least_seconds(start, target) + PATIENCE[1]) / self._solver.dt
            while (velocity := self._wheels.velocity(self._q, target)) is not None:
                if (ticks := ticks - 1) < 0:
                    raise InputError("the base did not get to where the goals can be reached")
                self._velocity = velocity
                self._hold_others()
                yield NEXT_TICK
            start = target

    def _hold_others(self) -> None:
        """Have the tasks with no goal stay where the base takes them."""
        for each in self._tasks.trackers.values():
            if each.goal is None and in_world(each.task):
                each.hold()
