"""Read a URDF, versions 1.0 to 1.2.

urdf_parser_py reads the links, joints and materials. It is given nothing else, so that a flaw in a transmission or in a
simulator's tag does not stop a robot from loading. What it lacks is read here: `quat_xyzw`, capsules, acceleration and
jerk limits, and wbik's own <loop_closure>.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from lxml import etree
from urdf_parser_py import urdf
from urdf_parser_py.xml_reflection import core as reflection

from wbik_core.arrays import Array
from wbik_core.errors import ModelError, suggestion
from wbik_core.model.description import MAX_LINKS, Description
from wbik_core.model.elements import Geometry, Joint, Link, LoopClosure, Mimic, bound
from wbik_core.model.xml import COLON, Element, attribute, child, lower_case, number, numbers, parse_robot, to_text
from wbik_core.transforms import make_pose, rotation_from_rpy

JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar")
_SHAPES = {
    "box": urdf.Box,
    "sphere": urdf.Sphere,
    "cylinder": urdf.Cylinder,
    "capsule": urdf.Cylinder,
    "mesh": urdf.Mesh,
}
_TAGS = (
    *("link", "inertial", "mass", "inertia", "collision", "visual", "geometry", *_SHAPES),
    *("joint", "origin", "parent", "child", "axis", "limit", "safety_controller", "mimic"),
)
_ATTRIBUTES = (
    *("name", "type", "link", "joint", "xyz", "rpy", "quat_xyzw", "value", "size", "radius", "length", "filename"),
    *("scale", "lower", "upper", "velocity", "acceleration", "deceleration", "jerk", "effort"),
    *("soft_lower_limit", "soft_upper_limit", "multiplier", "offset", *urdf.Inertia.KEYS),
)
# Attributes that urdf_parser_py requires and that files leave out.
_DEFAULTS = {"limit": {"velocity": "0"}, "axis": {"xyz": "1 0 0"}, "material": {"name": ""}}
# Attributes that kinematics does not need, so that an unreadable one counts as absent.
_INESSENTIAL = ("effort", "k_velocity", "k_position", "damping", "friction")


def read_urdf(text: str | bytes) -> Description:
    robot = parse_robot(text, "URDF")
    prefix = f"xacro{COLON}"
    macros = sorted(
        {f"<xacro:{each.tag.removeprefix(prefix)}>" for each in robot.iter() if each.tag.startswith(prefix)}
    )
    warnings = lower_case(robot, _TAGS, _ATTRIBUTES)
    if macros:
        warnings.append(f"xacro tags that were not expanded are ignored: {', '.join(macros)}")
    try:
        return _description(robot, warnings)
    except ModelError as error:
        if macros:
            raise ModelError(f"{error}; {macros[0]} is not expanded, so load it from a .xacro file") from error
        raise


def _description(robot: Element, warnings: list[str]) -> Description:
    if len(robot.findall("link")) > MAX_LINKS:
        raise ModelError(f"<robot> has more than {MAX_LINKS} links")
    if robot.get("version", "1.0").strip() == "1.0":
        newer = {"origin": ("quat_xyzw",), "limit": ("acceleration", "deceleration", "jerk")}
        used = [key for tag, keys in newer.items() for key in keys if robot.find(f".//{tag}[@{key}]") is not None]
        warnings += [f'{key} is read, but other ROS tools ignore it without <robot version="1.2">' for key in used]
    colors = {each.get("name"): color for each in robot.findall("material") if (color := _color(each))}
    links = [_link(element, colors, warnings) for element in robot.findall("link")]
    joints = [_joint(element, warnings) for element in robot.findall("joint")]
    names, children = {joint.name for joint in joints}, {joint.child for joint in joints}
    joints = [_with_known_leader(_base_as_fixed(joint, children, warnings), names, warnings) for joint in joints]
    return Description.of(
        robot.get("name", "robot"),
        links,
        joints,
        loop_closures=tuple(map(_loop_closure, robot.findall("loop_closure"))),
        warnings=tuple(warnings),
        source_urdf=to_text(robot),
    )


def _parse(kind: Any, element: Element, owner: str, *only: str) -> Any:
    """An element as urdf_parser_py's class `kind`. `only` limits the child elements that are read."""
    return kind.from_xml(_checked(reflection.get_type(kind), element, owner, only), reflection.Path(element.tag))


