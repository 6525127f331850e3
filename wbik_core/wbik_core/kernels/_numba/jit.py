"""How kernels are compiled, cached and called.

`@kernel` marks an entry point that Python calls; it is cached on disk and releases the GIL.
`@inner` marks a function that kernels call; from Python it runs uncompiled. Inner functions are
built without reference counting, so they can neither allocate nor return an array.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, NoReturn, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.experimental import structref
from numba.extending import intrinsic

from wbik_core.errors import ConfigError
from wbik_core.kernels._numba.cache import KernelCache
from wbik_core.kernels._numba.subroutine import register_subroutine

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# Sums may be reordered so that they vectorise. That lets the compiler fold `math.isfinite`, which
# tests x - x, to True: use `linear.is_finite`, which compares.
_FASTMATH = {"reassoc", "contract", "nsz"}
_OPTIONS: dict[str, Any] = {"fastmath": _FASTMATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Make an entry point, which on first use is loaded from disk, or else compiled and saved."""
    config: Any = numba.config
    if config.DISABLE_JIT:
        return cast(F, _refuse_to_interpret)
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    dispatcher.compile = _rare_collections()(dispatcher.compile)
    return cast(F, dispatcher)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Collect garbage rarely. Compiling makes so many objects that collecting would take a tenth of its time."""
    with global_compiler_lock:
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000)
        try:
            yield
        finally:
            gc.set_threshold(*thresholds)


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
