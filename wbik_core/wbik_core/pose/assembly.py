"""Close a robot's loops by moving its passive joints."""

import math

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot
from wbik_core.pose.task_searcher import TaskSearcher
from wbik_core.solver.limits import dof_table

ATTEMPTS = 20


class LoopAssembler:
    """Finds the positions of the `passive` (nv,) entries at which the loops are closed, starting from those in q."""

    def __init__(self, robot: Robot, passive: Array) -> None:
        dofs = dof_table(robot, 1.0, math.inf, math.inf, ())
        dofs["locked"] = ~passive
        self._search = TaskSearcher(robot, [], [], dofs, robot.configuration())

    def assemble(self, q: Array) -> Array:
        """q with the loops closed, or as nearly as the passive joints can."""
        self._search.refresh(q)
        return self._search.run(q, np.zeros((0, 2)), ATTEMPTS, math.inf).q
