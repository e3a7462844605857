"""The one parallel kernel. It calls compiled terms by address, so every task shares it."""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from footfall_env_core.compiler.cache import build_kernel, is_built, kernel_folder

# Each term runs on this many envs in turn. They fit in the cache, and their work can overlap.
_BLOCK = 16


def _emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, *addresses, width = arguments
    pointer = ir.IntType(8).as_pointer()
    entry = ir.FunctionType(ir.IntType(32), [pointer] * 4 + [width.type])
    pointers = [builder.inttoptr(value, pointer) for value in addresses]
    return builder.call(builder.inttoptr(address, entry.as_pointer()), [*pointers, width])


_call = numba.extending.intrinsic(
    lambda _context, address, env, robot, parameters, out, width: (
        numba.types.int32(*[numba.types.int64] * 6),
        _emit_call,
    )
)


def _run_terms(
    calls: NDArray[np.int64],
    ids: NDArray[np.intp],
    envs: NDArray[np.uint8],
    robot: int,
    outputs: NDArray[np.float32],
    failures: NDArray[np.int64],
    is_shared: bool,
) -> None:
    """Run `calls`, rows of (code, parameters, first column, width), on each env of `ids`."""
    first_env, env_size = np.int64(envs.ctypes.data), envs.shape[1]
    first_output, row_size = np.int64(outputs.ctypes.data), 4 * outputs.shape[1]

    def run_block(start: Any) -> None:
        for c in range(len(calls)):
            code, parameters, column, width = calls[c, 0], calls[c, 1], calls[c, 2], calls[c, 3]
            for k in range(start, min(start + _BLOCK, len(ids))):
                env, row = first_env + ids[k] * env_size, first_output + ids[k] * row_size
                if _call(code, env, robot, parameters, row + 4 * column, width):
                    # Threads may race here. Each writes one word, and any failure will do.
                    failures[0] = ids[k] * len(calls) + c
                    return

    blocks = (len(ids) + _BLOCK - 1) // _BLOCK
    if is_shared:
        for block in numba.prange(blocks):
            run_block(np.int64(block) * _BLOCK)
    else:
        for block in range(blocks):
            run_block(block * _BLOCK)


def driver_is_built() -> bool:
    return load_driver.cache_info().currsize > 0 or is_built(kernel_folder(_run_terms))


@cache
def load_driver() -> Any:
    types = numba.types
    signature = types.void(
        *(types.int64[:, ::1], types.intp[::1], types.uint8[:, ::1]),
        *(types.int64, types.float32[:, ::1], types.int64[::1], types.boolean),
    )
    return build_kernel(_run_terms, signature)
