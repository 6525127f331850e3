"""Answer as move_group's compute_ik and compute_fk do. `moveit_services` unpacks the messages for this."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState, MultiDOFJointState

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.transforms import inverse
from wbik_ros.conversions import pose_matrix, transform_matrix
from wbik_ros.ik_server.constraints import JointRange, KinematicConstraint
from wbik_ros.ik_server.limits import MAX_CONSTRAINTS, MAX_FK_LINKS, MAX_TARGETS, RequestLimits
from wbik_ros.ik_server.planning_scene import FrameError, PlanningScene
from wbik_ros.ik_server.targets import CACHED_SOLVERS, Constraints, Models, pose_solver
from wbik_ros.messages import pose_message, transform_message
from wbik_ros.scene.updates import StateUpdate


class MoveItCode(IntEnum):
    """Those of moveit_msgs/MoveItErrorCodes that the server gives."""

    SUCCESS = 1
    FAILURE = 99999
    INVALID_GROUP_NAME = -15
    INVALID_GOAL_CONSTRAINTS = -16
    INVALID_ROBOT_STATE = -17
    INVALID_LINK_NAME = -18
    FRAME_TRANSFORM_FAILURE = -21
    COLLISION_CHECKING_UNAVAILABLE = -22
    NO_IK_SOLUTION = -31


class MoveItError(wbik.WbikError):
    """A refusal, with its MoveItErrorCodes value."""

    def __init__(self, code: MoveItCode, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(kw_only=True)
class RobotStateFields:
    """The fields of a RobotState that the server reads."""

    joint_state: JointState = field(default_factory=JointState)
    multi_dof_joint_state: MultiDOFJointState = field(default_factory=MultiDOFJointState)
    objects: StateUpdate = field(default_factory=StateUpdate)


@dataclass(kw_only=True)
class PositionIKQuery:
    """A PositionIKRequest."""

    group_name: str
    state: RobotStateFields = field(default_factory=RobotStateFields)
    ik_link_name: str = ""
    pose_stamped: PoseStamped = field(default_factory=PoseStamped)
    ik_link_names: Sequence[str] = ()
    pose_stamped_vector: Sequence[PoseStamped] = ()
    timeout: Duration = field(default_factory=Duration)
    avoid_collisions: bool = False
    constraints: Sequence[KinematicConstraint] = ()
    other_constraints: Sequence[str] = ()  # in words: those that `constraints` cannot hold


class FKResult(NamedTuple):
    """The fields of a GetPositionFK response."""

    code: MoveItCode
    message: str
    links: list[str]
    poses: list[PoseStamped]


def compute_ik(
    scene: PlanningScene, limits: RequestLimits, query: PositionIKQuery, base_joint: str
) -> RobotStateFields:
    """The whole robot's state, or a `MoveItError`. The cases are tested in move_group's order."""
    robot = scene.robot
    with _error_code(MoveItCode.INVALID_GROUP_NAME):
        group = robot.group(query.group_name)
    scene, seed = _with_state(scene, query.state)
    links, stamped = _targets(query)
    with _error_code(MoveItCode.NO_IK_SOLUTION):
        poses = [scene.locator(each.header.frame_id)(seed) @ pose_matrix(each.pose, "the goal") for each in stamped]
    carriers = list(map(scene.carrier, links))
    links, poses = (
        [link for link, _ in carriers],
        [pose @ inverse(at) for pose, (_, at) in zip(poses, carriers, strict=True)],
    )
    with _error_code(MoveItCode.COLLISION_CHECKING_UNAVAILABLE):
        avoided = (scene.collisions.prepare(seed, scene.poses_at(seed)).collision,) if query.avoid_collisions else ()

    with _error_code(MoveItCode.NO_IK_SOLUTION):
        constraints = *avoided, *scene.constraints
        solver, links = _solver(with_safety_limits(robot), query.group_name, tuple(links), constraints, scene.models)
        into_root = inverse(robot.frame_pose(seed, group.root))
        goals = [into_root @ pose for pose in poses]
        result = solver.solve(
            goals if len(links) == len(solver.tips) else dict(zip(links, goals, strict=True)),
            seed=seed,
            timeout=limits.timeout(query.timeout),
            **_constrained(scene, query, solver, seed),
        )
    if not result.success:
        rejected = result.cause is wbik.Cause.REJECTED
        raise MoveItError(
            MoveItCode.NO_IK_SOLUTION, "no solution meets the constraints" if rejected else result.message
        )

    solution = RobotStateFields(joint_state=scene.joint_state(result.q))
    base = solution.multi_dof_joint_state
    base.header.frame_id = scene.frame
    if robot.base != "fixed":
        base.joint_names = list(query.state.multi_dof_joint_state.joint_names) or [base_joint]
        base.transforms = [transform_message(robot.frame_pose(result.q, robot.root_link))]
    return solution


def compute_fk(scene: PlanningScene, frame: str, links: Sequence[str], state: RobotStateFields) -> FKResult:
    """The poses of the links that exist, even when the code says that something was wrong; or a `MoveItError`."""
    if not 1 <= len(links) <= MAX_FK_LINKS:
        raise MoveItError(MoveItCode.INVALID_LINK_NAME, f"name from 1 to {MAX_FK_LINKS} links")
    (scene, q), robot, code, message = _with_state(scene, state), scene.robot, MoveItCode.SUCCESS, ""
    carriers = {link: scene.carrier(link.removeprefix("/")) for link in links}
    known = [link for link in links if carriers[link][0] in robot.description.links or link == scene.frame]
    if len(known) < len(links):
        unknown = min(set(links) - set(known))
        code, message = MoveItCode.INVALID_LINK_NAME, str(wbik.UnknownNameError("link", unknown, robot.link_names))
    try:
        into = inverse(scene.locator(frame)(q))
    except FrameError as error:
        code, message, frame, into = MoveItCode.FRAME_TRANSFORM_FAILURE, str(error), "", wbik.make_pose()
    poses = [
        PoseStamped(pose=pose_message(into @ scene.locator(link)(q) @ at))
        for link, at in map(carriers.__getitem__, known)
    ]
    for pose in poses:
        pose.header.frame_id = frame or scene.frame
    return FKResult(code, message, known, poses)


def error_code_message(kind: Any, code: MoveItCode, message: str) -> Any:
    """A MoveItErrorCodes of the installed `kind`. Humble's has only `val`."""
    values = {"val": int(code), "message": message, "source": "wbik"}
    return kind(**{field: values[field] for field in kind.get_fields_and_field_types()})


