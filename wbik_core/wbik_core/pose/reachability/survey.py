"""Survey a chain's workspace on a grid, with the batch solver."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.pose.chain.extract import cut_chain, random_positions
from wbik_core.pose.chain.solver import PoseSolver
from wbik_core.pose.classic.chain_state import ChainState
from wbik_core.pose.options import MAX_TIMEOUT, Options

MAX_VOXELS = 2_000_000  # in the box around the workspace
SAMPLES = 2000
CHUNK = 4096  # queries between two reports of progress

Progress = Callable[[int, int], None]


def spread_rotations(count: int) -> Array:
    """(count, 3, 3) rotations that cover all of them evenly: a super-Fibonacci spiral (Alexa, CVPR 2022)."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    first, second = 2 * np.pi * steps / np.sqrt(2), 2 * np.pi * steps / 1.533751168755204288
    vector = np.column_stack([inner * np.sin(first), inner * np.cos(first), outer * np.sin(second)])
    skew = np.cross(np.eye(3), vector[:, None])
    return np.asarray(np.eye(3) + 2 * (outer * np.cos(second))[:, None, None] * skew + 2 * skew @ skew)


class Survey:
    """Samples a one-tip solver's workspace at voxel centres, which lie at whole multiples of `voxel`."""

    def __init__(self, solver: PoseSolver, tool: Array, seed: Array, voxel: float, threads: int | None) -> None:
        robot, tip = solver.robot, solver.tips[0]
        self._solver, self._seed, self._voxel, self._threads = solver, seed, voxel, threads
        chain = cut_chain(robot, robot.frame(solver.root), [robot.frame(tip, tool)], solver.joint_names)
        self._arm = ChainState(Options().pack(chain, [tip], solver.joint_names), np.eye(4)[None], seed)
        self._indices = chain.joints["index"][: chain.moving]

    def find_voxels(self) -> tuple[Array, Array]:
        """The centres (V, 3) that the tip can reach, and a configuration (V, nq) for each.

        The search spreads from where random configurations put the tip, for as long as it finds more.
        """
        cells = np.rint(np.array(list(self._random_points())) / self._voxel)
        if not np.prod(np.ptp(cells, axis=0) + 1) <= MAX_VOXELS:
            raise InputError(f"the workspace spans more than {MAX_VOXELS} voxels of {self._voxel:g} m; use larger ones")
        around = np.array(list(product((-1, 0, 1), repeat=3)))
        asked: set[tuple[float, ...]] = set()
        centers, answers = [np.empty((0, 3))], [np.empty((0, len(self._seed)))]
        while fresh := sorted({cell for step in around for cell in map(tuple, (cells + step).tolist())} - asked):
            asked.update(fresh)
            found = self._solve(np.array(fresh) * self._voxel, np.eye(3)[None], self._seed, position_only=True)
            cells = np.array(fresh)[found.success]
            centers.append(cells * self._voxel)
            answers.append(found.q[found.success])
        return np.concatenate(centers), np.concatenate(answers)

    def rate(self, centers: Array, answers: Array, orientations: int, progress: Progress | None) -> tuple[Array, Array]:
        """Each voxel's share of orientations, and the best manipulability among its answers."""
        rotations, size = spread_rotations(orientations), max(1, CHUNK // orientations)
        share, manipulability = np.zeros(len(centers)), self._manipulability(answers)
        for start in range(0, len(centers), size):
            rows = slice(start, start + size)
            found = self._solve(centers[rows], rotations, np.repeat(answers[rows], orientations, axis=0))
            share[rows] = found.success.reshape(-1, orientations).mean(axis=1)
            owners = start + np.flatnonzero(found.success) // orientations
            np.maximum.at(manipulability, owners, self._manipulability(found.q[found.success]))
            if progress:
                progress(min(start + size, len(centers)), len(centers))
        return share, manipulability

    def _random_points(self) -> Iterator[Array]:
        arm, fractions = self._arm, np.random.default_rng(0).random((SAMPLES, len(self._indices)))
        for x in random_positions(fractions, arm.lower, arm.upper, self._seed[self._indices]):
            arm.move_to(x)
            yield arm.tip(0)[:, 3]

    def _solve(self, points: Array, rotations: Array, seed: Array, **options: Any) -> Any:
        """Every rotation at every point. Attempts end a search, not the clock, so that a map is repeatable."""
        poses = np.tile(np.eye(4), (len(points), len(rotations), 1, 1))
        poses[..., :3, 3], poses[..., :3, :3] = points[:, None], rotations
        return self._solver.solve_batch(
            poses.reshape(-1, 4, 4), seed=seed, timeout=MAX_TIMEOUT, threads=self._threads, **options
        )

    def _manipulability(self, answers: Array) -> Array:
        """The product of the Jacobian's singular values, in metres and radians."""
        jacobians = np.empty((len(answers), *self._arm.jacobian.shape))
        for jacobian, x in zip(jacobians, answers[:, self._indices], strict=True):
            self._arm.move_to(x)
            jacobian[:] = self._arm.jacobian
        jacobians[:, :3] *= self._arm.chain.length
        return np.asarray(np.linalg.svd(jacobians, compute_uv=False).prod(axis=1))
