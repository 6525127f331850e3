"""Pass a large NamedTuple of arrays between kernels as one pointer.

Numba passes a tuple by value, eight machine words for each array in it. For a tuple of fifty
arrays that doubles the compile time, and slows every call. A view reads like the tuple.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model

SMALL = 3  # a member tuple up to this long is passed by value


class _ViewType(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"view({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"view_{self.target.instance_class.__name__}", ()

    def member(self, name: str) -> Any:
        member = self.target[self.target.fields.index(name)]
        return _ViewType(member) if isinstance(member, types.BaseNamedTuple) and len(member) > SMALL else member


@register_model(_ViewType)
class _ViewModel(models.PrimitiveModel):
    def __init__(self, manager: Any, view_type: _ViewType) -> None:
        super().__init__(manager, view_type, manager.lookup(view_type.target).get_value_type().as_pointer())


@infer_getattr
class _Members(AttributeTemplate):
    key = _ViewType

    def generic_resolve(self, view_type: _ViewType, name: str) -> Any:
        return view_type.member(name) if name in view_type.target.fields else None


@lower_getattr_generic(_ViewType)
def _get_member(context: Any, builder: Any, view_type: _ViewType, pointer: Any, name: str) -> Any:
    address = cgutils.gep_inbounds(builder, pointer, 0, view_type.target.fields.index(name))
    member = view_type.member(name)
    if isinstance(member, _ViewType):
        return address
    value = _load(builder, address)
    if context.enable_nrt:
        context.nrt.incref(builder, member, value)
    return value


def _load(builder: Any, address: Any) -> Any:
    """Load word by word, each marked as never changing, so that loops need not load them again."""
    kind = address.type.pointee
    if not isinstance(kind, ir.Aggregate):
        word = builder.load(address)
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word
    value = ir.Constant(kind, ir.Undefined)
    for index in range(len(kind.elements)):
        value = builder.insert_value(value, _load(builder, cgutils.gep_inbounds(builder, address, 0, index)), index)
    return value


@intrinsic
def view(_typing_context: Any, handle: Any) -> Any:
    """In a kernel, a view of `handle.value`. It lasts as long as the caller holds the handle."""
    result = _ViewType(handle.field_dict["value"])

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        meminfo = cgutils.create_struct_proxy(handle)(context, builder, value=arguments[0]).meminfo
        return builder.bitcast(context.nrt.meminfo_data(builder, meminfo), context.get_value_type(result))

    return result(handle), generate


@intrinsic
def address_of(_typing_context: Any, viewed: Any) -> Any:
    """In a kernel, a view's address as an integer, which a record can hold."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], ir.IntType(64))

    return types.int64(viewed), generate


def view_at(example: Any) -> Any:
    """A function for kernels that undoes `address_of`, for NamedTuples of the same types as `example`."""

    @intrinsic
    def viewed(_typing_context: Any, address: Any) -> Any:
        result = _ViewType(numba.typeof(example))

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(result))

        return result(types.int64), generate

    return viewed
