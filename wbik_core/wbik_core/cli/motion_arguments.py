"""Arguments of the commands that read a saved motion."""

import argparse
from pathlib import Path

from wbik_core.errors import InputError
from wbik_core.motion.exports import FORMATS
from wbik_core.motion.motion import Motion, load_motion

OUTPUT_HELP = f"a .{', .'.join(FORMATS.values())}; may be repeated"
CONTROLLERS_HELP = "for a .rosbag: a ros2_control parameter file (default: legs, waist and arms)"


def add_motion_arguments(parser: argparse.ArgumentParser) -> None:
    """The motion, and what `load_robot` needs but for the base."""
    parser.add_argument("motion", type=Path, help="an .npz of wbik's or of a trainer's, or a .csv")
    parser.add_argument("--csv-fps", type=float, metavar="FPS", help="the rate of a .csv (default: 30)")
    add_model_arguments(parser)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """What `load_robot` needs but for the base, with the robot as an option."""
    parser.add_argument("--robot", required=True, help="a URDF, xacro or MJCF file, a package:// URL, g1 or talos")
    parser.add_argument("--srdf", metavar="FILE", help="pairs of links that may touch")
    parser.add_argument("--limits", metavar="FILE", help="limit overrides, as MoveIt's joint_limits.yaml")
    parser.add_argument("--package-dir", action="append", default=[], metavar="DIR", help="where its meshes are")
    parser.add_argument("--xacro-arg", action="append", default=[], metavar="NAME:=VALUE")


def read_motion(options: argparse.Namespace) -> Motion:
    if options.csv_fps is None:
        return load_motion(options.motion)
    if options.motion.suffix.lower() != ".csv":
        raise InputError(f"--csv-fps is for a .csv; {options.motion} has a rate of its own")
    return load_motion(options.motion, fps=options.csv_fps)
