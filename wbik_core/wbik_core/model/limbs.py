"""Find a robot's limbs, feet, trunk and head from the shape of its tree, whatever its links are called."""

from functools import lru_cache
from itertools import combinations, takewhile
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot

MIN_LIMB_JOINTS, MAX_LIMB_JOINTS = 3, 7  # what follows a chain's seventh joint is a gripper
MAX_NECK_JOINTS = 3
MIN_JOINTS_WITH_ANKLE = 5  # the shortest limb that has an ankle or a wrist
FOOT_HEIGHT_TOLERANCE = 0.03  # metres by which the heights of the feet may differ
MIN_LEG_LENGTH = 0.15  # metres from the hips down to the feet
MIN_PITCH_COSINE = 0.87  # the least cosine between a pitch joint's axis and the root link's y


class Limb(NamedTuple):
    """An unbranched chain of joints, such as an arm or a leg."""

    joints: tuple[str, ...]
    tip: str  # its last link, through fixed joints
    beyond: tuple[str, ...]  # the joints that it carries, such as fingers


class Trunk(NamedTuple):
    """The degrees of freedom that carry a robot's arms."""

    columns: tuple[int, ...]  # the entries of a velocity that lean or twist it
    arms: frozenset[int]  # the bodies of the arms, and of all that they carry


def find_limbs(robot: Robot) -> list[Limb]:
    """The unbranched chains of joints that carry no longer chain. A robot with none is taken as one limb."""
    under = _chains(robot)
    chains, limbs, distal = under[robot.tree.base], [], set[str]()
    shortest = min(MIN_LIMB_JOINTS, max(map(len, chains), default=0))
    for chain in chains:
        carried = under[_body(robot, chain[-1])]
        if chain[0] not in distal and len(chain) >= shortest and all(len(other) <= len(chain) for other in carried):
            # A rail, or the x, y and yaw joints of a mobile base, come on top of an arm's own joints.
            slides = len(list(takewhile(lambda name: robot.description.joints[name].type == "prismatic", chain)))
            jaws = [index for index in range(MIN_LIMB_JOINTS, len(chain)) if _is_jaw(robot, chain[index])]
            count = min([MAX_LIMB_JOINTS + slides + (slides == 2), *jaws])
            joints, beyond = chain[:count], [*chain[count:], *(joint for other in carried for joint in other)]
            limbs.append(Limb(tuple(joints), _tip(robot, joints[-1]), tuple(beyond)))
            distal |= set(beyond)
    return limbs


def _chains(robot: Robot) -> dict[int, list[list[str]]]:
    """For each body, the unbranched chains of joints under it, each followed by the chains that it carries."""
    below: dict[int, list[str]] = {}
    for name in robot.joint_names:
        below.setdefault(_parent_body(robot, name), []).append(name)
    chains: dict[int, list[list[str]]] = {}
    for body in reversed(range(len(robot.tree.bodies))):
        chains[body] = []
        for first in below.get(body, []):
            after = chains[child := _body(robot, first)]
            chains[body] += [[first, *after[0]], *after[1:]] if len(below.get(child, [])) == 1 else [[first], *after]
    return chains


def _is_jaw(robot: Robot, joint: str) -> bool:
    """Whether a joint that starts on the same body mimics it, and neither carries an independent joint."""
    siblings = [name for name, mimic in robot.mimics.items() if mimic.leader == joint]
    if not (siblings := [name for name in siblings if _parent_body(robot, name) == _parent_body(robot, joint)]):
        return False
    carriers = {_parent_body(robot, name) for name in robot.joint_names}
    return carriers.isdisjoint(_body(robot, name) for name in (joint, *siblings))


def _parent_body(robot: Robot, joint: str) -> int:
    return robot.frame(robot.description.joints[joint].parent).body


def _body(robot: Robot, joint: str) -> int:
    return robot.frame(robot.description.joints[joint].child).body


def joint_origin(robot: Robot, joint: str) -> Array:
    """Where a joint is in the world, in the default configuration."""
    return robot.frame_pose(robot.configuration(), robot.description.joints[joint].child)[:3, 3]


def find_feet(robot: Robot, limbs: list[Limb]) -> list[Limb]:
    """The two or more limbs that reach lowest in the default configuration, if they are legs.

    They are legs if they end well under the root link. A root link may be on the floor, though. Then limbs that hang
    down are legs if they end near the floor, or if the robot has two more limbs for arms.
    """
    heights = [pose[2, 3] for pose in robot.frame_poses(robot.configuration(), [limb.tip for limb in limbs])]
    lowest = min(heights, default=0.0)
    feet = [limb for limb, height in zip(limbs, heights, strict=True) if height < lowest + FOOT_HEIGHT_TOLERANCE]
    if len(feet) < 2:
        return []
    drop = min(joint_origin(robot, foot.joints[0])[2] for foot in feet) - lowest
    hang = drop > MIN_LEG_LENGTH and (lowest < drop / 4 or len(limbs) >= len(feet) + 2)
    return feet if lowest < -MIN_LEG_LENGTH or hang else []


