"""Find a robot hand's fingers, thumb and palm from its tree and its geometry."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.collision.link_hulls import hull_points
from wbik_core.errors import ModelError
from wbik_core.model.description import Description
from wbik_core.model.limits import Limits
from wbik_core.model.robot import Robot
from wbik_core.retarget.parts import cross, leftness, length, unit, words_of

FAR_END = 0.85  # the share of a link's length from which its geometry counts as its end
SAMPLES = 64  # random configurations, whose mean shows which way the fingers bend
MAX_JOINTS = 60
SHORT = 0.3  # a chain under this share of the longest is no finger: a motor, or part of a linkage
THUMB_SETBACK = 0.1  # in finger lengths
TIE = 0.005  # metres within which two fingers are as near to the thumb as each other


class Finger(NamedTuple):
    bodies: list[int]  # of the hand's tree, from the palm outwards
    tip: Array  # in the last of them
    link: str  # the last link that moves


class HandAnatomy:
    """The part of a robot that a link carries, as a robot of its own whose world is that link.

    Attributes:
        robot: That part.
        free: (joints,): those that are not locked and move a finger.
        hulls: The (n, 3) vertices of each body's convex hull, in its frame.
        fingers: In the order of the tree.
    """

    def __init__(self, whole: Robot, wrist: str) -> None:
        self.robot = robot = _subtree(whole, wrist)
        self.wrist, self.rest, bodies = wrist, robot.configuration(), robot.tree.bodies
        self.hulls: dict[int, Array] = {}
        for link in robot.link_names:
            if len(points := hull_points(robot, link)):
                body, offset = robot.frame(link)
                self.hulls[body] = np.vstack([*self.hulls.get(body, ()), *points @ offset[:3, :3].T + offset[:3, 3]])
        chains = [self._finger(body) for body in range(1, len(bodies)) if body not in bodies["parent"]]
        sizes = [self.finger_length(finger) for finger in chains]
        self.fingers = [each for each, size in zip(chains, sizes, strict=True) if size >= SHORT * max(sizes)]
        used = bodies["column"][[body for finger in self.fingers for body in finger.bodies]]
        self.free = np.isin(np.arange(robot.nv), used) & ~np.isin(robot.joint_names, whole.locked)
        if not self.free.any():
            raise ModelError(f"every joint of the hand at {wrist!r} is locked")

    @property
    def is_gripper(self) -> bool:
        """Whether it only opens and closes: it has a joint or two, or all its fingers start as far from the wrist."""
        if len(self.fingers) == 1 or self.free.sum() <= 2:
            return True
        starts = [length(self.line(finger, self.rest)[0]) for finger in self.fingers]
        return bool(np.ptp(starts) < THUMB_SETBACK * max(map(self.finger_length, self.fingers)))

    def bounds(self) -> Array:
        """(2, joints): the limits, with a turn for a joint that has none. A joint that is not free stays at rest."""
        limits = np.array([self.robot.limits.lower, self.robot.limits.upper])
        limits = np.where(np.isfinite(limits), limits, self.rest + np.array([[-np.pi], [np.pi]]))
        return np.where(self.free, limits, self.rest)

    def line(self, finger: Finger, q: Array) -> Array:
        """(joints + 1, 3): a finger's joints and then its tip."""
        poses = self.robot.placement(q).pose[finger.bodies]
        return np.vstack([poses[:, :, 3], poses[-1] @ [*finger.tip, 1.0]])

    def finger_length(self, finger: Finger) -> float:
        return float(length(np.diff(self.line(finger, self.rest), axis=0)).sum())

    def farthest(self, body: int) -> Array:
        """The end of a body, in its frame: a frame that marks it, or else the end of its geometry or mass."""
        robot = self.robot
        links = [link for link in robot.link_names if robot.frame(link).body == body]
        marks = np.array([robot.frame(link).offset[:3, 3] for link in links])
        origin = robot.tree.bodies["origin"][body]
        mark, end = marks[np.argmax(length(marks))], 2 * robot.tree.bodies["center"][body]
        if (points := self.hulls.get(body)) is not None:
            far = points[length(points) >= FAR_END * length(points).max()]
            end = (far.min(axis=0) + far.max(axis=0)) / 2
        if length(mark) > max(0.5 * length(end), 1e-4):
            return np.asarray(mark)
        return np.asarray(end if length(end) > 1e-4 else origin[:, 3] @ origin[:, :3])  # as the bone before

    def _finger(self, last: int) -> Finger:
        bodies = [last]
        while parent := int(self.robot.tree.bodies["parent"][bodies[0]]):
            bodies.insert(0, parent)
        link = next(
            each.child for each in self.robot.description.descending if self.robot.frame(each.child).body == last
        )
        return Finger(bodies, self.farthest(last), link)


