"""Answer as move_group's compute_ik and compute_fk do. `moveit_services` unpacks the messages for this."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState, MultiDOFJointState

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.transforms import inverse
from wbik_ros.conversions import pose_matrix, transform_matrix
from wbik_ros.ik_server.constraints import Constraint, JointRange
from wbik_ros.ik_server.limits import MAX_CONSTRAINTS, MAX_FK_LINKS, MAX_TARGETS, Caps
from wbik_ros.ik_server.scene import FrameError, Scene
from wbik_ros.ik_server.targets import REMEMBERED, Constraints
from wbik_ros.messages import pose_message, transform_message


class Code(IntEnum):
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


class Refusal(wbik.WbikError):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(kw_only=True)
class State:
    joint_state: JointState = field(default_factory=JointState)
    multi_dof_joint_state: MultiDOFJointState = field(default_factory=MultiDOFJointState)


@dataclass(kw_only=True)
class Question:
    """A PositionIKRequest."""

    group_name: str
    state: State = field(default_factory=State)
    ik_link_name: str = ""
    pose_stamped: PoseStamped = field(default_factory=PoseStamped)
    ik_link_names: Sequence[str] = ()
    pose_stamped_vector: Sequence[PoseStamped] = ()
    timeout: Duration = field(default_factory=Duration)
    avoid_collisions: bool = False
    attached_objects: Sequence[str] = ()
    constraints: Sequence[Constraint] = ()
    other_constraints: Sequence[str] = ()  # in words: those that `constraints` cannot hold


class Poses(NamedTuple):
    code: Code
    message: str
    links: list[str]
    poses: list[PoseStamped]


def compute_ik(scene: Scene, caps: Caps, question: Question, base_joint: str) -> State:
    """The whole robot's state, or a `Refusal`. The cases are tested in move_group's order."""
    robot = scene.robot
    with _refusing(Code.INVALID_GROUP_NAME):
        group = robot.group(question.group_name)
    seed = _seed(scene, question.state)
    links, stamped = _targets(question)
    with _refusing(Code.NO_IK_SOLUTION):
        poses = [scene.locator(each.header.frame_id)(seed) @ pose_matrix(each.pose, "the goal") for each in stamped]
    if question.attached_objects:
        raise Refusal(Code.INVALID_ROBOT_STATE, f"this server cannot carry {question.attached_objects[0]!r}")
    with _refusing(Code.COLLISION_CHECKING_UNAVAILABLE):
        avoided = (scene.collisions.prepare(seed, scene.poses_at(seed)).collision,) if question.avoid_collisions else ()

    with _refusing(Code.NO_IK_SOLUTION):
        solver, links = _solver(robot, question.group_name, tuple(links), avoided)
        into_root = inverse(robot.frame_pose(seed, group.root))
        goals = [into_root @ pose for pose in poses]
        result = solver.solve(
            goals if len(links) == len(solver.tips) else dict(zip(links, goals, strict=True)),
            seed=seed,
            timeout=caps.timeout(question.timeout),
            **_constrained(scene, question, solver, seed),
        )
    if not result.success:
        rejected = result.cause is wbik.Cause.REJECTED
        raise Refusal(Code.NO_IK_SOLUTION, "no solution meets the constraints" if rejected else result.message)

    solution = State(joint_state=scene.joint_state(result.q))
    base = solution.multi_dof_joint_state
    base.header.frame_id = scene.frame
    if robot.base != "fixed":
        base.joint_names = list(question.state.multi_dof_joint_state.joint_names) or [base_joint]
        base.transforms = [transform_message(robot.frame_pose(result.q, robot.root_link))]
    return solution


def compute_fk(scene: Scene, frame: str, links: Sequence[str], state: State) -> Poses:
    """The poses of the links that exist, even when the code says that something was wrong; or a `Refusal`."""
    if not 1 <= len(links) <= MAX_FK_LINKS:
        raise Refusal(Code.INVALID_LINK_NAME, f"name from 1 to {MAX_FK_LINKS} links")
    q, robot, code, message = _seed(scene, state), scene.robot, Code.SUCCESS, ""
    known = [link for link in links if link.removeprefix("/") in robot.description.links or link == scene.frame]
    if len(known) < len(links):
        unknown = min(set(links) - set(known))
        code, message = Code.INVALID_LINK_NAME, str(wbik.UnknownNameError("link", unknown, robot.link_names))
    try:
        into = inverse(scene.locator(frame)(q))
    except FrameError as error:
        code, message, frame, into = Code.FRAME_TRANSFORM_FAILURE, str(error), "", wbik.make_pose()
    poses = [PoseStamped(pose=pose_message(into @ scene.locator(link)(q))) for link in known]
    for pose in poses:
        pose.header.frame_id = frame or scene.frame
    return Poses(code, message, known, poses)


@contextmanager
def _refusing(code: Code) -> Iterator[None]:
    """Give `code` to whatever is refused in the block and has no code of its own."""
    try:
        yield
    except Refusal:
        raise
    except wbik.WbikError as error:
        raise Refusal(Code.FRAME_TRANSFORM_FAILURE if isinstance(error, FrameError) else code, str(error)) from error


def _seed(scene: Scene, state: State) -> Array:
    base = state.multi_dof_joint_state
    with _refusing(Code.INVALID_ROBOT_STATE):
        if not len(base.joint_names) == len(base.transforms) <= 1:
            raise wbik.InputError("multi_dof_joint_state may hold one joint, the base, with one transform")
        pose = transform_matrix(base.transforms[0], "the base") if base.transforms else None
        if pose is not None and scene.robot.base != "fixed":
            pose = scene.locator(base.header.frame_id)(scene.state(JointState(), None)) @ pose
        return scene.state(state.joint_state, pose)


def _targets(question: Question) -> tuple[list[str], Sequence[PoseStamped]]:
    names, poses = question.ik_link_names, question.pose_stamped_vector
    if not poses:
        names, poses = [question.ik_link_name], [question.pose_stamped]
    elif len(poses) == 1:
        names = names[:1] or [""]
    elif len(names) != len(poses):
        raise Refusal(Code.INVALID_LINK_NAME, f"there are {len(poses)} poses and {len(names)} link names")
    if len(poses) > MAX_TARGETS:
        raise Refusal(Code.INVALID_LINK_NAME, f"a query takes at most {MAX_TARGETS} poses")
    return [name.removeprefix("/") for name in names], poses


@lru_cache(REMEMBERED)
def _solver(
    robot: wbik.Robot, group: str, links: tuple[str, ...], avoided: Constraints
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
    return wbik.PoseSolver(robot, group=group, tips=named + held, constraints=avoided), named


def _constrained(scene: Scene, question: Question, solver: wbik.PoseSolver, seed: Array) -> dict[str, Any]:
    """The solver's options for the constraints. All of them filter; those on its joints also narrow the search."""
    with _refusing(Code.INVALID_GOAL_CONSTRAINTS):
        if question.other_constraints:
            raise wbik.InputError(f"this server cannot check {question.other_constraints[0]}")
        if len(question.constraints) > MAX_CONSTRAINTS:
            raise wbik.InputError(f"a query takes at most {MAX_CONSTRAINTS} constraints")
        tests = [constraint.test(scene) for constraint in question.constraints]
    if not tests:
        return {}
    positions, bounds = scene.robot.joint_positions(seed), {}
    for constraint in question.constraints:
        if isinstance(constraint, JointRange) and constraint.joint in solver.joint_names:
            bounds[constraint.joint] = constraint.bounds(scene.robot, positions[constraint.joint])
    return {"bounds": bounds, "accept": lambda q: all(test(q) for test in tests)}
