"""Answer `wbik_msgs/PlanPath`."""

import copy
import math

import numpy as np
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.solver.unwinding import at_rest
from wbik_msgs.srv import PlanPath
from wbik_ros.conversions import pose_matrix, seconds
from wbik_ros.ik_server.limits import RequestLimits, UnsupportedError
from wbik_ros.ik_server.planning_scene import PlanningScene
from wbik_ros.ik_server.query import IKQuery
from wbik_ros.ik_server.solve import CAUSES, Code, read_poses, read_seed
from wbik_ros.ik_server.targets import JointSelection, locked_by
from wbik_ros.messages import duration_message, pose_message

PERIOD, MAX_VELOCITY, MAX_ACCELERATION = 0.01, 1.0, 10.0
PERIODS = 1e-3, 0.05  # the range of seconds between two points
UNUSED = ("root", "mode", "method", "max_distance", "max_attempts", "approximate")


def plan_path(scene: PlanningScene, limits: RequestLimits, request: PlanPath.Request) -> PlanPath.Response:
    """Answer a path request. Raises a `WbikError` for one that cannot be served."""
    robot, options, start = scene.robot, request.options, read_seed(scene, request)
    if given := [name for name in UNUSED if getattr(options, name)]:
        raise UnsupportedError(f"a path takes no option {given[0]}")
    if bool(request.targets) == bool(request.goal.name or request.goal_base):
        raise wbik.InputError("give targets or a goal, one of the two")
    if request.allow_collisions and (options.avoid_collisions or options.clearance or options.obstacles):
        raise wbik.InputError("allow_collisions goes with no clearance, obstacles or avoid_collisions")
    if not PERIODS[0] <= (period := seconds(request.period) or PERIOD) <= PERIODS[1]:
        raise wbik.InputError(f"the period must be from {PERIODS[0]} to {PERIODS[1]} seconds")
    tasks = _tasks(scene, request, start)
    kept, goals, locked = (
        tasks[: len(request.keep)],
        tasks[len(request.keep) :],
        locked_by(robot, JointSelection.of(options)),
    )
    if request.support:
        kept.append(wbik.SupportPolygonTask(request.support, priority=1 + max((t.priority for t in kept), default=0)))
    constraints = list(scene.constraints)
    if not request.allow_collisions:
        check = scene.collisions.prepare(start, scene.poses_at(start), options.clearance, options.obstacles)
        constraints.append(check.collision)
    planner = wbik.PathPlanner(
        robot,
        kept,
        constraints=constraints,
        dt=period,
        max_velocity=request.max_velocity or MAX_VELOCITY,
        max_acceleration=request.max_acceleration or MAX_ACCELERATION,
        max_jerk=request.max_jerk or math.inf,
        locked=locked,
    )
    timeout = limits.timeout(options.timeout, limits.max_timeout)
    plan = planner.plan(
        start, goals or _goal(scene, request, start, kept), timeout=timeout, random_seed=options.random_seed
    )
    code = Code.SOLVED if plan.cause is None else CAUSES[plan.cause]
    response = PlanPath.Response(success=plan.success, code=code, message=plan.message)
    if plan:
        response.trajectory = _trajectory(
            robot, plan, [n for n in robot.joint_names if n not in {*locked, *robot.locked}]
        )
        response.trajectory.header.frame_id = scene.frame
        if options.move_base:
            response.base_poses = [pose_message(robot.frame_pose(q, robot.root_link)) for q in plan.q]
    return response


def _tasks(scene: PlanningScene, request: PlanPath.Request, start: Array) -> list[wbik.Task]:
    """One for each target that is kept, and then for each that the path ends in."""
    if not (messages := [*request.keep, *request.targets]):
        return []
    if any(message.optional for message in messages):
        raise UnsupportedError("a path's targets cannot be optional")
    options = copy.copy(request.options)
    options.avoid_collisions, options.clearance, options.obstacles = False, 0.0, []
    query = IKQuery(scene, messages, options, start, whole_body=True)
    tasks = list(map(copy.copy, query.set_targets(query.goals(start, read_poses(query, messages))[0])))
    for task, message in zip(tasks, messages, strict=True):
        task.tolerance = message.position_tolerance or task.tolerance
        task.angular_tolerance = message.orientation_tolerance or task.angular_tolerance
    return tasks


def _goal(scene: PlanningScene, request: PlanPath.Request, start: Array, kept: list[wbik.Task]) -> Array:
    robot = scene.robot
    base = pose_matrix(request.goal_base[0], "goal_base") if request.goal_base else None
    goal = scene.state(request.goal, base, over=start)
    if base is None and request.options.move_base:
        return at_rest(robot, goal, start, np.zeros(robot.nv, bool), kept)
    return goal


def _trajectory(robot: wbik.Robot, plan: wbik.Plan, names: list[str]) -> JointTrajectory:
    positions = plan.q[:, [robot.joint_start + robot.joint_index(name) for name in names]]
    velocities = np.gradient(positions, plan.times, axis=0)
    velocities[[0, -1]] = 0.0
    points = [
        JointTrajectoryPoint(positions=position, velocities=velocity, time_from_start=duration_message(time))
        for position, velocity, time in zip(positions.tolist(), velocities.tolist(), plan.times.tolist(), strict=True)
    ]
    return JointTrajectory(joint_names=names, points=points)
