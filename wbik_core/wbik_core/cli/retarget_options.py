"""The options of `wbik retarget` that decide how a clip is solved, and the one-line report of the result."""

import argparse
from typing import Any


def add_solving_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mapping", metavar="FILE", help="what it leaves out is found by itself")
    parser.add_argument("--margin", type=float, default=0.005, help="metres between collision shapes (default: 0.005)")
    parser.add_argument("--shapes", metavar="FILE", help="collision shapes from `wbik shapes`")


def solving_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `retarget` that these options give."""
    return {name: getattr(options, name) for name in ("mapping", "margin", "shapes")}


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
