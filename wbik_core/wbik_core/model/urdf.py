"""Read a URDF's links and joints and check that they form a tree.

Only what kinematics and collision need is read, so a flaw in a material, a transmission or a
simulator's tag does not stop a robot from loading.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import ModelError, suggestion
from wbik_core.model.xml import attribute, child, lower_case, number, numbers, parse_robot
from wbik_core.transforms import rotation_from_rpy

MAX_LINKS = 5000
JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar")
_TAGS = (
    *("link", "inertial", "mass", "collision", "visual", "geometry", "box", "sphere", "cylinder", "capsule", "mesh"),
    *("joint", "origin", "parent", "child", "axis", "limit", "safety_controller", "mimic"),
)
_ATTRIBUTES = (
    *("name", "type", "link", "joint", "xyz", "rpy", "value", "size", "radius", "length", "filename", "scale"),
    *("lower", "upper", "velocity", "soft_lower_limit", "soft_upper_limit", "multiplier", "offset"),
)


class Mimic(NamedTuple):
    """position = multiplier * the leader's position + offset."""

    leader: str
    multiplier: float
    offset: float


@dataclass
class Joint:
    name: str
    type: str
    parent: str
    child: str
    origin: Array
    axis: Array = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))
    lower: float = -math.inf
    upper: float = math.inf
    soft_lower: float = -math.inf
    soft_upper: float = math.inf
    velocity: float = math.inf
    mimic: Mimic | None = None


@dataclass
class Link:
    name: str
    mass: float
    center: Array
    element: Element


@dataclass
class Description:
    """A checked URDF. `joints` is in the file's order; `descending` has each joint after its parent."""

    name: str
    root: str
    links: dict[str, Link]
    joints: dict[str, Joint]
    descending: list[Joint]
    warnings: list[str]
    text: str


def parse_urdf(text: str | bytes) -> Description:
    robot = parse_robot(text, "URDF")
    for element in robot.iter():
        if "xacro" in element.tag:
            raise ModelError(f"<xacro:{element.tag.rpartition('}')[2]}> is not expanded; load it from a .xacro file")
    warnings = lower_case(robot, _TAGS, _ATTRIBUTES)
    if len(robot.findall("link")) > MAX_LINKS:
        raise ModelError(f"<robot> has more than {MAX_LINKS} links")
    links: dict[str, Link] = {}
    joints: dict[str, Joint] = {}
    for element in robot:
        if element.tag in ("link", "joint"):
            name = attribute(element, "name", "<robot>")
            if name in (links if element.tag == "link" else joints):
                raise ModelError(f"{element.tag} {name!r} is defined twice")
            if element.tag == "link":
                links[name] = _link(name, element)
            else:
                joints[name] = _joint(name, element, warnings)
    root, descending = _tree(links, joints)
    _fix_base_joints(descending, root, warnings)
    _resolve_mimics(joints, warnings)
    return Description(
        robot.get("name", "robot"), root, links, joints, descending, warnings, tostring(robot, "unicode")
    )


def origin_of(element: Element, owner: str) -> Array:
    """The 4x4 pose in an element's optional <origin>."""
    pose = np.eye(4)
    origin = element.find("origin")
    if origin is not None:
        pose[:3, 3] = numbers(origin, "xyz", owner, 3, "0 0 0")
        pose[:3, :3] = rotation_from_rpy(*numbers(origin, "rpy", owner, 3, "0 0 0"))
    return pose


def _link(name: str, element: Element) -> Link:
    owner = f"link {name!r}"
    inertial = element.find("inertial")
    if inertial is None:
        return Link(name, 0.0, np.zeros(3), element)
    mass = number(child(inertial, "mass", owner), "value", owner)
    if mass < 0:
        raise ModelError(f"{owner}: <mass> is negative")
    return Link(name, mass, origin_of(inertial, owner)[:3, 3], element)


def _joint(name: str, element: Element, warnings: list[str]) -> Joint:
    owner = f"joint {name!r}"
    kind = attribute(element, "type", owner).lower()
    if kind not in JOINT_TYPES:
        raise ModelError(f"{owner}: unknown type {kind!r}{suggestion(kind, JOINT_TYPES)}")
    parent, below = (attribute(child(element, tag, owner), "link", owner) for tag in ("parent", "child"))
    joint = Joint(name, kind, parent, below, origin_of(element, owner))
    if kind in ("fixed", "floating", "planar"):
        return joint
    axis = element.find("axis")
    direction = np.array([1.0, 0.0, 0.0] if axis is None else numbers(axis, "xyz", owner, 3, "1 0 0"))
    if np.linalg.norm(direction) < 1e-9:
        raise ModelError(f"{owner}: <axis> is zero")
    joint.axis = direction / np.linalg.norm(direction)
    if (mimic := element.find("mimic")) is not None:
        multiplier, offset = number(mimic, "multiplier", owner, "1"), number(mimic, "offset", owner, "0")
        joint.mimic = Mimic(attribute(mimic, "joint", owner), multiplier, offset)
    _read_limits(joint, element, owner, warnings)
    return joint


