"""The configurations that a path may pass through: inside the limits, clear, and with some tasks met."""

import math
from collections.abc import Collection, Generator
from typing import TypeVar

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.pairs import columns_between
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.model.limbs import find_trunk
from wbik_core.motion.coordinates import aligned, levers, normalized, per_coordinate
from wbik_core.pose.task_searcher import SearchResult, TaskSearcher
from wbik_core.solver.solver import Solver
from wbik_core.solver.unwinding import at_rest
from wbik_core.tasks.differential_drive import DifferentialDriveTask
from wbik_core.tasks.task import Task

T = TypeVar("T")
# A computation in slices. Each yields its cost, which is the same on every machine: about microseconds on a quick one.
Sliced = Generator[int, None, T]

RESOLUTION = 0.05  # the distance between two checked points of a path; see `PlanningSpace.distance`
SLICE = 5  # Newton steps
TRUNK_MOBILITY, BASE_MOBILITY = 0.3, 0.5  # against 1 for the other joints
CALL_COST = 25  # of the Python around one slice
TIGHTER = 0.5  # of the tasks' tolerances, for a path's end
ROUGH = 1e-3  # m or rad, for its other points: the solver that follows it is exact


def finished(computation: Sliced[T]) -> T:
    """The result of running all the slices now."""
    while True:
        try:
            next(computation)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]


def evaluation_cost(solver: Solver) -> int:
    """Of evaluating the tasks and taking a Newton step."""
    return 6 + solver.robot.nv**2 // 80


def collision_cost(solver: Solver) -> int:
    """Of finding the pairs of shapes that are inside their margins, after a long step."""
    collisions = [
        (each.pairs_of(solver.robot).tables, each.obstacles)
        for each in solver.constraints
        if isinstance(each, SelfCollision)
    ]
    return sum(len(own.pairs) + 2 * len(own.shapes) * len(obstacles) for own, obstacles in collisions) // 200


