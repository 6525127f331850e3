"""Show a robot in the browser: drag its targets, move its joints, or play a motion."""

import argparse
import signal
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from wbik_core.cli.arguments import absolute_model_parameters, add_robot_arguments, load_robot
from wbik_core.config.build import build_robot
from wbik_core.config.schema import Config, read_parameter_file
from wbik_core.viewer.page import HOST, PORT, Page

if TYPE_CHECKING:
    from wbik_core.model.robot import Robot
    from wbik_core.viewer.playback import Playback
    from wbik_core.viewer.playback_panel import PlaybackPanel
    from wbik_core.viewer.pose_panel import PosePanel


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_robot_arguments(parser, json=False)
    parser.set_defaults(base=None)
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--config", metavar="FILE", help="a controller's parameter file; by default the tasks are guessed"
    )
    what.add_argument("--motion", type=Path, metavar="PATH", help="play an NPZ or CSV motion, or a folder of them")
    parser.add_argument("--fps", type=float, default=30.0, help="the frame rate of a CSV motion (default: 30)")
    parser.add_argument("--reach", type=Path, metavar="FILE", help="show a map that `wbik reach` wrote")
    parser.add_argument("--host", default=HOST, help=f"default: {HOST}. Anyone who can reach it can use the page")
    parser.add_argument("--port", type=int, default=PORT, help=f"default: {PORT}; a free one is used if it is taken")


def run(options: argparse.Namespace) -> int:
    from wbik_core.pose.reachability.map import ReachabilityMap
    from wbik_core.viewer.playback_panel import PlaybackPanel
    from wbik_core.viewer.pose_panel import PosePanel
    from wbik_core.viewer.reach import ReachLayer
    from wbik_core.viewer.reach_map import check_map
    from wbik_core.viewer.session import InteractiveSession, default_parameters, starter_parameters

    robot, parameters = _configured(options) if options.config else (load_robot(options), None)
    reach = options.reach and ReachabilityMap.load(options.reach)
    notes = check_map(reach, robot) if reach else []
    motions, failures = _motions(options, robot) if options.motion else ({}, [])
    first = next(iter(motions.values()))() if motions else None
    with Page(robot.name, host=options.host, port=options.port) as page:
        if first:
            shown: PlaybackPanel | PosePanel = PlaybackPanel(page, first, motions, [*notes, *failures])
        else:
            print("Loading. The first start compiles the solver and fits collision shapes, for a minute.", flush=True)
            session = InteractiveSession(parameters or default_parameters(robot), robot)
            session.notes += notes
            shown = PosePanel(page, session, parameters or _model(options, robot) | starter_parameters(robot))
        if reach:
            ReachLayer(shown.view, reach)
        shown.update(0.0)
        for note in shown.view.notes:
            print(f"note: {note}")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            print(f"Open {page.url} in a browser. Ctrl-C ends it.", flush=True)
            _serve(page, shown)
        except KeyboardInterrupt:
            return 0


def _serve(page: Page, shown: "PlaybackPanel | PosePanel") -> NoReturn:
    from wbik_core.viewer.view import FRAME_RATE

    last = time.monotonic()
    while True:
        time.sleep(max(last + 1 / FRAME_RATE - time.monotonic(), 0.002))
        before, last = last, time.monotonic()
        page.serve()
        if page.has_clients:
            shown.update(last - before)


def _configured(options: argparse.Namespace) -> tuple["Robot", dict[str, Any]]:
    """What the command line says about the model replaces what the config does."""
    given = absolute_model_parameters(options) | ({"base.type": options.base} if options.base else {})
    parameters = read_parameter_file(options.config) | given
    return build_robot(Config(parameters)), parameters


def _model(options: argparse.Namespace, robot: "Robot") -> dict[str, Any]:
    """The model's parameters for a saved config. A config takes no xacro arguments, so then it gets the URDF's text."""
    given = absolute_model_parameters(argparse.Namespace(**vars(options) | {"xacro_arg": []}))
    return given | ({"urdf": "", "robot_description": robot.description.text} if options.xacro_arg else {})


def _motions(options: argparse.Namespace, robot: "Robot") -> tuple[dict[str, Callable[[], "Playback"]], list[str]]:
    """What loads each motion, by its label and worst first; and why other files of a folder are left out."""
    from wbik_core.motion.motion import load_motion
    from wbik_core.viewer.playback import Playback
    from wbik_core.viewer.results import rank_results

    def load(path: Path) -> Playback:
        return Playback(robot, load_motion(path, fps=options.fps))

    print("Checking the frames.", flush=True)
    if not options.motion.is_dir():
        return {str(options.motion): partial(load, options.motion)}, []
    results, failures = rank_results(options.motion, robot, options.fps)
    return {f"{each.name}: {each.summary}": partial(load, each.path) for each in results}, failures
