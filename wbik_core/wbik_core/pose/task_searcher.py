"""Run the whole-body search kernel on a list of tasks."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wbik_core.errors import InputError
from wbik_core.kernels import task_search as kernels
from wbik_core.kernels.jit import Array
from wbik_core.kernels.problem import make_handle
from wbik_core.model.robot import Robot
from wbik_core.model.tree import Frame
from wbik_core.pose.chain import cut_chain
from wbik_core.solver.packing import Packing
from wbik_core.tasks.task import Task

MAX_ROWS = 2000


class Found(NamedTuple):
    met: bool
    q: Array  # the solution, or else the nearest miss
    errors: Array  # (tasks, 2) linear, angular
    attempts: int
    iterations: int
    timed_out: bool


class TaskSearcher:
    """The tasks packed for the kernel, which keeps inside `dofs["lower"]` and `dofs["upper"]`."""

    def __init__(self, robot: Robot, tasks: Sequence[Task], dofs: Array, q: Array) -> None:
        self._packing = Packing(robot, tasks, q, 1.0)
        problem = self._packing.problem
        if (rows := len(problem.rows.error)) > MAX_ROWS:
            raise InputError(f"the tasks of a whole-body query may have at most {MAX_ROWS} rows, not {rows}")
        problem.dofs[:] = dofs
        self.dofs = problem.dofs
        bodies = [Frame(body, np.eye(4)) for body in range(robot.tree.base, len(robot.tree.bodies))]
        length = cut_chain(robot, robot.frame(robot.root_link), bodies, ()).length
        self._system = kernels.new_system(length, len(tasks), rows, robot.nq, robot.nv)
        self._fault: BaseException | None = None
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int64)(self._serve)
        problem.state["callback"] = ctypes.cast(self._callback, ctypes.c_void_p).value
        self._handle = make_handle(problem)
        kernels.search_tasks(self._handle, self._system, q, 0, 1, 0.0)  # loads the kernel; no task is on yet

    def refresh(self, q: Array) -> None:
        """Take up the tasks' targets and options."""
        self._packing.refresh(q)

    def run(self, seed: Array, tolerances: Array, attempts: int, timeout: float, random_seed: int = 0) -> Found:
        system = self._system
        system.tolerances[:], system.errors[:] = tolerances, 0.0
        code, made, steps = kernels.search_tasks(self._handle, system, seed, random_seed, attempts, timeout)
        if code == kernels.NOT_FINITE:
            fault, self._fault = self._fault, None
            culprit = self._packing.tasks[self._packing.problem.state["failed_task"][0]]
            raise fault or InputError(f"the error of task {culprit.name!r} is too large to be finite")
        timed_out = code == kernels.OUT_OF_TIME
        return Found(code == kernels.MET, system.best.copy(), system.best_errors.copy(), made, steps, timed_out)

    def _serve(self) -> int:
        """Evaluate the users' own tasks for the kernel. An exception cannot cross it, so it is kept."""
        try:
            if flaw := self._packing.evaluate_python_tasks(True):
                raise InputError(flaw)
        except BaseException as error:
            self._fault = error
        return self._fault is None
