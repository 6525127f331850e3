"""A controller's tasks, with the goal of each and the contacts that the robot stands on."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from wbik_core.arrays import Array
from wbik_core.control.goals import Action, Goal, GoalTracker
from wbik_core.control.settings import ControlSettings
from wbik_core.control.stance import Stance
from wbik_core.control.status import Notices
from wbik_core.control.world import World
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.solver.solver import Solver
from wbik_core.tasks.task import Task


class TaskSet:
    """A `GoalTracker` for each of a solver's tasks, and the `Stance`.

    Args:
        refusing: Makes the context in which an input that it names is checked; see `Controller.refusing`.

    Attributes:
        problem: Why the robot cannot be moved with these tasks, or nothing.
    """

    def __init__(
        self,
        solver: Solver,
        world: World,
        settings: ControlSettings,
        refusing: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self._solver, self._world, self._settings, self._refusing = solver, world, settings, refusing
        self.trackers: dict[str, GoalTracker] = {}
        self.stance = Stance(solver.robot, solver.tasks.values(), settings.base.feet, world, solver)
        self.follow_solver()

    def follow_solver(self) -> None:
        """Take up the tasks that the solver has now. Those that it had before keep their goals."""
        robot, tasks, old = self._solver.robot, self._solver.tasks, self.trackers
        self.trackers = {
            name: old[name]
            if name in old and old[name].task is task
            else GoalTracker(name, task, robot, self._world, self._settings)
            for name, task in tasks.items()
        }
        self.stance.set_tasks(tasks.values())
        self._feet = {foot: self._on_link(foot) for foot in self._settings.base.feet}
        loose = [foot for foot, trackers in self._feet.items() if not trackers]
        self.problem = f"the foot {loose[0]!r} needs a frame task, or a position task" if loose else ""

    def restart(self) -> None:
        self.stance.restart()
        for tracker in self.trackers.values():
            tracker.restart()

    def set_goals(
        self,
        now: float,
        goals: Sequence[Goal],
        contacts: Mapping[str, bool] | None,
        command: Callable[[], Array],
        accepted: Callable[[], None],
        *,
        walking: bool = False,
    ) -> None:
        """Take all of the goals and contacts, or none.

        `command` gives the last one, or raises if there is none. `accepted` is called before they take effect.
        """
        active, checked = self.stance.active, []
        if contacts:
            with self._refusing("the contacts"):
                command()
                if walking:
                    raise InputError("the robot is walking")
                active = self.stance.check(contacts)
        for goal in goals:
            with self._refusing(f"the goal for {goal.task!r}"):
                if goal.task not in self.trackers:
                    raise UnknownNameError("task", goal.task, self.trackers)
                tracker = self.trackers[goal.task]
                if walking and tracker.link in self._feet:
                    raise InputError("the robot is walking")
                if goal.action in (Action.SET, Action.DISABLE) and self.stance.carries(tracker.link, active):
                    raise InputError(f"{tracker.link!r} carries weight; release its contact first")
                checked.append(tracker.check(goal, command(), now))
        if goals or contacts:
            accepted()
        if contacts:
            for link in set(active) - set(self.stance.active):
                for tracker in self._on_link(link):
                    tracker.accept(Goal(tracker.name, action=Action.ENABLE), None, now)
                    tracker.hold()
            self.stance.apply(active)
        for goal, result in zip(goals, checked, strict=True):
            self.trackers[goal.task].accept(goal, result, now)

    def update(self, q: Array, now: float, notices: Notices) -> None:
        """Set the targets, and the planted feet, for the step from q."""
        stance, dt = self.stance, self._solver.dt
        stance.update(q)
        for tracker in self.trackers.values():
            if tracker.goal and tracker.link not in stance.unloading:
                tracker.update(q, now, dt, notices)
        self._solver.plant(self._planted())

    def standing(self, q: Array) -> list[Task]:
        """The tasks that keep the feet planted and the balance."""
        tasks, balance = self._planted(), self.stance.balance
        return [*tasks, balance] if balance and self.stance.balanced(q) else tasks

    def supporting(self) -> list[Task]:
        """The enabled tasks that hold during a whole-body motion: feet, inequalities, and all above the tools."""
        feet, trackers = self._settings.base.feet, [each for each in self.trackers.values() if each.task.enabled]
        free = [each.task for each in trackers if each.task.preference or (each.link and each.link not in feet)]
        first = min((task.priority for task in free), default=math.inf)
        return [
            each.task
            for each in trackers
            if not each.task.preference and (each.task.priority < first or each.task.one_sided or each.link in feet)
        ]

    def _planted(self) -> list[Task]:
        return [each.task for foot in self._world.planted for each in self._feet[foot] if each.goal is None]

    def _on_link(self, link: str) -> list[GoalTracker]:
        return [tracker for tracker in self.trackers.values() if tracker.link == link]
