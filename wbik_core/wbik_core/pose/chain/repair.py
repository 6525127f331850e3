"""Move a chain's solution out of collision, by the motion that leaves its tips in place."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wbik_core.arrays import Array
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.extract import window
from wbik_core.pose.chain.searcher import Searcher
from wbik_core.pose.chain.selection import Selection
from wbik_core.pose.options import axis_frame
from wbik_core.pose.task_searcher import Found, TaskSearcher
from wbik_core.solver.limits import dof_table
from wbik_core.tasks.frame import FrameTask

MAX_KINDS = 16


class CollisionRepair:
    """The tips as frame tasks, beside the collision constraint. It serves one query at a time."""

    def __init__(self, robot: Robot, selection: Selection, searcher: Searcher, collision: SelfCollision) -> None:
        self._robot, axes = robot, searcher.query.chain.tips["axis"]
        self._turns = [axis_frame(axis) for axis in axes]
        self._tasks = [
            FrameTask(
                tip,
                reference=selection.root,
                offset=tool @ turn,
                rotation_axes="xy" if axis.any() else "xyz",
                axes_frame="target",
            )
            for tip, tool, turn, axis in zip(selection.tips, selection.tools, self._turns, axes, strict=True)
        ]
        self._indices, self._columns = searcher.indices, searcher.indices - robot.joint_start + robot.tree.base
        dofs = dof_table(robot, 1.0, math.inf, math.inf, ())
        dofs["locked"] = ~np.isin(np.arange(robot.nv), self._columns)
        self._search = TaskSearcher(robot, self._tasks, dofs, robot.configuration(), collision)
        self._tolerances = self._anywhere = np.full((len(axes), 2), math.inf)
        self.worst_pair = self._search.worst_pair

    def aim(self, searcher: Searcher, goals: Array, seed: Array) -> None:
        """Take up a query, and the obstacles as they are now."""
        for task, goal, turn in zip(self._tasks, goals, self._turns, strict=True):
            task.target = goal @ turn
        box, self._tolerances = self._search.dofs, searcher.query.chain.tips["tolerance"]
        box["lower"][self._columns], box["upper"][self._columns] = window(searcher.query, seed)
        self._search.refresh(self._robot.checked(seed, "the seed"))

    def repair(self, q: Array, *, anywhere: bool = False) -> Found:
        """One descent from q, which stays as it is if it is clear. With `anywhere` the tips may leave their goals."""
        found = self._search.run(q, self._anywhere if anywhere else self._tolerances, 1, 0.0)
        moved = q.copy()
        moved[self._indices] = found.q[self._indices]
        return found._replace(q=moved)


class RepairPool:
    """Lends a `CollisionRepair` to each query. Making one takes milliseconds, so they are kept."""

    def __init__(self, robot: Robot, selection: Selection, collision: SelfCollision) -> None:
        self._robot, self._selection, self.collision = robot, selection, collision
        self._idle: dict[bytes, list[CollisionRepair]] = {}  # by the tips' free axes

    @contextmanager
    def lend(self, searcher: Searcher) -> Iterator[CollisionRepair]:
        if len(self._idle) > MAX_KINDS:
            self._idle.clear()
        idle = self._idle.setdefault(searcher.query.chain.tips["axis"].tobytes(), [])
        try:
            repair = idle.pop()
        except IndexError:
            repair = CollisionRepair(self._robot, self._selection, searcher, self.collision)
        yield repair
        idle.append(repair)
