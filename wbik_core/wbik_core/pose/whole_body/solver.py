"""Whole-body queries: a prioritized list of tasks, solved to convergence."""

import math
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import Fixed, Setting, as_names, guarded, refusing
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError, UnknownNameError
from wbik_core.files import PathLike
from wbik_core.model.robot import Robot
from wbik_core.pose.avoidance import bind_collisions, has_ground
from wbik_core.pose.diagnosis import describe, mark_approximate
from wbik_core.pose.learned.model import LearnedModel, as_model
from wbik_core.pose.learned.search import search_from_samples
from wbik_core.pose.options import MAX_ATTEMPTS, MAX_RANDOM_SEED, by_name, positive, seconds, whole_number
from wbik_core.pose.result import Cause, PoseResult
from wbik_core.pose.task_searcher import SearchResult, TaskSearcher
from wbik_core.solver.arguments import Constrained, as_constraints, as_robot, as_tasks, copy_sharing
from wbik_core.solver.limits import dof_table, unaccelerated
from wbik_core.solver.solver import Solver
from wbik_core.tasks.holding import holding_targets
from wbik_core.tasks.task import Task

SEARCH_SHARE = 0.7  # of the timeout; the rest is for the best compromise, should the search fail
PROBES = 4  # attempts for each question that is asked only after a failure
DT, MAX_STEP = 0.05, 0.2  # the prioritized solver's time step, and the most that it moves a joint in one
AT_REST, MAX_STEPS = 1e-4, 300


