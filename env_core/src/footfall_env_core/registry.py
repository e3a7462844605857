"""Finds tasks and backends by name, and imports them only on use."""

import functools
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import EntryPoint, EntryPoints, PackageNotFoundError, entry_points, version
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from footfall_env_core.built_in import is_built_in
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.system.user_modules import run_file

if TYPE_CHECKING:
    from footfall_env_core.backend import (
        BackendFactory,
        BareStepFactory,
        Capabilities,
        EngineOptions,
    )
    from footfall_env_core.task import Task

TASKS, BACKENDS, BARE_STEPS = "footfall.tasks", "footfall.backends", "footfall.bare_steps"
CAPABILITIES, BACKEND_HOSTS = "footfall.capabilities", "footfall.backend_hosts"

# Given a registered name and what would otherwise load it, returns the task.
TaskLoader = Callable[[str, Callable[[], "Task"]], "Task"]
_task_loaders: ContextVar[tuple[TaskLoader, ...]] = ContextVar("task_loaders", default=())
_chosen_robot: ContextVar[str | None] = ContextVar("chosen_robot", default=None)
Builder = TypeVar("Builder", bound=Callable[..., "Task"])


def names(group: str) -> list[str]:
    return sorted(_entries(group).names)


def find(group: str, kind: str, name: str) -> EntryPoint:
    entries = _entries(group)
    if name not in entries.names:
        raise unknown_name(kind, name, entries.names)
    return entries[name]


def task_file(name: str) -> tuple[Path, str] | None:
    """The file and function that `path/to/file.py:name` names. None for a registered task."""
    if name.endswith(".py"):
        raise InputError(f"say which task or algorithm in the file is meant, as in {name}:NAME.")
    path, _, function = name.rpartition(":")
    return (Path(path), function) if path.endswith(".py") else None


def load_named(group: str, kind: str, name: str) -> Any:
    """Load an entry point of `group`, `path/to/file.py:name` or `package.module:name`."""
    if located := task_file(name):
        return _load_function(kind, *located)
    if ":" not in name:
        return find(group, kind, name).load()
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the {kind} {name}: {error}.") from None


def load_task(name: str, robot: str | Path | None = None) -> "Task":
    """A fresh copy of a registered task, `path/to/file.py:name` or `package.module:name`.

    `robot` replaces the task's own. A task for any robot, such as "walk", is fitted to it, also
    where a task of yours loads that one.
    """
    load = functools.partial(_build_task, name)
    for loader in () if ":" in name else _task_loaders.get():
        load = functools.partial(loader, name, load)
    token = _chosen_robot.set(str(robot) if robot else _chosen_robot.get())
    try:
        task = load()
    finally:
        _chosen_robot.reset(token)
    if robot:
        task.robot = str(robot)
    return task


def fits_robot(build: Builder) -> Builder:
    """Marks a function that `load_task` calls with the chosen robot, if there is one."""
    vars(build)["fits_robot"] = True
    return build


@contextmanager
def intercepting_tasks(loader: TaskLoader) -> Iterator[None]:
    """Send `load_task`'s registered names through `loader`, which may record or replace them."""
    token = _task_loaders.set((*_task_loaders.get(), loader))
    try:
        yield
    finally:
        _task_loaders.reset(token)


def backend_capabilities(name: str) -> "Capabilities":
    """What a backend declares, or nothing beyond its name if it has no such entry point."""
    from footfall_env_core.backend import Capabilities

    find(BACKENDS, "backend", name)
    declared = _entries(CAPABILITIES)
    return declared[name].load() if name in declared.names else Capabilities(name, packages=())


def package_versions(packages: tuple[str, ...]) -> dict[str, str]:
    """The version of each of these distributions that is installed."""
    versions = {}
    for package in packages:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


def engine_versions(*backends: str) -> dict[str, str]:
    """The versions of these backends' installed packages, in whichever environment they are."""
    versions: dict[str, str] = {}
    for capabilities in map(backend_capabilities, backends):
        packages, own = capabilities.packages, capabilities.environment
        found = own.versions() if own else package_versions(packages)
        versions |= {package: found[package] for package in packages if package in found}
    return versions


