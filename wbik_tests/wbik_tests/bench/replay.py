"""Replay of 1 and 10 minutes of G1 at 200 Hz, with joint_states at 200 Hz and both hands' goals at 50 Hz

Each row is one run of the command. Speed is the bag's length over the command's whole wall time, with
its start-up; memory is the peak resident size.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from wbik_bringup.plan import find_config
from wbik_tests.bags import circling, shipped, write_bag
from wbik_tests.bench.table import table

MINUTES = (1, 10)
# The peak that the system reports for a child includes its parent's, so the command tells its own.
COMMAND = """
import sys, time
from wbik_ros.replay.cli import main
code = main()
print(time.process_time(), open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
sys.exit(code)
"""


def _measure(seconds: float, arguments: list[object]) -> list[str]:
    command = [sys.executable, "-c", COMMAND, "--config", str(find_config("g1")), *map(str, arguments)]
    began = time.perf_counter()
    busy, peak = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-2:])
    elapsed = time.perf_counter() - began
    return [f"{elapsed:.1f}", f"{busy:.1f}", f"{seconds / elapsed:.1f}", f"{peak / 1024:.0f}"]


def run() -> str:
    rows = []
    for minutes in MINUTES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            bag, golden = write_bag(folder / "bag", circling(60 * minutes, shipped("g1"))), folder / "golden"
            runs: dict[str, list[object]] = {"--output --report": ["--output", golden, "--report", folder / "a.html"]}
            if minutes == min(MINUTES):
                runs |= {"--expect": ["--expect", golden, "--tolerance", 0], "checks alone": []}
            rows += [[minutes, what, *_measure(60 * minutes, [bag, *more])] for what, more in runs.items()]
    return table(["minutes", "with", "wall time, s", "processor time, s", "times real time", "memory, MiB"], rows)
