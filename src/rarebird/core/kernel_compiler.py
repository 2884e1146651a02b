"""Numba's compiler, spared the work that kernels do not need.

This and `kernel_cache` lean on Numba's internals, so `kernels` uses them only on the releases
that they have been tried on.
"""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import IRLegalization


class KernelCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        if not self.state.flags.nrt:
            # This pass marks where each variable dies, which matters only to reference counts.
            pipeline.passes = [step for step in pipeline.passes if step[0] is not IRLegalization]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.typingctx = _RememberedTyping(self.state.typingctx)
        # Compiling makes many objects that stay alive, and each sweep would visit them all.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class InnerCompiler(KernelCompiler):
    """Stops at LLVM code, which each kernel that calls the function links in and finishes.

    Numba would optimise it and make machine code, then do both again in its caller, and so on up.
    """

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = library = _Unfinished(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        library.finalize()
        # Callers find the code by its entry point, which must be a built-in unlike any other.
        # This one raises TypeError if Python calls the function.
        entry_point = object().__format__
        context.insert_user_function(entry_point, compiled.fndesc, [library])
        return compiled._replace(entry_point=entry_point)


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _RememberedTyping:
    """A typing context that resolves each call once, where inference asks on every round."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._signatures: dict[Any, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        call = (function, tuple(args), tuple(dict(kws).items()))
        if call not in self._signatures:
            self._signatures[call] = self._context.resolve_function_type(function, args, kws)
        return self._signatures[call]
