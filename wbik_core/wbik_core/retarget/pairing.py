"""A human and a robot, mapped to each other."""

import os
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from wbik_core.collision.shapes import CollisionShapes
from wbik_core.errors import ConfigError, InputError
from wbik_core.files import PathLike, read_bytes
from wbik_core.model.locate import resolve
from wbik_core.model.robot import Robot
from wbik_core.retarget.human.clip import Clip
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.mapping import Mapping, completed
from wbik_core.retarget.parts import PARTS, SIDES
from wbik_core.retarget.robot.anatomy import find_robot_parts
from wbik_core.retarget.robot.humanoid import Humanoid
from wbik_core.retarget.tracking.tracker import FrameTracker

MARGIN = 0.005


class Pairing(NamedTuple):
    actor: HumanModel
    humanoid: Humanoid
    hands: list[str]  # what each follows: "pose", "direction", or "" for nothing
    head: bool

    @property
    def scale(self) -> float:
        """The robot's metres for one of the human's leg lengths."""
        return (self.actor.mapping.scale or 0.0) * self.actor.leg_length

    def follower(self, fps: float) -> FrameTracker:
        return FrameTracker(self.humanoid, fps, hands=self.hands, head=self.head)


def as_robot(robot: Robot | PathLike) -> Robot:
    """A robot with a floating base, from itself, its URDF's path or an example robot's name."""
    robot = robot if isinstance(robot, Robot) else Robot.from_urdf(robot, base="floating")
    if robot.base != "floating":
        raise InputError('retargeting needs a robot with base="floating"')
    return robot


def as_mapping(mapping: Mapping | PathLike | None) -> Mapping:
    return mapping if isinstance(mapping, Mapping) else Mapping() if mapping is None else Mapping.load(mapping)


def humanoid_of(robot: Robot, given: Mapping, margin: float, shapes: PathLike | None) -> Humanoid:
    """It is kept for the next clip, until the file of `shapes` is edited."""
    links = tuple(sorted(completed("robot", _robot_parts(robot), given.robot).items()))
    return _measured(robot, links, margin, None if shapes is None else os.fspath(shapes), shapes_content(shapes))


def shapes_content(shapes: PathLike | None) -> bytes | None:
    return None if shapes is None else read_bytes(resolve(shapes), ConfigError)


def pair(clip: Clip, humanoid: Humanoid, given: Mapping) -> Pairing:
    """Measure the human, and complete the mapping, which becomes `actor.mapping`."""
    actor = HumanModel(clip, given)
    human, robot, notes = actor.mapping.human, humanoid.links, actor.mapping.notes
    hands = []
    for side, tool in zip(SIDES, humanoid.hands, strict=True):
        follows = tool and f"{side}_hand" in human
        hands.append("" if not follows else "pose" if f"{side}_thumb" in human else "direction")
    head = bool(humanoid.head) and actor.head(None if clip.rotations is None else clip.rotations[:1]) is not None
    for who, parts in (("human", human), ("robot", robot)):
        if lacking := [part for part in PARTS if part not in parts and (who == "human" or "thumb" not in part)]:
            notes.append(f"not mapped, for the {who} has none: {', '.join(lacking)}")
    notes += ["not mapped, for the clip has no rotations: head"] * (
        "head" in human and bool(humanoid.head) and not head
    )
    notes += [f"these joints stay at rest: {', '.join(humanoid.unused)}"] * bool(humanoid.unused) + humanoid.notes
    actor.mapping = replace(
        actor.mapping,
        human={part: human.get(part) for part in PARTS},
        robot={part: robot.get(part) for part in PARTS if "thumb" not in part},
        scale=given.scale or float(f"{humanoid.leg_length / actor.leg_length:.5g}"),
    )
    return Pairing(actor, humanoid, hands, head)


@lru_cache(maxsize=8)
def _measured(
    robot: Robot, links: tuple[tuple[str, str], ...], margin: float, shapes: str | None, _content: bytes | None
) -> Humanoid:
    return Humanoid(robot, dict(links), margin, None if shapes is None else CollisionShapes.load(shapes))


_robot_parts = lru_cache(maxsize=8)(find_robot_parts)
