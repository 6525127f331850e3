"""Read an SRDF's groups, named states and disabled collision pairs."""

from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element

from wbik_core.errors import ModelError
from wbik_core.model.urdf import Description, Joint
from wbik_core.model.xml import attribute, lower_case, number, parse_robot

_TAGS = ("group", "chain", "joint", "link", "group_state", "virtual_joint", "disable_collisions")
_ATTRIBUTES = ("name", "group", "base_link", "tip_link", "value", "link1", "link2")


class Group(NamedTuple):
    """An SRDF group."""

    joints: tuple[str, ...]  # movable and mimicking no other, in the URDF's order
    root: str  # the deepest link that all of the group hangs from
    tips: tuple[str, ...]  # the ends of its chains, or else its outermost links


@dataclass
class Semantics:
    groups: dict[str, Group] = field(default_factory=dict)
    states: dict[str, dict[str, float]] = field(default_factory=dict)
    disabled_pairs: set[frozenset[str]] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def parse_srdf(text: str | bytes, urdf: Description) -> Semantics:
    """Names that the URDF lacks are left out with a warning, as one SRDF often serves several variants."""
    robot = parse_robot(text, "SRDF")
    result = Semantics(warnings=lower_case(robot, _TAGS, _ATTRIBUTES))
    reader = _Reader(robot, urdf)
    for name in reader.elements:
        result.groups[name] = reader.group(name)
    for element in robot.findall("group_state"):
        name, group = attribute(element, "name", "SRDF"), element.get("group", "").strip()
        positions = reader.state(element, f"SRDF state {name!r}")
        result.states[f"{group}/{name}"] = positions
        result.states[name] = result.states.get(name, {}) | positions
    for element in robot.findall("disable_collisions"):
        result.disabled_pairs.add(frozenset(attribute(element, key, "SRDF") for key in ("link1", "link2")))
    if reader.missing:
        result.warnings.append(f"the SRDF names what the URDF lacks: {', '.join(sorted(reader.missing))}")
    return result


class _Reader:
    def __init__(self, robot: Element, urdf: Description) -> None:
        self.urdf = urdf
        self.elements = {attribute(element, "name", "SRDF"): element for element in robot.findall("group")}
        self.virtual = {element.get("name") for element in robot.findall("virtual_joint")}
        self.above = {joint.child: joint for joint in urdf.joints.values()}
        self.missing: set[str] = set()
        self.members: dict[str, set[str]] = {}

    def group(self, name: str) -> Group:
        links = self._links(name, ())
        carriers = [joint for joint in self.urdf.joints.values() if joint.child in links]
        inside = {link for outer in links for link in self._ancestry(outer)[1:]}
        shared = [self._ancestry(joint.parent) for joint in carriers] or [[self.urdf.root]]
        root = next(link for link in shared[0] if all(link in ancestry for ancestry in shared))
        tips = tuple(link for link in self.urdf.links if link in links - inside)
        return Group(tuple(joint.name for joint in carriers if _is_free(joint)), root, tips)

    def state(self, element: Element, owner: str) -> dict[str, float]:
        positions = {}
        for entry in element.findall("joint"):
            joint = self._joint(attribute(entry, "name", owner))
            if joint and _is_free(joint):
                positions[joint.name] = number(entry, "value", f"{owner}, joint {joint.name!r}")
        return positions

    def _links(self, name: str, within: tuple[str, ...]) -> set[str]:
        """A group's links; each stands for the joint above it too."""
        owner = f"SRDF group {name!r}"
        if name in within:
            raise ModelError(f"{owner} contains itself")
        if name in self.members:
            return self.members[name]
        links: set[str] = set()
        for entry in self.elements[name]:
            if entry.tag == "chain":
                links |= self._chain(attribute(entry, "base_link", owner), attribute(entry, "tip_link", owner))
            elif entry.tag == "joint" and (joint := self._joint(attribute(entry, "name", owner))):
                links.add(joint.child)
            elif entry.tag == "link" and self._has_link(link := attribute(entry, "name", owner)):
                links.add(link)
            elif entry.tag == "group" and (subgroup := attribute(entry, "name", owner)) in self.elements:
                links |= self._links(subgroup, (*within, name))
            elif entry.tag == "group":
                self.missing.add(f"group {subgroup}")
        self.members[name] = links
        return links

    def _chain(self, base: str, tip: str) -> set[str]:
        if not (self._has_link(base) and self._has_link(tip)):
            return set()
        return set(self._ancestry(base)) ^ set(self._ancestry(tip))

    def _ancestry(self, link: str) -> list[str]:
        """The link, its parent, and so on up to the root."""
        links = [link]
        while links[-1] in self.above:
            links.append(self.above[links[-1]].parent)
        return links

    def _has_link(self, name: str) -> bool:
        if name not in self.urdf.links:
            self.missing.add(name)
        return name in self.urdf.links

    def _joint(self, name: str) -> Joint | None:
        if name not in self.urdf.joints and name not in self.virtual:
            self.missing.add(name)
        return self.urdf.joints.get(name)


def _is_free(joint: Joint) -> bool:
    return joint.type != "fixed" and joint.mimic is None
