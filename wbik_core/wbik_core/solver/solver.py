"""The prioritized solver."""

import ctypes
import math
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.kernels.hierarchy import problem as requests
from wbik_core.kernels.hierarchy import report
from wbik_core.kernels.hierarchy import step as kernels
from wbik_core.kernels.rows import task_rows
from wbik_core.model.robot import Robot
from wbik_core.solver.averaging import MovingAverage
from wbik_core.solver.backends import Backend, backends_for, solve_level
from wbik_core.solver.limits import PerJoint, dof_table, limit_jerk, lock, longest_steps, rest_posture, time_step
from wbik_core.solver.program import TaskProgram
from wbik_core.solver.step import STATUSES, Layout, Status, Step
from wbik_core.solver.unwinding import Unwinding
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_array, as_vector

TRUNK_STIFFNESS = 1.5
SUDDEN = 5e-3  # rad or m: a change from one step to the next that could cross the reach of a collision row


class Solver:
    """Moves a robot towards its tasks, one step of `dt` at a time, by strict priorities.

    It remembers its last step, for the acceleration limits and the damping. One solver serves one
    thread; `copy.deepcopy` gives another in the same state.

    Args:
        robot: The model. Its position, velocity, acceleration and jerk limits always hold.
        tasks: What is wanted. Tasks that share a name are numbered: "hand", "hand_2".
        constraints: What must hold above every task: a `SelfCollision`.
        dt: The time step in seconds.
        backend: "daqp" or "osqp", each with the other as its second try, or a function that solves
            a `QuadraticProgram`. A step that touches no bound needs none.
        active_set: Try the kernel's own warm-started active set before the back end. By default
            only "daqp" does, since it is the same method.
        max_velocity: A tighter limit for all joints, or for some by name.
        max_acceleration: The same for acceleration.
        max_jerk: The same for jerk. The steps are then averaged over up to 0.2 s, which delays them by half of that,
            and a step's errors are those that it is heading for.
        locked: Joints that this solver leaves where they are; "base" stands for the base.
        rest: The configuration that a stuck level leans towards; the first one by default.
        unwind: Go back to `rest` when a position or a pose is stuck twice as far from its target as it is there.
        trunk_stiffness: How firmly a trunk stays upright while its arms are far from their targets; 0 for not at all.
        corrections: How often a step may correct the top level for curvature.
    """

    _watches_motion = True  # collision rows cover all that a step could reach, and not just what is inside a margin

    def __init__(
        self,
        robot: Robot,
        tasks: Iterable[Task] = (),
        *,
        constraints: Iterable[SelfCollision] = (),
        dt: float = 0.005,
        backend: str | Backend = "daqp",
        active_set: bool | None = None,
        max_velocity: PerJoint = math.inf,
        max_acceleration: PerJoint = math.inf,
        max_jerk: PerJoint = math.inf,
        locked: Iterable[str] = (),
        rest: ArrayLike | None = None,
        unwind: bool = True,
        trunk_stiffness: float = TRUNK_STIFFNESS,
        corrections: int = 3,
    ) -> None:
        if corrections not in range(21):
            raise InputError(f"corrections must be from 0 to 20, not {corrections!r}")
        if not (isinstance(trunk_stiffness, float | Real) and 0 <= trunk_stiffness <= 1e3):
            raise InputError(f"trunk_stiffness must be from 0 to 1000, not {trunk_stiffness!r}")
        self.robot, self._dt = robot, time_step(dt)
        self._backends = backends_for(backend)
        self._active_set = str(backend).lower() == "daqp" if active_set is None else bool(active_set)
        self._corrections = corrections
        self._dofs = dof_table(robot, self._dt, max_velocity, max_acceleration, locked)
        averaged = limit_jerk(robot, self._dofs, self._dt, max_jerk)
        self._average = MovingAverage(robot, averaged) if averaged > 1 else None
        self._rest = None if rest is None else robot.checked(rest, "rest")
        self._unwinds, self._trunk_stiffness = bool(unwind), float(trunk_stiffness)
        self._planted: list[Task] = []
        self._unwinding: Unwinding | None = None
        self.collision = _only_constraint(list(constraints))
        self._tasks: dict[str, Task] = {}
        self._program: TaskProgram | None = None
        self._rested = False
        for task in tasks:
            self.add(task)

    @property
    def dt(self) -> float:
        return self._dt

    @property
    def rest(self) -> Array | None:
        return None if self._rest is None else self._rest.copy()

    @property
    def trunk_stiffness(self) -> float:
        return self._trunk_stiffness

    @property
    def dofs(self) -> Array:
        """A copy of its table of limits: one `kernels.bounds.DOF` for each entry of a velocity."""
        return self._dofs.copy()

    @property
    def tasks(self) -> dict[str, Task]:
        """The tasks by name."""
        return dict(self._tasks)

    def add(self, task: Task) -> None:
        """Add a task, also while running."""
        if not isinstance(task, Task) or isinstance(task, SelfCollision):
            raise InputError(f"{task!r} is not a task; a collision constraint goes in constraints")
        if task in self._tasks.values():
            raise InputError(f"task {task.name!r} is in this solver already")
        if task.kind != task_rows.PYTHON:
            TaskProgram(self.robot, [task], self.robot.configuration(), self._dt).check()
        self._tasks[_free_name(task.name, self._tasks)] = task
        self._program = None

    def remove(self, name: str) -> Task:
        if name not in self._tasks:
            raise UnknownNameError("task", name, self._tasks)
        self._program = None
        return self._tasks.pop(name)

    def reset(self, velocity: ArrayLike | None = None) -> None:
        """Forget the last step, as after a jump in the configuration: at rest, or at `velocity`. Targets stay."""
        self._dofs["previous"] = 0.0 if velocity is None else as_vector(velocity, self.robot.nv, "velocity") * self._dt
        self._dofs["change"], self._dofs["reversals"], self._dofs["rest"] = 0.0, 0.0, math.nan
        if self._program:
            problem = self._program.problem
            problem.tasks["seen"] = problem.tasks["residual"] = problem.tasks["stalled"] = 0
            problem.state["calm"], problem.state["flips"] = 1.0, 0
            problem.active.remembered[:, 0], problem.levels["speed"] = -1, 0.0
        if self._average:
            self._average.reset()
        self._rested = False

    def lock(self, names: Iterable[str]) -> None:
        """Leave these joints where they are from now on; "base" stands for the base."""
        lock(self.robot, self._dofs, names)
        self._program = None

    def plant(self, tasks: Iterable[Task]) -> None:
        """Rank these tasks above collision avoidance while they have the top priority, as feet that carry weight."""
        if (tasks := list(tasks)) != self._planted:
            self._planted = tasks
            if self._program:
                self._program.plant(tasks)

    def set_window(self, lower: ArrayLike = -math.inf, upper: ArrayLike = math.inf) -> None:
        """Have the joints brake for a range inside their limits, such as one around their measurements."""
        window = self._dofs["window"][self.robot.tree.base :]
        window[:, 0], window[:, 1] = lower, upper

    def step(self, q: ArrayLike, *, only: Collection[Task] | None = None) -> Step:
        """One step from the configuration q. With `only`, the other tasks count as off for this step."""
        q, unwinding = as_array(q, "the configuration"), self._unwinding
        if unwinding and unwinding.kept is not None:
            if only is None and self._rested and self._program:
                return self._step(q, unwinding.kept, unwinding.velocity(self.robot.checked(q), self._dofs))
            unwinding.kept = None
        step = self._step(q, only, None)
        if step.status is Status.OUT_OF_REACH and self._unwinding and only is None:
            self._unwinding.consider(step, self._tasks, self._dofs)
        return step

    def follow(self, q: ArrayLike, velocity: ArrayLike, *, keep: Collection[Task] = ()) -> Step:
        """One step from q at `velocity`, as nearly as the limits, the constraints and the tasks in `keep` allow.

        The other tasks are only measured, though their speed caps hold.
        """
        if self._unwinding:
            self._unwinding.kept = None
        return self._step(as_array(q, "the configuration"), keep, as_vector(velocity, self.robot.nv, "the velocity"))

    def ahead(self, q: Array) -> Array:
        """The configuration that the next step from q is solved at: q, but under jerk limits, where that is heading."""
        return self._average.lead(self.robot.checked(q), self._dofs["previous"]) if self._average else q

    def _step(self, q: Array, only: Collection[Task] | None, guide: Array | None) -> Step:
        program = self._program
        if program is None or not self._rested or q.shape != self._shape:
            program = self._prepare(self.robot.checked(q))
        program.refresh(start := self.ahead(q), only, guide is not None)
        if guide is not None:
            program.problem.vectors.guide[:] = guide * self._dt
        out = np.empty(self._size)
        code = kernels.step(program.handle, start, out)
        if code == kernels.BAD_CONFIGURATION:
            self.robot.checked(q)
            raise InputError("the configuration is too large")
        if self._average:
            nq, nv = self._layout[:2]
            out[:nq], moved = self._average.add(q, out[:nq].copy())
            out[nq : nq + nv] = moved / self._dt
            code = max(code, report.MOVING * (np.abs(moved).max(initial=0.0) > report.AT_REST * self._dt))
        if code == report.FAILED or self._raised:
            return self._failure(out)
        return Step(self._layout, out, STATUSES[code], "")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_callback"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if self._program:
            self._connect(self._program)

    def _prepare(self, q: Array) -> TaskProgram:
        robot = self.robot
        if np.isnan(self._dofs["rest"]).all():
            rest = q if self._rest is None else self._rest
            self._dofs["rest"][robot.tree.base :] = rest_posture(robot, rest)
            self._unwinding = Unwinding(robot, self._dt, rest) if self._unwinds else None
        self._rested = True
        if self._program is None:
            tasks = dict(self._tasks)
            if self.collision:
                tasks[_free_name(self.collision.name, tasks)] = self.collision
            program = TaskProgram(robot, list(tasks.values()), q, self._dt, self._watches_motion)
            problem = program.problem
            problem.dofs[:] = self._dofs
            self._dofs = problem.dofs
            problem.state["corrections"], problem.state["use_active_set"] = self._corrections, self._active_set
            problem.state["calm"], problem.state["trunk_stiffness"] = 1.0, self._trunk_stiffness
            problem.state["cruise"], problem.state["stride"] = longest_steps(self._dofs)
            program.plant(self._planted)
            problem.state["accelerated"] = np.isfinite(self._dofs["max_change"]).any()
            sudden = (self._dofs["max_change"][self._dofs["locked"] == 0] > SUDDEN).any()
            problem.state["sudden"] = sudden and self._watches_motion
            self._layout = Layout(robot.nq, robot.nv, robot.velocity_names, list(tasks))
            self._shape, self._size = (robot.nq,), robot.nq + 2 * robot.nv + 3 * len(tasks)
            self._connect(program)
            self._program = program
        return self._program

    def _connect(self, program: TaskProgram) -> None:
        self._reason = ""
        self._raised: BaseException | None = None
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int64)(self._serve)
        program.problem.state["callback"] = ctypes.cast(self._callback, ctypes.c_void_p).value

    def _serve(self) -> int:
        """Do what the kernel asks of Python. An exception cannot cross the kernel, so it is kept."""
        assert self._program
        try:
            request = int(self._program.problem.state["request"][0])
            if request == requests.SOLVE_QP:
                self._reason = solve_level(self._program.problem, self._backends)
            else:
                self._reason = self._program.evaluate_python_tasks(request == requests.ERRORS_AND_JACOBIANS)
        except BaseException as error:
            self._raised = error
        return not (self._reason or self._raised)

    def _failure(self, out: Array) -> Step:
        assert self._program
        raised, reason, self._raised, self._reason = self._raised, self._reason, None, ""
        if raised:
            raise raised
        index = self._program.problem.state["failed_task"][0]
        reason = reason or "the numbers are too large to be finite"
        culprit = f" at the level of task {self._layout.task_names[index]!r}" if index >= 0 else ""
        return Step(self._layout, out, Status.FAILED, reason + culprit)


def _free_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 2))
    return next(candidate for candidate in (name, *numbered) if candidate not in taken)


def _only_constraint(constraints: list[SelfCollision]) -> SelfCollision | None:
    if len(constraints) > 1 or not all(isinstance(entry, SelfCollision) for entry in constraints):
        raise InputError("constraints takes one SelfCollision, which holds the obstacles too; limits are always on")
    return constraints[0] if constraints else None
