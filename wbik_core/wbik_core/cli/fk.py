"""Print where a robot's links are at given joint positions."""

import argparse
import sys

from wbik_core.cli.arguments import JOINTS_HELP, add_robot_arguments, load_robot, read_configuration
from wbik_core.cli.output import fixed, pose_fields, print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_robot_arguments(parser)
    parser.add_argument("--joints", nargs="+", default=[], metavar="VALUE", help=JOINTS_HELP)
    parser.add_argument("--tip", "--link", nargs="+", action="extend", metavar="LINK", help="default: every link")
    parser.add_argument("--root", metavar="LINK", help="the frame of the poses; default: the world")
    parser.add_argument("--group", help="an SRDF group: its root, its tips, and one number for each of its joints")


def run(options: argparse.Namespace) -> int:
    robot = load_robot(options)
    group = None if options.group is None else robot.group(options.group)
    q = read_configuration(robot, options.joints, "--joints", group.joints if group else ())
    root = options.root or (group.root if group else None)
    links = options.tip or (group.tips if group else robot.link_names)
    poses = {link: pose_fields(robot.frame_pose(q, link, reference=root)) for link in links}
    for name, position, lower, upper in zip(robot.joint_names, q[robot.joint_start :], *robot.limits[:2], strict=True):
        if not lower <= position <= upper:
            print(f"wbik fk: {name} is outside its limits, {lower:g} to {upper:g}", file=sys.stderr)
    if options.json:
        print_json({"frame": root or "world", "joints": robot.joint_positions(q), "poses": poses})
    else:
        header = [f"in {root or 'the world'}", *(f" {name}" for name in ("x", "y", "z", "qx", "qy", "qz", "qw"))]
        rows = ([link, *map(fixed, pose["position"] + pose["quaternion"])] for link, pose in poses.items())
        print_table([header, *rows])
    return 0
