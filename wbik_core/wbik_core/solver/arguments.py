"""Check the arguments that all solvers take."""

import copy
from collections.abc import Iterable
from typing import Any, TypeVar

from wbik_core.attributes import Configurable, Setting
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision, with_held_masses
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.tasks.rows import Rows
from wbik_core.tasks.task import Task

T = TypeVar("T")
R = TypeVar("R", bound=Rows)


def as_robot(robot: Any) -> Robot:
    if not isinstance(robot, Robot):
        raise InputError(f"robot must be a Robot, not {robot!r:.60}; Robot.from_urdf loads one by its name or path")
    return robot


def as_tasks(tasks: Any, what: str = "tasks") -> tuple[Task, ...]:
    """Several tasks, or one."""
    return _listed(tasks, Task, what)


def as_constraints(constraints: Any, what: str = "constraints") -> tuple[Constraint, ...]:
    """Several constraints, or one."""
    return _listed(constraints, Constraint, what)


def _listed(value: Any, kind: type[R], what: str) -> tuple[R, ...]:
    entries = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    for index, entry in enumerate(entries):
        if not isinstance(entry, kind):
            hint = f"; it goes in {entry._noun}s" if isinstance(entry, Rows) else ""
            raise InputError(f"{what}: {entry!r:.60} is not a {kind._noun}{hint}")
        if any(entry is other for other in entries[:index]):
            raise InputError(f"{what}: {entry._label()} is given twice")
    return entries  # type: ignore[return-value]


def copy_sharing(solver: T, *shared: Any) -> T:
    """A copy of a solver with a state of its own, which shares only these objects with the original."""
    return copy.deepcopy(solver, {id(each): each for each in shared})


class Constrained(Configurable):
    """A solver's constraints.

    Attributes:
        constraints: What holds above every task, as a tuple. Assign to replace them.
    """

    robot: Any
    constraints = Setting(as_constraints)

    @property
    def loaded_robot(self) -> Robot:
        """`robot` with the masses of the held obstacles as payloads: the one whose centre of mass the tasks use."""
        return with_held_masses(self.robot, self.constraints)

    @property
    def collision(self) -> SelfCollision | None:
        """The first `SelfCollision` among the constraints. Assign to replace it, or None to remove it."""
        return next((each for each in self.constraints if isinstance(each, SelfCollision)), None)

    @collision.setter
    def collision(self, value: SelfCollision | None) -> None:
        if not isinstance(value, SelfCollision | None):
            raise InputError(f"collision must be a SelfCollision or None, not {value!r:.60}")
        old = self.collision
        self.constraints = [value] * (value is not None) + [each for each in self.constraints if each is not old]
