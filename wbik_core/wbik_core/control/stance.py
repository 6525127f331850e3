"""Which contacts carry the robot, and when a foot may move."""

from collections.abc import Iterable, Mapping

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.world import World
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.model.robot import Robot
from wbik_core.solver.solver import Solver
from wbik_core.tasks.support_polygon import SupportPolygonTask
from wbik_core.tasks.task import Task

MOVED = 1e-4  # m or rad: contacts that have moved less keep their polygon


class Stance:
    """The active contacts. It keeps the balance task and the base estimate on the same ones.

    A foot that is released goes on standing, and its goals wait, until the weight has come off it. Then its
    tasks get a level of their own under the planted feet and the balance, so that they can disturb neither.
    """

    def __init__(
        self, robot: Robot, tasks: Iterable[Task], feet: Iterable[str], world: World, solver: Solver | None = None
    ) -> None:
        self._robot, self._feet, self._world = robot, list(feet), world
        self._solver = solver  # whose held objects count in the balance
        self._priorities: dict[Task, int] = {}  # their own, of the tasks that have been moved down
        self._known: list[str] = []
        self.active: list[str] = []
        self.unloading: set[str] = set()
        self.set_tasks(tasks)

    def set_tasks(self, tasks: Iterable[Task]) -> None:
        """Take these tasks in place of the last. A contact that has been released stays so."""
        self._tasks, released = list(tasks), set(self._known) - set(self.active)
        self.balance = next((task for task in self._tasks if isinstance(task, SupportPolygonTask)), None)
        self._known = list(dict.fromkeys([*self._feet, *(self.balance.contacts if self.balance else ())]))
        self.apply([link for link in self._known if link not in released])

    def restart(self) -> None:
        self.apply(self._known)

    def check(self, changes: Mapping[str, bool]) -> list[str]:
        """The contacts that would be active after these changes."""
        for link in changes:
            if link not in self._known:
                raise UnknownNameError("contact", link, self._known)
        active = [link for link in self._known if changes.get(link, link in self.active)]
        if self._feet and not set(active) & set(self._feet):
            raise InputError("no foot would be left on the ground")
        if self.balance:
            self.balance.check_active(link for link in active if link in self.balance.contacts)
        return active

    def apply(self, active: list[str]) -> None:
        self._hull: tuple[Array, Array] | None = None  # the contacts' poses, and the corners that they gave
        released = set(self.active) - set(active)
        self.active, self._world.planted = active, [foot for foot in self._feet if foot in active]
        if self.balance:
            self.balance.active = [link for link in active if link in self.balance.contacts]
            self.unloading = (self.unloading | released) - set(active)
        self._rank()

    def stand_on(self, feet: list[str]) -> None:
        """Note which feet are down during a walk, which keeps its balance itself."""
        if feet != self.active:
            self.active, self._world.planted, self.unloading, self._hull = feet, feet, set(), None
            if self.balance:
                self.balance.active = [link for link in feet if link in self.balance.contacts] or self.balance.active

    def carries(self, link: str | None, active: list[str]) -> bool:
        """Whether the balance would rest on this link, so that it must not be moved."""
        return bool(self.balance and self.balance.enabled and link in active and link in self.balance.contacts)

    def balanced(self, q: Array) -> bool:
        """Whether the centre of mass is at least half of the margin inside the polygon."""
        balance, robot = self.balance, self._solver.loaded_robot if self._solver else self._robot
        return not (balance and balance.enabled) or balance.error(robot, q).max() <= balance.margin / 2 + 1e-4

    def update(self, q: Array) -> None:
        if self.unloading and self.balanced(q):
            self.unloading = set()
            self._rank()

    def polygon(self, q: Array) -> list[Array]:
        """Its corners in the world."""
        if not self.balance:
            return []
        poses, to_world = np.array(self._robot.frame_poses(q, self.balance.active)), self._world.from_model
        if self._hull is None or poses.shape != self._hull[0].shape or np.abs(poses - self._hull[0]).max() > MOVED:
            self._hull = poses, self.balance.polygon(self._robot, q)
        return list(self._hull[1] @ to_world[:3, :3].T + to_world[:3, 3])

    def _rank(self) -> None:
        for task, priority in self._priorities.items():
            task.priority = priority
        self._priorities = {}
        links = {task: getattr(task, "link", None) for task in self._tasks}
        standing = {*self._world.planted, *self.unloading}
        last = max((t.priority for t, link in links.items() if link in standing or t is self.balance), default=-1)
        free = set(self._known) - {*self.active, *self.unloading}
        if lifted := [task for task, link in links.items() if link in free and task.priority <= last]:
            for task in self._tasks:
                if task in lifted or task.priority > last:
                    self._priorities[task], task.priority = task.priority, max(task.priority, last) + 1
