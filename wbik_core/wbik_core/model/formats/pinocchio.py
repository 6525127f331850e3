"""Read a Pinocchio model, of version 3 or 4."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError, ModelError
from wbik_core.extras import importing
from wbik_core.model.description import Description
from wbik_core.model.elements import Geometry, Joint, Keyframe, Link, Mimic, TriangleMesh, bound, unused_name
from wbik_core.transforms import inverse, make_pose, rotation_from_rpy

ROOT_JOINTS = {"JointModelFreeFlyer": "floating", "JointModelPlanar": "planar"}


def read_pinocchio(model: Any, collision_model: Any = None) -> Description:
    """Body and operational frames become links. Each joint's whole inertia goes to the first link that it moves."""
    with importing("pinocchio"):
        import pinocchio as pin

    if not isinstance(model, pin.Model) or not isinstance(collision_model, pin.GeometryModel | None):
        raise InputError("from_pinocchio takes a pinocchio.Model, and optionally a pinocchio.GeometryModel")
    base = ROOT_JOINTS.get(model.joints[1].shortname(), "fixed") if model.njoints > 1 else "fixed"
    root = int(base != "fixed")
    if root and (
        list(model.parents)[1:].count(0) > 1 or (base == "planar" and not model.jointPlacements[1].isIdentity())
    ):
        raise ModelError(
            f"joint {model.names[1]!r}: a {base} joint must carry the whole robot, a planar one at the origin"
        )
    kinds = (pin.FrameType.BODY, pin.FrameType.OP_FRAME, pin.FrameType.SENSOR)
    frames = {
        index: frame for index, frame in enumerate(model.frames) if frame.type in kinds and frame.parentJoint >= root
    }
    link_of, link_of_frame = _link_names(pin, model, frames, root)
    links = {name: Link(name) for name in [*link_of.values(), *link_of_frame.values()]}
    for index, name in link_of.items():
        inertia = model.inertias[index]
        links[name] = Link(name, inertia.mass, np.array(inertia.lever), np.array(inertia.inertia))
    for item in collision_model.geometryObjects if collision_model else ():
        if item.parentJoint >= root:
            # Placements are in the joint's frame, and a link that only has a frame may be elsewhere in it.
            name = link_of_frame.get(item.parentFrame, link_of[item.parentJoint])
            pose = (
                frames[item.parentFrame].placement.inverse() * item.placement
                if item.parentFrame in frames
                else item.placement
            )
            links[name] = replace(links[name], collisions=(*links[name].collisions, _geometry(item, pose.homogeneous)))
    joints = [_joint(pin, model, index, link_of) for index in range(root + 1, model.njoints)]
    joints += _fixed_joints(pin, model, frames, link_of, link_of_frame)
    keyframes = {each.key(): _keyframe(model, base, np.ravel(each.data())) for each in model.referenceConfigurations}
    return Description.of(model.name or "robot", links.values(), joints, keyframes=keyframes, base=base)


def _link_names(pin: Any, model: Any, frames: dict[int, Any], root: int) -> tuple[dict[int, str], dict[int, str]]:
    """The link of each joint, and of each frame. A joint with no body frame of its own gets a link named after it."""
    of_joint, of_frame = dict[int, str](), dict[int, str]()
    for index, frame in frames.items():
        of_frame[index] = unused_name(frame.name, of_frame.values())
        if frame.type == pin.FrameType.BODY and frame.placement.isIdentity():
            of_joint.setdefault(frame.parentJoint, of_frame[index])
    names = {
        index: of_joint.get(index) or unused_name(model.names[index], of_frame.values())
        for index in range(root, model.njoints)
    }
    return names, of_frame


