"""Arguments that several commands share."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wbik_core.arrays import Array
from wbik_core.errors import InputError
from wbik_core.model.limbs import find_feet, find_limbs
from wbik_core.model.locate import EXAMPLE_ROBOTS
from wbik_core.model.robot import BASES, Robot
from wbik_core.pose.options import TOLERANCE
from wbik_core.transforms import as_vector, make_pose, rotation_from_rpy

JOINTS_HELP = "NAME=VALUE pairs, one number for every joint, an SRDF state or an MJCF keyframe"
POSE_HELP = "x y z (the position alone), x y z roll pitch yaw, or x y z qx qy qz qw"
NUMBERS: dict[str, Any] = {"nargs": "+", "type": float, "metavar": "N"}


def add_robot_arguments(parser: argparse.ArgumentParser, *, json: bool = True) -> None:
    # Before Python 3.13, argparse takes a number such as -1e-05 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument("robot", help=f"a URDF, xacro or MJCF file, a package:// URL, or {', '.join(EXAMPLE_ROBOTS)}")
    parser.add_argument("--srdf", metavar="FILE", help="groups and named states")
    parser.add_argument("--base", choices=BASES, default="fixed")
    parser.add_argument("--limits", metavar="FILE", help="limit overrides, as MoveIt's joint_limits.yaml")
    parser.add_argument("--package-dir", action="append", default=[], metavar="DIR", help="where package:// looks")
    parser.add_argument("--xacro-arg", action="append", default=[], metavar="NAME:=VALUE")
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def load_robot(options: argparse.Namespace) -> Robot:
    """The robot that the arguments name. With no base given, it floats if it has feet or a free joint."""
    for entry in options.xacro_arg:
        if ":=" not in entry:
            raise InputError(f"--xacro-arg takes NAME:=VALUE, not {entry!r}")
    robot = Robot.from_urdf(
        options.robot,
        base=options.base or "fixed",
        srdf=options.srdf,
        limits=options.limits,
        package_dirs=options.package_dir,
        xacro_args=dict(entry.split(":=", 1) for entry in options.xacro_arg),
    )
    if options.base is None and (robot.description.base == "floating" or find_feet(robot, find_limbs(robot))):
        return robot.replace(base="floating")
    return robot


def model_parameters(options: argparse.Namespace) -> dict[str, Any]:
    """The files and folders that the command line names, under their keys in a config."""
    if options.xacro_arg:
        raise InputError("a config takes no xacro arguments; expand the file with xacro first")
    given = {
        "urdf": options.robot,
        "srdf": options.srdf,
        "limits.file": options.limits,
        "package_dirs": options.package_dir,
    }
    return {key: value for key, value in given.items() if value}


def absolute_model_parameters(options: argparse.Namespace) -> dict[str, Any]:
    """`model_parameters` for a config that is saved, and may be used from another folder."""

    def absolute(location: str) -> str:
        return str(Path(location).absolute()) if Path(location).exists() else location

    given = model_parameters(options)
    return {key: list(map(absolute, each)) if isinstance(each, list) else absolute(each) for key, each in given.items()}


def add_chain_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that define a kinematic chain and its tolerances. The command adds its own --tip."""
    parser.add_argument("--root", metavar="LINK", help="the frame of poses; default: the group's or the robot's root")
    parser.add_argument("--group", help="an SRDF group; only its joints move")
    parser.add_argument("--offset", help="a tool frame in the tip, written as a pose", **NUMBERS)
    parser.add_argument("--seed", nargs="+", metavar="VALUE", help=f"where to start: {JOINTS_HELP}")
    parser.add_argument("--free-axis", choices=("x", "y", "z"), help="the tip may rotate about this axis of its own")
    parser.add_argument("--position-tolerance", type=float, default=TOLERANCE, metavar="METRES")
    parser.add_argument("--orientation-tolerance", type=float, default=TOLERANCE, metavar="RADIANS")


def read_chain(options: argparse.Namespace) -> dict[str, Any]:
    """`PoseSolver`'s arguments from those of `add_chain_arguments`, except the seed."""
    if options.tip is None and options.group is None:
        raise InputError(f"give --tip or --group; 'wbik info {options.robot}' lists the frames and groups")
    same = ("root", "group", "free_axis", "position_tolerance", "orientation_tolerance")
    offset = None if options.offset is None else read_pose(options.offset, "--offset")
    return {name: getattr(options, name) for name in same} | {"offset": offset}


def read_pose(numbers: list[float], what: str) -> Array:
    if len(numbers) not in (3, 6, 7):
        raise InputError(f"{what} takes {POSE_HELP}, not {len(numbers)} numbers")
    pose = make_pose(numbers[:3], numbers[3:] if len(numbers) == 7 else None, what=what)
    if len(numbers) == 6:
        pose[:3, :3] = rotation_from_rpy(*as_vector(numbers[3:], 3, f"the rotation of {what}"))
    return pose


def read_configuration(robot: Robot, words: Sequence[str], what: str, short: Sequence[str] = ()) -> Array:
    """A configuration from the forms in `JOINTS_HELP`, or from one number for each of the joints `short`."""
    if all("=" in word for word in words):
        pairs = [word.rsplit("=", 1) for word in words]
        return robot.configuration({name: as_vector([value], 1, f"{name} in {what}")[0] for name, value in pairs})
    if len(words) == 1 and not re.match(r"[-+]?\.?\d", words[0]):
        return robot.configuration(words[0])
    names = short if len(words) == len(short) else robot.joint_names
    if len(words) != len(names):
        raise InputError(
            f"{what} has {len(words)} values for the {len(short or names)} joints {', '.join(short or names)}"
        )
    return robot.configuration(dict(zip(names, as_vector(words, len(names), what), strict=True)))
