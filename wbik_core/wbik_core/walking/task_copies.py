"""Copies of a solver's tasks for a second solver, which follow the originals' settings and targets."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.tasks.spatial import RegionTask, SpatialTask
from wbik_core.tasks.task import Task


class TaskCopies:
    """One copy of each task, under its name in the solver.

    Args:
        demotion: What is added to each priority.
    """

    def __init__(self, robot: Robot, tasks: Mapping[str, Task], demotion: int = 0) -> None:
        self._robot, self._demotion = robot, demotion
        self.of = {task: copy.copy(task) for task in tasks.values()}
        for name, twin in zip(tasks, self.of.values(), strict=True):
            twin._name = name
        self.forget()

    def forget(self) -> None:
        """Have the next `follow` copy everything again."""
        self._seen: dict[Task, Any] = {}

    def follow(self, q: Array, carried: Collection[Task] = (), off: Collection[Task] = ()) -> None:
        """Take up the originals as they are now.

        Args:
            carried: Tasks that instead hold their frames where they are now in the root link, if they are `in_world`.
        """
        for task, twin in self.of.items():
            carries = task in carried and in_world(task)
            if self._seen.get(task) != (
                state := (task.revision, carries, task in off, not carries and task._target is None)
            ):
                vars(twin).update(vars(task), _name=twin.name, revision=twin.revision + 1)
                twin.priority, twin.enabled = task.priority + self._demotion, task.enabled and task not in off
                if carries:
                    assert isinstance(twin, SpatialTask)
                    twin.reference, twin.reference_offset = self._robot.root_link, None
                    twin.target, twin.velocity = twin.current(self._robot, q), None
                self._seen[task] = state
            if not carries and task._target is not None:
                twin._target, twin._velocity = task._target, task._velocity


def in_world(task: Task) -> bool:
    """Whether a task puts a frame or a point at a place in the world, and does not only keep it in a region."""
    return isinstance(task, SpatialTask) and not (isinstance(task, RegionTask) or task.one_sided or task.reference)
