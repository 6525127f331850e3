"""Replay of 1 and 10 minutes of G1 at 200 Hz, with joint_states at 200 Hz and both hands' goals at 50 Hz

Each row is one run of the command. Speed is the bag's length over the command's whole wall time, with
its start-up; memory is the peak resident size.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from wbik_bringup.plan import find_config
from wbik_tests.bags import circling, shipped, write_bag
from wbik_tests.bench.table import table

MINUTES = (1, 10)


def _measure(seconds: float, arguments: list[object]) -> list[str]:
    command = [sys.executable, "-m", "wbik_ros.replay", "--config", str(find_config("g1")), *map(str, arguments)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet), 0)
    elapsed, busy = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    if status:
        raise RuntimeError(f"{command} failed")
    return [f"{elapsed:.1f}", f"{busy:.1f}", f"{seconds / elapsed:.1f}", f"{usage.ru_maxrss / 1024:.0f}"]


def run() -> str:
    rows = []
    for minutes in MINUTES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            bag, golden = write_bag(folder / "bag", circling(60 * minutes, shipped("g1"))), folder / "golden"
            runs: dict[str, list[object]] = {
                "checks": [],
                "--output": ["--output", golden],
                "--expect --report": ["--expect", golden, "--tolerance", 0, "--report", folder / "report.html"],
            }
            rows += [[minutes, what, *_measure(60 * minutes, [bag, *more])] for what, more in runs.items()]
    return table(["minutes", "with", "wall time, s", "processor time, s", "times real time", "memory, MiB"], rows)
