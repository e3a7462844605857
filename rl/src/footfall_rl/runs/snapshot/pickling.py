"""Stores the functions of a task that has no file to copy, as from a notebook."""

import functools
import inspect
import io
import sys
import typing
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import msgspec

from footfall_env_core.errors import InputError
from footfall_env_core.system.user_modules import is_installed, is_loaded_from_file


def pickle_code(code: Mapping[str, Any]) -> bytes:
    """The user's functions by value, with all that they use. Installed packages' go by name."""
    annotations = {}
    for place, value in code.items():
        # A pickled function keeps only the globals that it runs, so not those of its annotations.
        if inspect.isfunction(value) and str in map(type, value.__annotations__.values()):
            with suppress(NameError):
                annotations[place] = typing.get_type_hints(value, include_extras=True)
    try:
        return _dumps((dict(code), annotations))
    except Exception as error:  # Objects refuse pickling with errors of many kinds.
        culprit = next((place for place in code if not _can_pickle(code[place])), "/code")
        raise InputError(
            f"the run cannot store the task's {culprit[1:].replace('/', '.')}: {error}. Have it "
            "use only numbers, arrays and functions, or put the task in a file."
        ) from None


def _can_pickle(value: Any) -> bool:
    with suppress(Exception):
        return bool(_dumps(value))
    return False


def _dumps(value: Any) -> bytes:
    before = cloudpickle.list_registry_pickle_by_value()
    try:
        _Pickler(file := io.BytesIO()).dump(value)
    finally:
        for name in cloudpickle.list_registry_pickle_by_value() - before:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, msgspec.Meta):  # the limits in an annotation such as `Positive`
            return functools.partial(msgspec.Meta, **dict(value.__rich_repr__())), ()
        if isinstance(value, ModuleType) and _is_users(value):
            members = {name: item for name, item in vars(value).items() if name[:2] != "__"}
            return ModuleType, (value.__name__,), members
        if inspect.isfunction(value) or inspect.isclass(value):
            module = sys.modules.get(value.__module__)
            if module is not None and module.__name__ in sys.modules and _is_users(module):
                cloudpickle.register_pickle_by_value(module)
        return super().reducer_override(value)


def _is_users(module: ModuleType) -> bool:
    file = vars(module).get("__file__") or ""
    is_uninstalled = file.endswith(".py") and not is_installed(Path(file))
    return is_uninstalled or is_loaded_from_file(module.__name__)
