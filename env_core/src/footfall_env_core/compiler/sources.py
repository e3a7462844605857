"""Follows a term to every helper and constant that it uses, in any file.

numba's own cache watches one file, so it would run stale code after an edit to a helper
elsewhere. The fingerprint made here covers all that numba compiles in.
"""

import dis
import functools
import hashlib
import inspect
import random
import re
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np

from footfall_env_core.compiler import inlining
from footfall_env_core.errors import InputError

_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names}
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")

# Out-of-range indices raise, and division by zero gives inf or NaN, as they do uncompiled.
JIT_OPTIONS = {"boundscheck": True, "error_model": "numpy"}

_jitted: dict[str, Any] = {}


def fingerprint(function: Callable[..., Any]) -> str:
    return hashlib.sha256(repr(_describe(function, (), ())).encode()).hexdigest()


def uses_argument(function: Callable[..., Any], name: str) -> bool:
    """Whether the function takes this argument, and reads it before giving the name to another."""
    if name not in inspect.signature(function).parameters:
        return False
    for step in dis.get_instructions(function):
        # Newer Pythons join two loads or stores in one instruction.
        actions = re.findall("(LOAD|STORE)_(?:FAST|DEREF|CLOSURE)", step.opname)
        names = step.argval if len(actions) > 1 else [step.argval]
        for action, variable in zip(actions, names, strict=False):
            if variable == name:
                return bool(action == "LOAD")
    return False


def attributes_read(function: Callable[..., Any]) -> set[str]:
    """The attributes, of any object, that the function and its helpers read."""
    return {name for each in _with_helpers(function) for name in _attribute_names(each)}


def names_mentioned(function: Callable[..., Any]) -> set[str]:
    """Every attribute, global and string in the function and its helpers."""
    codes = [code for each in _with_helpers(function) for code in _nested(each.__code__)]
    mentioned = (value for code in codes for value in (*code.co_names, *code.co_consts))
    return {value for value in mentioned if isinstance(value, str)}


def refuse_global_randomness(function: Callable[..., Any]) -> None:
    """Refuse `np.random` and `random`, which follow neither the seed nor a checkpoint."""
    for current in _with_helpers(function):
        if any(map(_is_random, _referenced(current))):
            code = current.__code__
            raise InputError(
                f"{code.co_name} ({code.co_filename}:{code.co_firstlineno}) takes random "
                "numbers that ignore the seed. Use footfall_env_core.draws, as in "
                "draws.normal(env)."
            )


def _with_helpers(function: Callable[..., Any]) -> Iterator[FunctionType]:
    waiting, seen = [cast(FunctionType, function)], set()
    while waiting:
        seen.add(current := waiting.pop())
        yield current
        for value in _referenced(current):
            if (helper := as_helper(value)) and helper not in seen:
                waiting.append(helper)


def _is_random(value: Any) -> bool:
    owner = getattr(value, "__self__", value)
    generators = (random.Random, np.random.RandomState, np.random.Generator)
    return value is random or value is np.random or isinstance(owner, generators)


def _referenced(function: FunctionType) -> Iterator[Any]:
    """The globals that a function uses, and what it takes from those that are modules."""
    cells = zip(function.__code__.co_freevars, _closure(function), strict=True)
    known = _globals(function) | dict(cells)
    value = None
    for step in _instructions(function.__code__):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            yield (value := known.get(step.argval))
        elif step.opname in _ATTRIBUTE_LOADS and isinstance(value, ModuleType):
            yield (value := getattr(value, step.argval, None))
        else:
            value = None


def jit_with_helpers(function: FunctionType, layout: str) -> Any:
    """A numba copy of `function` that calls numba copies of its helpers. Originals stay plain."""
    key = hashlib.sha256((layout + fingerprint(function)).encode()).hexdigest()[:16]
    if key not in _jitted:
        names = _attribute_names(function)
        namespace = {"__name__": __name__} | {
            name: _jit_value(value, names, layout) for name, value in _globals(function).items()
        }
        cells = [CellType(_jit_value(value, names, layout)) for value in _closure(function)]
        copy = FunctionType(function.__code__, namespace, None, function.__defaults__, tuple(cells))
        # The name becomes a linker symbol. Code cached by other processes must never share one.
        copy.__qualname__ = f"{function.__name__}_{key}"
        _jitted[key] = numba.njit(
            copy,
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
            forceinline=True,
            pipeline_class=inlining.Pipeline,
            **JIT_OPTIONS,
        )
    return _jitted[key]


def _jit_value(value: Any, names: tuple[str, ...], layout: str, seen: tuple[Any, ...] = ()) -> Any:
    if helper := as_helper(value):
        return jit_with_helpers(helper, layout)
    if _is_users_module(value) and value not in seen:
        stand_in = ModuleType(value.__name__)
        for name, member in _members(value, names).items():
            setattr(stand_in, name, _jit_value(member, names, layout, (*seen, value)))
        return stand_in
    return value


def _describe(value: Any, names: tuple[str, ...], path: tuple[Any, ...]) -> Any:
    if helper := as_helper(value):
        if helper in path:
            raise InputError(f"{helper.__name__} calls itself, and terms cannot be recursive.")
        names = _attribute_names(helper)
        used = (helper.__code__, helper.__defaults__, _globals(helper), _closure(helper))
        return _describe(used, names, (*path, helper))
    if _is_users_module(value) and value not in path:
        return _describe(_members(value, names), names, (*path, value))
    match value:
        case CodeType():
            parts = (value.co_code, value.co_names, value.co_varnames, value.co_freevars)
            return (*parts, value.co_exceptiontable, _describe(value.co_consts, names, path))
        case dict():
            return [(name, _describe(item, names, path)) for name, item in value.items()]
        case tuple() | list():
            return getattr(value, "_fields", ()), [_describe(item, names, path) for item in value]
        case frozenset():
            return sorted(map(repr, value))
        case np.ndarray():
            return value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case ModuleType():
            return value.__name__
        case type() if hasattr(value, "__members__"):
            return repr(value.__members__)
        case _ if callable(value) and hasattr(value, "__name__"):
            return getattr(value, "__module__", None), value.__name__
    return repr(value)


def as_helper(value: Any) -> FunctionType | None:
    """The plain function that `value` is or wraps, unless it is a library's."""
    function = value.py_func if numba.extending.is_jitted(value) else value
    is_helper = inspect.isfunction(function) and not _in_library(function.__module__)
    return function if is_helper else None


def _is_users_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and not _in_library(value.__name__)


def _in_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _nested(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of every function and comprehension within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.cache
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for each in _nested(code) for step in dis.get_instructions(each)]


@functools.cache
def _loaded_names(code: CodeType, operations: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(step.argval for step in _instructions(code) if step.opname in operations)


def _attribute_names(function: FunctionType) -> tuple[str, ...]:
    return _loaded_names(function.__code__, _ATTRIBUTE_LOADS)


def _globals(function: FunctionType) -> dict[str, Any]:
    used = _loaded_names(function.__code__, ("LOAD_GLOBAL",))
    return {name: function.__globals__[name] for name in used if name in function.__globals__}


def _closure(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _members(module: ModuleType, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: vars(module)[name] for name in names if name in vars(module)}
