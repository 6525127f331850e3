"""Compile a function only to be linked into kernels.

Numba optimises each function together with all that it calls, and makes machine code of the whole.
The calls of a step are eight deep, so most of the work would be done eight times over. A subroutine
stays unoptimised LLVM until an entry point takes it in.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any

from llvmlite.binding import Linkage
from numba.core import cgutils, compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, type_callable


class _Unoptimised(JITCodeLibrary):
    _shared_module: Any

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: dict[_Unoptimised, None] = {}  # at any depth, in a fixed order

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _Unoptimised):
            library._ensure_finalized()
            self.callees |= {library: None} | library.callees
        else:
            super().add_linking_library(library)

    def _get_module_for_linking(self) -> Any:
        """This subroutine with its callees, which are linked only now that an entry point asks."""
        if self._shared_module is None:
            module = self._final_module.clone()
            for callee in self.callees:
                module.link_in(callee._final_module, preserve=True)
            for function in module.functions:
                if not function.is_declaration and function.linkage == Linkage.external:
                    function.linkage = Linkage.linkonce_odr
            self._shared_module = module
        return self._shared_module

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def register_subroutine(function: Callable[..., Any], *, fastmath: set[str], inline: bool) -> None:
    """Make a function callable from compiled code, with no reference counting and NumPy's rules for errors."""

    @cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags, context = compiler.Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model, flags.fastmath = False, "numpy", FastMathOptions(fastmath)
        flags.forceinline = inline
        library = _Unoptimised(context.codegen(), function.__name__)
        return compiler.compile_extra(context.typing_context, context, function, arguments, None, flags, {}, library)

    @wraps(function)
    def signature(*arguments: Any) -> Any:
        return compiled(tuple(map(types.unliteral, arguments))).signature

    def call(context: Any, builder: Any, called: Any, values: Any) -> Any:
        result = compiled(tuple(called.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, called, values)

    type_callable(function)(lambda _context: signature)
    lower_builtin(function, *[types.Any] * len(inspect.signature(function).parameters))(call)


def switch(functions: Sequence[Callable[..., None]]) -> Any:
    """A function for kernels: `call(index, arguments)` runs functions[index](*arguments), or returns False."""

    @intrinsic
    def call(typing_context: Any, index: Any, arguments: Any) -> Any:
        callees = [typing_context.resolve_value_type(function) for function in functions]
        signatures = [callee.get_call_type(typing_context, tuple(arguments), {}) for callee in callees]

        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            unpacked, end = cgutils.unpack_tuple(builder, values[1]), builder.append_basic_block()
            cases = builder.switch(values[0], end)
            for number, (callee, signature) in enumerate(zip(callees, signatures, strict=True)):
                cases.add_case(number, block := builder.append_basic_block())
                builder.position_at_end(block)
                context.get_function(callee, signature)(builder, unpacked)
                builder.branch(end)
            builder.position_at_end(end)
            return builder.icmp_unsigned("<", values[0], values[0].type(len(functions)))

        return types.boolean(types.int64, arguments), generate

    return call
