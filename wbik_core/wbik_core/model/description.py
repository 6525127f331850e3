"""A robot's structure, independent of the format that it was read from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from wbik_core.errors import ModelError, suggestion
from wbik_core.model.elements import Joint, Keyframe, Link, LoopClosure, Mimic
from wbik_core.model.formats.urdf_writer import write_urdf
from wbik_core.model.frozen import FrozenRecord, content_hash

MAX_LINKS = 5000
MAX_JOINTS = 1000

Named = TypeVar("Named", Link, Joint)


@dataclass(frozen=True, eq=False)
class Description(FrozenRecord):
    """A checked tree of links and joints, with its couplings and loop closures. Make one with `Description.of`.

    Attributes:
        links, joints: By name, in the order of the source. No mimic joint follows another mimic joint.
        descending: The joints in depth-first order, each after the one that carries it.
        keyframes: Named configurations.
        excluded_pairs: Pairs of links that the model says never to check for collision.
        base: How the source attaches the root link to the world: "fixed", "planar" or "floating".
        warnings: What the reader assumed or left out.
        source_urdf: The URDF that it was read from, if any. It is only handed on, as `text`.
    """

    name: str = field(compare=False)
    root: str
    links: Mapping[str, Link]
    joints: Mapping[str, Joint]
    descending: tuple[Joint, ...] = field(compare=False)
    loop_closures: tuple[LoopClosure, ...] = ()
    keyframes: Mapping[str, Keyframe] = field(default_factory=dict)
    excluded_pairs: frozenset[frozenset[str]] = frozenset()
    base: str = field(default="fixed", compare=False)
    warnings: tuple[str, ...] = field(default=(), compare=False)
    source_urdf: str | None = field(default=None, compare=False)

    @classmethod
    def of(cls, name: str, links: Iterable[Link], joints: Iterable[Joint], **others: Any) -> "Description":
        """Check that the parts form one tree, and resolve chains of mimic joints. `others` are further attributes."""
        links_by_name, joints_by_name = _by_name(links, "link"), _by_name(joints, "joint")
        if len(links_by_name) > MAX_LINKS:
            raise ModelError(f"the robot has more than {MAX_LINKS} links")
        if sum(joint.type != "fixed" for joint in joints_by_name.values()) > MAX_JOINTS:
            raise ModelError(f"the robot has more than {MAX_JOINTS} movable joints")
        joints_by_name = {key: _with_first_leader(joint, joints_by_name) for key, joint in joints_by_name.items()}
        root, descending = _depth_first(links_by_name, joints_by_name)
        description = cls(name, root, links_by_name, joints_by_name, descending, **others)
        for closure in description.loop_closures:
            _check_closure(closure, links_by_name)
        return description

    def __repr__(self) -> str:
        return f"<Description {self.name!r}: {len(self.links)} links, {len(self.joints)} joints>"

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, for caches and comparisons.

        The robot's name, colours, comments and the spelling of numbers do not count. A mesh file counts by its name.
        """
        return content_hash(self)

    @cached_property
    def text(self) -> str:
        """The robot as a URDF, for `robot_description` and stored files: its source, or else written from it."""
        return self.source_urdf or write_urdf(self.name, self.links.values(), self.joints.values(), self.loop_closures)


def _by_name(elements: Iterable[Named], kind: str) -> dict[str, Named]:
    result: dict[str, Named] = {}
    for element in elements:
        if result.setdefault(element.name, element) is not element:
            raise ModelError(f"{kind} {element.name!r} is defined twice")
    return result


def _depth_first(links: Mapping[str, Link], joints: Mapping[str, Joint]) -> tuple[str, tuple[Joint, ...]]:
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
        raise ModelError(f"links {roots[0]!r} and {roots[1]!r} both have no parent joint; a robot has one root")
    descending, pending = [], [joint for root in roots for joint in reversed(below[root])]
    while pending:
        descending.append(pending.pop())
        pending += reversed(below[descending[-1].child])
    if len(descending) < len(joints):
        reached = {joint.name for joint in descending}
        raise ModelError(f"joint {next(name for name in joints if name not in reached)!r} hangs on a loop of links")
    return roots[0], tuple(descending)


def _with_first_leader(joint: Joint, joints: Mapping[str, Joint]) -> Joint:
    """The joint, coupled directly to the joint at the head of its chain of mimic joints."""
    mimic, seen = joint.mimic, {joint.name}
    while mimic:
        leader, multiplier, offset = mimic
        if leader not in joints:
            raise ModelError(f"joint {joint.name!r}: <mimic> names no joint: {leader!r}{suggestion(leader, joints)}")
        if joints[leader].type == "fixed":
            raise ModelError(f"joint {joint.name!r}: <mimic> names the fixed joint {leader!r}")
        if leader in seen:
            raise ModelError(f"joint {joint.name!r}: <mimic> forms a cycle")
        if (above := joints[leader].mimic) is None:
            return replace(joint, mimic=mimic)
        seen.add(leader)
        mimic = Mimic(above.leader, multiplier * above.multiplier, multiplier * above.offset + offset)
    return joint


def _check_closure(closure: LoopClosure, links: Mapping[str, Link]) -> None:
    if closure.kind not in ("connect", "weld"):
        raise ModelError(f"loop closure {closure.name!r}: its type must be connect or weld, not {closure.kind!r}")
    for name in filter(None, (closure.link, closure.other_link)):
        if name not in links:
            raise ModelError(f"loop closure {closure.name!r}: there is no link {name!r}{suggestion(name, links)}")
