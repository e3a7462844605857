"""The layout of a snapshot on disk, and how a run's task and settings are rebuilt from it."""

import hashlib
import json
import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from footfall_env_core import registry, settings
from footfall_env_core.errors import InputError
from footfall_env_core.migrations import first_release
from footfall_env_core.migrations.runs import earlier_learner_settings, missing_manifest
from footfall_env_core.migrations.tasks import run_stored_file, upgrade_description
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.system.text_files import read_text, read_toml
from footfall_env_core.task import Task
from footfall_env_core.task.description import describe, rebuild
from footfall_rl.algorithms import LearnerSettings
from footfall_rl.runs.config_files import CONFIG, from_tables
from footfall_rl.runs.snapshot.user_files import Files
from footfall_rl.spec import Layer, RunSpec

MANIFEST, PICKLED_CODE, SCENE = "snapshot.json", "task.pkl", "scene.xml"
TASK, ALGORITHM, ROBOT, MOTIONS = "task", "algorithm", "robot", "motions"
HELD_OUT = "held_out"  # the clips that are only scored
TEACHER = "teacher"  # a student's copy of its teacher, which is a run folder itself
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# All that a run needs besides its checkpoints and its teacher.
DEFINITION = (CONFIG, MANIFEST, PICKLED_CODE, TASK, ALGORITHM, ROBOT, MOTIONS, HELD_OUT)


class Manifest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Paths are relative to the snapshot."""

    task: Any  # its description, or None if the task is whatever `builder` returns
    has_code: bool = False  # whether the description points to functions of the user's
    builder: str | None = None  # what returns a task with those functions
    loaded_tasks: dict[str, Any] = {}  # descriptions of what `load_task` gave the builder
    pickled_by: str | None = None  # the Python that wrote `PICKLED_CODE`, if there is one
    robot: str = ""
    algorithm: str | None = None


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.exists():
        return Manifest(**missing_manifest(folder, from_tables(read_toml(folder / CONFIG))))
    try:
        # Not msgspec's parser, which refuses an infinite parameter.
        return msgspec.convert(json.loads(read_text(path)), Manifest)
    except (json.JSONDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def read_files(folder: Path, *names: str) -> Files:
    """Read whichever of these files and folders a run has. Links stay links."""
    return {
        path.relative_to(folder).as_posix(): path.resolve()
        if path.is_symlink()
        else path.read_bytes()
        for name in names
        for path in (folder / name, *(folder / name).rglob("*"))
        if path.is_file()
    }


def digest(manifest: Manifest, files: Files) -> str:
    """Changes with the task's description, and with any of these files."""
    parts = hashlib.sha256(json.dumps(manifest.task, sort_keys=True).encode())
    for name, content in sorted(files.items()):
        if "__pycache__" not in name:
            parts.update(repr((name, content)).encode())
    return parts.hexdigest()[:16]


def write_files(folder: Path, files: Mapping[str, bytes | Path]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content.resolve())
        else:
            path.write_bytes(content)


def write_assets(folder: Path, config: RunSpec) -> None:
    """Write the scene and the clips, one at a time, since a library may be large."""
    write_files(folder, {SCENE: config.assets.scene(config.env).xml.encode()})
    parts = {MOTIONS: config.clips(config.env), HELD_OUT: config.assets.held_out_clips(config.env)}
    for part, clips in parts.items():
        for index, clip in enumerate(clips):
            write_files(folder, {f"{part}/{index:05d}-{clip.name}.npz": clip.to_npz()})


def snapshot_paths(folder: Path, has_teacher: bool) -> dict[str, Any]:
    """The settings that name the snapshot's copies of the robot, the algorithm and the teacher."""
    manifest = read_manifest(folder)
    names = {
        "env.robot": manifest.robot,
        "algo": manifest.algorithm,
        "teacher": has_teacher and TEACHER,
    }
    return {setting: str(folder.absolute() / name) for setting, name in names.items() if name}


