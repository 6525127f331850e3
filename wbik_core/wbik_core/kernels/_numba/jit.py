"""How kernels are compiled, cached and called.

`@kernel` marks an entry point that Python calls; it is cached on disk and releases the GIL.
`@inner` marks a function that kernels call; from Python it runs uncompiled. Inner functions are
built without reference counting, so they can neither allocate nor return an array.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NoReturn, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import types
from numba.experimental import structref
from numba.extending import intrinsic

from wbik_core.cache import cache_folder
from wbik_core.errors import ConfigError
from wbik_core.kernels._numba.cache import source_digest
from wbik_core.kernels._numba.subroutine import register_subroutine

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# Sums may be reordered so that they vectorise. That lets the compiler fold `math.isfinite`, which
# tests x - x, to True: use `linear.is_finite`, which compares.
_FASTMATH = {"reassoc", "contract", "nsz"}
_OPTIONS: dict[str, Any] = {"fastmath": _FASTMATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile an entry point on first use and cache it on disk.

    Numba notices edits only to the function's own file. Naming the cache folder after all the
    source that the function can reach means that a stale kernel is never loaded.
    """
    config: Any = numba.config
    if config.DISABLE_JIT:
        return cast(F, _refuse_to_interpret)
    previous = config.CACHE_DIR
    config.CACHE_DIR = str(cache_folder() / "kernels" / source_digest(Path(function.__code__.co_filename)))
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = previous


def _refuse_to_interpret(*_: Any) -> NoReturn:
    raise ConfigError("wbik's kernels cannot run uncompiled: unset NUMBA_DISABLE_JIT")


def inner(function: F) -> F:
    """Make a function callable from kernels."""
    register_subroutine(function, fastmath=_FASTMATH, inline=False)
    return function


def inline(function: F) -> F:
    """Like `inner`, for a few instructions that should be pasted into the caller."""
    register_subroutine(function, fastmath=_FASTMATH, inline=True)
    return function


@structref.register
class _HandleType(types.StructRef):
    pass


class Handle(structref.StructRefProxy, Generic[T]):
    """A NamedTuple of arrays already unpacked for Numba, which kernels read as `.value`.

    Passing a tuple costs a fraction of a microsecond for each array in it, on every call; passing
    its handle costs one such fraction. The arrays are shared, not copied. Call `Handle(value)`
    inside a kernel next to the tuple's definition, so that making one is cached too.
    """

    value: T


structref.define_proxy(Handle, _HandleType, ["value"])


@intrinsic
def call_back(_typing_context: Any, address: Any) -> Any:
    """In a kernel, call the `int64 f(void)` at `address`, such as a ctypes callback."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(ir.IntType(64), [])
        return builder.call(builder.inttoptr(arguments[0], function_type.as_pointer()), [])

    return types.int64(address), generate
