"""Single-shot IK for one limb at a time, by any of `PoseSolver`'s methods."""

import time
from typing import Any

from wbik_core.arrays import Array
from wbik_core.errors import WbikError
from wbik_core.model.robot import Robot
from wbik_core.pose.chain.solver import PoseSolver
from wbik_core.solver.step import Status, TaskReport
from wbik_core.tasks.position import PositionTask
from wbik_core.tasks.spatial import SpatialTask
from wbik_core.transforms import inverse

TIMEOUT = 0.05


class LimbIK:
    """Solves a dragged limb by one descent from where it is. A restart would hide what the method does."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self.position_only = robot, False
        self._solvers: dict[tuple[str, str, bool], PoseSolver] = {}
        self.reset()

    def reset(self) -> None:
        self._last_queries: dict[str, tuple[str, bool, bytes]] = {}
        self._reports: dict[str, TaskReport] = {}
        self.outcome: tuple[str, Status, float | None] = "drag a target", Status.OFF, None  # and the seconds it took

    def report(self, name: str) -> TaskReport:
        return self._reports.get(name, TaskReport(Status.CONVERGED, 0.0, 0.0))

    def solve(self, name: str, task: SpatialTask, method: str, q: Array, goal: Array) -> Array:
        """The best that the method finds for a goal in the task's reference; q if nothing has changed."""
        robot, position_only = self._robot, self.position_only or isinstance(task, PositionTask)
        if self._last_queries.get(name) == (query := (method, position_only, goal.tobytes())):
            return q
        self._last_queries[name] = query
        try:
            if (key := (name, method, position_only)) not in self._solvers:
                options: dict[str, Any] = {"method": method, "position_only": position_only, "max_attempts": 1}
                self._solvers[key] = PoseSolver(
                    robot, tip=task.link, root=task.reference, offset=task.offset, **options
                )
            solver = self._solvers[key]
            pose = inverse(robot.frame_pose(q, solver.root)) @ task.reference_pose(robot, q) @ goal
            start = time.perf_counter()
            result = solver.solve(pose, seed=q, timeout=TIMEOUT)
        except WbikError as error:
            self._reports[name], self.outcome = TaskReport(Status.FAILED, 0.0, 0.0), (str(error), Status.FAILED, None)
            return q
        took, status = time.perf_counter() - start, Status.CONVERGED if result.success else Status.OUT_OF_REACH
        self._reports[name] = TaskReport(status, result.position_error, result.orientation_error)
        verdict = "solved" if result.success else "no solution from here"
        self.outcome = f"{method}: {verdict} after {result.iterations} iterations", status, took
        return result.q
