"""The prioritized solver."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import (
    ContainerSetting,
    Fixed,
    Setting,
    as_names,
    guarded,
    number_setting,
    optional,
    requiring,
)
from wbik_core.constraints.closed_loop import closed_loops
from wbik_core.constraints.constraint import Constraint
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.kernels.hierarchy import report
from wbik_core.kernels.hierarchy import step as kernels
from wbik_core.model.robot import Robot
from wbik_core.solver.arguments import Constrained, as_robot, as_tasks, copy_sharing
from wbik_core.solver.averaging import MovingAverage
from wbik_core.solver.backends import Backend, backends_for, kernel_method
from wbik_core.solver.limits import (
    PerJoint,
    as_per_joint,
    dof_table,
    limit_jerk,
    longest_steps,
    rest_posture,
    time_step,
)
from wbik_core.solver.program import TaskProgram
from wbik_core.solver.step import STATUSES, Layout, Status, Step
from wbik_core.solver.unwinding import Unwinding
from wbik_core.tasks.rows import Rows
from wbik_core.tasks.task import Task
from wbik_core.transforms import as_array, as_vector

TRUNK_STIFFNESS = 1.5
SUDDEN = 5e-3  # rad or m: a change from one step to the next that could cross the reach of a collision row
MOTION_FIELDS = ["window", "previous", "change", "reversals"]  # of the table of limits, which outlast a new setting


class Solver(Constrained):
    """Moves a robot towards its tasks, one step of `dt` at a time, by strict priorities.

    It remembers its last step, for the acceleration limits and the damping. One solver serves one
    thread. `copy.copy` gives another in the same state that shares the tasks and the constraints, and
    `copy.deepcopy` and pickling one that has its own. All options but `robot` and `dt` can be assigned while running.

    Args:
        robot: The model. Its position, velocity, acceleration and jerk limits always hold, and so do its loop closures.
        tasks: What is wanted. Tasks that share a name are numbered: "hand", "hand_2".
        constraints: What must hold above every task: any `Constraint`s, such as a `SelfCollision`.
        dt: The time step in seconds.
        backend: "daqp" or "osqp", each with the other as its second try, or a function that solves
            a `QuadraticProgram`. A step that touches no bound needs none.
        active_set: Try the kernel's own warm-started active set before the back end. By default "daqp" does,
            since it is the same method, and "osqp" is called whenever the last active bounds are not optimal.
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

    _swept = True  # collision rows cover all that a step could reach, and not just what is inside a margin

    robot = Fixed()
    backend = Setting(lambda value, _: value)
    active_set = Setting(optional(lambda value, _: bool(value)))
    max_velocity = ContainerSetting(as_per_joint)
    max_acceleration = ContainerSetting(as_per_joint)
    max_jerk = ContainerSetting(as_per_joint)
    locked = Setting(as_names)
    _rest = Setting(optional(lambda value, _: as_array(value, "rest").copy()))
    unwind = Setting(lambda value, _: bool(value))
    trunk_stiffness = number_setting(0, 1000)
    corrections = requiring("from 0 to 20", lambda value: value in range(21))

    def __init__(
        self,
        robot: Robot,
        tasks: Iterable[Task] | Task = (),
        *,
        constraints: Iterable[Constraint] | Constraint = (),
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
        self.robot, self._dt, self.constraints = as_robot(robot), time_step(dt), constraints
        self.backend, self.active_set, self.corrections = backend, active_set, corrections
        self.max_velocity, self.max_acceleration, self.max_jerk = max_velocity, max_acceleration, max_jerk
        self.locked, self.rest, self.unwind, self.trunk_stiffness = locked, rest, unwind, trunk_stiffness
        self._dofs = dof_table(robot, self._dt, math.inf, math.inf, ())
        self._first: Array | None = None  # the first configuration since the last reset
        self._planted: list[Task] = []
        self._tasks: dict[str, Task] = {}
        self._average: MovingAverage | None = None
        self._apply()
        for task in as_tasks(tasks):
            self.add(task)

    def __copy__(self) -> "Solver":
        return copy_sharing(self, self.robot, *self._tasks.values(), *self.constraints)

    @property
    def dt(self) -> float:
        return self._dt

    @property
    def rest(self) -> Array | None:
        """A copy of the rest configuration, if one was given."""
        return None if self._rest is None else self._rest.copy()

    @rest.setter
    def rest(self, value: ArrayLike | None) -> None:
        self._rest = value

    @property
    def dofs(self) -> Array:
        """Its table of limits, read-only: one `kernels.hierarchy.bounds.DOF` for each entry of a velocity."""
        return np.asarray(guarded(self._dofs.copy(), self, "dofs"))

    @property
    def tasks(self) -> dict[str, Task]:
        """The tasks by name. `add` and `remove` change them."""
        return guarded(self._tasks, self, "tasks")  # type: ignore[no-any-return]

    def add(self, task: Task) -> None:
        """Add a task, also while running."""
        (task,) = as_tasks([task])
        if task in self._tasks.values():
            raise InputError(f"task {task.name!r} is in this solver already")
        self._admit(task)
        self._tasks[_free_name(task.name, self._tasks)] = task
        self._program: TaskProgram | None = None
        self.revision += 1

    def remove(self, name: str | Task) -> Task:
        """Remove a task, given itself or its name, and return it."""
        task = self._task(name)
        self._tasks = {key: kept for key, kept in self._tasks.items() if kept is not task}
        self._program, self.revision = None, self.revision + 1
        return task

    def reset(self, velocity: ArrayLike | None = None) -> None:
        """Forget the last step, as after a jump in the configuration: at rest, or at `velocity`. Targets stay."""
        self._dofs["previous"] = 0.0 if velocity is None else as_vector(velocity, self.robot.nv, "velocity") * self._dt
        self._dofs["change"], self._dofs["reversals"] = 0.0, 0.0
        if self._program:
            problem = self._program.problem
            problem.tasks["ran"] = problem.tasks["residual"] = problem.tasks["stalled"] = 0
            problem.state["gain_scale"], problem.state["flips"] = 1.0, 0
            problem.active.remembered[:, 0], problem.levels["speed"] = -1, 0.0
        if self._average:
            self._average.reset()
        self._first, self._started = None, False

    def lock(self, names: Iterable[str]) -> None:
        """Add joints to `locked`."""
        self.locked = (*self.locked, *as_names(names, "the joints to lock"))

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

    def step(self, q: ArrayLike, *, only: Iterable[Task | str] | None = None) -> Step:
        """One step from the configuration q. With `only`, tasks or their names, the others are off for this step."""
        q, unwinding = as_array(q, "the configuration"), self._unwinding
        if unwinding and unwinding.kept is not None:
            if only is None and self._started and self._program:
                return self._step(q, unwinding.kept, unwinding.velocity(self.robot.checked(q), self._dofs))
            unwinding.kept = None
        step = self._step(q, None if only is None else self._selected(only), None)
        if step.status is Status.OUT_OF_REACH and self._unwinding and only is None:
            self._unwinding.consider(step, self._tasks, self._dofs)
        return step

    def follow(self, q: ArrayLike, velocity: ArrayLike, *, keep: Iterable[Task | str] = ()) -> Step:
        """One step from q at `velocity`, as nearly as the limits, the constraints and the tasks in `keep` allow.

        The other tasks are only measured, though their speed caps hold.
        """
        if self._unwinding:
            self._unwinding.kept = None
        guide = as_vector(velocity, self.robot.nv, "the velocity")
        return self._step(as_array(q, "the configuration"), self._selected(keep), guide)

    def steps(self, q: ArrayLike, most: int, *, least_change: float = 0.0) -> Iterator[Step]:
        """Up to `most` steps, each from the last, until one converges, fails or moves less than `least_change`."""
        for _ in range(most):
            yield (step := self.step(q))
            if step.status in (Status.CONVERGED, Status.FAILED) or (
                least_change and np.abs(step.q - q).max() < least_change
            ):
                return
            q = step.q

    def ahead(self, q: Array) -> Array:
        """The configuration that the next step from q is solved at: q, but under jerk limits, where that is heading."""
        return self._average.lead(self.robot.checked(q), self._dofs["previous"]) if self._average else q

    def _step(self, q: Array, only: Collection[Task] | None, guide: Array | None) -> Step:
        program = self._program
        if program is None or not self._started or q.shape != self._shape:
            program = self._prepare(self.robot.checked(q))
        start = as_array(self.ahead(q), "the configuration") if self._average else q
        program.refresh(start, only, guide is not None)
        if guide is not None:
            program.problem.vectors.guide[:] = guide * self._dt
        out = np.empty(self._size)
        code = program.step(start, out)
        if code == kernels.BAD_CONFIGURATION:
            self.robot.checked(q)
            raise InputError("the configuration is too large")
        if self._average:
            nq, nv = self._layout[:2]
            out[:nq], moved = self._average.add(q, out[:nq].copy())
            out[nq : nq + nv] = moved / self._dt
            code = max(code, report.MOVING * (np.abs(moved).max(initial=0.0) > report.AT_REST * self._dt))
        if code == report.FAILED or program.callback.raised:
            return self._failure(program, out)
        return Step(self._layout, out, STATUSES[code], "")

    def _apply(self) -> None:
        robot, dt = self.robot, self._dt
        backends = backends_for(self.backend)
        dofs = dof_table(robot, dt, self.max_velocity, self.max_acceleration, self.locked)
        averaged = limit_jerk(robot, dofs, dt, self.max_jerk)
        if self.rest is not None:
            robot.checked(self.rest, "rest")
        for constraint in self.constraints:
            self._admit(constraint)
        dofs[MOTION_FIELDS] = self._dofs[MOTION_FIELDS]
        self._dofs, self._backends, self._program, self._started = dofs, backends, None, False
        self._average = MovingAverage(robot, averaged) if averaged > 1 else None
        self._unwinding: Unwinding | None = None

    def _admit(self, source: Task | Constraint) -> None:
        """Raise now if a compiled task or constraint does not fit the robot."""
        if source.kind is not None:
            tasks, constraints = ([source], []) if isinstance(source, Task) else ([], [source])
            TaskProgram(self.robot, tasks, constraints, self._dofs, self.robot.configuration(), self._dt).check()
        source._in_solver = True

    def _task(self, entry: Task | str) -> Task:
        if isinstance(entry, str) and entry in self._tasks:
            return self._tasks[entry]
        if isinstance(entry, Task) and entry in self._tasks.values():
            return entry
        raise UnknownNameError("task", entry, self._tasks)

    def _selected(self, entries: Any) -> list[Task]:
        entries = [entries] if isinstance(entries, str | Rows) else entries
        return [self._task(entry) for entry in entries if not isinstance(entry, Constraint)]

    def _prepare(self, q: Array) -> TaskProgram:
        """Set the rest posture at the first step, and build the program if there is none."""
        robot, dofs = self.robot, self._dofs
        if not self._started:
            self._first = q if self._first is None else self._first
            rest = self._first if self._rest is None else self._rest
            dofs["rest"][robot.tree.base :] = rest_posture(robot, rest)
            self._unwinding, self._started = Unwinding(robot, self._dt, rest) if self.unwind else None, True
        if self._program is None:
            names, tasks = list(self._tasks), list(self._tasks.values())
            constraints = [*self.constraints, *closed_loops(robot, dofs["locked"] == 0)]
            for constraint in constraints:
                names.append(_free_name(constraint.name, names))
            program = TaskProgram(
                robot, tasks, constraints, dofs, q, self._dt, swept=self._swept, backends=self._backends
            )
            program.plant(self._planted)
            state = program.problem.state[0]
            state["method"], state["corrections"] = kernel_method(self.backend, self.active_set), self.corrections
            state["trunk_stiffness"], state["gain_scale"] = self.trunk_stiffness, 1.0
            state["cruise"], state["stride"] = longest_steps(dofs)
            state["accelerated"] = np.isfinite(dofs["max_change"]).any()
            state["sudden"] = self._swept and (dofs["max_change"][dofs["locked"] == 0] > SUDDEN).any()
            self._layout = Layout(robot.nq, robot.nv, robot.velocity_names, names)
            self._shape, self._size = (robot.nq,), robot.nq + 2 * robot.nv + 3 * len(names)
            self._program = program
        return self._program

    def _failure(self, program: TaskProgram, out: Array) -> Step:
        reason = program.callback.take_failure() or "the numbers are too large to be finite"
        index = program.problem.state["failed_task"][0]
        culprit = f" at the level of task {self._layout.task_names[index]!r}" if index >= 0 else ""
        return Step(self._layout, out, Status.FAILED, reason + culprit)


def _free_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 2))
    return next(candidate for candidate in (name, *numbered) if candidate not in taken)
