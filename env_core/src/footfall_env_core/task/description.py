"""Describes a task as JSON data, and rebuilds it, whatever has since become of its source.

Footfall's public functions are stored by name, and one that a public function returned, such as
`bodies("pelvis")`, as that call. Anything else is the user's code, which the description only
points to by its place in the task.
"""

import base64
import dataclasses
import inspect
import io
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any, get_origin

import numpy as np

from footfall_env_core import physics
from footfall_env_core import task as task_module
from footfall_env_core import term as term_module
from footfall_env_core.errors import InputError
from footfall_env_core.task import Task
from footfall_env_core.term import Term

_PACKAGE = "footfall_env_core."
_PUBLIC_NAME = re.compile(r"(term|mirror|terms\.[a-z]\w*):[a-z]\w*")
# By bare name, so that a class may move between modules.
_CLASSES = {
    name: value
    for name, value in (vars(physics) | vars(task_module) | vars(term_module)).items()
    if isinstance(value, type) and dataclasses.is_dataclass(value)
}


def describe(task: object) -> tuple[Any, dict[str, Any]]:
    """The description of a task or of a part of one, and the user's code by its place in that."""
    code: dict[str, Any] = {}
    return _encode(task, "", code), code


def rebuild(description: Any, code: Mapping[str, Any] | None = None) -> Task:
    """Build a task from its description. Missing fields and parameters take their defaults."""
    task: Task = _decode(description, code or {})
    return task


def _encode(value: Any, place: str, code: dict[str, Any]) -> Any:
    def each(items: Mapping[Any, Any]) -> dict[str, Any]:
        return {str(key): _encode(item, f"{place}/{key}", code) for key, item in items.items()}

    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (tuple, list):
        items = list(each(dict(enumerate(value))).values())
        return items if isinstance(value, tuple) else {"list": items}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"dict": each(value)}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        np.save(file := io.BytesIO(), value)
        return {"npy": base64.b64encode(file.getvalue()).decode()}
    if _CLASSES.get(type(value).__name__) is type(value):
        return {"class": type(value).__name__, "fields": each(_fields(value))}
    if name := _public_name(value):
        return {"function": name}
    if call := _as_call(value):
        return {"call": call[0], "arguments": _encode(call[1], place, code)}
    code[place] = value
    return {"code": place}


def _fields(value: Any) -> dict[str, Any]:
    declared = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return declared | vars(value) if isinstance(value, Term) else declared


def _public_name(value: Any) -> str | None:
    if not isinstance(value, FunctionType) or not str(value.__module__).startswith(_PACKAGE):
        return None
    module, name = value.__module__.removeprefix(_PACKAGE), value.__name__
    is_public = _PUBLIC_NAME.fullmatch(f"{module}:{name}")
    is_named = getattr(sys.modules[value.__module__], name, None) is value
    return f"{module}:{name}" if is_public and is_named else None


def _as_call(value: Any) -> tuple[str, tuple[Any, ...]] | None:
    """The public function that returned this closure, and the arguments that it captured."""
    if not isinstance(value, FunctionType):
        return None
    factory: Any = value.__globals__.get(value.__qualname__.partition(".")[0])
    if factory is value or not (name := _public_name(factory)):
        return None
    captured = inspect.getclosurevars(value).nonlocals
    arguments: list[Any] = []
    for key, parameter in inspect.signature(factory).parameters.items():
        if key not in captured or parameter.kind > parameter.VAR_POSITIONAL:
            return None
        is_many = parameter.kind == parameter.VAR_POSITIONAL
        arguments += captured[key] if is_many else [captured[key]]
    is_same = getattr(factory(*arguments), "__code__", None) is value.__code__
    return (name, tuple(arguments)) if is_same else None


def _decode(data: Any, code: Mapping[str, Any]) -> Any:
    match data:
        case list():
            return tuple(_decode(item, code) for item in data)
        case {"list": items}:
            return list(_decode(items, code))
        case {"dict": items}:
            return {key: _decode(item, code) for key, item in items.items()}
        case {"npy": text}:
            return np.load(io.BytesIO(base64.b64decode(text)))
        case {"class": name, "fields": fields} if name in _CLASSES:
            return _construct(_CLASSES[name], _decode({"dict": fields}, code))
        case {"function": name}:
            return _find_function(name)
        case {"call": name, "arguments": arguments}:
            return _call_factory(name, _decode(arguments, code))
        case {"code": place}:
            if place not in code:
                raise InputError(f"the stored task's code no longer defines {place[1:]}.")
            return code[place]
        case dict():
            raise InputError(f"the stored task holds {str(data)[:40]}, which this Footfall lacks.")
    return data


def _construct(kind: Any, fields: dict[str, Any]) -> Any:
    declared = {field.name: field for field in dataclasses.fields(kind)}
    if not issubclass(kind, Term):
        if unknown := fields.keys() - declared.keys():
            raise InputError(
                f"the stored task sets {kind.__name__}.{min(unknown)}, which this Footfall lacks."
            )
        return kind(**fields)
    # Each kind of term has a constructor of its own, and they all only set attributes.
    term = object.__new__(kind)
    defaults = {n: f.default for n, f in declared.items() if f.default is not dataclasses.MISSING}
    vars(term).update(defaults | fields)
    term.parameters = term.default_parameters() | term.parameters
    term.check_parameters()
    return term


def _find_function(name: Any) -> Any:
    """Import a function, but only one that `describe` would store: anyone may have named it."""
    if _PUBLIC_NAME.fullmatch(str(name)):
        with suppress(ImportError, AttributeError):
            # A module's imports are its attributes too.
            if _public_name(found := pkgutil.resolve_name(_PACKAGE + name)) == name:
                return found
    raise InputError(
        f"the stored task uses {name}, which this Footfall lacks among its public terms."
    )


def _call_factory(name: Any, arguments: Any) -> Any:
    factory = _find_function(name)
    if get_origin(inspect.signature(factory).return_annotation) is Callable:
        with suppress(TypeError):
            return factory(*arguments)
    raise InputError(f"the stored task calls {name}, which is no factory for those arguments.")
