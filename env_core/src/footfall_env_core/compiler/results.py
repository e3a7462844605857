"""Puts what an observation returns in its columns, compiled or not."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core.errors import TypingError

from footfall_env_core.state import Values

NO_VALUES = "It must return its values, or fill `out` in place, as in `out[:] = values`"


def store(out: Values, result: Any, fills_out: bool) -> None:
    if result is None and not fills_out:
        raise TypeError(NO_VALUES)
    if result is not None:
        values = np.ravel(result)
        if len(values) != len(out):
            raise ValueError(f"it returned {len(values)} values, and its width is {len(out)}")
        out[:] = values


def _store_values(out: Values, result: Any, fills_out: bool) -> None:
    values = np.asarray(result).ravel()
    if len(values) != len(out):
        raise ValueError
    for i in range(len(out)):
        out[i] = values[i]


def _compiled_store(out: Any, result: Any, fills_out: Any) -> Callable[..., None]:
    if not isinstance(result, numba.types.NoneType):
        return _store_values
    if not getattr(fills_out, "literal_value", False):
        raise TypingError(NO_VALUES)
    return lambda out, result, fills_out: None


numba.extending.overload(store, strict=False, prefer_literal=True)(_compiled_store)
