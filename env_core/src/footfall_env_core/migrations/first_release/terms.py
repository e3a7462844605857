"""Adapts a term of 0.1, which could write to any argument, to today's read-only ones."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, imputils

from footfall_env_core.compiler import terms_are_compiled
from footfall_env_core.state import Fields


def with_writable_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a term's function. If it takes `out`, what it returns is dropped, as it was."""
    writable = _compiled_writable if terms_are_compiled() else _writable
    names = list(inspect.signature(function).parameters)
    out_at = names.index("out") if "out" in names else None

    def returns(*arguments: Any) -> Any:
        return function(*writable(arguments))

    def fills_out(*arguments: Any) -> Any:
        function(*writable(arguments))
        return arguments[out_at]  # type: ignore[index]

    return functools.wraps(function)(returns if out_at is None else fills_out)


def _writable(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_writable, value))
    if isinstance(value, np.ndarray):
        value.flags.writeable = True
    return Fields(vars(value)["_arrays"]) if isinstance(value, Fields) else value


def _writable_type(kind: Any) -> Any:
    if isinstance(kind, numba.types.BaseTuple):
        members = list(map(_writable_type, kind))
        return numba.types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))
    if isinstance(kind, numba.types.Array):
        return kind.copy(readonly=False)
    return numba.from_dtype(kind.dtype) if isinstance(kind, numba.types.Record) else kind


def _same_values(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    members = cgutils.unpack_tuple(builder, arguments[0])
    retyped = context.make_tuple(builder, signature.return_type, members)
    return imputils.impl_ret_borrowed(context, builder, signature.return_type, retyped)


_compiled_writable = numba.extending.intrinsic(
    lambda _context, arguments: (_writable_type(arguments)(arguments), _same_values)
)
