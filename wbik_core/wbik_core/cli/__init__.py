"""The `wbik` command. Each subcommand is a module with a docstring, `add_arguments` and `run`."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from wbik_core.errors import WbikError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="wbik", description="Whole-body inverse kinematics.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    modules = {entry.name: import_module(f"{__name__}.{entry.name}") for entry in iter_modules(__path__)}
    commands = {name: module for name, module in modules.items() if hasattr(module, "run")}
    for name, module in commands.items():
        module.add_arguments(subparsers.add_parser(name, help=module.__doc__, description=module.__doc__))
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a model's names need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(commands[options.command].run(options))
    except WbikError as error:
        print(f"wbik {options.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