class Palm(NamedTuple):
    fingers: list[Finger]  # the thumb, the index and then the others; five at most
    frame: Array  # (3, 4): the middle of the knuckles; x along the fingers, y towards the index, z out of the palm
    side: str


def find_palm(hand: HandAnatomy) -> Palm:
    """Tell the thumb from the fingers, and put those in order. Names count only where the hand is symmetric."""
    lines = np.array([hand.line(finger, hand.rest)[[_knuckle(hand, finger), -1]] for finger in hand.fingers])
    apart = length(lines[:, None] - lines[None]).sum(axis=2) + np.diag(np.full(len(lines), np.inf))
    thumb = int(np.argmax(apart.min(axis=1) - 0.01 * length(lines[:, 1])))  # the one farthest from any other
    others = [index for index in range(len(lines)) if index != thumb]
    along = unit(unit(lines[others, 1] - lines[others, 0]).sum(axis=0))
    low, high = hand.bounds()
    samples = np.random.default_rng(0).uniform(low, high, (SAMPLES, hand.robot.nv))
    tips = np.mean([[hand.line(finger, q)[-1] for finger in hand.fingers] for q in samples], axis=0)
    inward = tips.mean(axis=0) - lines[others, 0].mean(axis=0)
    across = cross(along, inward)
    if len(others) > 1:
        across = np.linalg.svd(lines[others, 0] - lines[others, 0].mean(axis=0))[2][0]
    normal = unit(cross(along, across))
    normal *= np.sign(normal @ inward) or 1.0
    across = cross(along, normal)  # towards the index of a right hand
    others.sort(key=lambda index: -lines[index, 0] @ across)
    towards = (lines[thumb].mean(axis=0) - lines[others, 0].mean(axis=0)) @ across
    if abs(towards) < TIE:
        named = ["index" in words_of(hand.fingers[others[end]].link) for end in (0, -1)]
        towards = named[0] - named[1] or -leftness(hand.wrist)
    if towards < 0:
        others, across = others[::-1], -across
    frame = np.column_stack([along, across, normal, lines[others[:4], 0].mean(axis=0)])
    return Palm([hand.fingers[index] for index in (thumb, *others[:4])], frame, "left" if towards < 0 else "right")


def own_part(hand: HandAnatomy, finger: Finger) -> Array:
    """A finger's line at rest, from its knuckle on."""
    return hand.line(finger, hand.rest)[_knuckle(hand, finger) :]


def _knuckle(hand: HandAnatomy, finger: Finger) -> int:
    """The index of a finger's first joint that moves no other finger, and is no joint of the palm."""
    shared = {body for other in hand.fingers if other is not finger for body in other.bodies}
    return sum(body in shared for body in finger.bodies)


def _subtree(robot: Robot, wrist: str) -> Robot:
    robot.frame(wrist)
    description, links, joints = robot.description, {wrist}, []
    for joint in description.descending:
        if joint.parent in links:
            links.add(joint.child)
            joints.append(joint)
    own = [joint.name for joint in joints if joint.name in robot.joint_names]
    if not 0 < len(own) <= MAX_JOINTS:
        raise ModelError(f"the link {wrist!r} carries {len(own)} joints, and a hand has 1 to {MAX_JOINTS}")
    joints = [
        each if not each.mimic or each.mimic.leader in own else replace(each, type="fixed", mimic=None)
        for each in joints
    ]
    part = Description.of(robot.name, [link for link in description.links.values() if link.name in links], joints)
    hand = Robot(part, package_dirs=robot.package_dirs, path=robot.path)
    return hand.replace(limits=Limits(*np.array(robot.limits)[:, [robot.joint_index(name) for name in own]]))
