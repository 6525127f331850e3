"""The time to a first answer, and the memory

Each row is a new process, timed from its start to its exit, with an empty cache and then with the
one that this left.
"""

import os
import subprocess
import sys
import tempfile
import time

from wbik_tests.bench.table import table

G1 = """
robot = wbik.Robot.from_urdf("g1", base="floating")
tasks = [wbik.FrameTask(f"{side}_ankle_roll_link") for side in ("left", "right")] + [wbik.PostureTask(priority=1)]
"""
PROGRAMS = {
    "a whole-body step on G1": G1 + "wbik.Solver(robot, tasks).step(robot.configuration())",
    "the same with self-collision": G1
    + "wbik.Solver(robot, tasks, constraints=[wbik.SelfCollision()]).step(robot.configuration())",
    "a pose on UR5": """
ik = wbik.PoseSolver(wbik.Robot.from_urdf("ur5"), tip="tool0", root="base_link")
assert ik.solve(wbik.make_pose((0.4, 0.1, 0.3), (0, 1, 0, 0)), timeout=1.0).success""",
}
PEAK = "print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))"


def _measure(program: str, cache: str) -> tuple[float, float]:
    """Seconds, and the peak memory in MiB."""
    command = [sys.executable, "-W", "ignore", "-c", f"import wbik_core as wbik\n{program}\n{PEAK}"]
    start = time.perf_counter()
    peak = subprocess.check_output(command, env=os.environ | {"WBIK_CACHE_DIR": cache})
    return time.perf_counter() - start, int(peak) / 1024


def run() -> str:
    rows = []
    for name, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = _measure(program, cache), sorted(_measure(program, cache) for _ in range(3))[1]
        rows.append([name, f"{cold[0]:.0f}", f"{cold[1]:.0f}", f"{warm[0]:.1f}", f"{warm[1]:.0f}"])
    return table(["first answer", "nothing cached, s", "peak MiB", "cached, s", "peak MiB"], rows)
