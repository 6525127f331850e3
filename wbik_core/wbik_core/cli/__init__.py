"""The `wbik` command. Each subcommand is a module with a docstring, `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence

from wbik_core.cli import fk, ik, info, init, shapes, warmup
from wbik_core.errors import WbikError

COMMANDS = {"init": init, "shapes": shapes, "info": info, "fk": fk, "ik": ik, "warmup": warmup}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="wbik", description="Whole-body inverse kinematics.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(subparsers.add_parser(name, help=module.__doc__, description=module.__doc__))
    options = parser.parse_args(arguments)
    try:
        return int(COMMANDS[options.command].run(options))
    except WbikError as error:
        print(f"wbik {options.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
