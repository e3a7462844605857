"""Loads a pickle of plain data and NumPy arrays without running any of its code.

Not even NumPy's constructors are called, since they can build arrays of raw pointers. Inert
stand-ins record what the pickle asks for, and arrays are then made from checked bytes.
"""

import math
import pickle
import re
from typing import IO, Any

import numpy as np

from footfall_env_core.clips.formats.recording import check_size
from footfall_env_core.errors import InputError


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1]


class _Array:
    def __init__(self, *_: object) -> None:
        self.value: Any = None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, is_fortran, data = state
        if isinstance(data, list):  # an array of objects, such as names
            self.value = data
        else:
            self.value = _from_buffer(data, dtype, shape, "F" if is_fortran else "C")


def _from_buffer(data: Any, dtype: _Dtype, shape: Any, order: Any = "C", axes: Any = None) -> Any:
    if not re.fullmatch(r"[<>|=][biufUS]\d{1,4}", dtype.byte_order + dtype.code):
        raise InputError(f"it holds an array of type {dtype.code!r}, which is not numbers or text.")
    values = np.frombuffer(data, np.dtype(dtype.byte_order + dtype.code))
    if axes is not None:
        return values.reshape(shape).transpose(axes)
    return values.reshape(shape, order=order)


def _read_inline(file: IO[bytes], header: dict[str, Any]) -> Any:
    """Read an array's bytes, which joblib writes straight after their pickled description."""
    dtype, shape = header["dtype"], header["shape"]
    if dtype.code.startswith("O"):
        return _restored(_Unpickler(file).load())
    if header.get("numpy_array_alignment_bytes") is not None:
        file.read(file.read(1)[0])
    size = math.prod(map(int, shape)) * _from_buffer(b"", dtype, 0).itemsize
    check_size(size, "one of its arrays")
    return _from_buffer(file.read(size), dtype, shape, header["order"])


class _Unbuffered:
    """A file without `peek`, so that the unpickler cannot read ahead into joblib's bytes."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.readline = file.read, file.readline


_STAND_INS: dict[str, Any] = {
    "numpy.ndarray": _Array,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: _from_buffer(data, dtype, ()).item(),
    "numpy.core.numeric._frombuffer": lambda *arguments: _from_buffer(*arguments),
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # protocol 2's bytes
    "collections.OrderedDict": dict,
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(_Unbuffered(file))

        class InlineArray(_Array):
            def __setstate__(self, state: Any) -> None:
                self.value = _read_inline(file, state)

        self._inline_array = InlineArray

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("joblib.numpy_pickle", "NumpyArrayWrapper"):
            return self._inline_array
        stand_in = _STAND_INS.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        if stand_in is None:
            raise InputError(
                f"it asks to run {module}.{name}, and Footfall runs no code from a pickle. "
                "Save plain NumPy arrays instead."
            )
        return stand_in


def load(file: IO[bytes]) -> Any:
    """The pickled value. Arrays are restored at the top, and in two levels of dictionaries."""
    try:
        return _restored(_Unpickler(file).load(), depth=2)
    except InputError:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        cause = error or type(error).__name__
        raise InputError(f"it is a truncated or damaged pickle ({cause}).") from None


def _restored(value: Any, depth: int = 0) -> Any:
    if depth and isinstance(value, dict):
        return {key: _restored(item, depth - 1) for key, item in value.items()}
    return value.value if isinstance(value, _Array) else value
