"""Single-shot IK for one limb at a time, by any of `PoseSolver`'s methods."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from wbik_core.arrays import Array
from wbik_core.errors import WbikError
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.solver import PoseSolver
from wbik_core.tasks.position import PositionTask
from wbik_core.transforms import inverse
from wbik_core.viewer.figures import Limb

TIMEOUT = 0.25  # seconds for one limb, while it is dragged


class Attempt(NamedTuple):
    """What a solver made of some targets."""

    q: Array
    iterations: int
    seconds: float  # of CPU time
    refusal: str = ""  # why it cannot serve them


class LimbIK:
    """Solves each limb in turn by one descent. A restart would hide what the method does."""

    def __init__(self, robot: Robot, limbs: Mapping[str, Limb]) -> None:
        self._robot, self.limbs, self.position_only = robot, limbs, False
        self._solvers: dict[tuple[str, str, bool], PoseSolver] = {}

    def solve(self, method: str, start: Array, goals: Mapping[str, Array], timeout: float = TIMEOUT) -> Attempt:
        """From a configuration, for goals in their tasks' references."""
        robot, q, iterations, seconds = self._robot, start.copy(), 0, 0.0
        for name, goal in goals.items():
            try:
                solver = self._solver(name, method)
                pose = inverse(robot.frame_pose(q, solver.root)) @ self.limbs[name].reference_pose(robot, q) @ goal
                began = time.thread_time()
                result = solver.solve(pose, seed=q, timeout=timeout)
            except WbikError as error:
                return Attempt(start.copy(), 0, 0.0, str(error))
            q, iterations, seconds = result.q, iterations + result.iterations, seconds + time.thread_time() - began
        return Attempt(q, iterations, seconds)

    def _solver(self, name: str, method: str) -> PoseSolver:
        task = self.limbs[name]
        position_only = self.position_only or isinstance(task, PositionTask)
        if (key := (name, method, position_only)) not in self._solvers:
            options: dict[str, Any] = {"method": method, "position_only": position_only, "max_attempts": 1}
            solver = PoseSolver(self._robot, tip=task.link, root=task.reference, offset=task.offset, **options)
            q = self._robot.configuration()  # a first query loads code, which must not count in the time
            solver.solve(self._robot.frame_pose(q, solver.tips[0], reference=solver.root) @ task.offset, seed=q)
            self._solvers[key] = solver
        return self._solvers[key]
