"""The time to a first answer, and the memory

Each figure is a new process, timed from its start to its exit, with its CPU time in brackets. The suite builds a
wheel and installs it into an empty folder. "Wheel" is that with an empty cache, and "warm" with the cache that this
left, as the median of five. "Compiling" is the wheel less its kernels, with an empty cache.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import wbik_core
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
USAGE = """
import time
print(time.process_time(), next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))"""


def _install(folder: Path) -> Path:
    """Build and install a wheel with this environment's libraries, from a copy so as to leave no `build/` behind."""
    source = shutil.copytree(
        Path(wbik_core.__file__).resolve().parents[1], folder / "source", ignore=shutil.ignore_patterns("build")
    )
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *map(str, options), str(source)], check=True)
    return folder / "site"


def _measure(program: str, site: Path, cache: Path, runs: int = 1) -> list[str]:
    """The seconds and the peak memory in MiB, of the run with the median time."""
    command, results = [sys.executable, "-W", "ignore", "-c", program + USAGE], []
    for _ in range(runs):
        start = time.perf_counter()
        output = subprocess.check_output(command, cwd=site, env=os.environ | {"WBIK_CACHE_DIR": str(cache)})
        results.append((time.perf_counter() - start, *map(float, output.split())))
    seconds, cpu, peak = sorted(results)[runs // 2]
    return [f"{seconds:.1f} ({cpu:.1f})", f"{peak / 1024:.0f}"]


def run() -> str:
    programs = {name: f"import wbik_core as wbik\n{program}" for name, program in PROGRAMS.items()}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        site, rows = _install(folder), []
        for name, program in programs.items():
            cache = folder / "wheel" / name
            rows.append([name, _measure(program, site, cache)[0], *_measure(program, site, cache, runs=5)])
        shutil.rmtree(site / "wbik_core" / "kernels" / "compiled")
        for row, (name, program) in zip(rows, programs.items(), strict=True):
            row += _measure(program, site, folder / "compiling" / name)
        rows.append(["importing Numba, and no more", "", *_measure("import numba", site, folder, runs=5), "", ""])
    return table(["first answer", "wheel, s", "warm, s", "peak MiB", "compiling, s", "peak MiB"], rows)
