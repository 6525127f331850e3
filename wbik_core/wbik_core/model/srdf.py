"""Read an SRDF's groups, named states and collision pairs, as MoveIt does."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wbik_core.errors import ModelError
from wbik_core.model.description import Description
from wbik_core.model.elements import Joint
from wbik_core.model.frozen import FrozenRecord
from wbik_core.model.xml import Element, lower_case, number, parse_robot

_TAGS = (
    *("group", "chain", "joint", "link", "group_state", "virtual_joint"),
    *("disable_collisions", "enable_collisions", "disable_default_collisions"),
)
_ATTRIBUTES = ("name", "group", "base_link", "tip_link", "value", "link", "link1", "link2")


class Group(NamedTuple):
    """An SRDF group."""

    joints: tuple[str, ...]  # movable and mimicking no other, in the model's order
    root: str  # the deepest link that all of the group hangs from
    tips: tuple[str, ...]  # the ends of its chains, or else its outermost links


@dataclass(frozen=True)
class Semantics(FrozenRecord):
    """What an SRDF adds to a description."""

    groups: dict[str, Group] = field(default_factory=dict)
    states: dict[str, dict[str, float]] = field(default_factory=dict)  # by "name" and by "group/name"
    disabled_pairs: frozenset[frozenset[str]] = frozenset()
    enabled_pairs: frozenset[frozenset[str]] = frozenset()
    warnings: tuple[str, ...] = ()


def parse_srdf(text: str | bytes, description: Description) -> Semantics:
    """Incomplete entries, and names that the model lacks, are left out with a warning.

    One SRDF often serves several variants of a robot.
    """
    reader = _SrdfReader(parse_robot(text, "SRDF"), description)
    groups, states = reader.groups(), reader.states()
    # In MoveIt's order: a link's default, then enabled pairs, and last disabled pairs.
    defaults = [link for _, link in reader.entries(reader.robot, "disable_default_collisions", "link")]
    by_default = {frozenset((a, b)) for a in filter(reader.has_link, defaults) for b in description.links if a != b}
    enabled, disabled = reader.pairs("enable_collisions"), reader.pairs("disable_collisions")
    if reader.missing:
        reader.warnings.append(f"the SRDF names what the model lacks: {', '.join(sorted(reader.missing))}")
    return Semantics(groups, states, disabled | (by_default - enabled), enabled - disabled, tuple(reader.warnings))


class _SrdfReader:
    def __init__(self, robot: Element, description: Description) -> None:
        self.robot, self.description = robot, description
        self.warnings = lower_case(robot, _TAGS, _ATTRIBUTES)
        self.elements: dict[str, Element] = {}
        for element, name in self.entries(robot, "group", "name"):
            if self.elements.setdefault(name, element) is not element:
                self.warnings.append(f"SRDF group {name!r} is defined twice; the first one is used")
        self.virtual = {name for _, name in self.entries(robot, "virtual_joint", "name")}
        self.above = {joint.child: joint for joint in description.joints.values()}
        self.missing: set[str] = set()
        self.members: dict[str, set[str]] = {}

    def entries(self, parent: Element, tag: str, *keys: str) -> Iterator[tuple]:
        """Each child element with this tag, followed by the values of its attributes `keys`."""
        for element in parent.findall(tag):
            values = [element.get(key, "").strip() for key in keys]
            if all(values):
                yield element, *values
            else:
                key = keys[values.index("")]
                self.warnings.append(f"SRDF line {element.sourceline}: <{tag}> has no {key!r}, so it is ignored")

    def groups(self) -> dict[str, Group]:
        groups = {}
        for name in self.elements:
            try:
                groups[name] = self._group(self._links(name, ()))
            except ModelError as error:
                self.warnings.append(f"SRDF group {name!r} is ignored: {error}")
        return groups

    def states(self) -> dict[str, dict[str, float]]:
        states: dict[str, dict[str, float]] = {}
        for element, name in self.entries(self.robot, "group_state", "name"):
            positions = states[f"{element.get('group', '').strip()}/{name}"] = {}
            for entry, joint_name, _ in self.entries(element, "joint", "name", "value"):
                if (joint := self._joint(joint_name)) and _is_independent(joint):
                    positions[joint.name] = number(entry, "value", f"SRDF state {name!r}, joint {joint.name!r}")
            states[name] = states.get(name, {}) | positions
        return states

    def pairs(self, tag: str) -> frozenset[frozenset[str]]:
        pairs = (frozenset(links) for _, *links in self.entries(self.robot, tag, "link1", "link2"))
        return frozenset(pair for pair in pairs if sum(map(self.has_link, pair)) == 2)

    def has_link(self, name: str) -> bool:
        if name not in self.description.links:
            self.missing.add(name)
        return name in self.description.links

    def _group(self, links: set[str]) -> Group:
        joints = [joint for joint in self.description.joints.values() if joint.child in links]
        inside = {link for outer in links for link in self._ancestry(outer)[1:]}
        shared = [self._ancestry(joint.parent) for joint in joints] or [[self.description.root]]
        root = next(link for link in shared[0] if all(link in ancestry for ancestry in shared))
        tips = tuple(link for link in self.description.links if link in links and link not in inside)
        return Group(tuple(joint.name for joint in joints if _is_independent(joint)), root, tips)

    def _links(self, name: str, within: tuple[str, ...]) -> set[str]:
        """A group's links; each stands for the joint above it too."""
        if name in within:
            raise ModelError(f"group {name!r} contains itself")
        if name in self.members:
            return self.members[name]
        element = self.elements[name]
        links = {link for _, link in self.entries(element, "link", "name") if self.has_link(link)}
        links |= {joint.child for _, each in self.entries(element, "joint", "name") if (joint := self._joint(each))}
        for _, base, tip in self.entries(element, "chain", "base_link", "tip_link"):
            if self.has_link(base) and self.has_link(tip):
                links |= set(self._ancestry(base)) ^ set(self._ancestry(tip))
        for _, subgroup in self.entries(element, "group", "name"):
            if subgroup in self.elements:
                links |= self._links(subgroup, (*within, name))
            else:
                self.missing.add(f"group {subgroup}")
        self.members[name] = links
        return links

    def _ancestry(self, link: str) -> list[str]:
        """The link, its parent, and so on up to the root."""
        links = [link]
        while links[-1] in self.above:
            links.append(self.above[links[-1]].parent)
        return links

    def _joint(self, name: str) -> Joint | None:
        if name not in self.description.joints and name not in self.virtual:
            self.missing.add(name)
        return self.description.joints.get(name)


def _is_independent(joint: Joint) -> bool:
    return joint.type != "fixed" and joint.mimic is None