@lru_cache(CACHED_SOLVERS)
def with_safety_limits(robot: wbik.Robot) -> wbik.Robot:
    """The robot inside its <safety_controller> ranges, which MoveIt always applies."""
    ranges = np.reshape([robot.description.joints[name].safety_range for name in robot.joint_names], (-1, 2))
    lower, upper = np.clip(np.maximum.accumulate(ranges, axis=1).T, robot.limits.lower, robot.limits.upper)
    return robot.replace(limits=robot.limits._replace(lower=lower, upper=upper))


def safety_warnings(robot: wbik.Robot) -> list[str]:
    """One for each joint that its <safety_controller> freezes."""
    narrowed = with_safety_limits(robot).limits
    frozen = (narrowed.lower == narrowed.upper) & (robot.limits.lower < robot.limits.upper)
    return [
        f"the <safety_controller> of {name!r} freezes it in MoveIt and in compute_ik; an omitted soft limit counts as 0"
        for name in np.array(robot.joint_names)[frozen].tolist()
    ]


@contextmanager
def _error_code(code: MoveItCode) -> Iterator[None]:
    """Give `code` to whatever is refused in the block and has no code of its own."""
    try:
        yield
    except MoveItError:
        raise
    except wbik.WbikError as error:
        raise MoveItError(
            MoveItCode.FRAME_TRANSFORM_FAILURE if isinstance(error, FrameError) else code, str(error)
        ) from error


def _with_state(scene: PlanningScene, state: RobotStateFields) -> tuple[PlanningScene, Array]:
    """The scene with a request's attached objects, and the request's configuration."""
    base = state.multi_dof_joint_state
    with _error_code(MoveItCode.INVALID_ROBOT_STATE):
        if not len(base.joint_names) == len(base.transforms) <= 1:
            raise wbik.InputError("multi_dof_joint_state may hold one joint, the base, with one transform")
        pose = transform_matrix(base.transforms[0], "the base") if base.transforms else None
        if pose is not None and scene.robot.base != "fixed":
            pose = scene.locator(base.header.frame_id)(scene.state(JointState(), None)) @ pose
        q = scene.state(state.joint_state, pose)
        return scene.holding(state.objects, q), q


def _targets(query: PositionIKQuery) -> tuple[list[str], Sequence[PoseStamped]]:
    names, poses = query.ik_link_names, query.pose_stamped_vector
    if not poses:
        names, poses = [query.ik_link_name], [query.pose_stamped]
    elif len(poses) == 1:
        names = names[:1] or [""]
    elif len(names) != len(poses):
        raise MoveItError(MoveItCode.INVALID_LINK_NAME, f"there are {len(poses)} poses and {len(names)} link names")
    if len(poses) > MAX_TARGETS:
        raise MoveItError(MoveItCode.INVALID_LINK_NAME, f"a query takes at most {MAX_TARGETS} poses")
    return [name.removeprefix("/") for name in names], poses


@lru_cache(CACHED_SOLVERS)
def _solver(
    robot: wbik.Robot, group: str, links: tuple[str, ...], constraints: Constraints, models: Models
) -> tuple[wbik.PoseSolver, list[str]]:
    """A solver for the links, then for the group's other tips, which hold. Also the links, with none left empty."""
    tips = robot.group(group).tips
    others = {robot.frame(tip).body: tip for tip in tips}
    if "" in links and len(others) != 1:
        raise wbik.InputError(f"group {group!r} has {len(others)} tips, so name the link")
    named = [link or tips[0] for link in links]
    for link in named:
        if robot.frame(link).body not in others:
            raise wbik.InputError(f"link {link!r} is not fixed to a tip of group {group!r}: {', '.join(tips)}")
    taken = {robot.frame(link).body for link in named}
    held = [tip for body, tip in others.items() if body not in taken]
    return pose_solver(robot, models, group=group, tips=named + held, constraints=constraints), named


def _constrained(scene: PlanningScene, query: PositionIKQuery, solver: wbik.PoseSolver, seed: Array) -> dict[str, Any]:
    """The solver's options for the constraints. All of them filter; those on its joints also narrow the search."""
    with _error_code(MoveItCode.INVALID_GOAL_CONSTRAINTS):
        if query.other_constraints:
            raise wbik.InputError(f"this server cannot check {query.other_constraints[0]}")
        if len(query.constraints) > MAX_CONSTRAINTS:
            raise wbik.InputError(f"a query takes at most {MAX_CONSTRAINTS} constraints")
        tests = [constraint.test(scene) for constraint in query.constraints]
    if not tests:
        return {}
    positions, bounds = scene.robot.joint_positions(seed), {}
    for constraint in query.constraints:
        if isinstance(constraint, JointRange) and constraint.joint in solver.joint_names:
            bounds[constraint.joint] = constraint.bounds(scene.robot, positions[constraint.joint])
    return {"bounds": bounds, "accept": lambda q: all(test(q) for test in tests)}
