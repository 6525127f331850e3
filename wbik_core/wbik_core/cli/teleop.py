"""Teleoperate an ideal robot from a recording, or from a clip's head, wrists and fingers, and save its motion."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from wbik_core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a .jsonl that the headset node recorded, or a clip")
    parser.add_argument(
        "--config", required=True, metavar="FILE", help="the controller's parameter file, such as g1.yaml"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PATH", help="the motion: an .npz or a .csv"
    )
    parser.add_argument("--height", type=float, metavar="M", help="of a clip's human (default: 1.75)")
    parser.add_argument("--speed", type=float, help="a factor on a clip's speed")
    parser.add_argument("--noise", type=float, metavar="M", help="to add to a clip")
    parser.add_argument("--dropouts", type=float, metavar="HZ", help="how often each part of a clip is lost")
    parser.add_argument("--relative", action="store_true", help="for a clip: do not align the hands with the human's")


def run(options: argparse.Namespace) -> int:
    from wbik_core.motion.exports import format_of, save_motion
    from wbik_core.retarget.teleop.clip_tracker import load_readings
    from wbik_core.retarget.teleop.headset import HeadsetTeleoperator
    from wbik_core.retarget.teleop.recording import TeleopTick, motion_of, replay

    format_of(options.output)
    if options.output.resolve() == options.source.resolve():
        raise InputError(f"{options.source} is the source itself; write to another file")
    given = {
        key: value for key in ("height", "speed", "noise", "dropouts") if (value := getattr(options, key)) is not None
    }
    settings, readings = load_readings(options.source, **given)
    if settings is not None and options.relative:
        raise InputError("--relative is for a clip; a recording has its own settings")
    teleop = HeadsetTeleoperator.from_config(options.config, **(settings or {}))
    if settings is None and not options.relative and len(teleop.tasks) == 2:
        teleop = HeadsetTeleoperator(teleop.controller, align=True)
    refusals, last = list[str](), [0.0]

    def noted() -> Iterator[TeleopTick]:
        for tick in replay((each for each in readings if each.part in ("", "head", *teleop.tasks)), teleop):
            refusals.extend(tick.refusals)
            last[0] = tick.time
            yield tick

    motion = motion_of(noted(), teleop.controller)
    save_motion(motion, options.output, robot=teleop.controller.robot.replace(base="floating"))
    print(f"at the end: {teleop.status(last[0])}")
    if refusals:
        print(f"refused {len(refusals)} readings; the first was {refusals[0]}")
    print(f"wrote {len(motion.q)} frames to {options.output}")
    return 0
