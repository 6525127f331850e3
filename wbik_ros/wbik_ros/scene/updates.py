"""From MoveIt's scene messages to plain records. Only fields are read, so messages from a bag do as well as rclpy's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError, WbikError
from wbik_core.transforms import make_pose
from wbik_ros.conversions import transform_matrix, xyz, xyzw
from wbik_ros.scene.matrix import CollisionMatrix
from wbik_ros.scene.objects import SceneObject
from wbik_ros.scene.shapes import mesh_shape, octomap_shape, plane_shape, primitive_shape

OCTOMAP = "<octomap>"  # its name in the matrix and among the objects


class Operation(IntEnum):
    """Those of a CollisionObject."""

    ADD, REMOVE, APPEND, MOVE = range(4)


@dataclass(frozen=True)
class ObjectUpdate:
    """A CollisionObject, or with `link` an AttachedCollisionObject. The object is in the frame of its header."""

    operation: int
    object: SceneObject
    link: str | None = None


@dataclass(frozen=True, kw_only=True)
class StateUpdate:
    """What a RobotState says of the attached objects."""

    attached: Sequence[ObjectUpdate] = ()
    replaces: bool = False  # those that are attached now


@dataclass(kw_only=True)
class SceneUpdate:
    """A PlanningScene.

    Attributes:
        frame: The planning frame, if it shows.
        frames: Poses in that.
        problems: What is wrong with the parts that were left out.
    """

    is_diff: bool = True
    frame: str = ""
    frames: dict[str, Array] = field(default_factory=dict)
    joints: Mapping[str, float] = field(default_factory=dict)
    state: StateUpdate = field(default_factory=StateUpdate)
    matrix: CollisionMatrix | None = None
    padding: Mapping[str, float] = field(default_factory=dict)
    scale: Mapping[str, float] = field(default_factory=dict)
    objects: Sequence[ObjectUpdate] = ()
    octomap: SceneObject | None = None  # with no shape to remove it
    problems: list[str] = field(default_factory=list)


def read_scene(message: Any) -> SceneUpdate:
    """From a PlanningScene."""
    joints, octomap = message.robot_state.joint_state, message.world.octomap
    update = SceneUpdate(
        is_diff=message.is_diff,
        state=read_state(message.robot_state),
        padding={each.link_name: each.padding for each in message.link_padding},
        scale={each.link_name: each.scale for each in message.link_scale},
        objects=list(map(_read_object, message.world.collision_objects)),
    )
    if len(joints.name) == len(joints.position):
        update.joints = {name: at for name, at in zip(joints.name, joints.position, strict=True) if np.isfinite(at)}
    for each in message.fixed_frame_transforms:  # MoveIt writes these with the two frames the other way round
        with noting(update.problems, f"the frame {each.header.frame_id!r}"):
            update.frames[_frame(each.header)] = transform_matrix(each.transform)
            update.frame = each.child_frame_id.removeprefix("/")
    if not message.is_diff:
        update.matrix = CollisionMatrix()
    if len(message.allowed_collision_matrix.entry_names) or not message.is_diff:
        with noting(update.problems, "the allowed-collision matrix"):
            update.matrix = CollisionMatrix.of(message.allowed_collision_matrix)
    if octomap.octomap.id or not message.is_diff:
        update.octomap = _read_octomap(octomap)
    return update


def read_state(message: Any) -> StateUpdate:
    """From a RobotState. As in MoveIt, one that is no diff replaces the attached objects only if it names a joint."""
    attached = [
        _read_object(each.object, each.link_name, tuple(each.touch_links))
        for each in message.attached_collision_objects
    ]
    names_joints = len(message.joint_state.name) or len(message.multi_dof_joint_state.joint_names)
    return StateUpdate(attached=attached, replaces=bool(names_joints and not message.is_diff))


@contextmanager
def noting(problems: list[str], what: str) -> Iterator[None]:
    """Add a `WbikError` in the block to `problems`, and go on."""
    try:
        yield
    except WbikError as error:
        problems.append(f"{what}: {error}")


def _read_object(message: Any, link: str | None = None, touch_links: tuple[str, ...] = ()) -> ObjectUpdate:
    operation = message.operation[0] if isinstance(message.operation, bytes) else int(message.operation)
    name, frame, shapes, poses = message.id, _frame(message.header), list[Any](), list[Array]()
    try:
        for read, listed, placed in (
            (primitive_shape, message.primitives, message.primitive_poses),
            (mesh_shape, message.meshes, message.mesh_poses),
            (plane_shape, message.planes, message.plane_poses),
        ):
            poses += map(_pose, placed)
            if operation in (Operation.ADD, Operation.APPEND):
                if len(placed) > len(listed):
                    raise InputError("it has more poses than shapes")
                shapes += map(read, listed)
                poses += [np.eye(4)] * (len(listed) - len(placed))
        if len(message.subframe_names) != len(message.subframe_poses):
            raise InputError("its subframes must have one pose each")
        subframes = dict(zip(message.subframe_names, map(_pose, message.subframe_poses), strict=True))
        pose = _pose(message.pose)
    except WbikError as error:
        return ObjectUpdate(operation, SceneObject(name, frame, problem=str(error)), link)
    found = SceneObject(name, frame, pose, tuple(shapes), tuple(poses), subframes, touch_links=touch_links)
    return ObjectUpdate(operation, found, link)


def _read_octomap(message: Any) -> SceneObject:
    frame = _frame(message.header)
    if not len(message.octomap.data):
        return SceneObject(OCTOMAP, frame)
    try:
        return SceneObject(OCTOMAP, frame, _pose(message.origin), (octomap_shape(message.octomap),), (np.eye(4),))
    except WbikError as error:
        return SceneObject(OCTOMAP, frame, problem=str(error))


def _frame(header: Any) -> str:
    return str(header.frame_id.removeprefix("/"))


def _pose(message: Any) -> Array:
    """As MoveIt reads one: the quaternion is normalized, and one of zeros is no rotation."""
    quaternion = xyzw(message.orientation)
    return make_pose(xyz(message.position), quaternion if any(quaternion) else None)
