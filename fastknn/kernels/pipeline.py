"""Numba's compiler, less the work that it does only for reference counts or for functions that Python calls.

Numba optimises each function three times, so as to prune reference counts in between, and emits machine code for
each. Kernels count no references, and their helpers run only as part of them. So a helper stays as unoptimised
LLVM code, and a kernel is optimised once, with all its helpers in it. That halves LLVM's time.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelPipeline(Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperPipeline(KernelPipeline):
    library_class = _HelperLibrary

    def compile_extra(self, function: Any) -> Any:
        # The context is this compilation's own copy. A helper's entry point is only a key: any new built-in will do.
        self.state.targetctx.get_executable = lambda *_: object().__dir__
        return super().compile_extra(function)
