"""Arguments and output that several commands share."""

import argparse
import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from wbik_core.errors import InputError
from wbik_core.kernels.jit import Array
from wbik_core.model.locate import EXAMPLE_ROBOTS
from wbik_core.model.robot import BASES, Robot
from wbik_core.poses import as_vector, quaternion_of

JOINTS_HELP = "NAME=VALUE pairs, one number for every joint, or an SRDF state"


def add_robot_arguments(parser: argparse.ArgumentParser, *, json: bool = True) -> None:
    # Before Python 3.13, argparse takes a number such as -1e-05 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument("robot", help=f"a URDF or xacro file, a package:// URL, or one of {', '.join(EXAMPLE_ROBOTS)}")
    parser.add_argument("--srdf", metavar="FILE", help="groups and named states")
    parser.add_argument("--base", choices=BASES, default="fixed")
    parser.add_argument("--limits", metavar="FILE", help="limit overrides, as MoveIt's joint_limits.yaml")
    parser.add_argument("--package-dir", action="append", default=[], metavar="DIR", help="where package:// looks")
    parser.add_argument("--xacro-arg", action="append", default=[], metavar="NAME:=VALUE")
    if json:
        parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def load_robot(options: argparse.Namespace) -> Robot:
    for entry in options.xacro_arg:
        if ":=" not in entry:
            raise InputError(f"--xacro-arg takes NAME:=VALUE, not {entry!r}")
    return Robot.from_urdf(
        options.robot,
        srdf=options.srdf,
        base=options.base,
        limits=options.limits,
        package_dirs=options.package_dir,
        xacro_args=dict(entry.split(":=", 1) for entry in options.xacro_arg),
    )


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


def pose_fields(pose: Array) -> dict[str, list[float]]:
    return {"position": pose[:3, 3].tolist(), "quaternion": quaternion_of(pose).tolist()}


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity."""
    return float(value) if math.isfinite(value) else None


def fixed(value: float) -> str:
    """Six decimals, and no negative zero."""
    return f"{round(value, 6) + 0.0: .6f}"


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def print_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
