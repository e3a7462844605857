"""Runs an engine's machine code on the threads that terms run on, so that no pool is added."""

import ctypes
from functools import cache
from typing import Any

import numba
from llvmlite import ir

from footfall_env_core.compiler.cache import build_kernel
from footfall_env_core.system import threads

_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)


def _emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    address, argument, thread = arguments
    pointer = ir.IntType(8).as_pointer()
    function = ir.FunctionType(ir.VoidType(), [pointer, thread.type])
    callee = builder.inttoptr(address, function.as_pointer())
    builder.call(callee, [builder.inttoptr(argument, pointer), thread])


_call = numba.extending.intrinsic(
    lambda _context, address, argument, thread: (
        numba.types.void(*[numba.types.int64] * 3),
        _emit_call,
    )
)


def _launch(address: int, argument: int, count: int) -> None:
    for thread in numba.prange(count):
        _call(address, argument, thread)


@cache
def _kernel() -> Any:
    return build_kernel(_launch, numba.types.void(*[numba.types.int64] * 3))


class Launcher:
    def __init__(self, thread_budget: int) -> None:
        self.threads, self._launch = threads.usable_by_kernels(thread_budget), _kernel()

    def run(self, address: int, argument: int) -> None:
        """Call `void function(void *argument, int64_t thread)` once for each thread."""
        if self.threads == 1 or threads.lost_to_fork():
            _FUNCTION(address)(argument, 0)
            return
        numba.set_num_threads(self.threads)
        with threads.pool_lock():
            self._launch(address, argument, self.threads)
