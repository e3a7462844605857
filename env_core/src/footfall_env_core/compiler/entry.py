"""Compiles each term by itself to a C function, so an edit recompiles that term alone."""

import functools
import hashlib
import inspect
import os
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np

from footfall_env_core.compiler import cache, guards, inlining, pointers, results, sources
from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.system.cache_folder import cache_folder

# numba caches only functions that stand in a file, so this one is written to the cache.
_SOURCE = """\
def {symbol}(env, robot, parameters, first, width):
    out = columns(first, width)
    {call}
"""

# Keeps machine code alive for as long as anything may hold its address.
_loaded: dict[str, Any] = {}


class Entry:
    """The compiled form of one term, for one layout of the env's and the robot's records.

    It can be pickled, for another process to compile, if its function can.
    """

    def __init__(self, term: BoundTerm, env: np.dtype[Any], robot: np.dtype[Any]) -> None:
        self.function, self._read_only = term.function, term.read_only
        self._env, self._robot, self._parameters = env, robot, term.record.dtype
        self._tables = {type(table).__name__: type(table) for table in term.tables.values()}
        read_only = (sorted(term.read_only), robot.names)
        self._layout = _digest(_toolchain(), env.descr, robot.descr, read_only)
        self._call = _call_source(term)
        self.symbol = self.current_symbol()

    def current_symbol(self) -> str:
        """A name for the code as this process has it."""
        code = sources.fingerprint(self.function)
        return (
            f"term_{_digest(self._layout, _toolchain(), self._parameters.descr, self._call, code)}"
        )

    @functools.cached_property
    def _folder(self) -> Path:
        return cache_folder() / "terms" / self.symbol

    @property
    def is_built(self) -> bool:
        return self.symbol in _loaded or cache.is_built(self._folder)

    def address(self) -> int:
        """Compile the term, or load it. numba refuses code with errors of many kinds."""
        if self.symbol not in _loaded:
            _loaded[self.symbol] = cache.build_in(self._folder, self._build)
        return int(_loaded[self.symbol].address)

    def _build(self) -> Any:
        source = _SOURCE.format(symbol=self.symbol, call=self._call)
        path = self._folder / "entry.py"
        if not path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_text(source, "utf-8")
            draft.replace(path)
        module = sys.modules[self.symbol] = ModuleType(self.symbol)
        term = sources.jit_with_helpers(cast(FunctionType, self.function), self._layout)
        vars(module).update(self._tables, np=np, term=term, store=results.store)
        vars(module).update(columns=pointers.columns, parameter=pointers.parameter)
        exec(compile(source, path, "exec"), vars(module))
        types = numba.types
        env = guards.GuardedRecord(self._env, self._read_only)
        robot = guards.GuardedRecord(self._robot, self._robot.names or ())
        parameters = numba.from_dtype(self._parameters)
        arguments = (env, robot, parameters, types.CPointer(types.float32), types.int64)
        return inlining.cached_cfunc(getattr(module, self.symbol), arguments, sources.JIT_OPTIONS)


def _call_source(term: BoundTerm) -> str:
    def argument(name: str) -> str:
        if name in term.tables:
            fields = (argument(f"{name}_{key}") for key in term.tables[name]._fields)
            return f"{type(term.tables[name]).__name__}({', '.join(fields)})"
        if name not in term.values:
            return name
        value, field = term.values[name], f"parameters[{name!r}]"
        if value.ndim == 0:
            return field
        return f"parameter(parameters, {name!r}, np.{value.dtype.type.__name__})"

    call = f"term({', '.join(map(argument, term.arguments))})"
    if term.stores_values:
        call = f"store(out, {call}, {term.fills_out})"
    elif term.returns_value:
        call = f"out[0] = {call}"
    return call


@functools.cache
def _toolchain() -> str:
    compiled_in = [inspect.getsource(module) for module in (guards, inlining, pointers, results)]
    versions = (sys.version, numba.__version__, np.__version__)
    return _digest(versions, _SOURCE, sources.JIT_OPTIONS, compiled_in)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