def missing_packages(name: str) -> list[str]:
    installed = engine_versions(name)
    return [package for package in backend_capabilities(name).packages if package not in installed]


def scoring_backend(name: str) -> str:
    """The backend that judges the policies that were trained on `name`."""
    return backend_capabilities(name).scored_on or name


def installed_backends() -> list[str]:
    """The backends whose engines are installed, MuJoCo first. No engine is imported."""
    installed = [name for name in names(BACKENDS) if not missing_packages(name)]
    return sorted(installed, key=lambda name: name != "mujoco")


def install_command(name: str) -> str:
    capabilities = backend_capabilities(name)
    if capabilities.environment:
        launcher = "uv run " if "UV_RUN_RECURSION_DEPTH" in os.environ else ""
        return f"{launcher}footfall install {name}"
    if capabilities.extra is None:
        return f"uv pip install {' '.join(capabilities.packages)}"
    # Without --inexact, uv would remove the extras that are installed already.
    return f"uv sync --inexact --extra {capabilities.extra}"


def require_extra(extra: str, purpose: str, *packages: str) -> None:
    if missing := [package for package in packages if not package_versions((package,))]:
        raise InputError(
            f"{purpose} needs {', '.join(missing)}. "
            f"Install it with `uv sync --inexact --extra {extra}`."
        )


def require_backend(name: str, options: "EngineOptions | None" = None) -> None:
    """Refuse a backend that is unknown or not installed. No engine is imported."""
    missing = missing_packages(name)
    # Another interpreter has packages of its own.
    if missing and not (options and options.worker_python):
        raise InputError(
            f"the backend {name!r} is not installed: it needs {', '.join(missing)}. "
            f"Install it with `{install_command(name)}`."
        )


def load_backend(name: str, options: "EngineOptions | None" = None) -> "BackendFactory":
    """The adapter or, if `options` ask for one, a worker process that runs it."""
    require_backend(name, options)
    has_worker = backend_capabilities(name).environment is not None
    if options and (options.worker or options.worker_python) and not has_worker:
        return functools.partial(find(BACKEND_HOSTS, "backend host", "worker").load(), name)
    factory: BackendFactory = find(BACKENDS, "backend", name).load()
    return factory


def load_bare_step(name: str) -> "BareStepFactory":
    require_backend(name)
    factory: BareStepFactory = find(BARE_STEPS, "backend", name).load()
    return factory


def _entries(group: str) -> EntryPoints:
    """A group's entry points. The scan is slow, so it is repeated only after an install."""
    folders = [Path(folder) for folder in sys.path if folder]
    stamps = tuple((folder, folder.stat().st_mtime_ns) for folder in folders if folder.exists())
    return _scan(group, stamps)


@functools.lru_cache
def _scan(group: str, stamps: object) -> EntryPoints:
    return entry_points(group=group)


def _build_task(name: str) -> "Task":
    from footfall_env_core.task import Task
    from footfall_env_core.task.checks import mark_fit
    from footfall_env_core.task.overrides import mark_inherited_dt
    from footfall_env_core.task.recipe import merge_recipes
    from footfall_env_core.task.structure import check_structure

    build = load_named(TASKS, "task", name)
    robot = _chosen_robot.get() if getattr(build, "fits_robot", False) else None
    arguments = (robot,) if robot else ()
    task = build(*arguments) if callable(build) else None
    if not isinstance(task, Task):
        raise InputError(f"{name} must be a function that returns a Task.")
    if is_built_in(build):
        mark_fit(task)
        mark_inherited_dt(task)
    check_structure(task)
    task.training = merge_recipes(task.training)
    return task


def _load_function(kind: str, path: Path, name: str) -> Any:
    if not path.is_file():
        raise InputError(f"the {kind} file {path} does not exist.")
    module = run_file(path)
    if not hasattr(module, name):
        homes = {key: getattr(value, "__module__", None) for key, value in vars(module).items()}
        defined = [key for key, home in homes.items() if home == module.__name__]
        raise unknown_name(f"function in {path.name}:", name, defined)
    return getattr(module, name)
