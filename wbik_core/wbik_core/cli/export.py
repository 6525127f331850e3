"""Convert a saved motion for a trainer, or to a ROS 2 bag."""

import argparse
from pathlib import Path

from wbik_core.cli.arguments import load_robot
from wbik_core.cli.motion_arguments import CONTROLLERS_HELP, OUTPUT_HELP, add_motion_arguments, read_motion
from wbik_core.errors import InputError
from wbik_core.motion.exports import format_of, save_motion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_motion_arguments(parser)
    parser.add_argument("-o", "--output", type=Path, action="append", required=True, metavar="PATH", help=OUTPUT_HELP)
    parser.add_argument("--fps", type=float, help="of the output (default: 50 for a trainer, else the motion's)")
    parser.add_argument("--controllers", metavar="FILE", help=CONTROLLERS_HELP)
    parser.set_defaults(base="floating")


def run(options: argparse.Namespace) -> int:
    formats = [format_of(path) for path in options.output]
    if options.controllers and "rosbag" not in formats:
        raise InputError("--controllers is for a .rosbag")
    if options.motion.resolve() in [path.resolve() for path in options.output]:
        raise InputError(f"{options.motion} is the motion itself; write to another file")
    motion, robot = read_motion(options), load_robot(options)
    for path in options.output:
        save_motion(motion, path, robot=robot, fps=options.fps, controllers=options.controllers)
        print(f"wrote {path}")
    return 0