def _checked(value_type: Any, element: Element, owner: str, only: tuple[str, ...] = ()) -> Element:
    """A copy of an element with only what urdf_parser_py knows, since it prints a warning for all else.

    It also takes "nan" for a number and names no element in some errors, so values are checked on the way.
    """
    result = etree.Element(element.tag, _DEFAULTS.get(element.tag, {}))
    if isinstance(value_type, reflection.SimpleElementType):
        attributes, children = [reflection.Attribute(value_type.attribute, str)], []
        attributes[0].value_type = value_type.value_type
    else:
        attributes, children = value_type.type.XML_REFL.attributes, value_type.type.XML_REFL.scalars
    for each in attributes:
        name = each.xml_var
        if name in _INESSENTIAL:
            result.set(name, "0")
            with suppress(ModelError):
                result.set(name, repr(number(element, name, owner)))
        elif element.get(name, "").strip() or (each.required and name not in result.attrib):
            result.set(name, attribute(element, name, owner))
            if getattr(each.value_type, "type", float) is float:
                numbers(result, name, owner, int(getattr(each.value_type, "count", 1)))
    for each in children:
        if (not only or each.xml_var in only) and (each.required or element.find(each.xml_var) is not None):
            result.append(_checked(each.value_type, child(element, each.xml_var, owner), owner))
    return result


def _origin(element: Element, owner: str) -> Array:
    """The 4x4 pose in an element's optional <origin>."""
    if (origin := element.find("origin")) is None:
        return np.eye(4)
    parsed, pose = _parse(urdf.Pose, origin, owner), np.eye(4)
    if "quat_xyzw" not in origin.attrib:
        pose[:3, :3] = rotation_from_rpy(*parsed.rpy)
    elif "rpy" in origin.attrib:
        raise ModelError(f"{owner}: <origin> has both rpy and quat_xyzw")
    elif math.hypot(*(quaternion := numbers(origin, "quat_xyzw", owner, 4))) < 1e-6:
        raise ModelError(f"{owner}: <origin quat_xyzw> is zero")
    else:
        pose = make_pose(quaternion=quaternion)
    pose[:3, 3] = parsed.xyz
    return pose


def _link(element: Element, colors: dict[str, tuple[float, ...]], warnings: list[str]) -> Link:
    name = attribute(element, "name", "<robot>")
    owner, shapes, errors = f"link {name!r}", dict[str, Any](), {}
    for tag in ("collision", "visual"):
        try:
            shapes[f"{tag}s"] = tuple(shape for each in element.findall(tag) for shape in _shapes(each, colors, owner))
        except ModelError as error:
            errors[tag] = str(error)
    return Link(name, geometry_errors=errors, **shapes, **_inertial(element.find("inertial"), owner, warnings))


def _inertial(element: Element | None, owner: str, warnings: list[str]) -> dict[str, Any]:
    """The fields of a `Link` that come from <inertial>."""
    if element is None:
        return {}
    if element.find("mass") is None:
        warnings.append(f"{owner}: <inertial> has no <mass>, so it has none")
        return {}
    mass, origin, tensor = _parse(urdf.Inertial, element, owner, "mass").mass, _origin(element, owner), np.zeros((3, 3))
    if mass < 0:
        raise ModelError(f"{owner}: <mass> is negative")
    try:
        tensor = np.array(_parse(urdf.Inertia, child(element, "inertia", owner), owner).to_matrix())
    except ModelError as error:
        warnings += [f"{error}, so it counts as a point mass"] * (element.find("inertia") is not None)
    return {"mass": mass, "center": origin[:3, 3], "inertia": origin[:3, :3] @ tensor @ origin[:3, :3].T}


def _shapes(element: Element, colors: dict[str, tuple[float, ...]], owner: str) -> list[Geometry]:
    """What a <collision> or <visual> holds."""
    material, shapes = element.find("material"), []
    color = None if material is None else _color(material) or colors.get(material.get("name"))
    for each in child(element, "geometry", owner):
        if each.tag not in _SHAPES:
            raise ModelError(f"{owner}: unknown geometry <{each.tag.replace(COLON, ':')}>")
        shape = _parse(_SHAPES[each.tag], each, owner)
        if each.tag == "mesh":
            shapes.append(
                Geometry("mesh", tuple(shape.scale or (1.0,) * 3), _origin(element, owner), shape.filename, color)
            )
        else:
            size = shape.size if each.tag == "box" else [getattr(shape, key) for key in shape.XML_REFL.vars]
            shapes.append(Geometry(each.tag, tuple(map(abs, size)), _origin(element, owner), None, color))
    return shapes


def _color(material: Element) -> tuple[float, ...] | None:
    with suppress(ModelError):  # a bad colour is no reason to refuse a robot
        if color := _parse(urdf.LinkMaterial, material, "a material", "color").color:
            return tuple(np.clip(color.rgba, 0, 1).tolist())
    return None


