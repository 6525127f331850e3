"""Read `IKTarget` messages, and build the solver that a list of them needs."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import wbik_core as wbik
from wbik_core.arrays import Array
from wbik_core.pose.chain.selection import movable_joints
from wbik_core.pose.options import axis_frame, unit_axis
from wbik_msgs.msg import IKOptions, IKTarget
from wbik_ros.conversions import pose_matrix, xyz
from wbik_ros.ik_server.limits import MAX_TARGETS

CACHED_SOLVERS = 64  # solvers; making one costs far more than a query
ON_A_LINK = (IKTarget.POSE, IKTarget.POSITION, IKTarget.ORIENTATION, IKTarget.POSE_WITH_FREE_AXIS)
POINTS = (IKTarget.POSITION, IKTarget.CENTER_OF_MASS)

Constraints = tuple[wbik.Constraint, ...]
Models = tuple[wbik.LearnedModel, ...]


class TargetSpec(NamedTuple):
    """The fields of a target that decide its solver. It is hashable, so that solvers can be cached."""

    name: str
    kind: int
    link: str
    offset: tuple[float, ...]  # a 4x4 pose, row by row
    free_axis: tuple[float, ...] | None
    axes: str
    reference: str | None
    joints: tuple[str, ...]
    priority: int
    weight: float
    optional: bool

    @property
    def tool(self) -> Array:
        return np.reshape(self.offset, (4, 4))


class JointSelection(NamedTuple):
    """The joints, and the base, that a query may move."""

    group: str | None
    joints: tuple[str, ...] | None
    root: str | None
    base: bool

    @classmethod
    def of(cls, options: IKOptions) -> "JointSelection":
        return cls(options.group or None, tuple(options.joints) or None, options.root or None, options.move_base)


def read_targets(robot: wbik.Robot, messages: Sequence[IKTarget], group: str | None) -> tuple[TargetSpec, ...]:
    if not 1 <= len(messages) <= MAX_TARGETS:
        raise wbik.InputError(f"a query takes from 1 to {MAX_TARGETS} targets, not {len(messages)}")
    targets: list[TargetSpec] = []
    for index, message in enumerate(messages):
        target = _read(robot, message, group)
        repeated = any(target.name == other.name for other in targets)
        targets.append(target._replace(name=f"{target.name}[{index}]") if repeated else target)
    return tuple(targets)


def _read(robot: wbik.Robot, message: IKTarget, group: str | None) -> TargetSpec:
    kind, link = message.kind, message.link.removeprefix("/")
    if kind > IKTarget.POSTURE:
        raise wbik.InputError(f"unknown kind of target {kind}")
    if kind in ON_A_LINK and not link:
        tips = robot.group(group).tips if group else ()
        if len(tips) != 1:
            raise wbik.InputError("a target needs a link, or a group with one tip")
        link = tips[0]
    name = message.name or (link if kind in ON_A_LINK else "posture" if kind == IKTarget.POSTURE else "com")
    if message.axes and kind not in (*POINTS, IKTarget.ORIENTATION):
        raise wbik.InputError(f"target {name!r}: axes is for a position, an orientation or the centre of mass")
    if message.priority < 0 or not 0 <= message.weight < math.inf:
        raise wbik.InputError(f"target {name!r}: its priority and weight must be from zero up")
    return TargetSpec(
        name,
        kind,
        link,
        tuple(pose_matrix(message.offset, f"the offset of target {name!r}").ravel().tolist()),
        tuple(unit_axis(xyz(message.free_axis)).tolist()) if kind == IKTarget.POSE_WITH_FREE_AXIS else None,
        message.axes or "xyz",
        message.reference or None,
        tuple(message.joint_names),
        message.priority,
        message.weight or 1.0,
        message.optional,
    )


def is_chain_query(targets: Sequence[TargetSpec], selection: JointSelection) -> bool:
    """Whether the pose solver can serve these, which it does many times faster than the whole-body one."""
    plain = all(t.kind in ON_A_LINK and t.axes == "xyz" and not (t.reference or t.optional) for t in targets)
    alike = len({(target.priority, target.weight) for target in targets}) == 1
    return plain and alike and not selection.base and len({target.link for target in targets}) == len(targets)


def pose_solver(robot: wbik.Robot, models: Models, **arguments: Any) -> wbik.PoseSolver:
    """A solver with the first of the learned models that it can use. The robot's limits may be narrower than theirs."""
    solver = wbik.PoseSolver(robot, **arguments)
    model = next(filter(solver.can_use, models), None)
    return wbik.PoseSolver(robot, **arguments, model=model.for_copy(robot)) if model else solver


@lru_cache(CACHED_SOLVERS)
def chain_solver(
    robot: wbik.Robot,
    targets: tuple[TargetSpec, ...],
    selection: JointSelection,
    constraints: Constraints,
    models: Models,
) -> wbik.PoseSolver:
    return pose_solver(
        robot,
        models,
        tips=[target.link for target in targets],
        root=selection.root,
        group=selection.group,
        joints=selection.joints,
        offset={target.link: target.tool for target in targets},
        free_axis={target.link: target.free_axis for target in targets},
        constraints=constraints,
    )


@lru_cache(CACHED_SOLVERS)
def task_solver(
    robot: wbik.Robot,
    targets: tuple[TargetSpec, ...],
    selection: JointSelection,
    constraints: Constraints,
    models: Models,
    nearest: bool,
    thread: int,
) -> wbik.WholeBodySolver:
    """One task for each target, in order; with `nearest`, then a posture that holds at the seed.

    It serves one thread, so the cache has one for each `thread`.
    """
    if selection.root:
        raise wbik.InputError("a whole-body query takes no root; give that link a target that holds")
    locked = locked_by(robot, selection)
    tasks = [_task(target) for target in targets]
    if nearest:
        tasks.append(wbik.PostureTask(name="seed", priority=max(target.priority for target in targets) + 1))
    optional = [task for task, target in zip(tasks, targets, strict=False) if target.optional] + tasks[len(targets) :]
    model = next((each for each in models if each.feet and selection.base), None)
    return wbik.WholeBodySolver(robot, tasks, optional=optional, locked=locked, constraints=constraints, model=model)


def locked_by(robot: wbik.Robot, selection: JointSelection) -> set[str]:
    """The joints, and "base", that a whole-body query leaves where they are."""
    if selection.base and robot.base == "fixed":
        raise wbik.InputError("move_base needs a floating or planar base; see the server's parameter base.type")
    locked = set(robot.joint_names) - movable_joints(robot, selection.group, selection.joints)
    return locked if selection.base else locked | {"base"}


def _task(target: TargetSpec) -> wbik.Task:
    options: dict[str, Any] = {"name": target.name, "priority": target.priority, "weight": target.weight}
    if target.kind == IKTarget.POSTURE:
        return wbik.PostureTask(joints=target.joints or None, **options)
    options["reference"] = target.reference
    if target.kind == IKTarget.CENTER_OF_MASS:
        return wbik.ComTask(axes=target.axes, **options)
    options["offset"] = target.tool @ axis_frame(target.free_axis)
    if target.kind == IKTarget.POSITION:
        return wbik.PositionTask(target.link, axes=target.axes, **options)
    if target.kind == IKTarget.ORIENTATION:
        return wbik.OrientationTask(target.link, axes=target.axes, **options)
    return wbik.FrameTask(
        target.link, rotation_axes="xy" if target.free_axis else "xyz", axes_frame="target", **options
    )
