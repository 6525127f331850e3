"""Work out a solver's root, tips and joints from what the user named."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from wbik_core.arrays import Array
from wbik_core.attributes import as_names
from wbik_core.errors import InputError
from wbik_core.model.robot import Robot
from wbik_core.pose.options import by_name
from wbik_core.transforms import as_offset

MAX_TIPS = 32


class Selection(NamedTuple):
    root: str
    tips: tuple[str, ...]
    tools: list[Array]  # 4x4, in the tips
    movable: set[str]


def select(
    robot: Robot,
    root: str | None,
    tips: str | Sequence[str] | None,
    group: str | None,
    joints: Iterable[str] | None,
    offset: ArrayLike | Mapping[str, ArrayLike] | None,
) -> Selection:
    """A group supplies the root and the tips where they are not given."""
    if group is not None:
        root = robot.group(group).root if root is None else root
        tips = robot.group(group).tips if tips is None else tips
    names = as_names(tips or (), "tips")
    if not names:
        raise InputError("name a tip or a group" if group is None else f"group {group!r} has no tip; name one")
    if len(names) > MAX_TIPS:
        raise InputError(f"a solver takes at most {MAX_TIPS} tips, not {len(names)}")
    if len(set(names)) < len(names):
        raise InputError(f"tip {next(name for name in names if names.count(name) > 1)!r} is named twice")
    tools = [as_offset(tool, "the offset") for tool in by_name(offset, names, None)]
    return Selection(robot.root_link if root is None else root, names, tools, movable_joints(robot, group, joints))


def movable_joints(robot: Robot, group: str | None, joints: Iterable[str] | None) -> set[str]:
    """The joints that are in the group and among `joints`, where those are given, and not locked."""
    movable = set(robot.joint_names if group is None else robot.group(group).joints)
    if joints is not None:
        movable &= {robot.joint_names[robot.joint_index(name)] for name in as_names(joints, "joints")}
    return movable - set(robot.locked)
