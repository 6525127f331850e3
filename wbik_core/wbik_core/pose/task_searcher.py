"""Run the whole-body search kernel on a list of tasks."""

import ctypes
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.kernels.search import task_search as kernels
from wbik_core.model.robot import Robot
from wbik_core.model.tree import Frame
from wbik_core.pose.avoidance import rest_on_ground, worst_pair
from wbik_core.pose.chain.extract import cut_chain
from wbik_core.solver.program import TaskProgram
from wbik_core.tasks.task import Task

MAX_ROWS = 2000


class Found(NamedTuple):
    met: bool
    q: Array  # the solution, or else the nearest miss
    errors: Array  # (tasks, 2) linear, angular
    attempts: int
    iterations: int
    timed_out: bool
    depth: float  # of the pair that is deepest inside its margin at q; zero if q is clear


class TaskSearcher:
    """The tasks packed for the kernel, which keeps inside `dofs["lower"]` and `dofs["upper"]`."""

    def __init__(
        self, robot: Robot, tasks: Sequence[Task], dofs: Array, q: Array, collision: SelfCollision | None
    ) -> None:
        self._robot, self._collision, self._count = robot, collision, len(tasks)
        self._program = TaskProgram(robot, [*tasks, collision] if collision else tasks, q, 1.0, watches_motion=False)
        problem = self._program.problem
        if (rows := len(problem.rows.error)) > MAX_ROWS:
            raise InputError(f"the tasks of a whole-body query may have at most {MAX_ROWS} rows, not {rows}")
        problem.dofs[:] = dofs
        self.dofs = problem.dofs
        bodies = [Frame(body, np.eye(4)) for body in range(robot.tree.base, len(robot.tree.bodies))]
        length = cut_chain(robot, robot.frame(robot.root_link), bodies, ()).length
        self._system = kernels.new_system(length, len(problem.tasks), rows, robot.nq, robot.nv)
        self.mobility = self._system.mobility  # (nv,): how readily each entry of a step moves
        self._system_handle = kernels.system_handle(self._system)
        self._stance: tuple[int, bytes] | None = None  # all that decides which links stand on a ground
        self._fault: BaseException | None = None
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int64)(self._serve)
        problem.state["callback"] = ctypes.cast(self._callback, ctypes.c_void_p).value
        kernels.search_tasks(self._program.handle, self._system_handle, q, 0, 1, 0.0, -1)  # loads it; no task is on yet

    def refresh(self, q: Array, only: Collection[Task] | None = None) -> None:
        """Take up the targets and options of the tasks, or of `only` some, and the obstacles, for a query from q."""
        self._program.refresh(q, only)
        if self._collision:
            robot = self._robot
            stance = self._collision.revision, (q if robot.base == "floating" else q[: robot.joint_start]).tobytes()
            if stance != self._stance:
                rest_on_ground(robot, self._collision, self._program.problem.scene, q)
                self._stance = stance

    def run(
        self,
        seed: Array,
        tolerances: Array,
        attempts: int,
        timeout: float,
        random_seed: int = 0,
        *,
        clear: bool = True,
        most_steps: int = -1,
    ) -> Found:
        """Meet the (tasks, 2) `tolerances`; with `clear`, also every margin of the collision constraint."""
        system, count = self._system, self._count
        system.tolerances[:count], system.tolerances[count:] = tolerances, 0.0 if clear else math.inf
        system.errors[:] = 0.0
        handles = self._program.handle, self._system_handle
        code, made, steps = kernels.search_tasks(*handles, seed, random_seed, attempts, timeout, most_steps)
        if code == kernels.NOT_FINITE:
            fault, self._fault = self._fault, None
            culprit = self._program.tasks[self._program.problem.state["failed_task"][0]]
            raise fault or InputError(f"the error of task {culprit.name!r} is too large to be finite")
        errors, depth = system.best_errors[:count].copy(), float(system.best_errors[-1, 0]) if self._collision else 0.0
        return Found(code == kernels.MET, system.best.copy(), errors, made, steps, code == kernels.OUT_OF_TIME, depth)

    def last(self) -> Array:
        """Where the last run ended, which may be further off than the best that it found."""
        return self._program.problem.q.copy()

    def worst_pair(self, q: Array) -> str:
        assert self._collision
        return worst_pair(self._robot, self._collision, self._program.problem.scene, q)

    def _serve(self) -> int:
        """Evaluate the users' own tasks for the kernel. An exception cannot cross it, so it is kept."""
        try:
            if flaw := self._program.evaluate_python_tasks(True):
                raise InputError(flaw)
        except BaseException as error:
            self._fault = error
        return self._fault is None
