"""Find a robot's legs, arms and head from its structure, whatever its links are called."""

from itertools import combinations

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.limbs import find_limbs
from wbik_core.model.robot import Robot
from wbik_core.retarget.parts import SIDES, UP, cross, leftness, length, unit, words_of

SYMMETRIC = 0.7  # a range tells nothing if its shorter side is this share of its longer one
WIDEST_EXTENSION = 1.5  # or if both are this wide, in radians
BENT = 0.8  # radians
LEG_WORDS = {"leg", "hip", "knee", "ankle", "foot", "thigh", "shin", "shank"}


class Anatomy:
    """A robot's tree with all joints at zero. A joint is known by the link that it moves."""

    def __init__(self, robot: Robot) -> None:
        self.robot, self.zero = robot, robot.configuration()
        self.zero[robot.joint_start :] = 0.0
        self.poses = dict(zip(robot.link_names, robot.frame_poses(self.zero, robot.link_names), strict=True))
        self.joints = {joint.child: joint for joint in robot.description.joints.values()}

    def lineage(self, link: str) -> list[str]:
        """The links from the root to this one."""
        links = [link]
        while links[-1] in self.joints:
            links.append(self.joints[links[-1]].parent)
        return links[::-1]

    def moved(self, link: str) -> list[str]:
        """Those of the link's lineage that have a joint of their own."""
        return [each for each in self.lineage(link)[1:] if self.joints[each].name in self.robot.joint_names]

    def carried(self, link: str) -> list[str]:
        return [each for each in self.robot.link_names if link in self.lineage(each)]

    def fork(self, a: str, b: str) -> str:
        """The first link of the rigid body that carries both."""
        return [self.robot.root_link, *(link for link in self.moved(a) if link in self.lineage(b))][-1]

    def column(self, link: str) -> int:
        """Its joint's place in `joint_names`."""
        return self.robot.joint_index(self.joints[link].name)

    def origin(self, link: str) -> Array:
        return self.poses[link][:3, 3]

    def axis(self, link: str) -> Array:
        return np.asarray(self.poses[link][:3, :3] @ self.joints[link].axis)

    def center(self, links: list[str]) -> Array:
        """The point nearest to the axes of these joints: the centre of a hip, a shoulder or an ankle."""
        planes = [(1 + 1e-3) * np.eye(3) - np.outer(self.axis(link), self.axis(link)) for link in links]
        pulls = [plane @ self.origin(link) for plane, link in zip(planes, links, strict=True)]
        return np.asarray(np.linalg.solve(np.sum(planes, axis=0), np.sum(pulls, axis=0)))

    def far_end(self, link: str) -> Array:
        """Roughly where a link and all that it carries end: twice as far as their centre of mass."""
        links = self.carried(link)
        bodies = [self.robot.description.links[each] for each in links]
        masses = np.array([body.mass for body in bodies])
        if not masses.sum() > 0:
            return max(map(self.origin, links), key=lambda point: float(length(point - self.origin(link))))
        centers = [self.poses[each][:3] @ [*body.center, 1] for each, body in zip(links, bodies, strict=True)]
        return np.asarray(2 * masses @ centers / masses.sum() - self.origin(link))

    def flexion(self, start: Array, middle: str, end: Array) -> tuple[float, float]:
        """The position at which a knee or elbow is straight, and the sign of the direction in which it bends.

        That is the side with clearly more range, or else the side on which zero is. It is 0 if neither tells.
        """
        axis, limits, index = self.axis(middle), self.robot.limits, self.column(middle)
        upper, lower = (cross(axis, bone) for bone in (self.origin(middle) - start, end - self.origin(middle)))
        straight = float(np.arctan2(cross(lower, upper) @ axis, lower @ upper))
        ranges = np.minimum([limits.upper[index] - straight, straight - limits.lower[index]], np.pi)
        if ranges.min() < SYMMETRIC * ranges.max() and ranges.min() < WIDEST_EXTENSION:
            return straight, 1.0 if ranges[0] > ranges[1] else -1.0
        return straight, -float(np.sign(straight)) if abs(straight) > BENT else 0.0


def find_robot_parts(robot: Robot) -> dict[str, str]:
    """The link for each part that can be found."""
    tree = Anatomy(robot)
    chains = [[robot.description.joints[name].child for name in limb.joints] for limb in find_limbs(robot)]
    pairs = [list(pair) for pair in combinations(chains, 2) if _are_twins(tree, *pair)]
    pairs = sorted(pairs, key=lambda pair: -_reach(tree, pair[0]))[:2]
    if not pairs:
        return {}
    if len(pairs) == 2:
        trunk = np.diff([tree.origin(a[0]) + tree.origin(b[0]) for a, b in pairs], axis=0)[0]
        legs, arms = pairs[::-1] if np.argmax(np.abs(trunk)) == 2 and trunk[2] < 0 else pairs
        if len(legs[0]) >= 4 and _reach(tree, pairs[1][0]) > 0.3 * _reach(tree, pairs[0][0]):
            return _whole_body(tree, legs, arms)
    arms = pairs[0]
    if len(arms[0]) < 4 or LEG_WORDS & {word for link in arms[0] for word in words_of(link)}:
        return {}
    named, across = leftness(*arms[0]) - leftness(*arms[1]), tree.origin(arms[0][1]) - tree.origin(arms[1][1])
    arms = arms if (named or across[1]) > 0 else arms[::-1]
    return _arms(tree, arms) | _head(tree, [], arms)