def _read_limits(joint: Joint, element: Element, owner: str, warnings: list[str]) -> None:
    limit = element.find("limit") if joint.type == "continuous" else child(element, "limit", owner)
    if limit is None:
        return
    # CAD exporters write 0 for a speed that nobody filled in.
    joint.velocity = abs(number(limit, "velocity", owner, "0")) or math.inf
    if joint.velocity == math.inf and joint.mimic is None:
        warnings.append(f"{owner} has no velocity limit")
    if joint.type == "continuous":
        return
    joint.lower, joint.upper = number(limit, "lower", owner, "0"), number(limit, "upper", owner, "0")
    if joint.lower > joint.upper:
        raise ModelError(f"{owner}: <limit> has lower {joint.lower} above upper {joint.upper}")
    if joint.lower == joint.upper and joint.mimic is None:
        warnings.append(f"{owner} cannot move: its lower and upper limits are both {joint.lower}")
    if (safety := element.find("safety_controller")) is not None:
        joint.soft_lower = number(safety, "soft_lower_limit", owner, repr(joint.lower))
        joint.soft_upper = number(safety, "soft_upper_limit", owner, repr(joint.upper))


def _tree(links: dict[str, Link], joints: dict[str, Joint]) -> tuple[str, list[Joint]]:
    """The root link, and the joints in depth-first order."""
    if not links:
        raise ModelError("<robot> has no <link>")
    above: dict[str, str] = {}
    below: dict[str, list[Joint]] = {name: [] for name in links}
    for joint in joints.values():
        for name in (joint.parent, joint.child):
            if name not in links:
                raise ModelError(f"joint {joint.name!r}: there is no link {name!r}{suggestion(name, links)}")
        if above.setdefault(joint.child, joint.name) != joint.name:
            raise ModelError(f"link {joint.child!r} is the child of both {above[joint.child]!r} and {joint.name!r}")
        below[joint.parent].append(joint)
    roots = [name for name in links if name not in above]
    if len(roots) > 1:
        raise ModelError(f"links {roots[0]!r} and {roots[1]!r} both have no parent joint; a URDF has one root")
    descending, pending = [], [joint for root in roots for joint in reversed(below[root])]
    while pending:
        descending.append(pending.pop())
        pending += reversed(below[descending[-1].child])
    if len(descending) < len(joints):
        reached = {joint.name for joint in descending}
        raise ModelError(f"joint {next(name for name in joints if name not in reached)!r} hangs on a loop of links")
    return roots[0], descending


def _fix_base_joints(descending: list[Joint], root: str, warnings: list[str]) -> None:
    """Treat a floating or planar joint at the root as fixed, since `base=` alone decides the base."""
    for joint in descending:
        if joint.type in ("floating", "planar"):
            if joint.parent != root:
                raise ModelError(f"joint {joint.name!r}: a {joint.type} joint is supported only at the root link")
            warnings.append(f"joint {joint.name!r} is taken as fixed; base={joint.type!r} frees the root link")
            joint.type = "fixed"


def _resolve_mimics(joints: dict[str, Joint], warnings: list[str]) -> None:
    """Make every mimic joint follow a joint that mimics no other."""
    followers = [joint for joint in joints.values() if joint.mimic]
    for joint in followers:
        _find_leader(joint, joints, warnings)
    for joint in followers:
        seen = {joint.name}
        while joint.mimic and (above := joints[joint.mimic.leader].mimic):
            leader, multiplier, offset = joint.mimic
            if leader in seen:
                raise ModelError(f"joint {joint.name!r}: <mimic> leads round in a circle")
            seen.add(leader)
            joint.mimic = Mimic(above.leader, multiplier * above.multiplier, multiplier * above.offset + offset)


def _find_leader(joint: Joint, joints: dict[str, Joint], warnings: list[str]) -> None:
    assert joint.mimic
    leader = joint.mimic.leader
    if leader not in joints:
        # A macro that prefixes its joints' names often forgets the one inside <mimic>.
        prefixed = [name for end in range(1, len(joint.name)) if (name := joint.name[:end] + leader) in joints]
        if len(prefixed) != 1:
            raise ModelError(f"joint {joint.name!r}: <mimic> names no joint: {leader!r}{suggestion(leader, joints)}")
        warnings.append(f"joint {joint.name!r} mimics {leader!r}, which is taken to mean {prefixed[0]!r}")
        joint.mimic = joint.mimic._replace(leader=prefixed[0])
    if joints[joint.mimic.leader].type == "fixed":
        raise ModelError(f"joint {joint.name!r}: <mimic> names the fixed joint {leader!r}")
