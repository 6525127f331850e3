"""The two vector operations in which a step spends most of its time.

The vectors have from one to a few dozen entries. The compiler's own loops take sixteen at a time and
the rest one by one; these take four at a time, then two, then one, on any processor.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from wbik_core.arrays import Array

WIDTHS = (4, 2, 1)
_FUSED = ("contract",)


def inner_product(a: Array, b: Array) -> float:
    """a . b, over the length of `a`."""
    return float(a @ b[: len(a)])


def add_scaled(factor: float, x: Array, out: Array) -> None:
    """out += factor x, over the length of `x`."""
    out[: len(x)] += factor * x


def _packed(*arrays: Any) -> bool:
    return all(isinstance(a, types.Array) and (a.dtype, a.ndim, a.layout) == (types.float64, 1, "C") for a in arrays)


@type_callable(inner_product)
def _type_inner_product(_context: Any) -> Any:
    return lambda a, b: types.float64 if _packed(a, b) else None


@type_callable(add_scaled)
def _type_add_scaled(_context: Any) -> Any:
    return lambda factor, x, out: types.none if _packed(x, out) and out.mutable else None


def _in_pieces(context: Any, builder: Any, kinds: Any, arrays: Any, emit: Callable[..., None]) -> None:
    """Call `emit` with the width of a piece, and a pointer to that piece of each array."""
    parts = [context.make_array(kind)(context, builder, array) for kind, array in zip(kinds, arrays, strict=True)]
    length = builder.extract_value(parts[0].shape, 0)

    def piece(width: int, start: Any) -> None:
        pointer = ir.VectorType(ir.DoubleType(), width).as_pointer()
        emit(width, *(builder.bitcast(builder.gep(part.data, [start]), pointer) for part in parts))

    whole = builder.and_(length, length.type(-WIDTHS[0]))
    with cgutils.for_range_slice(builder, length.type(0), whole, length.type(WIDTHS[0])) as (start, _):
        piece(WIDTHS[0], start)
        last_block = builder.block
    _keep_rolled(builder.module, last_block.terminator)
    for width in WIDTHS[1:]:
        with builder.if_then(cgutils.is_not_null(builder, builder.and_(length, length.type(width)))):
            piece(width, builder.and_(length, length.type(-2 * width)))


def _keep_rolled(module: Any, branch: Any) -> None:
    """Forbid unrolling the loop that `branch` closes. LLVM wants that as a node whose first member is itself."""
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, module.add_metadata(["llvm.loop.unroll.disable"]))
    branch.set_metadata("llvm.loop", node)


@lower_builtin(inner_product, types.Array, types.Array)
def _lower_inner_product(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    zeros = {width: ir.VectorType(ir.DoubleType(), width)(None) for width in WIDTHS}
    sums = {width: cgutils.alloca_once_value(builder, zero) for width, zero in zeros.items()}

    def accumulate(width: int, a: Any, b: Any) -> None:
        product = builder.fmul(builder.load(a, align=8), builder.load(b, align=8), flags=_FUSED)
        builder.store(builder.fadd(builder.load(sums[width]), product, flags=_FUSED), sums[width])

    def lanes(vector: Any, *indices: int) -> Any:
        return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(indices))(list(indices)))

    _in_pieces(context, builder, signature.args, arguments, accumulate)
    four, two, one = (builder.load(sums[width]) for width in WIDTHS)
    two = builder.fadd(builder.fadd(lanes(four, 0, 1), lanes(four, 2, 3)), two)
    return builder.extract_element(builder.fadd(builder.fadd(lanes(two, 0), lanes(two, 1)), one), ir.IntType(32)(0))


@lower_builtin(add_scaled, types.Number, types.Array, types.Array)
def _lower_add_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    factor = context.cast(builder, arguments[0], signature.args[0], types.float64)

    def update(width: int, x: Any, out: Any) -> None:
        factors = ir.VectorType(ir.DoubleType(), width)(None)
        for lane in range(width):
            factors = builder.insert_element(factors, factor, ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(x, align=8), flags=_FUSED)
        builder.store(builder.fadd(builder.load(out, align=8), product, flags=_FUSED), out, align=8)

    _in_pieces(context, builder, signature.args[1:], arguments[1:], update)
    return context.get_dummy_value()
