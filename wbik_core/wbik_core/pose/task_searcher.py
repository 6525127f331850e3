"""Run the whole-body search kernel on a list of tasks and constraints."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.constraints.closed_loop import closed_loops
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.kernels.search import task_search as kernels
from wbik_core.model.robot import Robot
from wbik_core.model.tree import Frame
from wbik_core.pose.avoidance import holds, rest_on_ground, worst_pair
from wbik_core.pose.chain.extract import cut_chain
from wbik_core.pose.result import Cause
from wbik_core.solver.program import TaskProgram
from wbik_core.tasks.task import Task

MAX_ROWS = 4000
ROUNDING = 1e-12  # by which an inequality may be violated, so that one with equal bounds can be met


class SearchResult(NamedTuple):
    met: bool
    q: Array  # the solution, or else the nearest miss
    errors: Array  # (tasks, 2) linear, angular
    attempts: int
    iterations: int
    timed_out: bool
    violations: Array  # (constraints,) by how much each is violated at q; zero if it holds

    @property
    def depth(self) -> float:
        """The largest violation."""
        return float(self.violations.max(initial=0.0))


class TaskSearcher:
    """Tasks and constraints packed for the search kernel.

    Attributes:
        constraints: Those given, then the robot's loops.
        dofs: Its own table of limits. The search keeps inside `dofs["lower"]` and `dofs["upper"]`.
        mobility: (nv,) how readily each entry of a step moves.
    """

    def __init__(
        self,
        robot: Robot,
        tasks: Sequence[Task],
        constraints: Sequence[Constraint],
        dofs: Array,
        q: Array,
        holding: Sequence[Constraint] | None = None,
    ) -> None:
        self.constraints = constraints = [*constraints, *closed_loops(robot, dofs["locked"] == 0)]
        self._robot, self._count = robot, len(tasks)
        self.dofs, self.mobility = dofs.copy(), np.ones(robot.nv)
        self._program = TaskProgram(robot, tasks, constraints, self.dofs, q, 1.0, swept=False, holding=holding)
        bodies = [Frame(body, np.eye(4)) for body in range(robot.tree.base, len(robot.tree.bodies))]
        self._length = cut_chain(robot, robot.frame(robot.root_link), bodies, ()).length
        self._stances: dict[int, tuple[int, bytes]] = {}  # for each scene, what decides which links rest on a ground
        self._revisions: list[int] | None = None  # of the constraints, when their tolerances were read
        self._allocate()
        kernels.search_tasks(self._program.handle, self._handle, np.array(q), 0, 1, 0.0, -1)  # loads the kernel

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_work", "_handle", "_outcome")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._allocate()

    def refresh(self, q: Array, only: Collection[Task] | None = None) -> None:
        """Take up the targets and options of the tasks, or of `only` some, and the constraints, for a query from q."""
        program, robot = self._program, self._robot
        program.refresh(q, only)
        if len(program.problem.rows.error) != len(self._work.system.residual):
            self._allocate()
        for index, scene in program.scenes.items():
            collision: Any = program.sources[index]
            stance = collision.revision, q[: self.stance_size()].tobytes()
            if stance != self._stances.get(index):
                rest_on_ground(robot, collision, scene.tables, q)
                self._stances[index] = stance
        if (revisions := [each.revision for each in self.constraints]) != self._revisions:
            allowed = [
                (ROUNDING, ROUNDING) if each.one_sided else (each.tolerance, each.angular_tolerance)
                for each in self.constraints
            ]
            self._allowed, self._revisions = np.array(allowed).reshape(-1, 2), revisions

    def stance_size(self) -> int:
        """On how many of a seed's first entries `refresh` depends."""
        robot, sources = self._robot, self._program.sources
        whole = robot.base == "floating" or any(holds(sources[index]) for index in self._program.scenes)  # type: ignore[arg-type]
        return robot.nq if whole else robot.joint_start

    def handles(self, tolerances: Array, allowed: Array | float | None = None) -> tuple[Any, Any]:
        """The problem and the workspace for a kernel, with the tasks' `tolerances` and what the constraints allow."""
        work, count = self._work, self._count
        work.tolerances[:count], work.tolerances[count:] = tolerances, self._allowed if allowed is None else allowed
        work.errors.fill(0.0)
        return self._program.handle, self._handle

    def check_finite(self) -> None:
        """Raise if the last search met an error that is not finite."""
        if self._outcome[0] == kernels.NOT_FINITE:
            program = self._program
            culprit = program.sources[program.problem.state["failed_task"][0]]._label()
            raise InputError(program.callback.take_failure() or f"the error of {culprit} is too large to be finite")

    def run(
        self,
        seed: Array,
        tolerances: Array,
        attempts: int,
        timeout: float,
        random_seed: int = 0,
        *,
        constrained: bool = True,
        most_steps: int = -1,
        slack: float = 0.0,
    ) -> SearchResult:
        """Meet the (tasks, 2) `tolerances`, and the constraints unless not `constrained`. Call `refresh` first.

        `slack` is added to the tolerances of the equality constraints.
        """
        work, count = self._work, self._count
        allowed = self._allowed + slack * (self._allowed > ROUNDING) if slack else self._allowed
        handles = self.handles(tolerances, allowed if constrained else math.inf)
        code, made, steps = kernels.search_tasks(*handles, seed, random_seed, attempts, timeout, most_steps)
        self.check_finite()
        errors = work.best_errors.copy()
        violations = (errors[count:] * (errors[count:] > allowed)).max(axis=1)
        return SearchResult(
            code == kernels.MET, work.best.copy(), errors[:count], made, steps, code == kernels.OUT_OF_TIME, violations
        )

    def last(self) -> Array:
        """Where the last run ended, which may be further off than the best that it found."""
        return self._program.problem.q.copy()

    def cause(self, found: SearchResult) -> Cause:
        """The kind of the constraint that a result violates most."""
        collides = isinstance(self.constraints[int(np.argmax(found.violations))], SelfCollision)
        return Cause.COLLISION if collides else Cause.CONSTRAINT

    def violation(self, found: SearchResult) -> str:
        """In words, the constraint that a result violates most."""
        constraint = self.constraints[index := int(np.argmax(found.violations))]
        if isinstance(constraint, SelfCollision):
            return worst_pair(self._robot, constraint, self._program.scenes[self._count + index].tables, found.q)
        return f"constraint {constraint.name!r} is violated by {found.depth:.3g}"

    def _allocate(self) -> None:
        problem, robot = self._program.problem, self._robot
        if (rows := len(problem.rows.error)) > MAX_ROWS:
            raise InputError(f"the tasks of a whole-body query may have at most {MAX_ROWS} rows, not {rows}")
        work = kernels.new_task_work(self._length, len(problem.tasks), rows, robot.nq, robot.nv)
        self._work = work._replace(mobility=self.mobility)
        self._handle, self._outcome = kernels.work_handle(self._work), work.progress["outcome"]
