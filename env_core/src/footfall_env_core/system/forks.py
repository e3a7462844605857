"""Guards against `fork`, whose child has the parent's objects and none of their threads."""

import ctypes
import os

from footfall_env_core.errors import RunError

_ADVICE = 'Start processes with multiprocessing.get_context("spawn"), and make the env in each.'

_started_by: dict[str, int] = {}  # process ids


def mark_started(name: str) -> None:
    """Record that this library now has threads, or a GPU context, for the whole process."""
    _started_by.setdefault(name, os.getpid())


def is_inherited(name: str) -> bool:
    """Whether this library was started in a process that this one was forked from."""
    return name in _started_by and _started_by[name] != os.getpid()


def refuse_inherited_engine(name: str) -> None:
    if is_inherited(name):
        raise RunError(
            f"{name} started before this process was forked, so it would hang. {_ADVICE}"
        )


def inherited_env_error() -> RunError:
    return RunError(f"this env was made before a fork, and works only in the parent. {_ADVICE}")


def never_free(engine: object) -> None:
    """Leak an inherited engine, whose destructor would wait for threads that the child lacks."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
