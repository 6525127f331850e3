"""Play a motion in MuJoCo under position servos, and report falls, tracking, slip and torque."""

import argparse
from pathlib import Path

from wbik_core.cli.arguments import load_robot
from wbik_core.cli.motion_arguments import add_motion_arguments, read_motion
from wbik_core.cli.output import print_json
from wbik_core.errors import InputError
from wbik_core.model.robot import BASES
from wbik_core.motion.exports import format_of, save_motion
from wbik_core.sim.trial import HOLD, simulate_motion

SETTINGS = {
    "armature": ("KG_M2", "each rotor's inertia (default: the model's, or 0.01)"),
    "mass_error": ("SHARE", "each link's mass is off by a random share of up to this"),
    "mass_scale": ("FACTOR", "on every link's mass"),
    "delay": ("SECONDS", "until a set point reaches the servos"),
    "friction": ("COEFFICIENT", "of every contact (default: 1)"),
    "timestep": ("SECONDS", "default: 0.001"),
    "hold": ("SECONDS", f"for which it must stay up after the last frame (default: {HOLD:g})"),
    "object_mass": ("KG", "of the motion's object (default: 1)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_motion_arguments(parser)
    parser.add_argument("--base", choices=BASES, help="default: floating if it has feet, else fixed")
    servo = "in Nm/rad and Nm s/rad (default: those of the motion's commands, or by the robot's mass)"
    parser.add_argument("--servo", type=float, nargs=2, metavar=("KP", "KD"), help=servo)
    for name, (unit, text) in SETTINGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, metavar=unit, help=text)
    parser.add_argument("--seed", type=int, default=0, help="of the mass errors")
    parser.add_argument("-o", "--output", type=Path, metavar="PATH", help="write what the robot did, as a motion")
    parser.add_argument("--json", action="store_true", help="print JSON, with every frame's figures")


def run(options: argparse.Namespace) -> int:
    """0 if the motion passes, and 1 if it fails."""
    if options.output and format_of(options.output) and options.output.resolve() == options.motion.resolve():
        raise InputError(f"{options.motion} is the motion itself; write to another file")
    given = {name: value for name in (*SETTINGS, "seed") if (value := getattr(options, name)) is not None}
    given |= dict(zip(("stiffness", "damping"), options.servo or (), strict=False))
    motion, robot = read_motion(options), load_robot(options)
    if "object_mass" in given and not motion.object_mesh:
        raise InputError(f"--object-mass is for a motion with an object, and {options.motion} has none")
    report = simulate_motion(motion, robot, **given)
    if options.output:
        save_motion(report.motion, options.output, robot=robot)
    if options.json:
        print_json(report.summary())
    else:
        print(report)
    return int(not report.passed)
