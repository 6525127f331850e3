"""Compiled kernels on disk: those that came in the wheel, and those compiled on this machine.

A file holds one kernel for one signature, and is named after a hash of all that its machine code depends on.
So a stale one is never loaded, and neither the install's path nor its files' times matter.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from wbik_core.cache import configured_folder, writable

KERNELS = Path(__file__).parents[1]
PACKAGED = KERNELS / "compiled"
VERSIONS = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__.split(".")[0])
_X86_64_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"

_log = logging.getLogger("wbik")
_compiled = count(1)


@cache
def source_digest(module: Path, package: Path = KERNELS) -> str:
    """The hash of a kernel module and of every module of the `kernels` package that it imports."""
    source = module.read_bytes()
    imported = re.findall(r"^from wbik_core\.kernels\.([\w.]+) import", source.decode(), re.MULTILINE)
    digests = "".join(source_digest(package / f"{name.replace('.', '/')}.py", package) for name in imported)
    return hashlib.sha256(source + digests.encode()).hexdigest()[:16]


def portable_level(features: str) -> str:
    """LLVM's name for the processor level of a wheel's kernels, given a processor's features, as "+avx,-fma"."""
    return "x86-64-v3" if {f"+{name}" for name in _X86_64_V3.split()} <= set(features.split(",")) else "generic"


class KernelCache(NullCache):
    """What a Numba dispatcher asks before it compiles `function`, and gives the result to afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Path(function.__code__.co_filename)
        self._name = f"{self._source.stem}.{function.__name__}"
        self._digest = source_digest(self._source)  # now, since the file may change while this process runs
        self._folder = configured_folder()

    def _file_name(self, signature: Any, target: tuple[str, str, str]) -> str:
        key = repr((self._digest, VERSIONS, target, str(signature)))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        triple, _, features = target = context.codegen().magic_tuple()
        packaged = PACKAGED / self._file_name(signature, (triple, portable_level(features), ""))
        path = packaged if packaged.exists() else Path(self._folder, "kernels", self._file_name(signature, target))
        try:
            parts = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):  # absent, or cut short by a power failure
            if (number := next(_compiled)) == 1:
                _log.warning("wbik: compiling kernels, to be cached in %s; this can take a minute", self._folder)
            _log.warning("wbik: compiling kernel %d, %s", number, self._name)
            return None
        # Numba's own cache loads the whole compiler here, and SciPy with it. Machine code needs only the runtime.
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            _log.warning("wbik: cannot cache %s, which holds an address, such as a large global array's", self._name)
            return
        folder = writable(self._folder) / "kernels"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                (written := Path(scratch) / "kernel").write_bytes(dumps(result._reduce()))
                os.replace(written, folder / self._file_name(signature, result.codegen.magic_tuple()))
        except OSError as error:
            _log.warning("wbik: cannot cache %s: %s", self._name, error)