def find_head(robot: Robot, limbs: list[Limb]) -> Limb | None:
    """A short chain that starts on the chest, midway between two arms and no lower than the shoulders."""
    feet = find_feet(robot, limbs)
    chains = [chain for chain in _chains(robot)[robot.tree.base] if len(chain) <= MAX_NECK_JOINTS]
    for arms in combinations([limb for limb in limbs if limb not in feet and len(limb.joints) > MAX_NECK_JOINTS], 2):
        chest, other = (find_carrier(robot, arm) for arm in arms)
        left, right = (joint_origin(robot, arm.joints[1]) for arm in arms)
        for chain in chains if chest == other else ():
            neck = Limb(tuple(chain), _tip(robot, chain[-1]), ())
            offset, width = joint_origin(robot, chain[-1]) - (left + right) / 2, np.linalg.norm(left - right)
            is_central = abs(offset @ (left - right)) < 0.1 * width**2
            if is_central and offset[2] > -0.1 * width and find_carrier(robot, neck) == chest:
                return neck
    return None


@lru_cache(maxsize=16)
def find_trunk(robot: Robot) -> Trunk:
    """The revolute joints between the root link and the limbs; and on legs, the base's tilt and the legs' yaw and roll.

    A squat takes pitch joints alone, while the others turn or sway the pelvis over the feet. A lone arm has no trunk.
    """
    limbs, bodies = find_limbs(robot), robot.tree.bodies
    legs = find_feet(robot, limbs) if robot.base == "floating" else []
    body_of = {name: _body(robot, name) for name in robot.joint_names}
    columns, arms, screws = {3, 4} if legs else set(), set[int](), robot.placement(robot.configuration()).screw
    for limb in limbs:
        own = [body_of[name] for name in limb.joints]
        if limb in legs:
            off_pitch = [body for body in own if np.hypot(*screws[body, 3::2]) ** 2 > 1 - MIN_PITCH_COSINE**2]
            columns.update(bodies["column"][off_pitch])
        else:
            arms.update(own, map(body_of.__getitem__, limb.beyond))
        body = bodies["parent"][own[0]]
        while body > robot.tree.base:
            columns |= set() if bodies["slides"][body] else {bodies["column"][body]}
            body = bodies["parent"][body]
    return Trunk(tuple(sorted(map(int, columns))), frozenset(arms if columns else ()))


def find_carrier(robot: Robot, limb: Limb) -> str:
    """The link that a limb hangs from, such as the pelvis or the torso."""
    body = _parent_body(robot, limb.joints[0])
    links = [robot.root_link, *(joint.child for joint in robot.description.descending)]
    rigid = [link for link in links if robot.frame(link).body == body]
    return next((link for link in rigid if robot.description.links[link].mass), rigid[0])


def find_knee(robot: Robot, leg: Limb, q: Array) -> tuple[str, float]:
    """The knee or elbow, which changes a limb's length most, and the position near q's at which it is straight.

    A limb with an ankle or a wrist is measured up to there, since its tip may be a toe or a tool far to one side.
    """
    hip, last = (robot.description.joints[name].child for name in (leg.joints[0], leg.joints[-1]))
    ends, lengths, angles = [hip, last if len(leg.joints) >= MIN_JOINTS_WITH_ANKLE else leg.tip], {}, {}
    for name in leg.joints:
        index, swung = robot.joint_start + robot.joint_index(name), np.tile(q, (91, 1))
        swung[:, index] = angles[name] = q[index] + np.linspace(-np.pi / 2, np.pi / 2, len(swung))
        lengths[name] = np.linalg.norm(np.diff(robot.frame_positions(swung, ends), axis=1)[:, 0], axis=1)
    knee = max(leg.joints, key=lambda name: np.ptp(lengths[name]))
    return knee, float(angles[knee][np.argmax(lengths[knee])])


def _tip(robot: Robot, joint: str) -> str:
    """The joint's link, or the end of the single line of fixed links that hangs from it."""
    joints, link = robot.description.joints.values(), robot.description.joints[joint].child
    while len(after := [each for each in joints if each.parent == link]) == 1 and after[0].type == "fixed":
        link = after[0].child
    return link
