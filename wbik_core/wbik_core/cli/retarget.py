"""Turn human motion, one clip or a folder of them, into a humanoid's."""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

from wbik_core.cli.arguments import load_robot
from wbik_core.cli.motion_arguments import CONTROLLERS_HELP, OUTPUT_HELP
from wbik_core.cli.output import print_json
from wbik_core.cli.retarget_options import add_solving_arguments, quality_line, solving_options
from wbik_core.errors import InputError
from wbik_core.motion.exports import FORMATS, format_of
from wbik_core.motion.trainers import TRAINERS, TRAINING_FPS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clip", type=Path, help="a BVH, FBX or NPZ (positions or SMPL poses), or a folder of them")
    parser.add_argument("--robot", required=True, help="a URDF or xacro file, a package:// URL, g1 or talos")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help=f"{OUTPUT_HELP}; for a folder, a folder",
    )
    parser.add_argument("--fps", type=float, help="of the output (default: 30, or 50 if one is for a trainer)")
    parser.add_argument("--controllers", metavar="FILE", help=CONTROLLERS_HELP)
    parser.add_argument("--body-model", metavar="PATH", help="for SMPL poses: the model's .npz, or a folder of them")
    parser.add_argument(
        "--clip-fps", type=float, metavar="FPS", help="of the input, if its file has none or a wrong one"
    )
    add_solving_arguments(parser)
    parser.add_argument("--save-mapping", metavar="FILE", help="write the mapping, to edit")
    parser.add_argument("--json", action="store_true", help="print the quality as JSON, and nothing else")
    robot = parser.add_argument_group("the robot")
    robot.add_argument("--srdf", metavar="FILE", help="pairs of links that may touch")
    robot.add_argument("--limits", metavar="FILE", help="tighter joint limits, in a joint_limits.yaml")
    robot.add_argument("--package-dir", action="append", default=[], metavar="DIR", help="where its meshes are")
    robot.add_argument("--xacro-arg", action="append", default=[], metavar="NAME:=VALUE")
    folder = parser.add_argument_group("a folder")
    folder.add_argument(
        "--format", action="append", metavar="FORMAT", help=f"{', '.join(FORMATS)} (default: csv); may be repeated"
    )
    folder.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    folder.add_argument("--dask", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    parser.set_defaults(base="floating")


def run(options: argparse.Namespace) -> int:
    """0 if all is well, and 1 if a clip failed or a motion has a fault."""
    if options.clip.is_dir():
        formats = [name for entry in options.format or ["csv"] for name in re.split(r"[, ]+", entry.lower())]
    else:
        formats = [format_of(path) for path in options.output]
    if options.controllers and "rosbag" not in formats:
        raise InputError("--controllers is for a .rosbag")
    if options.fps is None:
        options.fps = TRAINING_FPS if set(formats) & set(TRAINERS) else 30.0
    shared = {"fps": options.fps, **solving_options(options)}
    return _folder(options, formats, shared) if options.clip.is_dir() else _clip(options, shared)


def _clip(options: argparse.Namespace, shared: dict[str, Any]) -> int:
    from wbik_core.retarget import load_clip, retarget

    if options.format or options.jobs or options.dask:
        raise InputError("--format, --jobs and --dask are for a folder; one clip's format is the suffix of -o")
    if options.clip.resolve() in [Path(path).resolve() for path in [*options.output, options.save_mapping] if path]:
        raise InputError(f"{options.clip} is the clip itself; write to another file")
    clip = load_clip(options.clip, fps=options.clip_fps, body_model=options.body_model)
    result = retarget(clip, load_robot(options), **shared)
    for path in options.output:
        result.save(path, controllers=options.controllers)
    if options.save_mapping:
        result.mapping.save(options.save_mapping)
    if options.json:
        print_json(result.summary())
    else:
        print(result.mapping, "", result.quality, "", sep="\n")
        written = f"written to {', '.join(map(str, options.output))}" if options.output else "not written: give -o"
        print(f"{len(result.motion.q)} frames at {options.fps:g} a second, {written}")
    for fault in result.quality.faults:
        print(f"wbik retarget: warning: {fault}", file=sys.stderr)
    return int(bool(result.quality.faults))


def _folder(options: argparse.Namespace, formats: list[str], shared: dict[str, Any]) -> int:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from wbik_core.retarget import Outcome, retarget_folder
    from wbik_core.retarget.dataset import REPORT

    if len(options.output) != 1 or options.save_mapping:
        raise InputError("a folder of clips takes one -o FOLDER, and no --save-mapping: save that of one clip")
    console, seen = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True), []
    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=console, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("retargeting", total=None)

        def show(outcome: Outcome, total: int) -> None:
            seen.append(outcome)
            bar.update(task, total=total, advance=1)
            if outcome.status != "kept":
                console.print(f"[{len(seen)}/{total}] {outcome.clip}: {quality_line(outcome.error, outcome.quality)}")

        where = {"jobs": options.jobs, "dask": options.dask, "clip_fps": options.clip_fps}
        where |= {"body_model": options.body_model, "controllers": options.controllers}
        outcomes = retarget_folder(
            options.clip, load_robot(options), options.output[0], formats=formats, progress=show, **where, **shared
        )
    bad = [outcome for outcome in outcomes if outcome.error or outcome.quality.get("faults")]
    if options.json:
        print_json([outcome._asdict() for outcome in outcomes])
    else:
        done, kept, failed = (sum(each.status == status for each in outcomes) for status in ("done", "kept", "failed"))
        print(f"{done} done, {kept} kept from before, {failed} failed; see {options.output[0] / REPORT}")
        for outcome in bad:
            print(f"  {outcome.clip}: {outcome.error or '; '.join(outcome.quality['faults'])}")
    return int(bool(bad))
