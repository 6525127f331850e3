"""The build backend: that of setuptools, and a wheel also gets the compiled kernels.

Editable installs and source archives get none, and nor does a wheel built with `--config-settings kernels=no`.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

_WARM_UP = "from wbik_core.cli.warmup import warm_up_all; warm_up_all()"
_LEVEL = """
from numba.core.codegen import get_host_cpu_features
from wbik_core.kernels._numba.cache import portable_level
print(portable_level(get_host_cpu_features()))
"""


def _wants_kernels(config_settings: dict | None) -> bool:
    choice = (config_settings or {}).get("kernels", "yes")
    if choice not in ("yes", "no"):
        raise ValueError(f"the setting `kernels` must be yes or no, not {choice!r}")
    return choice == "yes"


def get_requires_for_build_wheel(config_settings: dict | None = None) -> list[str]:
    """Compiling the kernels runs them, which takes what wbik needs at run time."""
    from distutils.core import run_setup  # setuptools' copy

    extra = ["wheel", *run_setup("setup.py", stop_after="init").install_requires]
    return build_meta.get_requires_for_build_wheel(config_settings) + (extra if _wants_kernels(config_settings) else [])


def build_wheel(
    wheel_directory: str, config_settings: dict | None = None, metadata_directory: str | None = None
) -> str:
    name = build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)
    if _wants_kernels(config_settings):
        try:
            _add_kernels(Path(wheel_directory, name).resolve())
        except subprocess.CalledProcessError:  # such as without build isolation, where Numba may be absent
            print("warning: the wheel has no compiled kernels, so they compile on first use", file=sys.stderr)
    return name


def _add_kernels(wheel: Path) -> None:
    """Run the wheel's own code with an empty cache, for a portable processor level, and pack what that compiled."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
        environment["WBIK_CACHE_DIR"] = str(cache := Path(scratch, "cache"))
        environment["NUMBA_DISABLE_INTEL_SVML"] = "1"  # a library that the user's machine may lack

        def python(*arguments: str | Path, cwd: str | Path = scratch) -> str:
            return subprocess.check_output([sys.executable, "-B", *arguments], cwd=cwd, env=environment, text=True)

        python("-m", "wheel", "unpack", wheel)
        (content,) = Path(scratch).iterdir()
        environment |= {"NUMBA_CPU_NAME": python("-c", _LEVEL, cwd=content).strip(), "NUMBA_CPU_FEATURES": ""}
        python("-c", _WARM_UP, cwd=content)
        shutil.move(cache / "kernels", content / "wbik_core" / "kernels" / "compiled")
        python("-m", "wheel", "pack", content)
        shutil.move(Path(scratch, wheel.name), wheel)
