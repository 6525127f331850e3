import shutil
import subprocess
import sys

import numpy as np
import pytest
from numba.core.codegen import JITCPUCodegen

from wbik_core.cache import cache_folder
from wbik_core.kernels._numba import cache
from wbik_core.kernels._numba.cache import portable_level, source_digest
from wbik_core.kernels._numba.jit import kernel

V3 = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3,+xsave"


@pytest.fixture
def compiles(tmp_path, monkeypatch, caplog):
    """A function that tells whether a new process would compile a small kernel, with an empty cache at first."""
    monkeypatch.setenv("WBIK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "PACKAGED", tmp_path / "packaged")
    (source := tmp_path / "small.py").write_text("def twice(x):\n    return 2 * x[0]\n")
    exec(compile(source.read_text(), source, "exec"), names := {"__name__": __name__})

    def run(dtype=float):
        caplog.clear()
        twice = kernel(names["twice"])
        assert twice(np.full(1, 3, dtype)) == 6
        assert ("small.twice" in caplog.text) == bool(twice.stats.cache_misses)
        return bool(twice.stats.cache_misses)

    return run


def test_a_kernel_is_compiled_once_for_each_signature_and_again_if_its_file_is_cut_short(compiles, tmp_path):
    assert [compiles(), compiles(), compiles(int), compiles(int), compiles()] == [True, False, True, False, False]
    for file in (tmp_path / "cache" / "kernels").iterdir():
        file.write_bytes(file.read_bytes()[:1000])
    assert [compiles(), compiles()] == [True, False]


def test_a_packaged_kernel_is_used_only_where_it_fits(compiles, tmp_path, monkeypatch):
    def run_on(*target):
        monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda _: target)
        return compiles()

    assert run_on("x86_64", "x86-64-v3", "")
    shutil.move(tmp_path / "cache" / "kernels", cache.PACKAGED)
    assert not run_on("x86_64", "znver3", V3 + ",+sha,-avx512f")
    assert not (tmp_path / "cache" / "kernels").exists()
    assert run_on("x86_64", "ivybridge", V3.replace("+avx2", "-avx2"))
    assert run_on("aarch64", "cortex-a72", "+neon")
    monkeypatch.setattr(cache, "VERSIONS", ("another Numba",))
    assert run_on("x86_64", "znver3", V3)


@pytest.mark.parametrize("feature", V3.split(","))
def test_a_processor_that_lacks_one_feature_is_not_of_the_level(feature):
    assert portable_level(",".join(set(V3.split(",")) - {feature})) == "generic"


def _python(program):
    return subprocess.check_output([sys.executable, "-W", "ignore", "-c", program], text=True).split()


def test_warming_up_reaches_every_kernel_with_the_signatures_of_real_use():
    """Or a wheel would lack some."""
    program = """
import importlib, numba, numpy as np, wbik_core as wbik
from wbik_core.cli.warmup import warm_up_all
from wbik_core.kernels._numba.cache import KERNELS
from wbik_core.motion.timing import Timing

paths = [path.relative_to(KERNELS.parents[1]).with_suffix("") for path in KERNELS.rglob("[!_]*.py")]
members = [member for path in paths for member in vars(importlib.import_module(".".join(path.parts))).values()]
kernels = {member for member in members if isinstance(member, numba.core.dispatcher.Dispatcher)}
assert len(kernels) > 40
warm_up_all()
counts = {kernel: len(kernel.signatures) for kernel in kernels}
robot = wbik.Robot.from_urdf("panda")
q = np.repeat(robot.configuration(), 2)[::2]
q.flags.writeable = False
tasks = [wbik.FrameTask("panda_hand"), wbik.PostureTask(priority=1)]
wbik.Solver(robot, tasks).step(q)
wbik.WholeBodySolver(robot, tasks).solve(seed=q)
wbik.PoseSolver(robot, tip="panda_hand").solve(np.asfortranarray(robot.frame_pose(q, "panda_hand")), seed=q)
Timing(np.arange(8.0).reshape(2, 4).T, np.ones(2), np.ones(2))
print(*(kernel.__name__ for kernel in kernels if not 0 < counts[kernel] == len(kernel.signatures)))
"""
    assert _python(program) == ["training_inputs"]  # training takes minutes anyway


def test_a_step_and_a_pose_import_no_slow_library():
    program = """
import sys, wbik_core as wbik
robot = wbik.Robot.from_urdf("panda")
wbik.Solver(robot, [wbik.FrameTask("panda_hand")]).step(q := robot.configuration())
wbik.PoseSolver(robot, tip="panda_hand").solve(wbik.transforms.make_pose((0.4, 0, 0.4)))
print(*{"scipy.linalg", "scipy.sparse", "trimesh", "osqp", "pinocchio", "rich", "asyncio"} & set(sys.modules))
"""
    _python(program)  # compiling imports more
    assert _python(program) == []


def test_an_edit_to_an_imported_kernel_changes_where_the_caller_is_cached(tmp_path):
    digests = []
    for version in ("old", "new"):
        folder = tmp_path / version
        (folder / "math").mkdir(parents=True)
        (folder / "top.py").write_text("from wbik_core.kernels.math.middle import f\n")
        (folder / "math" / "middle.py").write_text("from wbik_core.kernels.bottom import (\n    g,\n)\n")
        (folder / "bottom.py").write_text(f"g = {version!r}\n")
        digests.append(source_digest(folder / "top.py", folder))
    assert digests[0] != digests[1]


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WBIK_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.warns(UserWarning, match="WBIK_CACHE_DIR"):
        folder = cache_folder()
    assert folder.is_dir()
    assert cache_folder() == folder