class PlanningSpace:
    """Projects configurations on to a solver's constraints and on to some of its tasks.

    A base that rolls on wheels cannot follow a straight line in configuration space, so it stays where it is.

    Attributes:
        kept, goals: The tasks that hold along a path, and those that must also hold at its end.
        reaching: (nq,) a mask of the arms that the goals are for.
        rest_posture, rest: A configuration with the joints at rest, and the same standing where the robot does.
        free, arms: (nq,) masks of the coordinates that may move, and of those among them that are no trunk or leg.
        periodic: (nq,) a mask of those for which a whole turn changes nothing.
        lower, upper, velocity, acceleration: (nq,) limits.
    """

    def __init__(self, solver: Solver, rest: Array) -> None:
        self.solver, self.robot = solver, solver.robot
        robot, dofs, dt = self.robot, solver.dofs.copy(), solver.dt
        self._tasks, self.rest_posture, base = list(solver.tasks.values()), rest, robot.tree.base
        self.rolls = any(isinstance(task, DifferentialDriveTask) for task in self._tasks) and not dofs["locked"][0]
        dofs["locked"][:base] |= self.rolls
        self._searcher = self._unobstructed = TaskSearcher(robot, self._tasks, solver.constraints, dofs, rest)
        if solver.collision:
            others = [each for each in solver.constraints if not isinstance(each, SelfCollision)]
            self._unobstructed = TaskSearcher(robot, self._tasks, others, dofs, rest, solver.constraints)
        self.constraints = self._searcher.constraints
        self.cause, self.violation = self._searcher.cause, self._searcher.violation
        mobility, trunk = self._searcher.mobility, find_trunk(robot)
        mobility[:base], mobility[dofs["trunk"] != 0] = BASE_MOBILITY, TRUNK_MOBILITY
        self._unobstructed.mobility[:] = mobility
        self._stiffness = mobility[base:] ** -2
        self._locked, self.free = dofs["locked"] != 0, per_coordinate(robot, dofs["locked"], 1) == 0
        on_arms = np.isin(np.arange(robot.nv), robot.tree.bodies["column"][sorted(trunk.arms)])
        self.arms = self.free & (per_coordinate(robot, on_arms if trunk.arms else np.arange(robot.nv) >= base, 1) > 0)
        moved = robot.tree.bodies[1:]
        aperiodic = moved["column"][(moved["slides"] != 0) | (moved["ratio"] % 1 != 0)]
        self.periodic = self.arms & (per_coordinate(robot, ~np.isin(np.arange(robot.nv), aperiodic), 1) > 0)
        self.lower, self.upper = (per_coordinate(robot, dofs[side], 1.0) for side in ("lower", "upper"))
        self.velocity = per_coordinate(robot, dofs["max_step"] / dt, 0.5)
        self.acceleration = per_coordinate(robot, dofs["max_change"] / dt**2, 0.5)
        self.levers, self.resolution = levers(robot), RESOLUTION
        self.kept: Collection[Task] = ()
        self.goals: Collection[Task] = ()
        self.rest = rest

    def select(self, q: Array, kept: Collection[Task], goals: Collection[Task] = ()) -> None:
        """Take up the tasks' targets and the obstacles as they are now, for paths from q."""
        self.kept, self.goals = kept, goals
        for searcher in {self._searcher, self._unobstructed}:
            searcher.refresh(q, {*kept, *goals})
        self._costs = evaluation_cost(self.solver), collision_cost(self.solver)
        self.reaching = self.arm_of(*(getattr(task, "link", None) for task in goals))
        table = TIGHTER * np.array([(task.tolerance, task.angular_tolerance) for task in self._tasks]).reshape(-1, 2)
        self._on_path, self._at_end = (
            np.where(np.array([task in chosen for task in self._tasks], bool)[:, None], tolerances, math.inf)
            for chosen, tolerances in ((kept, np.maximum(table, ROUGH)), ({*kept, *goals}, table))
        )
        self.rest = aligned(self.robot, at_rest(self.robot, self.rest_posture, q, self._locked, list(kept)), q)

    def arm_of(self, *links: str | None) -> Array:
        """A mask (nq,) of the arms that carry these links, or of all arms if none does."""
        robot = self.robot
        columns = [column for link in links if link for column in columns_between(robot, robot.frame(link).body, 0)]
        own = self.arms & (per_coordinate(robot, np.isin(np.arange(robot.nv), columns), 1) > 0)
        return np.asarray(own if own.any() else self.arms)

    def distance(self, a: Array, b: Array) -> float:
        """|levers (a - b)|, which is about the most that a link moves between the two, in metres."""
        scaled = self.levers * (a - b)
        return math.sqrt(scaled @ scaled)

    def seconds(self, a: Array, b: Array) -> float:
        """How long the slowest coordinate takes from one configuration to another, from rest to rest."""
        change = np.abs(a - b)
        return float(np.max(change / self.velocity) + np.sqrt(np.max(change / self.acceleration)))

    def posture_cost(self, q: Array) -> float:
        """The squared distance from the rest posture, in which the trunk counts most."""
        start, root = self.robot.joint_start, 0.0
        if self.robot.base == "floating":
            root = 4 * (1 - min(float(q[3:7] @ self.rest[3:7]) ** 2, 1.0)) / TRUNK_MOBILITY**2
        return root + float(self._stiffness @ (q[start:] - self.rest[start:]) ** 2)

    def miss(self, found: SearchResult, tolerances: Array | None = None) -> float:
        """The sum of the errors that are outside the tolerances, by default a path's end's, and of any overlap."""
        outside = found.errors > (self._at_end if tolerances is None else tolerances)
        return found.depth + float(np.sum(found.errors, where=outside))

    def worst_task(self, found: SearchResult) -> Task | None:
        """The task that is furthest outside its tolerance for a path's end, if any is."""
        misses = np.where(found.errors > self._at_end, found.errors, 0.0).sum(axis=1)
        return self._tasks[int(np.argmax(misses))] if misses.any() else None

    def measure(self, q: Array) -> SearchResult:
        """The tasks' errors and the constraints' violations at q."""
        return self._searcher.run(q, self._on_path, 1, math.inf, most_steps=0)

    def project(
        self, q: Array, *, with_goals: bool = False, slices: int = 1, clear: bool = True
    ) -> Sliced[SearchResult]:
        """A configuration near q that meets the kept tasks and is `clear`, by weighted Gauss-Newton steps."""
        tolerances, start, before = self._at_end if with_goals else self._on_path, q, math.inf
        searcher, cost = (self._searcher, sum(self._costs)) if clear else (self._unobstructed, self._costs[0])
        for _ in range(slices):
            found = searcher.run(start, tolerances, 1, math.inf, most_steps=SLICE, slack=0.0 if with_goals else ROUGH)
            yield CALL_COST + cost * (found.iterations + 1)
            if found.met or not found.timed_out or (missed := self.miss(found, tolerances)) > 0.9 * before:
                break
            start, before = searcher.last(), missed
        return found

    def walk(self, start: Array, end: Array, most: float = math.inf) -> Sliced[tuple[list[Array], bool]]:
        """Projected points from `start` towards `end`, over at most `most` of distance, and whether they reach it.

        The projection slides the way along what is in it, as long as that brings it nearer.
        """
        points, here, left = list[Array](), start, self.distance(start, end)
        while left > self.resolution:
            found = yield from self.project(normalized(self.robot, here + (end - here) * (self.resolution / left)))
            nearer, moved = left - self.distance(found.q, end), self.distance(found.q, here)
            if not found.met or nearer < 0.15 * self.resolution or moved > 1.5 * self.resolution or most <= 0:
                return points, False
            here, left, most = found.q, left - nearer, most - nearer
            points.append(here)
        return [*points, end], True