def clip_paths(folder: Path) -> dict[str, Any]:
    """The settings that read a run's copies of its clips, which are converted and trimmed."""
    if not (folder / MOTIONS).is_dir():
        return {}
    paths = {"env.motion.files": [str(folder.absolute() / MOTIONS)]}
    if (folder / HELD_OUT).is_dir():
        paths["env.motion.held_out"] = [str(folder.absolute() / HELD_OUT)]
    return paths | settings.flatten(ClipOptions(), "env.motion.")


def with_snapshot_at(config: RunSpec, folder: Path) -> RunSpec:
    """The same run, reading its files from this copy of its snapshot. Its clips stay loaded."""
    paths = snapshot_paths(folder, has_teacher=config.teacher is not None)
    return replace(config.with_copies(paths), snapshot=folder.absolute())


def earlier_layer(learner: LearnerSettings) -> Layer:
    """The layer that goes below a stored run's settings, for those that came after it."""
    return Layer("as before this setting existed", earlier_learner_settings(learner))


def open_snapshot(folder: Path, values: Mapping[str, Any], origin: str = "") -> RunSpec:
    """Rebuild a run from its snapshot and its settings. No check for new runs applies."""
    algo = snapshot_paths(folder, has_teacher=False).get("algo", values["algo"])
    config = RunSpec.from_preset(load_stored_task(folder), algo, "cpu")
    config = config.changed(earlier_layer(config.learner), Layer(origin, values))
    return with_snapshot_at(config, folder)


def load_stored_task(folder: Path) -> Task:
    """The task before config.toml's settings. It has no recipe, since those are all stored."""
    manifest = read_manifest(folder)
    if manifest.task is None:
        task = _build(folder, manifest)
        first_release.restore_defaults(task)
        first_release.restore_terms(task)
        return task
    code = _load_code(folder, manifest) if manifest.has_code else {}
    return rebuild(upgrade_description(manifest.task), code)


def builder_in(folder: Path, manifest: Manifest) -> str:
    """The name by which `load_task` finds the run's copy of the task's function."""
    builder = str(manifest.builder)
    return str(folder / builder) if ".py:" in builder else builder


def serving_stored_tasks(manifest: Manifest) -> AbstractContextManager[None]:
    """Have `load_task` give the built-in tasks as they were when the run's file loaded them."""

    def load(name: str, otherwise: Callable[[], Task]) -> Task:
        stored = manifest.loaded_tasks.get(name)
        return otherwise() if stored is None else rebuild(upgrade_description(stored))

    return registry.intercepting_tasks(load)


def _load_code(folder: Path, manifest: Manifest) -> dict[str, Any]:
    if manifest.pickled_by == PYTHON:
        return _unpickle(folder / PICKLED_CODE)
    if manifest.builder is None:
        raise InputError(
            f"{folder} was trained on a Task object whose functions only Python "
            f"{manifest.pickled_by} can load, and this is Python {PYTHON}."
        )
    return describe(_build(folder, manifest))[1]


def _build(folder: Path, manifest: Manifest) -> Task:
    try:
        with serving_stored_tasks(manifest):
            return run_stored_file(lambda: registry.load_task(builder_in(folder, manifest)))
    except (OSError, ImportError) as error:
        raise InputError(
            f"the run's copy of the task needs something that it does not hold: {error}. Keep "
            "modules beside the task's file, and find data by a path from `__file__`."
        ) from None


def _unpickle(path: Path) -> dict[str, Any]:
    try:
        return unpickle_code(path.read_bytes())
    except (OSError, EOFError, ImportError, AttributeError, pickle.UnpicklingError) as error:
        raise InputError(f"cannot load the task's functions from {path}: {error}.") from None


def unpickle_code(pickled: bytes) -> dict[str, Any]:
    code, annotations = pickle.loads(pickled)
    for place, resolved in annotations.items():
        code[place].__annotations__ = resolved
    return dict(code)
