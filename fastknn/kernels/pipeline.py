"""Numba's compiler, less the work that it does only for reference counts or for functions that Python calls.

Numba optimises each function, and emits machine code for each. But helpers run only as part of kernels. So a helper
stays as unoptimised LLVM code, and a kernel is optimised with all its helpers in it. That halves LLVM's time.
"""

import operator
from copy import copy
from functools import partial
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering

from .lowering import KernelLower, TupleReader

# Each of these walks a function for something that no kernel has or needs.
_NEEDLESS_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "rewrite_dynamic_raises",
    "inline_inlinables",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "nopython_rewrites",  # Array expressions
    "ir_legalization",  # Where to drop references
    "annotate_types",  # A listing of the types, for people
}
_OPERATORS = {getattr(operator, name) for name in operator.__all__}
_OPERATOR_SIGNATURES: dict[tuple, Any] = {}


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "fastknn_lowering"
    lowering_class = KernelLower


def _signature_of(context: Any, function: Any, arguments: tuple, keywords: dict) -> Any:
    """Type a call. Numba would try dozens of templates for an operator, at each use and in each round of inference."""
    is_operator = isinstance(function, types.Function) and function.typing_key in _OPERATORS
    if not is_operator:
        return context.resolve_function_type(function, arguments, keywords)
    key = function, *arguments
    if _OPERATOR_SIGNATURES.get(key) is None:
        _OPERATOR_SIGNATURES[key] = context.resolve_function_type(function, arguments, keywords)
    return _OPERATOR_SIGNATURES[key]


class KernelPipeline(Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        state, typing_context = self.state, self.state.typingctx
        state.library = self.library_class(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        # Both contexts are this compilation's own copies.
        state.targetctx.get_python_api = partial(TupleReader, state.targetctx)
        state.typingctx = copy(typing_context)
        state.typingctx.resolve_function_type = partial(_signature_of, typing_context)
        return super().compile_extra(function)

    def define_pipelines(self) -> list:
        (manager,) = super().define_pipelines()
        manager.passes = [
            (_Lowering if each is NativeLowering else each, description)
            for each, description in manager.passes
            if each.name() not in _NEEDLESS_PASSES
        ]
        manager.finalize()
        return [manager]


class HelperPipeline(KernelPipeline):
    library_class = _HelperLibrary

    def compile_extra(self, function: Any) -> Any:
        # A helper's entry point is only a key: any new built-in will do.
        self.state.targetctx.get_executable = lambda *_: object().__dir__
        return super().compile_extra(function)
