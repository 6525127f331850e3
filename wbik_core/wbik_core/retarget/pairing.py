"""Map a human and a robot to each other."""

import os
from dataclasses import replace
from functools import lru_cache

from wbik_core.collision.shapes import CollisionShapes
from wbik_core.errors import ConfigError, InputError
from wbik_core.files import PathLike, read_bytes
from wbik_core.model.locate import resolve
from wbik_core.model.robot import Robot
from wbik_core.retarget.human.model import HumanModel
from wbik_core.retarget.mapping import Mapping, completed
from wbik_core.retarget.parts import PARTS
from wbik_core.retarget.robot.anatomy import find_robot_parts
from wbik_core.retarget.robot.humanoid import HumanoidModel

MARGIN = 0.005


def as_robot(robot: Robot | PathLike) -> Robot:
    """A robot with a floating base, from itself, its URDF's path or an example robot's name."""
    robot = robot if isinstance(robot, Robot) else Robot.from_urdf(robot, base="floating")
    if robot.base != "floating":
        raise InputError('retargeting needs a robot with base="floating"; one without legs then stays where it is')
    return robot


def as_mapping(mapping: Mapping | PathLike | None) -> Mapping:
    return mapping if isinstance(mapping, Mapping) else Mapping() if mapping is None else Mapping.load(mapping)


def humanoid_of(robot: Robot, given: Mapping, margin: float, shapes: PathLike | None) -> HumanoidModel:
    """The measured robot. It is cached for the next clip, until the file of `shapes` is edited."""
    links = tuple(sorted(completed("robot", _robot_parts(robot), given.robot, need_legs=False).items()))
    return _measured(robot, links, margin, None if shapes is None else os.fspath(shapes), shapes_content(shapes))


def shapes_content(shapes: PathLike | None) -> bytes | None:
    return None if shapes is None else read_bytes(resolve(shapes), ConfigError)


def full_mapping(human: HumanModel, humanoid: HumanoidModel, given: Mapping) -> Mapping:
    """The mapping with both sides, the scale, and notes on what is not mapped."""
    bodies, links, notes = human.mapping.human, humanoid.links, list(human.mapping.notes)
    for who, parts in (("human", bodies), ("robot", links)):
        if lacking := [part for part in PARTS if part not in parts and (who == "human" or "thumb" not in part)]:
            notes.append(f"not mapped, for the {who} has none: {', '.join(lacking)}")
    if "head" in bodies and humanoid.head and not human.has_head_rotation:
        notes.append("not mapped, for the clip has no rotations: head")
    notes += resting_note(humanoid.unused) + humanoid.notes
    return replace(
        human.mapping,
        human={part: bodies.get(part) for part in PARTS},
        robot={part: links.get(part) for part in PARTS if "thumb" not in part},
        scale=given.scale or float(f"{humanoid.leg_length / human.leg_length:.5g}"),
        notes=notes,
    )


@lru_cache(maxsize=8)
def _measured(
    robot: Robot, links: tuple[tuple[str, str], ...], margin: float, shapes: str | None, _content: bytes | None
) -> HumanoidModel:
    return HumanoidModel(robot, dict(links), margin, None if shapes is None else CollisionShapes.load(shapes))


_robot_parts = lru_cache(maxsize=8)(find_robot_parts)


def resting_note(joints: list[str]) -> list[str]:
    """The note on joints that follow nothing, if there are any."""
    return [f"these joints stay at rest: {', '.join(joints)}"] * bool(joints)
