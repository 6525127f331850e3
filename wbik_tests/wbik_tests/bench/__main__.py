"""Run benchmark suites, print their tables and save them under out/bench."""

import argparse
import os
import platform
import sys
from importlib import import_module
from pathlib import Path

from wbik_core.files import replacing

SUITES = [
    *("sequence", "quality", "tick", "backends", "collide", "obstacles", "scaling", "startup", "node"),
    *("pose", "pose_batch", "pose_collision", "pose_whole_body", "methods", "learned", "ik_service", "moveit"),
    *("replay", "retarget", "retarget_scenes", "fingers", "teleop", "walk", "walk_goals"),
]
OUT = Path("out/bench")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default")
    chosen = parser.parse_args().suites or SUITES
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"unknown suite {min(unknown)!r}")
    OUT.mkdir(parents=True, exist_ok=True)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    for name in chosen:
        suite = import_module(f"wbik_tests.bench.{name}")
        print(f"## {(suite.__doc__ or name).splitlines()[0]}\n", flush=True)
        report = suite.run()
        print(report, end="\n\n", flush=True)
        with replacing(OUT / f"{name}.md") as file:
            file.write_text(report + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
