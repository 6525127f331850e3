"""Targets that last for one query."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.tasks.posture import PostureTask
from wbik_core.tasks.task import Task


@contextmanager
def holding_targets(robot: Robot, tasks: Iterable[Task], q: Array) -> Iterator[None]:
    """Take from q what the tasks' targets leave open, and leave it open again afterwards."""
    given: dict[Task, Any] = {task: task._target for task in tasks}
    given = {task: target for task, target in given.items() if target is None or isinstance(target, dict)}
    try:
        for task, target in given.items():
            if isinstance(task, PostureTask):
                task.target = task.positions(robot, q)
            elif target is None:
                task.target = task.current(robot, q)
        yield
    finally:
        for task, target in given.items():
            task.target = target
