"""Which trajectory controller gets which of a motion's joints."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wbik_core.errors import ConfigError, suggestion
from wbik_core.files import PathLike, read_yaml
from wbik_core.model.limbs import find_feet, find_limbs
from wbik_core.model.locate import resolve
from wbik_core.model.robot import Robot

Controllers = Mapping[str, Sequence[str]] | PathLike

MAX_DEPTH = 8  # of namespaces above a controller
_NAME = re.compile(r"[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


def controller_joints(given: Controllers | None, robot: Robot | None, names: Sequence[str]) -> dict[str, list[str]]:
    """Each controller's joints, from a mapping, a ros2_control parameter file, or else the robot's limbs.

    A controller that has none of the motion's joint `names`, such as a gripper's, is left out.
    """
    if given is None:
        return _by_limb(robot) if robot else {}
    source = "the controllers" if isinstance(given, Mapping) else str(given)
    listed = given if isinstance(given, Mapping) else _trajectory_controllers(read_yaml(resolve(given)))
    result, owners = {}, dict[str, str]()
    for name, joints in listed.items():
        if not (isinstance(joints, list | tuple) and all(isinstance(joint, str) for joint in joints)):
            raise ConfigError(f"{source}: the joints of {name!r} must be a list of names")
        if not set(joints) & set(names):
            continue
        if not _NAME.fullmatch(str(name).removeprefix("/")):
            raise ConfigError(f"{source}: {name!r} is not a ROS name")
        for joint in joints:
            if joint not in names:
                raise ConfigError(f"{source}: the motion lacks {joint!r} of {name}{suggestion(joint, names)}")
            if joint in owners:
                raise ConfigError(f"{source}: {joint!r} is in both {owners[joint]} and {name}")
            owners[joint] = name
        result[name.removeprefix("/")] = list(joints)
    if not result:
        raise ConfigError(f"{source}: no trajectory controller has a list of `joints` with any of the motion's")
    return result


def _trajectory_controllers(content: Mapping[Any, Any]) -> dict[str, Any]:
    """The nodes that list joints, but for those that the controller manager gives another type."""
    nodes = dict(_nodes(content, []))
    manager = next((values for name, values in nodes.items() if name.endswith("controller_manager")), {})
    types = {name: str(entry.get("type", "")) for name, entry in manager.items() if isinstance(entry, Mapping)}
    return {
        name: values["joints"]
        for name, values in nodes.items()
        if "joints" in values and "Trajectory" in types.get(name.rpartition("/")[2], "Trajectory")
    }


def _nodes(level: Mapping[Any, Any], path: list[str], depth: int = 0) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    for key, value in level.items():
        if key == "ros__parameters" and isinstance(value, Mapping):
            yield "/".join(path), value
        elif isinstance(value, Mapping) and depth < MAX_DEPTH:
            yield from _nodes(value, path + [part for part in str(key).split("/") if part.strip("*")], depth + 1)


def _by_limb(robot: Robot) -> dict[str, list[str]]:
    """The legs, the arms, and the joints that carry the arms, as wbik's example configs split a humanoid."""
    limbs, parents = find_limbs(robot), {joint.child: joint for joint in robot.description.joints.values()}
    legs = find_feet(robot, limbs)
    arms = [limb for limb in limbs if limb not in legs]
    longest = max((len(limb.joints) for limb in arms), default=0)
    arms = [limb for limb in arms if len(limb.joints) == longest]  # a neck may have three joints too
    carriers = set()
    for limb in legs + arms:
        joint = robot.description.joints[limb.joints[0]]
        while joint.parent in parents:
            carriers.add((joint := parents[joint.parent]).name)
    trunk = [name for name in robot.joint_names if name in carriers]
    groups = {
        "legs": [name for limb in legs for name in limb.joints],
        "torso" if any("torso" in name.lower() for name in trunk) else "waist": trunk,
        "arms": [name for limb in arms for name in limb.joints],
    }
    return {f"{group}_controller": joints for group, joints in groups.items() if joints}
