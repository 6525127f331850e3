"""Find a robot's limbs from the shape of its tree, whatever its links are called."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wbik_core.arrays import Array
from wbik_core.model.robot import Robot

SHORTEST, LONGEST = 3, 7  # joints in a limb; what follows the seventh is a gripper
LEVEL = 0.03  # feet stand within this of one height
LEAST_DROP = 0.15  # and at least this far under the root link
PITCH = 0.87  # the least cosine between a pitch joint's axis and the root link's y


class Limb(NamedTuple):
    joints: tuple[str, ...]
    tip: str  # its last link, through fixed joints
    beyond: tuple[str, ...]  # the joints that it carries, such as fingers


class Trunk(NamedTuple):
    """What carries a robot's arms."""

    columns: tuple[int, ...]  # the entries of a velocity that lean or twist it
    arms: frozenset[int]  # the bodies of the arms, and of all that they carry


def find_limbs(robot: Robot) -> list[Limb]:
    """Unbranched runs of joints that carry no longer run. A robot with none is taken as one limb."""
    below: dict[int, list[str]] = {}
    for name in robot.joint_names:
        below.setdefault(robot.frame(robot.description.joints[name].parent).body, []).append(name)

    def body_of(joint: str) -> int:
        return robot.frame(robot.description.joints[joint].child).body

    def runs_under(body: int) -> list[list[str]]:
        """Each run that starts on this body, followed by the runs under it."""
        runs = []
        for first in below.get(body, []):
            run = [first]
            while len(below.get(body_of(run[-1]), [])) == 1:
                run += below[body_of(run[-1])]
            runs += [run, *runs_under(body_of(run[-1]))]
        return runs

    runs, limbs, taken = runs_under(robot.tree.base), [], set[str]()
    for run in runs:
        carried = runs_under(body_of(run[-1]))
        long_enough = len(run) >= min(SHORTEST, max(map(len, runs)))
        if run[0] not in taken and long_enough and all(len(other) <= len(run) for other in carried):
            joints, beyond = run[:LONGEST], [*run[LONGEST:], *(joint for other in carried for joint in other)]
            limbs.append(Limb(tuple(joints), _tip(robot, joints[-1]), tuple(beyond)))
            taken |= set(beyond)
    return limbs


def find_feet(robot: Robot, limbs: list[Limb]) -> list[Limb]:
    """The two or more limbs that reach lowest with all joints at zero, if they are well under the root link."""
    q = robot.configuration()
    heights = [robot.frame_pose(q, limb.tip, reference=robot.root_link)[2, 3] for limb in limbs]
    lowest = min(heights, default=0.0)
    feet = [limb for limb, height in zip(limbs, heights, strict=True) if height < lowest + LEVEL]
    return feet if len(feet) >= 2 and lowest < -LEAST_DROP else []


@lru_cache(maxsize=16)
def find_trunk(robot: Robot) -> Trunk:
    """The revolute joints between the root link and the limbs; and on legs, the base's tilt and the legs' yaw and roll.

    A squat takes pitch joints alone, while the others turn or sway the pelvis over the feet. A lone arm has no trunk.
    """
    limbs, bodies = find_limbs(robot), robot.tree.bodies
    legs = find_feet(robot, limbs) if robot.base == "floating" else []
    body_of = {name: robot.frame(robot.description.joints[name].child).body for name in robot.joint_names}
    columns, arms, screws = {3, 4} if legs else set(), set[int](), robot.placement(robot.configuration()).screw
    for limb in limbs:
        own = [body_of[name] for name in limb.joints]
        if limb in legs:
            columns |= {bodies["column"][body] for body in own if np.hypot(*screws[body, 3::2]) ** 2 > 1 - PITCH**2}
        else:
            arms.update(own, map(body_of.__getitem__, limb.beyond))
        body = bodies["parent"][own[0]]
        while body > robot.tree.base:
            columns |= set() if bodies["slides"][body] else {bodies["column"][body]}
            body = bodies["parent"][body]
    return Trunk(tuple(sorted(map(int, columns))), frozenset(arms if columns else ()))


def find_carrier(robot: Robot, limb: Limb) -> str:
    """The link that a limb hangs from, such as the pelvis or the torso."""
    body = robot.frame(robot.description.joints[limb.joints[0]].parent).body
    links = [robot.root_link, *(joint.child for joint in robot.description.descending)]
    return next(link for link in links if robot.frame(link).body == body)


def find_knee(robot: Robot, leg: Limb, q: Array) -> tuple[str, float]:
    """The joint that changes a leg's length most, and its position near q's at which the leg is straight."""
    hip, lengths, angles = robot.description.joints[leg.joints[0]].child, {}, {}
    for name in leg.joints:
        index, swung = robot.joint_start + robot.joint_index(name), np.tile(q, (91, 1))
        swung[:, index] = angles[name] = q[index] + np.linspace(-np.pi / 2, np.pi / 2, len(swung))
        lengths[name] = [np.linalg.norm(robot.frame_pose(each, leg.tip, reference=hip)[:3, 3]) for each in swung]
    knee = max(leg.joints, key=lambda name: np.ptp(lengths[name]))
    return knee, float(angles[knee][np.argmax(lengths[knee])])


def _tip(robot: Robot, joint: str) -> str:
    """The joint's link, or the end of the single line of fixed links that hangs from it."""
    link = robot.description.joints[joint].child
    while (
        len(after := [j for j in robot.description.joints.values() if j.parent == link]) == 1
        and after[0].type == "fixed"
    ):
        link = after[0].child
    return link
