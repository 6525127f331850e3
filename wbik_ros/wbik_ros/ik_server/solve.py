"""Answer `wbik_msgs/SolveIK`."""

from collections.abc import Sequence

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_msgs.msg import IKSolution, IKTarget, IKTargetError
from wbik_msgs.srv import PlanPath, SolveIK, SolveIKBatch
from wbik_ros.conversions import pose_matrix, xyz, xyzw
from wbik_ros.ik_server.limits import RequestLimits, UnsupportedError
from wbik_ros.ik_server.planning_scene import FrameError, PlanningScene
from wbik_ros.ik_server.query import IKQuery
from wbik_ros.ik_server.targets import POINTS
from wbik_ros.messages import pose_message

Code = SolveIK.Response
CAUSES = {
    wbik.Cause.OUT_OF_REACH: Code.OUT_OF_REACH,
    wbik.Cause.JOINT_LIMITS: Code.JOINT_LIMITS,
    wbik.Cause.MAX_DISTANCE: Code.MAX_DISTANCE,
    wbik.Cause.COLLISION: Code.IN_COLLISION,
    wbik.Cause.CONSTRAINT: Code.NO_SOLUTION,
    wbik.Cause.TIMEOUT: Code.TIMEOUT,
}


def solve(scene: PlanningScene, limits: RequestLimits, request: SolveIK.Request) -> SolveIK.Response:
    """Answer a request. Raises a `WbikError` for one that cannot be served; `refusal_code` gives its code."""
    seed = read_seed(scene, request)
    query = IKQuery(scene, request.targets, request.options, seed)
    goals, timeout = query.goals(seed, read_poses(query, request.targets))[0], limits.timeout(request.options.timeout)
    results = []
    if request.max_solutions > 1:
        if not isinstance(query.solver, wbik.PoseSolver):
            raise UnsupportedError("a whole-body query gives one solution; random_seed may give another")
        spread = {"count": request.max_solutions, "separation": request.separation or 0.1}
        results = query.solver.solve_all(goals, seed=seed, timeout=timeout, **spread, **query.options)
        timeout = min(timeout, limits.default_timeout)  # if there is none, all that is left is to find out why
    results = results or [query.solve(goals, seed, timeout)]
    first, solutions = results[0], [_solution(scene, query, result, seed) for result in results]
    return SolveIK.Response(
        success=first.success,
        code=result_code(first),
        message=first.message,
        solutions=solutions if first else [],
        best_attempt=[] if first.success else solutions,
        limiting_joints=list(first.limiting_joints),
        attempts=max(result.attempts for result in results),
        timed_out=any(result.timed_out for result in results),
    )


def read_seed(scene: PlanningScene, request: SolveIK.Request | SolveIKBatch.Request | PlanPath.Request) -> Array:
    return scene.state(request.seed, pose_matrix(request.seed_base[0], "seed_base") if request.seed_base else None)


def read_poses(query: IKQuery, messages: Sequence[IKTarget]) -> Array:
    """(1, len(query.given), 4, 4), for `IKQuery.goals`."""
    return np.reshape([_pose(messages[index], query.targets[index].name) for index in query.given], (1, -1, 4, 4))


def result_code(result: wbik.PoseResult) -> int:
    if result.cause is None:
        return int(Code.SOLVED)
    return int(Code.APPROXIMATE if result.approximate else CAUSES.get(result.cause, Code.NO_SOLUTION))


def refusal_code(error: Exception) -> int:
    kinds = {FrameError: Code.UNKNOWN_FRAME, UnsupportedError: Code.UNSUPPORTED, wbik.WbikError: Code.BAD_REQUEST}
    return int(next((code for kind, code in kinds.items() if isinstance(error, kind)), Code.INTERNAL_ERROR))


def _pose(target: IKTarget, name: str) -> Array:
    quaternion = None if target.kind in POINTS else xyzw(target.pose.orientation)
    return wbik.make_pose(xyz(target.pose.position), quaternion, what=f"target {name!r}")


def _solution(scene: PlanningScene, query: IKQuery, result: wbik.PoseResult, seed: Array) -> IKSolution:
    q, robot = query.with_root_fixed(result.q, seed), scene.robot
    rows = zip(query.targets, query.tolerances, result.position_errors, result.orientation_errors, strict=False)
    errors = [
        IKTargetError(
            name=target.name, met=shift <= most[0] and turn <= most[1], position_error=shift, orientation_error=turn
        )
        for target, most, shift, turn in rows
    ]
    solution = IKSolution(joint_state=scene.joint_state(q), errors=errors)
    if robot.base != "fixed":
        solution.base_pose = pose_message(robot.frame_pose(q, robot.root_link))
    if query.check:
        nearest = query.check.clearance(q)
        solution.clearance, solution.nearest_pair = [nearest.distance], list(nearest.pair)
    return solution
