"""Write a URDF for a robot that was read from another format."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from lxml import etree
from lxml.builder import E

from wbik_core.arrays import Array
from wbik_core.model.elements import UNBOUNDED, Geometry, Joint, Link, LoopClosure, TriangleMesh
from wbik_core.model.xml import Element
from wbik_core.transforms import rotation_from_rpy


def write_urdf(name: str, links: Iterable[Link], joints: Iterable[Joint], closures: Iterable[LoopClosure]) -> str:
    """URDF 1.0, which every ROS tool reads. A capsule becomes a cylinder and two spheres."""
    robot = E.robot(*map(_link, links), *map(_joint, joints), *map(_loop_closure, closures), name=name)
    return str(etree.tostring(robot, encoding="unicode", pretty_print=True))


def _element(tag: str, **numbers: Any) -> Element:
    """An element whose attributes are numbers or vectors."""
    finite = {key: np.clip(np.ravel(value), -UNBOUNDED, UNBOUNDED).tolist() for key, value in numbers.items()}
    return E(tag, {key: " ".join(map(repr, values)) for key, values in finite.items()})


def _origin(pose: Array) -> Element:
    # Roll and pitch are taken after the yaw is removed, which stays exact at a pitch of 90 degrees.
    yaw = math.atan2(pose[1, 0], pose[0, 0])
    rest = rotation_from_rpy(0, 0, -yaw) @ pose[:3, :3]
    roll, pitch = math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0])
    return _element("origin", xyz=pose[:3, 3], rpy=(roll, pitch, yaw))


def _link(link: Link) -> Element:
    element = E.link(name=link.name)
    if link.mass:
        tensor = {f"i{'xyz'[i]}{'xyz'[j]}": link.inertia[i, j] for i in range(3) for j in range(i, 3)}
        mass, center = _element("mass", value=link.mass), _element("origin", xyz=link.center)
        element.append(E.inertial(center, mass, _element("inertia", **tensor)))
    for tag, shapes in (("visual", link.visuals), ("collision", link.collisions)):
        for shape in shapes:
            for pose, geometry in _geometry(shape):
                element.append(entry := E(tag, _origin(pose), E.geometry(geometry)))
                if shape.color and tag == "visual":
                    name = "rgba_" + "_".join(f"{part:.3f}" for part in shape.color)
                    entry.append(E.material(_element("color", rgba=shape.color), name=name))
    return element


def _geometry(shape: Geometry) -> list[tuple[Array, Element]]:
    if shape.kind == "mesh":
        mesh = _element("mesh", scale=shape.size)
        mesh.set("filename", f"file://{shape.mesh.file()}" if isinstance(shape.mesh, TriangleMesh) else shape.mesh)
        return [(shape.origin, mesh)]
    if shape.kind in ("box", "sphere"):
        return [(shape.origin, _element(shape.kind, **{"size" if shape.kind == "box" else "radius": shape.size}))]
    radius, length = shape.size
    parts = [(shape.origin, _element("cylinder", radius=radius, length=length))]
    for end in (-length / 2, length / 2) if shape.kind == "capsule" else ():
        pose = shape.origin.copy()
        pose[:3, 3] += end * pose[:3, 2]
        parts.append((pose, _element("sphere", radius=radius)))
    return parts


def _joint(joint: Joint) -> Element:
    element = E.joint(
        E.parent(link=joint.parent), E.child(link=joint.child), _origin(joint.origin), name=joint.name, type=joint.type
    )
    if joint.type != "fixed":
        span = {} if joint.type == "continuous" else {"lower": joint.lower, "upper": joint.upper}
        element.append(_element("axis", xyz=joint.axis))
        element.append(_element("limit", velocity=joint.velocity, effort=joint.effort, **span))
        element.append(_element("dynamics", damping=joint.damping, friction=joint.friction))
    if joint.mimic:
        element.append(mimic := _element("mimic", multiplier=joint.mimic.multiplier, offset=joint.mimic.offset))
        mimic.set("joint", joint.mimic.leader)
    return element


def _loop_closure(closure: LoopClosure) -> Element:
    other = E.other_frame(_origin(closure.other_offset), {"link": closure.other_link} if closure.other_link else {})
    return E.loop_closure(
        E.frame(_origin(closure.offset), link=closure.link), other, name=closure.name, type=closure.kind
    )
