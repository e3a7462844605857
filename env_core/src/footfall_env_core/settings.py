"""Reads, checks and sets the fields of nested dataclasses by dotted path."""

import dataclasses
import math
import typing
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple, Protocol, runtime_checkable

import msgspec

from footfall_env_core.errors import InputError, unknown_name

Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1)]
Natural = Annotated[int, msgspec.Meta(ge=0)]
Range = Annotated[tuple[float, float], "low, high"]
PositiveRange = Annotated[tuple[Positive, Positive], "low, high"]
Spread = tuple[NonNegative, NonNegative, NonNegative]  # plus or minus, on each axis

# Field metadata that keeps a field out of the settings.
FIXED = {"setting": False}


class Setting(NamedTuple):
    owner: dict[str, Any]
    name: str
    kind: Any


@runtime_checkable
class HasExtraSettings(Protocol):
    def extra_settings(self) -> Iterator[Setting]: ...


def flatten(config: object, prefix: str = "") -> dict[str, Any]:
    """Every setting's value, by dotted path."""
    return {path: setting.owner[setting.name] for path, setting in _walk(config, prefix)}


def override(config: object, values: Mapping[str, Any], prefix: str = "") -> None:
    """Set `values` in place, then check every setting. An error leaves `config` unchanged."""
    settings = dict(_walk(config, prefix))
    for path in values:
        if path not in settings:
            raise unknown_name("setting", path, settings)
    checked = [
        (setting, _convert(path, values.get(path, setting.owner[setting.name]), setting.kind))
        for path, setting in settings.items()
    ]
    for setting, value in checked:
        setting.owner[setting.name] = value


def is_plain(value: object) -> bool:
    """Whether a value can be written in a flag or a TOML file."""
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return value is None or isinstance(value, bool | int | float | str)


def _walk(node: Any, prefix: str) -> Iterator[tuple[str, Setting]]:
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _walk(child, f"{prefix}{name}.")
    elif dataclasses.is_dataclass(node):
        kinds = typing.get_type_hints(type(node), include_extras=True)
        for field in dataclasses.fields(node):
            value = getattr(node, field.name)
            if not field.metadata.get("setting", True):
                continue
            if value is None and any(
                map(dataclasses.is_dataclass, typing.get_args(kinds[field.name]))
            ):
                continue  # an optional section that is absent
            if is_plain(value):
                yield prefix + field.name, Setting(vars(node), field.name, kinds[field.name])
            else:
                yield from _walk(value, f"{prefix}{field.name}.")
        if isinstance(node, HasExtraSettings):
            yield from ((prefix + extra.name, extra) for extra in node.extra_settings())


def _convert(path: str, value: Any, kind: Any) -> Any:
    if value == "none" and type(None) in typing.get_args(kind):
        return None
    if isinstance(value, str) and "tuple[" in str(kind):
        value = [part.strip() for part in value.strip("[]()").split(",") if part.strip()]
    try:
        converted = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`", "").replace(" - at $", " at item ")
        if typing.get_origin(kind) is typing.Literal:
            problem = f"choose from {', '.join(map(str, typing.get_args(kind)))}"
        raise InputError(f"{path} cannot be {value!r}: {problem.lower()}.") from None
    numbers = converted if isinstance(converted, tuple | list) else [converted]
    if any(isinstance(number, float) and not math.isfinite(number) for number in numbers):
        raise InputError(f"{path} cannot be {value!r}: expected a finite number.")
    if kind in (Range, PositiveRange) and converted[0] > converted[1]:
        raise InputError(f"{path} cannot be {value!r}: give the lower end first.")
    return converted
