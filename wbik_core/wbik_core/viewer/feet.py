"""Which feet carry a robot that is being posed."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from wbik_core.arrays import Array
from wbik_core.control.settings import ControlSettings
from wbik_core.control.stance import Stance
from wbik_core.control.world import World
from wbik_core.errors import InputError
from wbik_core.solver.solver import Solver
from wbik_core.tasks.frame import FrameTask
from wbik_core.transforms import inverse
from wbik_core.viewer.figures import Limb, task_errors
from wbik_core.viewer.soles import Soles

SNAP = 0.01  # metres: a target that is lower over the floor is put on it
STILL = 0.3  # seconds for which a foot's target must rest before it carries weight again
ARRIVED = 2e-3  # metres, and radians


class Feet:
    """The stance of a solver's robot. A foot is unloaded before it moves, and planted once it rests flat on the floor.

    Attributes:
        start: The configuration in which it first stands.
        links: The foot that each task on a foot moves, by the task's name.
    """

    def __init__(self, solver: Solver, settings: ControlSettings, joints: Array) -> None:
        robot, tasks = solver.robot, solver.tasks
        world = World(robot, settings, None)
        self._solver, self._robot, self.start = solver, robot, world.stand(joints)
        self.stance = Stance(robot, tasks.values(), settings.base.feet, world, solver)
        self.soles = Soles(robot, settings.base.feet, self.stance.balance, self.start)
        self._tasks = {
            n: task for n, task in tasks.items() if isinstance(task, Limb) and task.link in self.soles.points
        }
        self.links = {name: str(task.link) for name, task in self._tasks.items()}
        self._rested = dict.fromkeys(self.soles.points, 0.0)  # seconds since each was last asked to move

    def restart(self, q: Array) -> None:
        """Stand on the feet that are flat on the floor and have a task that is on, as far as it can do without more."""
        self.stance.restart()
        flat = self.soles.flat(q)
        for link in self.soles.points:
            if link not in flat or not self._is_held(link):
                with suppress(InputError):
                    self.stance.apply(self.stance.check({link: False}))

    def over_floor(self, name: str, pose: Array, q: Array) -> Array:
        """A target in the world, moved up or down so that a foot's sole is on the floor or well above it."""
        if name not in self.links:
            return pose
        task, link = self._tasks[name], self.links[name]
        tool = pose.copy()
        if not isinstance(task, FrameTask):
            tool[:3, :3] = (self._robot.frame_pose(q, link) @ task.offset)[:3, :3]
        height, pose = self.soles.heights(link, tool @ inverse(task.offset)).min(), pose.copy()
        pose[2, 3] -= height * (height < SNAP)
        return pose

    def release(self, name: str, q: Array) -> None:
        """Take the weight off the foot of a task, if it has one. Raises if the others could not carry it."""
        if (link := self.links.get(name)) is None:
            return
        if link in self.stance.active:
            others = {each: True for each in self.soles.flat(q) if self._is_held(each)}
            try:
                active = self.stance.check(others | {link: False})
            except InputError as error:
                raise InputError(f"{name!r} has to carry the robot: {error}") from error
            self.stance.apply(active)
        self._rested[link] = 0.0

    def waits(self, name: str) -> bool:
        """Whether a task must keep its target, since the weight is not yet off its foot."""
        return self.links.get(name) in self.stance.unloading

    def update(self, q: Array, goals: Mapping[str, Array], seconds: float) -> None:
        """Plant the feet that have come to rest at their targets. `goals` are those that have been dragged."""
        stance = self.stance
        stance.update(q)
        for link in set(self.soles.points) - set(stance.active):
            self._rested[link] += seconds
            if self._rested[link] >= STILL and self._is_held(link) and link in self.soles.flat(q):
                own = [name for name in self.links if self.links[name] == link and self._tasks[name].enabled]
                errors = [task_errors(self._tasks[name], self._robot, q, goals.get(name)) for name in own]
                if np.max(errors, initial=0.0) < ARRIVED:
                    stance.apply(stance.check({link: True}))
        self._solver.plant(task for task in self._tasks.values() if task.link in {*stance.active, *stance.unloading})

    def _is_held(self, link: str) -> bool:
        own = [task.enabled for task in self._tasks.values() if task.link == link]
        return any(own) or not own
