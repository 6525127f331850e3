"""Answer `wbik_msgs/SolveIKBatch`."""

import time
from array import array
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.pose.options import positive
from wbik_core.transforms import as_vector
from wbik_msgs.srv import SolveIKBatch
from wbik_ros.ik_server.limits import BATCH_TIMEOUT, RequestLimits
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.ik_server.query import IKQuery
from wbik_ros.ik_server.solve import Code, read_seed, result_code
from wbik_ros.ik_server.targets import POINTS

LONGEST_CHUNK = 1.0  # seconds that a batch on a chain can go without looking at the clock


class _BatchResults:
    """The answers so far, one row for each query."""

    def __init__(self, query: IKQuery, count: int) -> None:
        self.query, self.reason, self.broken_at = query, "", -1
        self.codes = np.full(count, Code.NOT_TRIED, np.uint8)
        self.q = np.full((count, query.robot.nq), np.nan)
        self.errors = np.full((2, count, len(query.targets)), np.nan)
        self.clearances = np.full(count if query.check else 0, np.nan)

    def put(self, row: int, result: wbik.PoseResult, seed: Array) -> None:
        self.codes[row], self.q[row] = result_code(result), self.query.with_root_fixed(result.q, seed)
        self.errors[:, row] = np.array([result.position_errors, result.orientation_errors])[:, : self.errors.shape[2]]
        self.measure(range(row, row + 1))

    def measure(self, rows: range) -> None:
        if check := self.query.check:
            self.clearances[rows] = [check.clearance(q).distance for q in self.q[rows]]


def solve_batch(
    scene: PlanningScene, limits: RequestLimits, request: SolveIKBatch.Request, *, causes: bool = False
) -> SolveIKBatch.Response:
    """Answer a batch request. Raises a `WbikError` for one that cannot be served.

    With `causes`, each query that fails on a chain is asked again by itself, which finds out why.
    """
    seed = read_seed(scene, request)
    query = IKQuery(scene, request.targets, request.options, seed)
    deadline = time.monotonic() + limits.max_batch_time
    if query.options.get("approximate"):
        raise wbik.InputError("a batch cannot be approximate; a query that fails gives its best attempt anyway")
    poses = _poses(query, request.poses, limits.max_batch_size)
    seeds, table = _seeds(scene, request, seed, len(poses)), _BatchResults(query, len(poses))
    on_chain = isinstance(query.solver, wbik.PoseSolver)
    timeout = limits.timeout(request.options.timeout, BATCH_TIMEOUT if on_chain else None)
    if request.path:
        _solve_path(
            table, query.goals(seed, poses), seed, positive(request.max_step or 0.2, "max_step"), timeout, deadline
        )
        return _response(table)

    size = limits.batch_threads * min(max(1, int(LONGEST_CHUNK / timeout)), 1000) if on_chain else 1
    for start in range(0, len(poses), size):
        if time.monotonic() > deadline:
            break
        rows = range(start, min(start + size, len(poses)))
        if request.seed_positions:
            goals = np.concatenate([query.goals(seeds[row], poses[row : row + 1]) for row in rows])
        else:
            goals = query.goals(seed, poses[rows])
        if isinstance(query.solver, wbik.PoseSolver):
            found = query.solver.solve_batch(
                goals, seed=seeds[rows], timeout=timeout, threads=limits.batch_threads, **query.options
            )
            table.codes[rows] = np.where(found.success, Code.SOLVED, Code.NO_SOLUTION)
            table.q[rows] = [query.with_root_fixed(q, seeds[row]) for q, row in zip(found.q, rows, strict=True)]
            table.errors[:, rows] = found.position_errors, found.orientation_errors
            table.measure(rows)
            for index in np.flatnonzero(~found.success & causes):
                if time.monotonic() < deadline:
                    row = rows[index]
                    table.put(row, query.solve(goals[index], seeds[row], timeout), seeds[row])
        else:
            table.put(start, query.solve(goals[0], seeds[start], timeout), seeds[start])
    return _response(table)


