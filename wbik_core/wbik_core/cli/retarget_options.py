"""The options of `wbik retarget` that decide how a clip is solved, and the one-line report of the result."""

import argparse
from typing import Any

from wbik_core.errors import InputError


def add_solving_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mapping", metavar="FILE", help="what it leaves out is found by itself")
    parser.add_argument("--margin", type=float, default=0.005, help="metres between collision shapes (default: 0.005)")
    parser.add_argument("--shapes", metavar="FILE", help="collision shapes from `wbik shapes`")
    parser.add_argument(
        "--upper-body", action="store_true", help="follow the trunk, arms and head; the legs stand still"
    )
    parser.add_argument(
        "--smoothing", type=float, default=1.0, metavar="FACTOR", help="on the cost of acceleration (default: 1)"
    )
    balance = parser.add_argument_group("balance")
    balance.add_argument("--balance", action="store_true", help="keep the ZMP inside flat feet, for position servos")
    balance.add_argument("--support-share", type=float, metavar="SHARE", help="of the support to use (default: 0.12)")
    balance.add_argument("--servo", type=float, nargs=2, metavar=("KP", "KD"), help="that the commands are for")
    scene = parser.add_argument_group("the scene")
    scene.add_argument("--terrain", metavar="MESH", help="what stands on the floor, in the clip's coordinates")
    scene.add_argument("--object", dest="object_mesh", metavar="MESH", help="what the clip's object_poses move")
    scene.add_argument("--true-size", action="store_true", help="do not scale the scene with the human")


def solving_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `retarget` that these options give."""
    from wbik_core.retarget import Balance

    names = ("mapping", "margin", "shapes", "terrain", "object_mesh", "true_size", "upper_body", "smoothing")
    given = {name: value for name in ("support_share", "servo") if (value := getattr(options, name)) is not None}
    if given and not options.balance:
        raise InputError("--support-share and --servo are for --balance")
    return {name: getattr(options, name) for name in names} | {"balance": options.balance and Balance(**given)}


def quality_line(error: str, quality: dict[str, Any]) -> str:
    if error:
        return f"failed: {error}"
    lengths = {"slip": "foot_slip", "penetration": "ground_penetration", "clearance": "clearance"}
    parts = [f"{name} {1e3 * quality[key]:.1f} mm" for name, key in lengths.items() if quality[key] is not None]
    parts += [
        f"direction error {quality['direction_error']:.1f} degrees",
        f"peak {quality['peak_joint_speed']:.1f} rad/s",
    ]
    return ", ".join([f"{quality['frames']} frames", *parts])
