"""Reads, checks and sets the fields of nested dataclasses by dotted path."""

import dataclasses
import functools
import math
import re
import typing
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from footfall_env_core.errors import InputError, unknown_name

Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1)]
Natural = Annotated[int, msgspec.Meta(ge=0)]
Range = Annotated[tuple[float, float], "low, high"]
PositiveRange = Annotated[tuple[Positive, Positive], "low, high"]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], "low, high"]
Spread = tuple[NonNegative, NonNegative, NonNegative]  # plus or minus, on each axis

# Field metadata that keeps a field out of the settings.
FIXED = {"setting": False}


class Setting(NamedTuple):
    owner: dict[str, Any]
    name: str
    kind: Any


class Strict:
    """A dataclass that refuses to be given a field that it lacks, as after a typing mistake."""

    if not typing.TYPE_CHECKING:  # Type checkers would then accept any attribute.

        def __setattr__(self, name: str, value: Any) -> None:
            is_known = name in self.__dataclass_fields__ or hasattr(type(self), name)
            if not is_known and not name.startswith("_"):
                raise self._unknown_attribute(name)
            super().__setattr__(name, value)

    def _unknown_attribute(self, name: str) -> InputError:
        fields = getattr(self, "__dataclass_fields__", ())
        return unknown_name(f"attribute of {type(self).__name__}:", name, fields)


def by_path(config: object, prefix: str = "") -> dict[str, Setting]:
    return dict(_walk(config, prefix))


def find_path(path: str, paths: Collection[str]) -> str:
    """Find `path` among `paths`. Flags do not tell hyphens from underscores."""
    if path in paths:
        return path
    spellings = {known.replace("-", "_"): known for known in paths}
    if (spelling := path.replace("-", "_")) not in spellings:
        raise unknown_name("setting", path, paths)
    return spellings[spelling]


def flatten(config: object, prefix: str = "") -> dict[str, Any]:
    """Every setting's value, by dotted path."""
    return {path: _to_python(owner[name]) for path, (owner, name, _) in _walk(config, prefix)}


def override(config: object, values: Mapping[str, Any], prefix: str = "") -> None:
    """Set `values` in place, then check every setting. An error leaves `config` unchanged."""
    settings = by_path(config, prefix)
    values = {find_path(path, settings): value for path, value in values.items()}
    checked = [
        (setting, convert(path, values.get(path, setting.owner[setting.name]), setting.kind))
        for path, setting in settings.items()
    ]
    for setting, value in checked:
        setting.owner[setting.name] = value


def is_plain(value: object) -> bool:
    """Whether a value can be written in a flag or a TOML file."""
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return value is None or isinstance(value, bool | int | float | str | np.number | np.bool_)


def _to_python(value: Any) -> Any:
    if isinstance(value, tuple | list):
        items = [_to_python(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


@functools.cache
def field_kinds(owner: Any) -> dict[str, Any]:
    return typing.get_type_hints(owner, include_extras=True)


def _walk(node: Any, prefix: str) -> Iterator[tuple[str, Setting]]:
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _walk(child, f"{prefix}{name}.")
    elif dataclasses.is_dataclass(node):
        owner: Any = type(node)
        kinds = field_kinds(owner)
        for field in dataclasses.fields(node):
            value, kind = getattr(node, field.name), kinds[field.name]
            is_absent = value is None and any(map(dataclasses.is_dataclass, typing.get_args(kind)))
            if is_absent or not field.metadata.get("setting", True):
                continue  # an optional section that is left out, or a field that is FIXED
            if isinstance(value, dict) or dataclasses.is_dataclass(value):
                yield from _walk(value, f"{prefix}{field.name}.")
            else:
                yield prefix + field.name, Setting(vars(node), field.name, kind)
        if hasattr(node, "extra_settings"):  # A term has its parameters too.
            yield from ((prefix + extra.name, extra) for extra in node.extra_settings())


def convert(path: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`, checked. Text is parsed as a flag's would be."""
    value = _to_python(value)
    if value == "none" and type(None) in typing.get_args(kind):
        return None
    kind = _number_or_tuple(value, kind)
    if isinstance(value, str) and "float" in str(kind):
        value = re.sub(r"(?<![\w.])\.(?=\d)", "0.", value)  # msgspec reads JSON, which has no ".5".
    if isinstance(value, str) and "tuple[" in str(kind):
        value = [part.strip() for part in value.strip("[]()").split(",") if part.strip()]
    try:
        converted = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`", "").replace(" - at $", " at item ")
        if typing.get_origin(kind) is typing.Literal:
            problem = f"choose from {', '.join(map(str, typing.get_args(kind)))}"
        elif "invalid enum" in problem.lower() and typing.get_origin(kind) is tuple:
            choices = typing.get_args(typing.get_args(kind)[0])
            problem = f"choose each from {', '.join(map(str, choices))}"
        raise InputError(f"{path} cannot be {value!r}: {problem.lower()}.") from None
    numbers = converted if isinstance(converted, tuple | list) else [converted]
    if any(isinstance(number, float) and not math.isfinite(number) for number in numbers):
        raise InputError(f"{path} cannot be {value!r}: expected a finite number.")
    if kind in (Range, PositiveRange, NonNegativeRange) and converted[0] > converted[1]:
        raise InputError(f"{path} cannot be {value!r}: give the lower end first.")
    return converted


def _number_or_tuple(value: Any, kind: Any) -> Any:
    """The side of `number | tuple[...]` that is meant. msgspec crashes if both have limits."""
    options = typing.get_args(kind) if typing.get_origin(kind) is typing.Union else ()
    if len(options) != 2 or "tuple[" not in str(options[1]):
        return kind
    return options[isinstance(value, tuple | list) or "," in str(value)]