def _solve_path(
    table: _BatchResults, goals: Array, seed: Array, max_step: float, timeout: float, deadline: float
) -> None:
    """`PoseSolver.solve_path` for either kind of solver, with a deadline."""
    onward: dict[str, Any] = {"max_attempts": 1, "max_distance": max_step}
    for row, goal in enumerate(goals):
        if time.monotonic() > deadline:
            return
        result = table.query.solve(goal, seed, timeout, **onward if row else {})
        table.put(row, result, seed)
        if not result.success:
            table.broken_at, table.reason = row, f"; the path breaks at pose {row}: {result.message}"
            return
        seed = table.q[row]


def _poses(query: IKQuery, numbers: Any, most: int) -> Array:
    """The request's flat numbers as (queries, targets that take a pose, 4, 4)."""
    width = 7 * len(query.given)
    if not width or len(numbers) % width:
        raise wbik.InputError(f"poses must hold 7 numbers for each of {len(query.given)} targets and each query")
    if len(numbers) > 7 * most:
        raise wbik.InputError(f"a batch takes at most {most} poses, not {len(numbers) // 7}")
    rows = np.array(numbers).reshape(-1, len(query.given), 7)
    rows[:, [query.targets[index].kind in POINTS for index in query.given], 3:] = 0, 0, 0, 1
    bad = ~(np.abs(rows) < 1e100).all(axis=2) | (np.abs(rows[..., 3:]).max(axis=2) < 1e-6)
    if bad.any():
        raise wbik.InputError(f"a pose of query {np.argwhere(bad)[0, 0]} is not finite, or its quaternion is zero")
    poses = np.tile(np.eye(4), (*rows.shape[:2], 1, 1))
    poses[..., :3, 3] = rows[..., :3]
    if len(rows):
        poses[..., :3, :3] = Rotation.from_quat(rows[..., 3:].reshape(-1, 4)).as_matrix().reshape(len(rows), -1, 3, 3)
    return poses


def _seeds(scene: PlanningScene, request: SolveIKBatch.Request, seed: Array, count: int) -> Array:
    seeds, names = np.tile(seed, (count, 1)), request.seed.name
    if request.seed_positions:
        if request.path:
            raise wbik.InputError("a path takes one seed, so seed_positions must be empty")
        columns = as_vector(request.seed_positions, count * len(names), "seed_positions").reshape(count, -1).T
        for name, column in zip(names, columns, strict=True):
            if (index := scene.index(name)) is not None:
                seeds[:, index] = column
    return seeds


def _response(table: _BatchResults) -> SolveIKBatch.Response:
    robot, codes = table.query.robot, table.codes
    solved, untried = int((codes == Code.SOLVED).sum()), int((codes == Code.NOT_TRIED).sum())
    if table.broken_at >= 0:
        code = int(codes[table.broken_at])
    elif untried:
        code, table.reason = Code.TIMEOUT, f"; the batch's time was up with {untried} not tried"
    else:
        code = Code.SOLVED if solved == len(codes) else Code.NO_SOLUTION
    bases = table.q[:, : robot.joint_start]
    if robot.base == "planar":
        x, y, yaw = bases.T
        bases = np.column_stack([x, y, *[0 * x] * 3, np.sin(yaw / 2), np.cos(yaw / 2)])
    return SolveIKBatch.Response(
        success=code == Code.SOLVED,
        code=code,
        message=f"solved {solved} of {len(codes)}{table.reason}",
        codes=array("B", codes.tobytes()),
        broken_at=table.broken_at,
        joint_names=robot.joint_names,
        positions=array("d", table.q[:, robot.joint_start :].tobytes()),
        base_poses=array("d", bases.tobytes()),
        position_errors=array("d", table.errors[0].tobytes()),
        orientation_errors=array("d", table.errors[1].tobytes()),
        clearances=array("d", table.clearances.tobytes()),
    )
