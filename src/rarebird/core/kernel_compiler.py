"""Numba's compiler, spared the work that kernels do not need.

This and `kernel_cache` lean on Numba's internals, so `kernels` uses them only on the releases
that they have been tried on.
"""

import gc
import operator
import sys
from collections.abc import Callable
from inspect import iscode
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target
from numba.core.typed_passes import IRLegalization, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import intrinsic


class KernelCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        _import_array_math()
        super().__init__(*arguments)

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        # These mark where each variable dies and fuse array expressions: work for allocations.
        idle = [] if self.state.flags.nrt else [IRLegalization, NopythonRewrites]
        if not any(map(iscode, self.state.func_id.code.co_consts)):
            idle.append(InlineClosureLikes)
        pipeline.passes = [step for step in pipeline.passes if step[0] not in idle]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.typingctx = _QuickTyping(self.state.typingctx)
        if self.state.library is None:
            self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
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


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Only tidy each function, since the whole module is optimised once it is linked."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes = llvm.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                passes.run(function, self._codegen._pass_builder())


class _Unfinished(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _QuickTyping:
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

    def resolve_value_type(self, value: Any) -> Any:
        own = _MIN if value is min else _MAX if value is max else value
        return self._context.resolve_value_type(own)


def _extreme(beats: Callable[[Any, Any], Any]) -> Any:
    """Make `min` or `max` of several numbers, for which Numba would compile a function per type."""

    def extreme(typing: Any, *numbers: Any) -> Any:
        common = typing.unify_types(*numbers)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(unpack_tuple(builder, arguments[0]), numbers, strict=True)
            best, *others = (context.cast(builder, value, kind, common) for value, kind in given)
            compare = context.get_function(beats, types.boolean(common, common))
            for other in others:
                best = builder.select(compare(builder, (other, best)), other, best)
            return best

        if not isinstance(common, types.Number | types.Boolean):
            return None
        return common(types.StarArgTuple.from_types(numbers)), generate

    return intrinsic(extreme)


_MIN, _MAX = _extreme(operator.lt), _extreme(operator.gt)


def prepare() -> None:
    """Have Numba load what it can compile, as it otherwise does for the first kernel."""
    _import_array_math()
    cpu_target.target_context.refresh()


def _import_array_math() -> None:
    """Numba would import `scipy.linalg` here, only to learn that it is installed, as we require."""
    if "numba.np.arraymath" in sys.modules:
        return
    from numba.np import linalg

    check, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        from numba.np import arraymath
    finally:
        linalg.ensure_blas = check
    arraymath.ensure_blas = check
