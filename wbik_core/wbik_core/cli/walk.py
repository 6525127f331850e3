"""Plan a biped's walk: to a goal, along footsteps or at a velocity."""

import argparse
import csv
import re
from dataclasses import fields
from pathlib import Path

from wbik_core.cli.arguments import load_robot
from wbik_core.cli.motion_arguments import OUTPUT_HELP, add_model_arguments
from wbik_core.collision.obstacles import Mesh
from wbik_core.errors import InputError
from wbik_core.motion.exports import format_of, save_motion
from wbik_core.motion.motion import read_text
from wbik_core.transforms import as_vector
from wbik_core.walking.biped import Gait
from wbik_core.walking.footsteps import Footstep
from wbik_core.walking.offline import FPS, plan_walk


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # or -1e-05 is an option, before Python 3.13
    add_model_arguments(parser)
    parser.set_defaults(base="floating")
    way = parser.add_mutually_exclusive_group(required=True)
    way.add_argument("--to", nargs=3, type=float, metavar=("X", "Y", "YAW"), help="of the point between the ankles")
    way.add_argument("--footsteps", type=Path, metavar="CSV", help="rows of side,x,y and optionally yaw,z")
    way.add_argument("--velocity", nargs=3, type=float, metavar=("VX", "VY", "YAW_RATE"), help="with --seconds")
    parser.add_argument("--seconds", type=float, help="how long to walk at --velocity")
    parser.add_argument("--terrain", action="append", default=[], metavar="MESH", help="to avoid, or to step on")
    parser.add_argument("--servo", nargs=2, type=float, metavar=("KP", "KD"), help="add set points for such servos")
    parser.add_argument("--feet", nargs=2, default=(), metavar="LINK", help="default: found from the tree")
    parser.add_argument("--fps", type=float, default=FPS, help="frames a second (default: %(default)g)")
    for field in fields(Gait):
        default = field.default or "from the legs' length"
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=float, metavar="N", help=f"default: {default}")
    parser.add_argument("-o", "--output", action="append", required=True, type=Path, metavar="FILE", help=OUTPUT_HELP)


def run(options: argparse.Namespace) -> int:
    if "npz" not in list(map(format_of, options.output)) and options.servo:
        raise InputError("only an .npz holds the set points of --servo")
    robot, given = load_robot(options), vars(options)
    motion = plan_walk(
        robot,
        options.to,
        footsteps=options.footsteps and read_footsteps(options.footsteps),
        velocity=options.velocity,
        seconds=options.seconds,
        obstacles={path: Mesh.from_file(path, tolerance=0.005) for path in options.terrain},
        gait=Gait(**{field.name: given[field.name] for field in fields(Gait) if given[field.name] is not None}),
        feet=options.feet,
        servo=options.servo,
        fps=options.fps,
    )
    for path in options.output:
        save_motion(motion, path, robot=robot)
    names = ", ".join(map(str, options.output))
    print(f"{len(motion.contacts) - 2} steps in {(len(motion.q) - 1) / motion.fps:.1f} s; wrote {names}")
    return 0


def read_footsteps(path: Path) -> list[Footstep]:
    """The rows `side,x,y[,yaw[,z]]` of a CSV. A header may name the columns in another order."""
    steps, columns = list[Footstep](), list(Footstep._fields)
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        cells = [cell.strip().lower() for cell in next(csv.reader([line.partition("#")[0][:10_000]]), [])]
        while cells and not cells[-1]:
            cells.pop()
        if "side" in cells and not steps and len(set(cells) & set(Footstep._fields)) == len(cells):
            columns = cells
        elif cells:
            row, where = dict(zip(columns, cells, strict=False)), f"{path}, line {number}"
            if (
                len(cells) > len(columns)
                or not {"side", "x", "y"} <= row.keys()
                or row["side"] not in ("left", "right")
            ):
                raise InputError(f"{where} must be left or right, then x,y and optionally yaw,z, between commas")
            numbers = as_vector([row.get(name, 0) for name in Footstep._fields[1:]], 4, where)
            steps.append(Footstep(row["side"], *numbers.tolist()))
    if not steps:
        raise InputError(f"{path} has no footsteps")
    return steps
