"""The layout of a snapshot on disk, and how its task is rebuilt."""

import json
import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec

from footfall_env_core import leniency, registry, settings
from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.system.text_files import read_text
from footfall_env_core.task import Task, first_release
from footfall_env_core.task.description import describe, rebuild
from footfall_rl.runs.snapshot.user_files import Files

MANIFEST, PICKLED_CODE = "snapshot.json", "task.pkl"
TASK, ALGORITHM, ROBOT, MOTIONS = "task", "algorithm", "robot", "motions"
TEACHER = "teacher"  # a student's copy of its teacher, which is a run folder itself
# How a run reads its copies of its clips, which are converted, trimmed and grounded already.
COPIED_CLIP_OPTIONS = settings.flatten(ClipOptions(), "env.motion.")
# The settings that `own_copies` replaces.
SOURCE_SETTINGS = ("algo", "teacher", "env.robot", "env.motion.files", *COPIED_CLIP_OPTIONS)
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# All that a run needs besides its checkpoints and its teacher.
DEFINITION = ("config.toml", MANIFEST, PICKLED_CODE, TASK, ALGORITHM, ROBOT, MOTIONS)


class Manifest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Paths are relative to the snapshot."""

    task: Any  # its description
    has_code: bool = False  # whether the description points to functions of the user's
    builder: str | None = None  # what returns a task with those functions
    loaded_tasks: dict[str, Any] = {}  # descriptions of what `load_task` gave the builder
    pickled_by: str | None = None  # the Python that wrote `PICKLED_CODE`, if there is one
    robot: str = ""
    algorithm: str | None = None


def read_manifest(folder: Path) -> Manifest | None:
    """None for a run of the first release."""
    path = folder / MANIFEST
    if not path.exists():
        return None
    try:
        # Not msgspec's parser, which refuses an infinite parameter.
        return msgspec.convert(json.loads(read_text(path)), Manifest)
    except (json.JSONDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def read_files(folder: Path, *names: str) -> Files:
    """Those of these files and folders that a run has. Links stay links."""
    return {
        path.relative_to(folder).as_posix(): path if path.is_symlink() else path.read_bytes()
        for name in names
        for path in (folder / name, *(folder / name).rglob("*"))
        if path.is_file()
    }


def write_files(folder: Path, files: Mapping[str, bytes | Path]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content.resolve())
        else:
            path.write_bytes(content)


def snapshot_paths(folder: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that point a run at the snapshot in `folder`."""
    folder = folder.absolute()
    own: dict[str, Any] = {"snapshot": str(folder)}
    if manifest := read_manifest(folder):
        own["env.robot"] = str(folder / manifest.robot)
        if manifest.algorithm:
            own["algo"] = str(folder / manifest.algorithm)
    elif (robot := folder / ROBOT / "robot.toml").exists():
        own["env.robot"] = str(robot)
    elif built_in := first_release.robot_file(str(values.get("env.robot"))):
        own["env.robot"] = str(built_in)
    if "env.motion.files" in values and (folder / MOTIONS).is_dir():
        own["env.motion.files"] = [str(folder / MOTIONS)]
        own |= COPIED_CLIP_OPTIONS
    if values.get("teacher") not in (None, "none"):
        own["teacher"] = str(folder / TEACHER)
    return own


def load_stored_task(folder: Path, name: str) -> Task:
    """The task before config.toml's settings. It has no recipe, since those are all stored."""
    if manifest := read_manifest(folder):
        task = rebuild(manifest.task, _load_code(folder, manifest) if manifest.has_code else {})
    else:
        builder = first_release_builder(folder, name)
        with first_release_tasks():
            task = first_release.build_as_released(lambda: _run_builder(builder))
        task.training = {}
    leniency.mark_stored(task)
    return task


def first_release_tasks() -> AbstractContextManager[None]:
    return _serving(first_release.task_descriptions())


def first_release_builder(folder: Path, name: str) -> str:
    located = registry.task_file(name)
    return f"{folder / TASK / located[0].name}:{located[1]}" if located else name


def _serving(descriptions: Mapping[str, Any]) -> AbstractContextManager[None]:
    def load(name: str, otherwise: Callable[[], Task]) -> Task:
        return rebuild(descriptions[name]) if name in descriptions else otherwise()

    return registry.intercepting_tasks(load)


def _load_code(folder: Path, manifest: Manifest) -> dict[str, Any]:
    if manifest.pickled_by == PYTHON:
        return _unpickle(folder / PICKLED_CODE)
    if manifest.builder is None:
        raise InputError(
            f"{folder} was trained on a Task object whose functions only Python "
            f"{manifest.pickled_by} can load, and this is Python {PYTHON}."
        )
    builder = manifest.builder
    # Only the functions are taken from it, so a check that came after the run must not stop it.
    with _serving(manifest.loaded_tasks), leniency.exempting_all():
        return describe(_run_builder(str(folder / builder) if ".py:" in builder else builder))[1]


def _run_builder(name: str) -> Task:
    try:
        return registry.load_task(name)
    except (OSError, ImportError) as error:
        raise InputError(
            f"the run's copy of the task needs something that it does not hold: {error}. Keep "
            "modules beside the task's file, and find data by a path from `__file__`."
        ) from None


def _unpickle(path: Path) -> dict[str, Any]:
    try:
        code, annotations = pickle.loads(path.read_bytes())
    except (OSError, EOFError, ImportError, AttributeError, pickle.UnpicklingError) as error:
        raise InputError(f"cannot load the task's functions from {path}: {error}.") from None
    for place, resolved in annotations.items():
        code[place].__annotations__ = resolved
    return dict(code)