def _joint(pin: Any, model: Any, index: int, link_of: dict[int, str]) -> Joint:
    name, joint, mimic = model.names[index], model.joints[index], None
    kind = joint.shortname().removeprefix("JointModel")
    if kind == "Mimic":
        leader = model.mimicked_joints[list(model.mimicking_joints).index(index)]
        mimic = Mimic(model.names[leader], joint.extract().scaling, joint.extract().offset)
    elif joint.nv != 1 or kind.startswith("H"):
        raise ModelError(f"joint {name!r}: a {kind} joint is not supported, only revolute and prismatic ones")
    data = joint.createData()
    joint.calc(data, pin.neutral(model))
    screw = np.ravel(data.S) / (mimic.multiplier if mimic else 1.0)
    slides = not screw[3:].any()
    kind = "prismatic" if slides else "continuous" if joint.nq == 2 or mimic else "revolute"
    ends = link_of[model.parents[index]], link_of[index]
    result = Joint(name, kind, *ends, model.jointPlacements[index].homogeneous, screw[:3] if slides else screw[3:])
    if mimic:
        return replace(result, mimic=mimic)
    fields = {key: float(np.ravel(getattr(model, key))[joint.idx_v]) for key in ("armature", "damping", "friction")}
    fields |= {
        key: bound(np.ravel(getattr(model, f"{key}Limit"))[joint.idx_v]) or math.inf for key in ("velocity", "effort")
    }
    if kind != "continuous":
        fields |= {
            key: bound(np.ravel(getattr(model, f"{key}PositionLimit"))[joint.idx_q]) for key in ("lower", "upper")
        }
    return replace(result, **fields)  # type: ignore[arg-type]


def _fixed_joints(
    pin: Any, model: Any, frames: dict[int, Any], link_of: dict[int, str], link_of_frame: dict[int, str]
) -> list[Joint]:
    """What attaches each frame to the frame that it was added under, or else to its joint's link."""
    joints, taken = [], set(model.names)
    for index, frame in frames.items():
        if (child := link_of_frame[index]) == link_of[frame.parentJoint]:
            continue
        above, name = frame.parentFrame, f"{child}_fixed"
        if above < index and model.frames[above].type == pin.FrameType.FIXED_JOINT:
            above, name = model.frames[above].parentFrame, model.frames[above].name
        parent, origin = link_of[frame.parentJoint], frame.placement.homogeneous
        if above < index and above in frames and frames[above].parentJoint == frame.parentJoint:
            parent, origin = link_of_frame[above], inverse(frames[above].placement.homogeneous) @ origin
        joints.append(Joint(unused_name(name, taken), "fixed", parent, child, origin))
        taken.add(joints[-1].name)
    return joints


def _geometry(item: Any, origin: Array) -> Geometry:
    shape = item.geometry
    kind = type(shape).__name__.lower()
    if kind == "box":
        return Geometry(kind, tuple((2 * shape.halfSide).tolist()), origin)
    if kind in ("sphere", "cylinder", "capsule"):
        return Geometry(kind, (shape.radius,) if kind == "sphere" else (shape.radius, 2 * shape.halfLength), origin)
    if not kind.startswith("bvhmodel"):
        raise ModelError(f"geometry {item.name!r}: a {type(shape).__name__} is not supported")
    faces = [(each[0], each[1], each[2]) for each in map(shape.tri_indices, range(shape.num_tris))]
    return Geometry("mesh", (1.0, 1.0, 1.0), origin, TriangleMesh(np.array(shape.vertices()), np.array(faces)))


def _keyframe(model: Any, base: str, q: Array) -> Keyframe:
    positions = {
        name: math.atan2(q[joint.idx_q + 1], q[joint.idx_q]) if joint.nq == 2 else float(q[joint.idx_q])
        for name, joint in list(zip(model.names, model.joints, strict=True))[1:]
        if joint.nv == 1
    }
    pose = None
    if base == "floating":
        pose = model.jointPlacements[1].homogeneous @ make_pose(q[:3], q[3:7])
    elif base == "planar":
        pose = make_pose((q[0], q[1], 0))
        pose[:3, :3] = rotation_from_rpy(0, 0, math.atan2(q[3], q[2]))
    return Keyframe(positions, pose)
