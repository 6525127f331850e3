"""The time, read from inside a kernel without taking the GIL."""

import time
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic
def now(_typing_context: Any) -> Any:
    """In a kernel, what `time.monotonic()` gives: seconds from C's `clock_gettime`."""

    def generate(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        int32, int64, double = ir.IntType(32), ir.IntType(64), ir.DoubleType()
        timespec = cgutils.alloca_once(builder, ir.LiteralStructType([int64, int64]))
        function_type = ir.FunctionType(int32, [int32, timespec.type])
        function = cgutils.get_or_insert_function(builder.module, function_type, "clock_gettime")
        builder.call(function, [int32(time.CLOCK_MONOTONIC), timespec])
        seconds, nanoseconds = (
            builder.sitofp(builder.extract_value(builder.load(timespec), i), double) for i in (0, 1)
        )
        return builder.fadd(seconds, builder.fmul(nanoseconds, double(1e-9)))

    return types.float64(), generate
