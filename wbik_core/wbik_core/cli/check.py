"""Check a motion's contacts, clearance, limits and dynamics, frame by frame."""

import argparse

from wbik_core.cli.arguments import load_robot
from wbik_core.cli.motion_arguments import add_motion_arguments, read_motion
from wbik_core.cli.output import print_json
from wbik_core.model.robot import BASES
from wbik_core.motion.check import check_motion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_motion_arguments(parser)
    parser.add_argument("--base", choices=BASES, help="default: floating if it has feet; any other base is held")
    parser.add_argument("--strict", action="store_true", help="fail for one frame past the ZMP's or a torque's limit")
    parser.add_argument("--json", action="store_true", help="print JSON, with every frame's figures")


def run(options: argparse.Namespace) -> int:
    """0 if the motion passes, and 1 if it fails."""
    report = check_motion(read_motion(options), load_robot(options), strict=options.strict)
    if options.json:
        print_json(report.summary())
    else:
        print(report)
    return int(not report.passed)
