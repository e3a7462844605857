"""Has numba stop at LLVM's IR for a function that is only ever inlined into another.

numba would optimise each helper and turn it into machine code, and then do both again in every
term that inlines it.
"""

from typing import Any

from llvmlite import ir
from numba.core import (
    caching,
    ccallback,
    codegen,
    compiler,
    compiler_machinery,
    environment,
    typed_passes,
    types,
    untyped_passes,
)

from footfall_env_core.compiler.guards import CheckFlat


class _OptimisedWhole(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Leaves out the passes over each function, which those over the module repeat."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _UnoptimisedLibrary(_OptimisedWhole):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _OfferToCallers(compiler_machinery.LoweringPass):  # type: ignore[misc]
    """Registers the function, which numba does only for those that it turns into machine code."""

    _name = "footfall_offer_to_callers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        key = list[None]().clear  # It stands for the machine code: any new built-in method will do.
        state.targetctx.insert_user_function(key, state.cr.fndesc, [state.library])
        state.cr = state.cr._replace(cfunc=key)
        return False


compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)(_OfferToCallers)


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.flags.no_compile = True
        state.library = _UnoptimisedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        passes.add_pass_after(CheckFlat, untyped_passes.FixupArgs)
        passes.add_pass_after(_OfferToCallers, typed_passes.NativeLowering)
        passes.finalize()
        return [passes]


class _ReturnStatus(compiler_machinery.LoweringPass):  # type: ignore[misc]
    """Adds a C wrapper that returns 1 if the function raised, and otherwise 0.

    numba's own prints the exception and carries on, and a `try` is slow to compile.
    """

    _name = "footfall_return_status"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        context, described = state.targetctx, state.cr.fndesc
        module, status_type = context.create_module("status_wrapper"), ir.IntType(32)
        kind = ir.FunctionType(status_type, map(context.get_value_type, described.argtypes))
        wrapper = ir.Function(module, kind, described.llvm_cfunc_wrapper_name)
        builder = ir.IRBuilder(wrapper.append_basic_block())
        status, _ = context.call_conv.call_function(
            builder,
            context.declare_function(module, described),
            described.restype,
            described.argtypes,
            wrapper.args,
            attrs=("noinline",),
        )
        builder.ret(builder.zext(status.is_error, status_type))
        state.library.add_ir_module(module)
        return False


compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)(_ReturnStatus)


class _CallerPipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.flags.no_cfunc_wrapper = True
        state.library = _OptimisedWhole(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        passes.add_pass_after(_ReturnStatus, typed_passes.NativeLowering)
        passes.finalize()
        return [passes]


class _HoldingCache(caching.FunctionCache):  # type: ignore[misc]
    """Holds what it loads, since the machine code points at Python constants in that."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        self.loaded = super().load_overload(signature, context)
        return self.loaded


def cached_cfunc(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Like `numba.cfunc(cache=True)`, but the C function returns an int32: whether it raised.

    It has the Python constants that inlined code needs to `print`.
    """
    compiled = ccallback.CFunc(function, (arguments, types.none), {}, options, _CallerPipeline)
    compiled._cache = _HoldingCache(function)
    compiled.compile()
    if not compiled.cache_hits:  # numba connects them only to code that it loads.
        library = compiled._library
        for variable in library._final_module.global_variables:
            if (found := environment.lookup_environment(variable.name)) is not None:
                library.codegen.set_env(variable.name, found)
    return compiled