def _joint(element: Element, warnings: list[str]) -> Joint:
    name = attribute(element, "name", "<robot>")
    owner = f"joint {name!r}"
    kind = attribute(element, "type", owner).lower()
    if kind not in JOINT_TYPES:
        raise ModelError(f"{owner}: unknown type {kind!r}{suggestion(kind, JOINT_TYPES)}")
    element = etree.fromstring(etree.tostring(element, with_tail=False))
    element.set("type", kind)
    tags = ["parent", "child"]
    if moves := kind in ("revolute", "continuous", "prismatic"):
        tags += ["axis", "limit", "mimic", "dynamics"]
    if kind == "continuous":
        etree.strip_attributes(element, "lower", "upper")
    parsed = _parse(urdf.Joint, element, owner, *tags)
    joint = Joint(name, kind, parsed.parent, parsed.child, _origin(element, owner))
    if not moves:
        return joint
    axis = np.array(parsed.axis or [1.0, 0.0, 0.0])
    if np.linalg.norm(axis) < 1e-9:
        raise ModelError(f"{owner}: <axis> is zero")
    fields = {"axis": axis / np.linalg.norm(axis)} | _limits(parsed, element, owner, warnings)
    if mimic := parsed.mimic:
        fields["mimic"] = Mimic(mimic.joint, 1.0 if mimic.multiplier is None else mimic.multiplier, mimic.offset or 0.0)
    if parsed.dynamics:
        fields |= {"damping": parsed.dynamics.damping, "friction": parsed.dynamics.friction}
    return replace(joint, **fields)


def _limits(joint: Any, element: Element, owner: str, warnings: list[str]) -> dict[str, Any]:
    """The fields of a `Joint` that come from <limit> and <safety_controller>."""
    if joint.type == "continuous" and not joint.limit:
        return {}
    limit, parsed = child(element, "limit", owner), joint.limit
    rates = {key: number(limit, key, owner, "0") for key in ("acceleration", "deceleration", "jerk")}
    rates |= {"velocity": parsed.velocity, "effort": parsed.effort}
    # CAD exporters write 0 for "not given".
    fields: dict[str, Any] = {key: bound(abs(rate)) or math.inf for key, rate in rates.items()}
    fields["acceleration"] = min(fields["acceleration"], fields.pop("deceleration"))
    if fields["velocity"] == math.inf and not joint.mimic:
        warnings.append(f"{owner} has no velocity limit")
    if joint.type == "continuous":
        return fields
    lower, upper = fields["lower"], fields["upper"] = bound(parsed.lower), bound(parsed.upper)
    if lower > upper:
        raise ModelError(f"{owner}: <limit> has lower {lower} above upper {upper}")
    if lower == upper and not joint.mimic:
        warnings.append(f"{owner} cannot move: its lower and upper limits are both {lower}")
    if (safety := element.find("safety_controller")) is not None:
        soft = _parse(urdf.SafetyController, safety, owner)
        given = [side for side in ("soft_lower", "soft_upper") if safety.get(f"{side}_limit", "").strip()]
        fields |= {side: getattr(soft, f"{side}_limit") for side in given}
        fields["safety_range"] = fields.get("soft_lower", 0.0), fields.get("soft_upper", 0.0)
    return fields


def _base_as_fixed(joint: Joint, children: set[str], warnings: list[str]) -> Joint:
    """A floating or planar joint at the root as a fixed one, since `base=` alone decides the base."""
    if joint.type not in ("floating", "planar"):
        return joint
    if joint.parent in children:
        raise ModelError(f"joint {joint.name!r}: a {joint.type} joint is supported only at the root link")
    warnings.append(f"joint {joint.name!r} is taken as fixed; base={joint.type!r} frees the root link")
    return replace(joint, type="fixed")


def _with_known_leader(joint: Joint, names: set[str], warnings: list[str]) -> Joint:
    """Repair a <mimic> in which a macro forgot the prefix that it gives its joints' names."""
    if joint.mimic is None or (leader := joint.mimic.leader) in names:
        return joint
    prefixed = [name for end in range(1, len(joint.name)) if (name := joint.name[:end] + leader) in names]
    if len(prefixed) != 1:
        return joint
    warnings.append(f"joint {joint.name!r} mimics {leader!r}, which is taken to mean {prefixed[0]!r}")
    return replace(joint, mimic=joint.mimic._replace(leader=prefixed[0]))


def _loop_closure(element: Element) -> LoopClosure:
    name = attribute(element, "name", "<robot>")
    owner = f"loop closure {name!r}"
    frame, other = child(element, "frame", owner), child(element, "other_frame", owner)
    link, kind = attribute(frame, "link", owner), attribute(element, "type", owner)
    return LoopClosure(name, link, _origin(frame, owner), other.get("link") or None, _origin(other, owner), kind)
