"""Replay a bag through wbik's controller, and check the commands.

It exits with 0 for a pass, 1 for a failed check and 2 for bad input.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import yaml

from wbik_core.config.build import build_robot
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.errors import WbikError
from wbik_core.extras import importing
from wbik_ros.bags.topics import TopicResolver
from wbik_ros.replay.options import ReplayOptions


def remapping(text: str) -> tuple[str, str]:
    name, _, value = text.partition(":=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME:=VALUE")
    return name, value


def parameter(text: str) -> tuple[str, Any]:
    name, value = remapping(text)
    try:
        return name, yaml.safe_load(value)
    except yaml.YAMLError as error:
        raise argparse.ArgumentTypeError(f"{value!r} is not valid YAML") from error


def task_limit(text: str) -> tuple[str, float]:
    task, _, limit = text.rpartition("=")
    return task.removesuffix(":"), float(limit)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="replay", description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("bag", help="a ROS 2 bag's folder, or a lone .mcap, .db3 or ROS 1 .bag file")
    parser.add_argument("--inspect", action="store_true", help="describe the bag instead; needs no config")

    add = parser.add_argument_group("the controller").add_argument
    add("--config", metavar="FILE", help="the node's parameter file: a path or a package:// URL")
    add("-p", "--param", dest="parameters", type=parameter, action="append", metavar="NAME:=VALUE", help="override one")
    add("--urdf", metavar="FILE", help="the model; by default the config's, or else the bag's robot_description")
    add("--node", metavar="NAME", help="the recorded node's full name, for its topics and its config (default /wbik)")
    add(
        "-r",
        "--remap",
        type=remapping,
        action="append",
        metavar="TOPIC:=IN_BAG",
        help="find a topic under another name",
    )
    add("--simulate", action="store_true", help="measure a robot that follows the new commands, not the recorded one")
    add("--lag", type=float, metavar="S", help=f"the simulated joints' time constant (default {ReplayOptions.lag})")
    add("--regular-ticks", action="store_true", help="tick at the config's rate, not when the recorded node did")

    add = parser.add_argument_group("checks; joint limits are always checked").add_argument
    add("--expect", metavar="BAG", help="compare with the commands of a recording or of an earlier --output")
    add(
        "--tolerance",
        type=float,
        metavar="RAD",
        help=f"how far a command may differ (default {ReplayOptions.tolerance})",
    )
    add("--time-tolerance", type=float, metavar="S", help="how early or late it may be (default 0)")
    add(
        "--max-error", type=task_limit, action="append", metavar="[TASK=]M", help="of a task, or of all that have goals"
    )
    add("--max-angular-error", type=task_limit, action="append", metavar="[TASK=]RAD", help="the same for rotation")
    add("--settle", type=float, metavar="S", help="for how long on end a task's error may be larger (default 0)")
    add("--max-slip", type=float, metavar="M", help=f"of a planted foot (default {ReplayOptions.max_slip})")
    add("--min-clearance", type=float, metavar="M", help="between the shapes that the config watches")

    add = parser.add_argument_group("outputs").add_argument
    add("-o", "--output", metavar="BAG", help="a new bag of commands and status: a folder, or a file.mcap")
    add("--junit", metavar="FILE", help="the checks as JUnit XML")
    add("--report", metavar="FILE", help="an HTML report with plots")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    parsed = vars(parser.parse_args(arguments))
    given: dict[str, Any] = {key: dict(value) if isinstance(value, list) else value for key, value in parsed.items()}
    bag, inspecting = given.pop("bag"), given.pop("inspect", False)
    if inspecting and (extra := given.keys() - {"config", "urdf", "node", "remap"}):
        parser.error(f"--inspect does not replay, so it has no use for {min(extra).replace('_', '-')}")
    if not inspecting and "config" not in given:
        parser.error("give --config FILE, or --inspect")
    try:
        with importing("bags"):
            from wbik_ros.replay.reports import printable
            from wbik_ros.replay.run import replay

            with _progress_bar() as progress:
                if inspecting:
                    text, passed = _inspect(bag, given, progress)
                else:
                    result = replay(bag, progress=progress, **given)
                    text, passed = result.summary(), result.passed
    except WbikError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    with suppress(BrokenPipeError):
        print(printable(text), flush=True)
    return 0 if passed else 1


def _inspect(path: str, given: dict[str, Any], progress: Callable[[float, float], object]) -> tuple[str, bool]:
    from wbik_ros.bags.reader import Bag
    from wbik_ros.replay.inspection import inspect

    node = given.get("node", ReplayOptions.node)
    values = read_parameter_file(given["config"], node) if "config" in given else {}
    config = Config(values | ({"urdf": given["urdf"]} if "urdf" in given else {}))
    robot = build_robot(config) if config["urdf"] or config["robot_description"] else None
    with Bag(path) as bag:
        return inspect(bag, TopicResolver(node, given.get("remap", {})), robot, progress), not bag.damage


@contextmanager
def _progress_bar() -> Iterator[Callable[[float, float], object]]:
    """Shown on a terminal only."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("reading", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
