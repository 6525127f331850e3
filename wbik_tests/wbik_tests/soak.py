"""Give G1's controller node random goals and faults for a long time. It fails on a bad command or growing memory."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from wbik_tests.bench.table import table
from wbik_tests.faults.day import Day
from wbik_tests.graph import Graph

MAX_GROWTH = 2.0  # MiB of the node's own memory, from when every fault has happened once
SILENCE = 0.5  # a longer time between commands is a hold or a freeze, which are counted apart


def own_mib(pid: int) -> float:
    """Anonymous resident memory. Mapped files and shared memory come and go, which would hide a leak or feign one."""
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("RssAnon"))
    return int(line.split()[1]) / 1024


def soak(day: Day, seconds: float, rng: np.random.Generator) -> bool:
    """Every round has each fault once, in a new order, and each is followed by two goals."""
    faults = day.faults | ({"frame lost": day.lose_a_frame} if find_spec("tf2_ros") else {})
    began, counts, memory = time.monotonic(), Counter[str](), list[float]()
    violations, periods = list[str](), {"between faults": list[float](), "during faults": list[float]()}
    while not memory or time.monotonic() - began < seconds:
        for name in map(str, rng.permutation(list(faults))):
            for phase, actions in (
                ("during faults", [faults[name], day.recover]),
                ("between faults", [day.recover] * 2),
            ):
                day.watch.periods = periods[phase]
                for action in actions:
                    action()
            counts[name] += 1
            violations += [f"{name}: {violation}" for violation in day.watch.violations()]
            del day.rig.statuses[:-1]
            if memory and time.monotonic() - began >= seconds:
                break
        memory.append(own_mib(day.controller.pid))
        print(f"{time.monotonic() - began:5.0f} s  {counts.total()} faults  {memory[-1]:.1f} MiB", flush=True)

    periods["all"] = [period for values in periods.values() for period in values]
    rows = []
    for phase, values in periods.items():
        streaming = 1e3 * np.array([period for period in values if period < SILENCE])
        figures = [f"{value:.2f}" for value in np.percentile(streaming, [50, 99, 100])]
        rows.append([phase, len(streaming), *figures, len(values) - len(streaming), f"{max(values):.2f}"])
    header = ["tick period", "ticks", "p50, ms", "p99, ms", "maximum, ms", "holds and freezes", "longest of all, s"]
    growth = max(memory) - memory[0]
    print(f"\n{table(header, rows)}\n\n{', '.join(f'{name} {count}' for name, count in sorted(counts.items()))}")
    print(f"{day.watch.count} commands, {len(violations)} bad; memory grew by {growth:.2f} MiB after the first round")
    print(*violations[:20], sep="\n")
    return not violations and growth <= MAX_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10.0, help="how long; at least one round of faults is run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=200.0, help="the node's ticks a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
        day = Day(graph, seed=options.seed, rate=options.rate)
        passed = soak(day, 60 * options.minutes, np.random.default_rng(options.seed))
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
