"""The vector operations in which a step spends most of its time.

The vectors have from one to a few dozen entries. The compiler's own loops take sixteen at a time and
the rest one by one; these take four at a time, then two, then one, on any processor. Each has a form for
four rows of a matrix at once, which share the loop and the loads of the vector.
"""

from collections.abc import Callable
from itertools import cycle
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from wbik_core.arrays import Array

WIDTHS = (4, 2, 1)
_FUSED = ("contract",)

Indices = tuple[int, ...]
Numbers = tuple[float, ...]


def inner_product(a: Array, b: Array) -> float:
    """a . b, over the length of `a`."""
    return float(a @ b[: len(a)])


def add_scaled(factor: float, x: Array, out: Array) -> None:
    """out += factor x, over the length of `x`."""
    out[: len(x)] += factor * x


def block_products(matrix: Array, rows: Indices, start: int, x: Array) -> Numbers:
    """B x, where B is the block of those rows of the matrix, with as many columns from `start` on as x has entries."""
    return tuple(inner_product(x, matrix[row, start:]) for row in rows)


def add_block_combination(matrix: Array, rows: Indices, start: int, out: Array, factors: Numbers) -> None:
    """out += B^T factors."""
    out += matrix[list(rows), start : start + len(out)].T @ factors


def add_block_outer(matrix: Array, rows: Indices, start: int, x: Array, factors: Numbers) -> None:
    """B += factors x^T, one row after another."""
    for row, factor in zip(rows, factors, strict=True):
        add_scaled(factor, x, matrix[row, start:])


def _packed(*arrays: Any, ndim: int = 1) -> bool:
    return all(isinstance(a, types.Array) and (a.dtype, a.ndim, a.layout) == (types.float64, ndim, "C") for a in arrays)


def _is_block(matrix: Any, rows: Any, start: Any, x: Any) -> bool:
    return _packed(matrix, ndim=2) and _packed(x) and rows.dtype == types.unliteral(start) == types.intp


@type_callable(inner_product)
def _type_inner_product(_context: Any) -> Any:
    return lambda a, b: types.float64 if _packed(a, b) else None


@type_callable(add_scaled)
def _type_add_scaled(_context: Any) -> Any:
    return lambda factor, x, out: types.none if _packed(x, out) and out.mutable else None


@type_callable(block_products)
def _type_block_products(_context: Any) -> Any:
    return lambda b, rows, start, x: types.UniTuple(types.float64, len(rows)) if _is_block(b, rows, start, x) else None


@type_callable(add_block_combination)
@type_callable(add_block_outer)
def _type_block_update(_context: Any) -> Any:
    return lambda b, rows, start, x, factors: types.none if _is_block(b, rows, start, x) else None


def _vectors(context: Any, builder: Any, kinds: Any, arrays: Any) -> tuple[Any, list[Any]]:
    """The length of the first of some vectors, and a pointer to each."""
    parts = [context.make_array(kind)(context, builder, array) for kind, array in zip(kinds, arrays, strict=True)]
    return builder.extract_value(parts[0].shape, 0), [part.data for part in parts]


def _vector_and_rows(context: Any, builder: Any, kinds: Any, arguments: Any) -> tuple[Any, list[Any]]:
    """The same for the arguments of a block's operation: its vector, and then its rows."""
    length, pointers = _vectors(context, builder, kinds[3:4], arguments[3:4])
    matrix = context.make_array(kinds[0])(context, builder, arguments[0])
    corner, width = builder.gep(matrix.data, [arguments[2]]), builder.extract_value(matrix.shape, 1)
    rows = [builder.gep(corner, [builder.mul(row, width)]) for row in cgutils.unpack_tuple(builder, arguments[1])]
    return length, pointers + rows


