"""Write a commented starting config for a robot."""

import argparse
import sys
from pathlib import Path

from wbik_core.cli.arguments import absolute_model_parameters, add_robot_arguments, load_robot
from wbik_core.config.starter import starter_config
from wbik_core.errors import InputError
from wbik_core.files import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_robot_arguments(parser, json=False)
    parser.set_defaults(base=None)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="a new file; by default it is printed")


def run(options: argparse.Namespace) -> int:
    if options.output and options.output.exists():
        raise InputError(f"{options.output} exists already; remove it, or name another file")
    model, robot = absolute_model_parameters(options), load_robot(options)
    notes = list[str]()
    text = starter_config(robot, model, notes)
    for note in (*robot.warnings, *notes):
        print(f"warning: {note}", file=sys.stderr)
    if options.output:
        with replacing(options.output) as file:
            file.write_text(text, encoding="utf-8")
    else:
        print(text, end="")
    return 0
