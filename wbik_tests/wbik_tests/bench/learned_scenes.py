"""The models and the queries of the `learned` suite."""

import time
from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.model.geometry import sole_points
from wbik_core.pose.learned.examples import examples, new_model, new_whole_body_model
from wbik_core.pose.learned.training import Trainer
from wbik_core.testing import Judge, pose_error
from wbik_core.transforms import rotation_from_rpy
from wbik_tests import scenes

MODELS = Path("out/bench/models")
CPU_MINUTES = {"panda": 2, "panda_clutter": 3, "g1_arm": 2, "g1_whole_body": 8}
TOLERANCE, TIMEOUT = 1e-5, 60.0


def clutter(balls: int = 100) -> wbik.SelfCollision:
    """A table, and balls of 6 cm radius at random places from 0.35 to 0.8 m from the Panda's shoulder."""
    collision, rng = wbik.SelfCollision(), np.random.default_rng(0)
    collision.add("table", wbik.Ground())
    while len(collision.obstacles) <= balls:
        if 0.35 < np.linalg.norm((center := rng.uniform((-0.8, -0.8, 0), (0.8, 0.8, 1.2))) - (0, 0, 0.33)) < 0.8:
            collision.add(f"ball {len(collision.obstacles)}", wbik.Sphere(0.06, pose=center))
    return collision


@cache
def trained(name: str) -> wbik.LearnedModel:
    """A model that has had its minutes of CPU time. It is kept in MODELS, and trained only if it is not there."""
    robot, path = wbik.Robot.from_urdf(name.split("_")[0]), MODELS / f"{name}.npz"
    if name == "g1_whole_body":
        model = new_whole_body_model(robot, scenes.G1.hands)
    elif name == "g1_arm":
        model = new_model(robot, ["left_wrist_yaw_link"], "torso_link", None)
    else:
        model = new_model(robot, ["panda_hand"], None, None)
    if not path.exists():
        trainer = Trainer(model, clutter() if name == "panda_clutter" else wbik.SelfCollision())
        trainer.train(CPU_MINUTES[name], lambda: None, clock=time.process_time)
        MODELS.mkdir(parents=True, exist_ok=True)
        model.save(path)
    return wbik.LearnedModel.load(path, model.robot)


class ArmQueries:
    """Goals (tips, 4, 4) from uniform collision-free configurations, and solvers without and with the model."""

    def __init__(self, model: wbik.LearnedModel, collision: wbik.SelfCollision | None) -> None:
        self.model, self.collision, self.judge, self.seed = model, collision, Judge(model.robot), model.posture.copy()
        self.seed[model.indices] = model.ranges[:, 0]
        self.solvers: list[Any] = [self._solver(each, [collision] if collision else []) for each in (None, model)]

    def _solver(self, model: wbik.LearnedModel | None, constraints: list[wbik.SelfCollision]) -> Any:
        own = self.model
        return wbik.PoseSolver(own.robot, root=own.root, tips=own.tips, constraints=constraints, model=model)

    def goals(self, rng: np.random.Generator) -> Iterator[Array]:
        return map(self.poses, examples(self.model, self.collision or wbik.SelfCollision(), rng))

    def poses(self, q: Array) -> Array:
        return np.array([self.judge.pose(q, tip, self.model.root) for tip in self.model.tips])

    def starts(self, learned: bool, goals: Array, number: int, rng: np.random.Generator) -> Array:
        if learned:
            return self.model.sample(goals, number, random_seed=int(rng.integers(2**20)))
        q, (middle, half) = np.tile(self.seed, (number, 1)), self.model.ranges.T
        q[:, self.model.indices] = middle + half * rng.uniform(-1, 1, (number, len(half)))
        return q

    def solve(self, learned: bool, goals: Array, seed: Array, attempts: int, **options: Any) -> wbik.PoseResult:
        return self.solvers[learned].solve(goals, seed=seed, timeout=TIMEOUT, max_attempts=attempts, **options)  # type: ignore[no-any-return]

    def descend(self, goals: Array, start: Array) -> tuple[bool, int]:
        """Whether one descent solves the query, and its iterations."""
        result = self.solve(False, goals, start, 1)
        return result.success, result.iterations

    def many(self, learned: bool, goals: Array, separation: float, random_seed: int) -> list[tuple[float, Array]]:
        """Solutions until there are 1,000 distinct ones, each with the CPU time at which it was found."""
        found, start = [], time.thread_time()

        def note(q: Array) -> bool:
            found.append((time.thread_time() - start, q))
            return True

        options = {"count": 1000, "separation": separation, "max_attempts": 50_000, "random_seed": random_seed}
        self.solvers[learned].solve_all(goals, seed=self.seed, timeout=TIMEOUT, accept=note, **options)
        return found

    def errors(self, q: Array, goals: Array) -> Array:
        return np.array([pose_error(*pair) for pair in zip(self.poses(q), goals, strict=True)])

    def is_right(self, q: Array, goals: Array) -> bool:
        nearest = self.collision.clearance(q) if self.collision else None
        clear = nearest is None or nearest.distance >= nearest.margin - 1e-9
        return bool(self.errors(q, goals).max() <= TOLERANCE and self.judge.excess(q) == 0 and clear)


