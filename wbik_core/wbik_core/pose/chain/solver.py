"""The pose solver: joint positions that put one or several tips at given poses."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import fields, replace
from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import Fixed, refusing
from wbik_core.constraints.closed_loop import closed_loops
from wbik_core.constraints.constraint import Constraint
from wbik_core.constraints.self_collision import SelfCollision
from wbik_core.errors import InputError
from wbik_core.files import PathLike
from wbik_core.kernels.search.sampling import NO_NETWORKS
from wbik_core.model.robot import Robot
from wbik_core.pose.avoidance import bind_collisions
from wbik_core.pose.chain.batch import MAX_BATCH, solve_batch
from wbik_core.pose.chain.distinct import distinct_solutions
from wbik_core.pose.chain.extract import cut_chain
from wbik_core.pose.chain.filter import SolutionFilter
from wbik_core.pose.chain.path import first_fault, time_curve
from wbik_core.pose.chain.repair import RepairPool, moving_columns
from wbik_core.pose.chain.searcher import Searcher
from wbik_core.pose.chain.selection import select
from wbik_core.pose.diagnosis import explain
from wbik_core.pose.learned.model import LearnedModel, as_model
from wbik_core.pose.options import MAX_TIMEOUT, Options, by_name, positive, seconds, whole_number
from wbik_core.pose.result import BatchResult, PathResult, PoseResult
from wbik_core.solver.arguments import Constrained, as_robot, copy_sharing
from wbik_core.solver.limits import PerJoint, time_step
from wbik_core.transforms import as_array, as_pose, inverse

MAX_SOLUTIONS = 1000
MAX_REMEMBERED = 64

Poses = ArrayLike | Mapping[str, ArrayLike]


@refusing(
    "give it to the constructor, or to a query",
    ("tip", "group", "joints", "offset", "timeout", *(field.name for field in fields(Options))),
)
class PoseSolver(Constrained):
    """Inverse kinematics of a chain, or of a tree with several tips. Threads can share one.

    Poses are 4x4, in the root's frame. Seeds and answers are configurations of the whole robot, in
    which the base and every joint that the solver does not move stay exactly as they were.

    Args:
        robot: The model. Its position limits and its loop closures always hold.
        tip: The link to place.
        tips: Several links to place at once.
        root: Any link; by default the group's root, or else the robot's.
        group: An SRDF group: only its joints move, and its ends are the default tips.
        joints: Move only these of the joints between the root and the tips.
        offset: A tool frame in the tip (a point, `x y z qx qy qz qw` or a pose), or a mapping from tips to theirs.
        constraints: What every answer keeps: any `Constraint`s, such as a `SelfCollision` with its obstacles.
        model: A `LearnedModel` of this chain, or its path. Most restarts then begin at its samples.
        options: Defaults for every query; see `Options`.
    """

    robot = Fixed()
    root = Fixed()
    tips = Fixed()
    model = Fixed()

    def __init__(
        self,
        robot: Robot,
        *,
        tip: str | Sequence[str] | None = None,
        tips: Sequence[str] | None = None,
        root: str | None = None,
        group: str | None = None,
        joints: Iterable[str] | None = None,
        offset: ArrayLike | Mapping[str, ArrayLike] | None = None,
        constraints: Iterable[Constraint] | Constraint = (),
        model: LearnedModel | PathLike | None = None,
        **options: Any,
    ) -> None:
        if tip is not None and tips is not None:
            raise InputError("give tip or tips, not both")
        selection = select(as_robot(robot), root, tips if tip is None else tip, group, joints, offset)
        self.robot, self.root, self.tips = robot, selection.root, selection.tips
        self._frames = [robot.frame(self.root), *map(robot.frame, selection.tips, selection.tools)]
        chain = cut_chain(robot, self._frames[0], self._frames[1:], selection.movable)
        if not chain.moving:
            raise InputError(f"no joint that may move lies between {self.root!r} and {', '.join(self.tips)}")
        indices = chain.joints["index"][: chain.moving]
        names = [robot.joint_names[index - robot.joint_start] for index in indices]
        self.constraints, self._selection = constraints, selection
        self._avoids: bool | None = options.get("avoid_collisions")  # None: if there is a collision constraint
        self.model = as_model(model, robot)
        if self.model and not self.model.fits(robot, chain):
            asked = f"{len(names)} from {self.root} to {', '.join(self.tips)}"
            raise InputError(f"the model is {self.model.describe()}, not of these {asked}")
        networks = self.model.networks(chain) if self.model else NO_NETWORKS
        self._searcher = Searcher(chain, self.tips, names, robot.nq, Options().updated(options), networks)
        moving = moving_columns(robot, selection, self._searcher)
        self._has_loops = bool(closed_loops(robot, moving))
        self._passive = [name for name in np.array(robot.velocity_names)[moving].tolist() if name not in names]
        self._apply()
        self._shape = len(self.tips), 4, 4
        self._usual = self._shape[len(self.tips) == 1 :], (robot.nq,), np.dtype(float), np.dtype(float)

        limits = chain.joints[: chain.moving]
        bounded = np.isfinite(limits["upper"] - limits["lower"])
        self._middle = robot.configuration()
        self._middle[indices[bounded]] = 0.5 * (limits["lower"][bounded] + limits["upper"][bounded])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pools": {}, "_remembered": {}}

    def __copy__(self) -> "PoseSolver":
        return copy_sharing(self, self.robot, *self.constraints)

    @property
    def joint_names(self) -> list[str]:
        """The joints that it moves: the chain's, then those that loops move with them."""
        return [*self._searcher.joints, *self._passive]

    def __repr__(self) -> str:
        return f"<PoseSolver from {self.root} to {', '.join(self.tips)}: {len(self.joint_names)} joints>"

    def can_use(self, model: LearnedModel) -> bool:
        """Whether a model of its robot was trained for its joints and tips."""
        return model.fits(self.robot, self._searcher.chain)

    def forward(self, q: ArrayLike) -> Array:
        """The tool's pose in the root's frame: (4, 4), or (tips, 4, 4) if there are several."""
        bodies = self.robot.placement(q).pose
        root, *tips = (np.vstack([bodies[body] @ offset, (0, 0, 0, 1)]) for body, offset in self._frames)
        return np.asarray(inverse(root) @ (tips if len(tips) > 1 else tips[0]))

    def solve(
        self, pose: Poses, *, seed: ArrayLike | None = None, timeout: float = 0.005, **options: Any
    ) -> PoseResult:
        """Search from the seed, then from repeatable random starts, until a solution is found or time is up.

        Args:
            pose: One for each tip, in order or by name. A tip that a mapping leaves out stays where the seed has it.
            seed: Where to start; by default the middle of the moving joints' ranges.
            timeout: Seconds. The attempt from the seed is always finished.
            options: For this query; see `Options`.
        """
        searcher = self._with(options) if options else self._searcher
        seed = self._middle if seed is None else seed
        if (  # the usual query needs no conversion, and every call that it skips is a few percent of its time
            type(pose) is type(seed) is np.ndarray
            and (pose.shape, seed.shape, pose.dtype, seed.dtype) == self._usual
            and type(timeout) is float
            and 0.0 < timeout <= MAX_TIMEOUT
            and not (searcher.filtered or self._repairs_always)
        ):
            result = searcher.run(pose, seed, timeout)
            return result if result.success else explain(searcher, *self._goals_and_seed(pose, seed), result)
        return self._solve(searcher, *self._goals_and_seed(pose, seed), seconds(timeout))

    def solve_all(
        self,
        pose: Poses,
        *,
        seed: ArrayLike | None = None,
        count: int = 8,
        separation: float = 0.1,
        timeout: float = 0.05,
        **options: Any,
    ) -> list[PoseResult]:
        """Up to `count` different solutions, the nearest to the seed first; none if there is none.

        A six-joint arm with a closed form gives every branch that its limits allow. Any other gives
        what the search finds in time, each at least `separation` from the others in some joint.
        """
        count, separation = whole_number(count, "count", 1, MAX_SOLUTIONS), positive(separation, "separation")
        with self._filter(self._with(options), *self._goals_and_seed(pose, seed)) as solution_filter:
            return distinct_solutions(solution_filter, seconds(timeout), count, separation)

    def solve_batch(
        self,
        poses: ArrayLike,
        *,
        seed: ArrayLike | None = None,
        timeout: float = 0.005,
        threads: int | None = None,
        **options: Any,
    ) -> BatchResult:
        """What `solve` would answer for each of (n, 4, 4) or (n, tips, 4, 4) poses, on all cores.

        `seed` is one for all, or (n, nq). `timeout` is for each pose.
        """
        goals = self._series(poses)
        seeds = self._middle if seed is None else as_array(seed, "the seed")
        if seeds.shape not in ((self.robot.nq,), (len(goals), self.robot.nq)):
            raise InputError(f"the seed must be {self.robot.nq} numbers, or as many for each pose, not {seeds.shape}")
        q = np.empty((len(goals), self.robot.nq))
        q[:] = seeds
        searcher = self._with(options)
        return solve_batch(searcher, self._repairs_for(searcher), goals, q, seconds(timeout), threads)

    def solve_path(
        self,
        poses: ArrayLike,
        *,
        seed: ArrayLike | None = None,
        max_step: float = 0.2,
        max_deviation: float = math.inf,
        dt: float | None = None,
        max_velocity: PerJoint = math.inf,
        max_acceleration: PerJoint = 10.0,
        timeout: float = 0.005,
        **options: Any,
    ) -> PathResult:
        """Follow (n, 4, 4) or (n, tips, 4, 4) poses on one branch, up to the first that breaks it.

        The first pose is solved as by `solve`. Each later one is solved from the answer before it,
        with no restart and no joint moving more than `max_step`. The motion from one answer to the next must
        keep the constraints, and keep each tool within `max_deviation` metres of its straight line.
        With `dt` the path is timed too, from rest to rest, inside the robot's limits and the two given here.
        """
        goals, timeout, searcher = self._series(poses), seconds(timeout), self._with(options)
        if searcher.options.approximate:
            raise InputError("a path cannot be approximate; loosen the tolerances instead")
        onward = searcher.varied(mode="first", max_attempts=1, max_distance=positive(max_step, "max_step"))
        for index, tips in enumerate(goals):
            searcher.check(tips, f" at index {index}")
        most, dt = positive(max_deviation, "max_deviation"), None if dt is None else time_step(dt)
        results, start = list[PoseResult](), self._seed(seed)
        for index in range(len(goals)):
            results.append(self._solve(onward if index else searcher, goals[index], start, timeout))
            if not results[-1].success:
                break
            start = results[-1].q
        failure = results.pop() if results and not results[-1].success else None
        q = np.array([result.q for result in results]).reshape(-1, self.robot.nq)

        def deviation(index: int, between: Array) -> float:
            (first, last), points = goals[index - 1 : index + 1, :, :3, 3], self.forward(between)[..., :3, 3]
            line, offset = last - first, points - first
            along = np.clip(np.sum(line * offset, axis=1) / (np.sum(line * line, axis=1) + 1e-30), 0, 1)
            return float(np.linalg.norm(offset - along[:, None] * line, axis=1).max())

        kept = [each for each in self._constraints_for(searcher) if each.enabled]
        while fault := first_fault(self.robot, q, kept, deviation, most):  # the curve changes where it is cut
            failure, q = replace(results[fault[0]], success=False, cause=fault[1], message=fault[2]), q[: fault[0]]
        errors = np.reshape(
            [(r.position_errors, r.orientation_errors) for r in results[: len(q)]], (-1, 2, len(self.tips))
        )
        timing = () if dt is None else time_curve(self.robot, q, dt, max_velocity, max_acceleration)
        return PathResult(q, errors[:, 0], errors[:, 1], failure, *timing)

    def _solve(self, searcher: Searcher, goals: Array, seed: Array, timeout: float) -> PoseResult:
        if searcher.repairs_in_kernel and (repairs := self._repairs_for(searcher)):
            with repairs.lend(searcher) as repair:
                repair.refresh(searcher, seed)
                if (result := searcher.run(goals, seed, timeout, search=repair.search)).success:
                    return result
                solution_filter = SolutionFilter(searcher, goals, seed, repair)
                return solution_filter.conclude(solution_filter.judge(result) if repair.refused else result)
        if searcher.filtered or self._repairs_always:
            with self._filter(searcher, goals, seed) as solution_filter:
                return solution_filter.conclude(solution_filter.search(timeout))
        result = searcher.run(goals, seed, timeout)
        return result if result.success else explain(searcher, goals, seed, result)

    @contextmanager
    def _filter(self, searcher: Searcher, goals: Array, seed: Array) -> Iterator[SolutionFilter]:
        repairs = self._repairs_for(searcher)
        with repairs.lend(searcher) if repairs else nullcontext() as repair:
            yield SolutionFilter(searcher, goals, seed, repair)

    def _apply(self) -> None:
        bind_collisions(self.robot, self.constraints)
        self._others = [each for each in self.constraints if not isinstance(each, SelfCollision)]
        self._repairs_always = bool(self._others) or self._has_loops
        if self._avoids is None:
            self._searcher = self._searcher.varied(avoid_collisions=self.collision is not None)
        self._pools: dict[bool, RepairPool] = {}  # with collision avoidance, and without
        self._remembered: dict[Any, Searcher] = {}
        if repairs := self._repairs_for(self._searcher):
            with repairs.lend(self._searcher):
                pass  # the first is made now, so that the first query is as quick as the others

    def _constraints_for(self, searcher: Searcher) -> Sequence[Constraint]:
        if not searcher.options.avoid_collisions:
            return self._others
        if self.collision is None:  # asked for by a query alone, which leaves the default of the others as it is
            self._avoids, self.collision = bool(self._searcher.options.avoid_collisions), SelfCollision()
        return tuple(self.constraints)

    def _repairs_for(self, searcher: Searcher) -> RepairPool | None:
        if not ((constraints := self._constraints_for(searcher)) or self._has_loops):
            return None
        if (avoids := bool(searcher.options.avoid_collisions)) not in self._pools:
            self._pools[avoids] = RepairPool(self.robot, self._selection, constraints)
        return self._pools[avoids]

    def _with(self, options: Mapping[str, Any]) -> Searcher:
        """The searcher for a query's options. Packing them costs more than a search, so plain ones are kept."""
        if not all(type(value) in (float, int, bool, str) for value in options.values()):
            return self._searcher.varied(**options)
        key = tuple(options.items())
        if (searcher := self._remembered.get(key)) is None:
            if len(self._remembered) >= MAX_REMEMBERED:
                self._remembered.clear()
            searcher = self._remembered[key] = self._searcher.varied(**options)
        return searcher

    def _goals_and_seed(self, pose: Poses, seed: ArrayLike | None) -> tuple[Array, Array]:
        """The goals and the seed in the kernel's shapes. It checks their values itself."""
        start = self._seed(seed)
        if type(pose) is not np.ndarray and isinstance(pose, Mapping):
            held = self.forward(start).reshape(-1, 4, 4)
            given = zip(self.tips, by_name(pose, self.tips, None), held, strict=True)
            pose = [here if goal is None else as_pose(goal, f"the pose of {tip!r}") for tip, goal, here in given]
        goals = as_array(pose, "the pose")
        shaped = goals[None] if goals.ndim == 2 else goals
        if shaped.shape != self._shape:
            raise InputError(f"give a 4x4 pose for each of {', '.join(self.tips)}, not an array of shape {goals.shape}")
        return shaped, start

    def _seed(self, seed: ArrayLike | None) -> Array:
        start = self._middle if seed is None else as_array(seed, "the seed")
        if start.shape != (self.robot.nq,):
            raise InputError(
                f"the seed must be a configuration of the whole robot, {self.robot.nq} numbers, "
                f"not an array of shape {start.shape}; robot.configuration makes one"
            )
        return start

    def _series(self, poses: ArrayLike) -> Array:
        if length_hint(poses) > MAX_BATCH:
            raise InputError(f"one call takes at most {MAX_BATCH} poses")
        ready = type(poses) is np.ndarray and poses.dtype == float and poses.flags.carray  # a copy uses one core
        goals, shape = np.asarray(poses) if ready else as_array(poses, "the poses"), self._shape
        if goals.shape == (0,) or (len(self.tips) == 1 and goals.shape[1:] == (4, 4)):
            goals = goals.reshape(-1, *shape)
        if goals.shape[1:] != shape:
            wanted = "(n, 4, 4)" if len(self.tips) == 1 else f"(n, {len(self.tips)}, 4, 4)"
            raise InputError(f"the poses must be an array of shape {wanted}, not {goals.shape}")
        return goals