def _in_pieces(builder: Any, length: Any, pointers: list[Any], emit: Callable[..., None]) -> None:
    """Call `emit` with the width of a piece, and a pointer to that piece of each vector."""

    def piece(width: int, start: Any) -> None:
        kind = ir.VectorType(ir.DoubleType(), width).as_pointer()
        emit(width, *(builder.bitcast(builder.gep(pointer, [start]), kind) for pointer in pointers))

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


def _multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return builder.fadd(total, builder.fmul(a, b, flags=_FUSED), flags=_FUSED)


def _products(builder: Any, length: Any, pointers: list[Any]) -> list[Any]:
    """The inner products of the first vector with each of the others."""
    zeros = {width: ir.VectorType(ir.DoubleType(), width)(None) for width in WIDTHS}
    sums = [{width: cgutils.alloca_once_value(builder, zero) for width, zero in zeros.items()} for _ in pointers[1:]]

    def accumulate(width: int, *pieces: Any) -> None:
        first, *others = (builder.load(piece, align=8) for piece in pieces)
        for other, partial in zip(others, sums, strict=True):
            builder.store(_multiply_add(builder, first, other, builder.load(partial[width])), partial[width])

    def lanes(vector: Any, *indices: int) -> Any:
        return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(indices))(list(indices)))

    def total(four: Any, two: Any, one: Any) -> Any:
        two = builder.fadd(builder.fadd(lanes(four, 0, 1), lanes(four, 2, 3)), two)
        return builder.extract_element(builder.fadd(builder.fadd(lanes(two, 0), lanes(two, 1)), one), ir.IntType(32)(0))

    _in_pieces(builder, length, pointers, accumulate)
    return [total(*map(builder.load, partial.values())) for partial in sums]


def _update(builder: Any, factors: list[Any], width: int, sources: Any, outs: Any) -> None:
    """Add scaled pieces: several sources to one output, or one source to several."""
    terms = []
    for factor, source in zip(factors, cycle([builder.load(source, align=8) for source in sources])):
        spread = ir.VectorType(ir.DoubleType(), width)(None)
        for lane in range(width):
            spread = builder.insert_element(spread, factor, ir.IntType(32)(lane))
        terms.append((spread, source))
    for index, out in enumerate(outs):
        total = builder.load(out, align=8)
        for spread, source in terms[index :: len(outs)]:
            total = _multiply_add(builder, spread, source, total)
        builder.store(total, out, align=8)


@lower_builtin(inner_product, types.Array, types.Array)
def _lower_inner_product(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _products(builder, *_vectors(context, builder, signature.args, arguments))[0]


@lower_builtin(add_scaled, types.Number, types.Array, types.Array)
def _lower_add_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    factor = context.cast(builder, arguments[0], signature.args[0], types.float64)
    vectors = _vectors(context, builder, signature.args[1:], arguments[1:])
    _in_pieces(builder, *vectors, lambda width, x, out: _update(builder, [factor], width, [x], [out]))
    return context.get_dummy_value()


@lower_builtin(block_products, types.Array, types.UniTuple, types.Integer, types.Array)
def _lower_block_products(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    products = _products(builder, *_vector_and_rows(context, builder, signature.args, arguments))
    return context.make_tuple(builder, signature.return_type, products)


@lower_builtin(add_block_combination, types.Array, types.UniTuple, types.Integer, types.Array, types.UniTuple)
def _lower_add_block_combination(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    factors = cgutils.unpack_tuple(builder, arguments[4])
    vectors = _vector_and_rows(context, builder, signature.args, arguments)
    _in_pieces(builder, *vectors, lambda width, out, *rows: _update(builder, factors, width, rows, [out]))
    return context.get_dummy_value()


@lower_builtin(add_block_outer, types.Array, types.UniTuple, types.Integer, types.Array, types.UniTuple)
def _lower_add_block_outer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    factors = cgutils.unpack_tuple(builder, arguments[4])
    vectors = _vector_and_rows(context, builder, signature.args, arguments)
    _in_pieces(builder, *vectors, lambda width, x, *rows: _update(builder, factors, width, [x], rows))
    return context.get_dummy_value()