class BodyQueries(ArmQueries):
    """Goals for both feet, then both hands. The centre of mass must be midway between the soles.

    They come from new examples of the kind that the model learned; or with `box`, which it has never seen, the feet
    stand side by side and the hands hold a box, 0.3 m wide, at a random pose that may be out of reach.
    """

    def __init__(self, model: wbik.LearnedModel, collision: wbik.SelfCollision | None, box: bool = False) -> None:
        self.links, self.box = [*model.feet, *model.tips], box
        self.frames, self.com = [wbik.FrameTask(link) for link in self.links], wbik.ComTask(axes="xy")
        self.soles = np.array([[*sole_points(model.robot, foot).mean(axis=0), 1] for foot in model.feet])
        super().__init__(model, collision)
        self.seed = model.posture

    def _solver(self, model: wbik.LearnedModel | None, constraints: list[wbik.SelfCollision]) -> Any:
        return wbik.WholeBodySolver(self.model.robot, [*self.frames, self.com], constraints=constraints, model=model)

    def goals(self, rng: np.random.Generator) -> Iterator[Array]:
        if not self.box:
            yield from (goals for number, goals in enumerate(super().goals(rng), 1) if number % 20 == 0)
        while True:
            box = wbik.make_pose(rng.uniform((0.0, -0.5, 0.4), (0.6, 0.5, 1.4)))
            box[:3, :3] = rotation_from_rpy(*rng.uniform(-1, 1, 3))
            yield np.array([*self.poses(self.seed)[:2], *(box @ wbik.make_pose((0, y, 0)) for y in (0.15, -0.15))])

    def poses(self, q: Array) -> Array:
        return np.array(self.judge.poses(q, self.links))

    def starts(self, learned: bool, goals: Array, number: int, rng: np.random.Generator) -> Array:
        """Random ones keep the legs standing and the rest in the middle 70% of its ranges, which does best."""
        model, limits = self.model, self.model.chain.joints
        if learned:
            box = np.array([limits["lower"], limits["upper"]])
            return model.draw(self.seed, goals[0], list(goals[1:]), box, int(rng.integers(2**20)), range(number))
        q, upper = np.tile(self.seed, (number, 1)), np.array([not _is_leg(name) for name in model.joint_names])
        middle, half = model.ranges[upper].T
        q[:, model.indices[upper]] = middle + half * rng.uniform(-0.7, 0.7, (number, len(half)))
        return q

    def solve(self, learned: bool, goals: Array, seed: Array, attempts: int, **options: Any) -> wbik.PoseResult:
        self._aim(goals)
        options |= {"position_tolerance": TOLERANCE, "orientation_tolerance": TOLERANCE, "max_attempts": attempts}
        return self.solvers[learned].solve(seed=seed, timeout=TIMEOUT, **options)  # type: ignore[no-any-return]

    def descend(self, goals: Array, start: Array) -> tuple[bool, int]:
        """By the solver's search alone, since after a failure `solve` goes on in other ways."""
        self._aim(goals)
        (searcher := self.solvers[0]._searcher).refresh(start)
        found = searcher.run(start, np.full((len(self.frames) + 1, 2), TOLERANCE), 1, TIMEOUT)
        return found.met, found.iterations

    def many(self, learned: bool, goals: Array, separation: float, random_seed: int) -> list[tuple[float, Array]]:
        """One query after another, each with a new start and new restarts. A few answers may coincide."""
        found, start, rng = list[tuple[float, Array]](), time.thread_time(), np.random.default_rng(random_seed)
        for number in count():
            if len(found) == 1100 or number == 2000:
                break
            seed = self.starts(learned, goals, 1, rng)[0]
            if (result := self.solve(learned, goals, seed, 200, random_seed=int(rng.integers(2**20)))).success:
                found.append((time.thread_time() - start, result.q))
        return found

    def is_right(self, q: Array, goals: Array) -> bool:
        balanced = np.linalg.norm((self.judge.center_of_mass(q) - self._middle(goals))[:2]) <= TOLERANCE
        return bool(balanced and super().is_right(q, goals))

    def _aim(self, goals: Array) -> None:
        for task, goal in zip(self.frames, goals, strict=True):
            task.target = goal
        self.com.target = self._middle(goals)

    def _middle(self, goals: Array) -> Array:
        return np.asarray(np.einsum("fij,fj->i", goals[:2, :3], self.soles) / 2)


def _is_leg(joint: str) -> bool:
    return any(part in joint for part in ("hip", "knee", "ankle"))