@refusing(
    "give it to solve", ("timeout", "position_tolerance", "orientation_tolerance", "max_distance", "max_attempts")
)
class WholeBodySolver(Constrained):
    """Finds one configuration, base included, for a prioritized list of tasks. One solver serves one thread.

    A query succeeds when every task is within its tolerances, except the optional ones, which come as
    near as the priorities allow. After a failure, `q` gives up the lowest priorities first.

    Args:
        robot: The model. Its position limits always hold; its speed limits play no part.
        tasks: As for `Solver`. Set their targets before a query; one that has none holds where the seed has it.
        optional: Tasks, or their names, that may fall short. A `PostureTask` below all others always may.
        locked: Joints that stay at the seed; "base" stands for the base.
        constraints: What every answer keeps: any `Constraint`s, such as a `SelfCollision` with its obstacles.
        avoid_collisions: Without a `SelfCollision` among those, add the default one.
        model: A `LearnedModel`, or its path. If the descent from the seed fails, the next ones begin at its samples.
    """

    robot = Fixed()
    model = Fixed()
    optional = Setting(lambda value, _: (value,) if isinstance(value, str | Task) else tuple(value))
    locked = Setting(as_names)

    def __init__(
        self,
        robot: Robot,
        tasks: Iterable[Task] | Task,
        *,
        optional: Iterable[Task | str] = (),
        locked: Iterable[str] = (),
        constraints: Iterable[Constraint] | Constraint = (),
        avoid_collisions: bool = False,
        model: LearnedModel | PathLike | None = None,
    ) -> None:
        self.robot, self.optional, self.locked = as_robot(robot), optional, locked
        self.model, constraints = as_model(model, robot), as_constraints(constraints)
        adds = avoid_collisions and not any(isinstance(each, SelfCollision) for each in constraints)
        self.constraints = (*constraints, SelfCollision()) if adds else constraints
        self._tasks = self._new_solver(as_tasks(tasks)).tasks.copy()
        if not self._tasks:
            raise InputError("a whole-body query needs at least one task")
        if self.model:
            self.model.sample({}, 1)  # loads its kernel, which must not count against a query's time
        self._apply()

    def __copy__(self) -> "WholeBodySolver":
        return copy_sharing(self, self.robot, *self._tasks.values(), *self.constraints)

    @property
    def tasks(self) -> dict[str, Task]:
        """The tasks by name."""
        return guarded(self._tasks, self, "tasks")  # type: ignore[no-any-return]

    @property
    def avoid_collisions(self) -> bool:
        """Whether it has a `SelfCollision`. Assign `collision` to change that."""
        return self.collision is not None

    def solve(
        self,
        *,
        seed: ArrayLike,
        timeout: float = 0.05,
        position_tolerance: float | Mapping[str, float] | None = None,
        orientation_tolerance: float | Mapping[str, float] | None = None,
        max_distance: float = math.inf,
        max_attempts: int = MAX_ATTEMPTS,
        random_seed: int = 0,
        approximate: bool = False,
    ) -> PoseResult:
        """Search from the seed, then from repeatable random starts.

        The options are those of `PoseSolver`. The tolerances are by default each task's own.
        """
        seed, timeout = self.robot.checked(seed, "the seed"), seconds(timeout)
        deadline = time.monotonic() + timeout
        attempts = whole_number(max_attempts, "max_attempts", 1, MAX_ATTEMPTS)
        random_seed = whole_number(random_seed, "random_seed", 0, MAX_RANDOM_SEED)
        tolerances, preferences = self._tolerances(position_tolerance, orientation_tolerance)
        near = self._confine(seed, positive(max_distance, "max_distance"))
        with holding_targets(self.loaded_robot, self._tasks.values(), seed):
            self._searcher.refresh(seed)
            query = seed, tolerances, attempts, SEARCH_SHARE * timeout, random_seed
            if self.model:
                found = search_from_samples(self.model, self._tasks.values(), self._searcher, *query)
            else:
                found = self._searcher.run(*query)
            if not found.met:
                found = self._compromise(seed, tolerances, found, deadline)
            elif preferences:
                found = self._converge(found, tolerances, tolerances, deadline)
            linear, angular = found.errors.T.tolist()
            success = found.met and near
            result = PoseResult(
                success, found.q, tuple(self._tasks), linear, angular, found.attempts, found.iterations, found.timed_out
            )
            if not success:
                self._explain(seed, tolerances, max_distance, result)
        if approximate and near and not success and not found.depth:
            mark_approximate(result)
        return result

    def _apply(self) -> None:
        robot, tasks, q = self.robot, list(self._tasks.values()), self.robot.configuration()
        optional = {self._task(entry) for entry in self.optional}
        limits = dof_table(robot, DT, math.inf, math.inf, self.locked)
        bind_collisions(robot, self.constraints)
        with holding_targets(robot, tasks, q):
            solver, searcher = self._new_solver(tasks), TaskSearcher(robot, tasks, self.constraints, limits, q)
            solver.step(q)  # loads its kernel, which must not count against a query's time
        self._optional, self._limits, self._solver, self._searcher = optional, limits, solver, searcher

    def _new_solver(self, tasks: Iterable[Task]) -> Solver:
        robot = unaccelerated(self.robot, np.full(self.robot.nv, MAX_STEP / DT))
        return Solver(
            robot, tasks, constraints=self.constraints, dt=DT, locked=self.locked, unwind=False, trunk_stiffness=0.0
        )

    def _task(self, entry: Task | str) -> Task:
        if entry not in self._tasks and entry not in self._tasks.values():
            raise UnknownNameError("task", entry, self._tasks)
        return self._tasks[entry] if isinstance(entry, str) else entry

    def _tolerances(self, linear: Any, angular: Any) -> tuple[Array, bool]:
        """The (tasks, 2) tolerances, infinite for what need not be met, and whether any task is only preferred."""
        names, tasks = list(self._tasks), list(self._tasks.values())
        table = np.array([(task.tolerance, task.angular_tolerance) for task in tasks], dtype=float)
        for part, (value, what) in enumerate([(linear, "position_tolerance"), (angular, "orientation_tolerance")]):
            for index, entry in enumerate(by_name(value, names, None)):
                if entry is not None:
                    table[index, part] = positive(entry, what)
        required = [task.priority for task in tasks if task.enabled and not (task.preference or task in self._optional)]
        preferences = False
        for index, task in enumerate(tasks):
            if task.enabled and task in self._optional and required and task.priority < max(required):
                raise InputError(f"the optional task {names[index]!r} has a higher priority than one that is not")
            if (
                not task.enabled
                or task in self._optional
                or (task.preference and required and task.priority >= max(required))
            ):
                table[index] = math.inf
                preferences |= task.enabled
        return table, preferences

    def _confine(self, seed: Array, distance: float) -> bool:
        """Keep the joints within `distance` of the seed. False if their limits do not allow it."""
        base, joints = self.robot.tree.base, seed[self.robot.joint_start :]
        limits, box = self._limits[base:], self._searcher.dofs[base:]
        if distance == math.inf:
            box["lower"], box["upper"] = limits["lower"], limits["upper"]
            return True
        box["lower"], box["upper"] = np.clip([joints - distance, joints + distance], limits["lower"], limits["upper"])
        excess = np.maximum(limits["lower"] - joints, joints - limits["upper"])
        return bool(np.all((excess <= distance) | (limits["locked"] == 1)))

    def _compromise(self, seed: Array, tolerances: Array, failed: SearchResult, deadline: float) -> SearchResult:
        """Meet as many levels from the top as can be met, then bring the others as near as those allow."""
        priorities = np.array([task.priority for task in self._tasks.values()])
        kept = np.full_like(tolerances, math.inf)
        start = self._searcher.run(seed, kept, PROBES, math.inf)
        for level in np.unique(priorities[np.isfinite(tolerances).any(axis=1)])[:-1]:
            wanted = np.where(priorities[:, None] <= level, tolerances, math.inf)
            found = self._searcher.run(start.q, wanted, PROBES, 0.3 * (deadline - time.monotonic()))
            if not found.met:
                break
            start, kept = found, wanted
        return self._converge(
            failed._replace(q=start.q, errors=start.errors, violations=start.violations), kept, tolerances, deadline
        )

    def _converge(self, found: SearchResult, kept: Array, tolerances: Array, deadline: float) -> SearchResult:
        """Step the prioritized solver until it rests, then make sure again of the tolerances `kept`."""
        box = self._searcher.dofs[self.robot.tree.base :]
        if any(isinstance(each, SelfCollision) and has_ground(each) for each in self.constraints):
            self._solver = self._new_solver(self._tasks.values())  # a solver decides once what rests on the ground
        self._solver.reset()
        self._solver.set_window(box["lower"], box["upper"])
        q, late, steps = found.q, False, 0
        for step in self._solver.steps(q, MAX_STEPS, least_change=AT_REST):
            q, steps = step.q, steps + 1
            if late := time.monotonic() > deadline:
                break
        settled = self._searcher.run(q, tolerances, 1, 0.0)
        if not settled.met:
            settled = self._searcher.run(q, kept, 1, 0.0)
        final = settled if settled.met else found
        met = bool(np.all(final.errors <= tolerances)) and not final.depth
        effort = found.attempts, found.iterations + steps, found.timed_out or late
        return SearchResult(met, final.q, final.errors, *effort, final.violations)

    def _explain(self, seed: Array, tolerances: Array, max_distance: float, result: PoseResult) -> None:
        """Ask again without the constraints, then without the distance from the seed, then without the limits."""
        probe = partial(self._searcher.run, tolerances=tolerances, attempts=PROBES, timeout=math.inf, constrained=False)
        if self._searcher.constraints and (found := probe(seed)).met and found.depth:
            result.cause = self._searcher.cause(found)
            result.message = f"{describe(result, tolerances)}; in one solution {self._searcher.violation(found)}"
            return
        base, names = self.robot.tree.base, self.robot.joint_names
        limits, box = self._limits[base:], self._searcher.dofs[base:]
        start, best = seed[self.robot.joint_start :], result.q[self.robot.joint_start :]
        result.cause, blamed = Cause.OUT_OF_REACH, np.zeros(len(names), bool)
        box["lower"], box["upper"] = limits["lower"], limits["upper"]
        if max_distance < math.inf and probe(seed).met:
            result.cause, blamed = Cause.MAX_DISTANCE, np.abs(best - start) > 0.999 * max_distance
        else:
            box["lower"], box["upper"] = -math.inf, math.inf
            if (found := probe(result.q)).met:
                joints = found.q[self.robot.joint_start :]
                result.cause, blamed = Cause.JOINT_LIMITS, (joints < limits["lower"]) | (joints > limits["upper"])
        blamed &= limits["locked"] == 0
        result.limiting_joints = tuple(name for name, chosen in zip(names, blamed, strict=True) if chosen)
        if result.cause is not Cause.OUT_OF_REACH and not result.limiting_joints:
            result.cause = Cause.TIMEOUT
        result.message = describe(result, tolerances)