def _whole_body(tree: Anatomy, legs: list[list[str]], arms: list[list[str]]) -> dict[str, str]:
    knee = _middle(tree, legs[0], tree.origin(legs[0][-1]), 1)
    across = [tree.origin(a[1]) - tree.origin(b[1]) for a, b in (legs, arms)]
    sign = tree.flexion(tree.origin(legs[0][1]), legs[0][knee], tree.origin(legs[0][-1]))[1]
    named = leftness(legs[0][knee]) - leftness(legs[1][knee])
    # A knee bends about the axis to the left. If that is not known, left is +y, as REP 103 has it.
    if (named or sign * tree.axis(legs[0][knee]) @ across[0] or across[0][1]) < 0:
        legs, across[0] = legs[::-1], -across[0]
    arms = arms if across[0] @ across[1] > 0 else arms[::-1]
    parts: dict[str, str] = {}
    for side, leg in zip(SIDES, legs, strict=True):
        near = 0.3 * _reach(tree, leg)
        ankle = [link for link in leg[knee + 1 :] if length(tree.origin(link) - tree.origin(leg[-1])) < near]
        links = {"hip": leg[0], "knee": leg[knee], "ankle": ankle[0], "foot": ankle[:2][-1]}
        parts |= {f"{side}_{part}": link for part, link in links.items()}
    return parts | _arms(tree, arms) | _head(tree, legs, arms)


def _arms(tree: Anatomy, arms: list[list[str]]) -> dict[str, str]:
    parts: dict[str, str] = {}
    for side, arm in zip(SIDES, arms, strict=True):
        has_wrist = len(arm) > 5
        elbow = _middle(tree, arm, tree.origin(arm[-1]) if has_wrist else tree.far_end(arm[-1]), has_wrist)
        links = {"shoulder": arm[max(elbow - 3, 0)], "elbow": arm[elbow]}
        links |= {"wrist": arm[elbow + 1], "hand": arm[-1]} if elbow + 1 < len(arm) else {}
        parts |= {f"{side}_{part}": link for part, link in links.items()}
    return parts


def _reach(tree: Anatomy, chain: list[str]) -> float:
    return float(length(np.diff([tree.origin(link) for link in chain], axis=0)).sum())


def _are_twins(tree: Anatomy, a: list[str], b: list[str]) -> bool:
    same_body = tree.moved(a[0])[:-1] == tree.moved(b[0])[:-1]
    return same_body and len(a) == len(b) >= 3 and abs(_reach(tree, a) - _reach(tree, b)) < 0.1 * _reach(tree, a)


def _middle(tree: Anatomy, chain: list[str], end: Array, spared: int) -> int:
    """The knee or elbow: the joint whose axis is far from both ends of the limb. The last `spared` are not it."""

    def leverage(index: int) -> float:
        arms = np.array([tree.origin(chain[1]), end]) - tree.origin(chain[index])
        return float(length(cross(arms, tree.axis(chain[index]))).min())

    return max(range(2, len(chain) - spared), key=leverage)


def _head(tree: Anatomy, legs: list[list[str]], arms: list[list[str]]) -> dict[str, str]:
    """The end of the highest run of joints that starts on the chest, between the shoulders."""
    chest = tree.moved(arms[0][0])[:-1]
    shoulders = np.array([tree.origin(arm[1]) for arm in arms])
    up = unit(shoulders.sum(axis=0) - tree.origin(legs[0][1]) - tree.origin(legs[1][1])) if legs else UP
    below: dict[tuple[str, ...], list[str]] = {}
    for name in tree.robot.joint_names:
        path = tree.moved(tree.robot.description.joints[name].child)
        below.setdefault(tuple(path[:-1]), []).append(path[-1])
    limbs = {link for limb in legs + arms for link in tree.moved(limb[0])}
    necks = [link for link in below[tuple(chest)] if link not in limbs]
    neck = max(necks, key=lambda link: float(tree.origin(link) @ up), default=None)
    if neck is None or (tree.origin(neck) - shoulders[0]) @ up < -0.25 * length(shoulders[0] - shoulders[1]):
        return {}
    run = [*chest, neck]
    while len(below.get(tuple(run), [])) == 1 and len(run) < len(chest) + 4:
        run += below[tuple(run)]
    return {"head": run[-1]}
