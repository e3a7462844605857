"""Takes a new run's snapshot, in memory, so that a refused launch leaves nothing behind."""

import copy
import json
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from footfall_env_core import registry
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.migrations import first_release
from footfall_env_core.robots import load_robot, robot_names
from footfall_env_core.task import Task
from footfall_env_core.task.description import describe
from footfall_env_core.task.structure import check_structure
from footfall_rl.algorithms import load_preset
from footfall_rl.runs.snapshot import stored, user_files
from footfall_rl.runs.snapshot.stored import Manifest, read_files, write_files
from footfall_rl.runs.snapshot.user_files import Files


@dataclass
class Snapshot:
    manifest: Manifest
    files: Files = field(default_factory=dict)
    origins: dict[str, Path] = field(default_factory=dict)  # of its folders, for messages
    warnings: list[str] = field(default_factory=list)

    def describe_again(self, task: Task) -> None:
        """Take in a change to the task's data. Its code must be as it was."""
        self.manifest.task = _described(task)[0].manifest.task

    def add_algorithm(self, name: str) -> None:
        if located := registry.task_file(name):
            with user_files.recording_reads() as reads:
                load_preset(name, "cpu")
            self.manifest.algorithm = self.add_user_files(stored.ALGORITHM, *located, reads)

    def add_robot(self, source: str, name: str) -> None:
        """Copy the robot's description and model. Meshes that are only looked at stay behind."""
        from footfall_env_core.scene.model_files import load_robot_model, self_contained_mjcf

        robot = load_robot(source)
        load_robot_model(Path(robot.model))  # A refusal then names the user's file.
        # A built-in robot keeps its name, by which `play` finds its meshes.
        stem = name if name in robot_names() else "robot"
        fields = msgspec.to_builtins(robot) | {"model": f"{stem}.xml"}
        if stem != "robot":
            del fields["visuals"]
        self.manifest.robot = f"{stored.ROBOT}/{stem}.toml"
        self.files[self.manifest.robot] = tomli_w.dumps(fields).encode()
        self.files[f"{stored.ROBOT}/{stem}.xml"] = self_contained_mjcf(Path(robot.model)).encode()

    def add_user_files(self, folder: str, path: Path, name: str, reads: set[Path]) -> str:
        """Copy a Python file and what it needs. Returns `file.py:name` for the copy."""
        found = user_files.collect(path, reads)
        self.files |= {f"{folder}/{file}": content for file, content in found.files.items()}
        self.origins[folder] = found.root
        self.warnings += found.warnings
        return f"{folder}/{found.entry}:{name}"

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A temporary folder for a launch to start from, before its run exists."""
        with tempfile.TemporaryDirectory(prefix="footfall-") as name:
            folder = Path(name).resolve()
            manifest = json.dumps(msgspec.to_builtins(self.manifest), separators=(",", ":"))
            stage_files(folder, self.files | {stored.MANIFEST: manifest.encode()})
            try:
                yield folder
            # The folder is about to go, and the user will mend the original.
            except (InputError, RunError) as error:
                error.args = (self._with_origins(str(error), folder),)
                raise
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                if own := [each for each in frames if Path(each.filename).is_relative_to(folder)]:
                    lines = self._with_origins("".join(traceback.format_list(own)), folder)
                    error.add_note(f"In your own files:\n{lines.rstrip()}")
                raise

    def _with_origins(self, text: str, folder: Path) -> str:
        for part, origin in self.origins.items():
            text = text.replace(f"{folder / part}/", f"{origin}/")
        return text


def stage_files(folder: Path, files: Files) -> None:
    try:
        write_files(folder, files)
    except OSError as error:
        raise RunError(f"cannot write to {folder}: {error.strerror}.") from None


def capture_task(source: str | Task, robot: str | None = None) -> tuple[Task, Snapshot]:
    """Build the task, and take what rebuilds it."""
    if isinstance(source, Task):
        check_structure(source)
        snapshot, code = _described(source)
        if code:
            _add_pickle(snapshot, code)
        return source, snapshot

    loaded: dict[str, Any] = {}

    def record(name: str, load: Callable[[], Task]) -> Task:
        before = set(reads)
        description, its_code = describe(task := load())
        if not its_code:  # Otherwise another package supplies it.
            loaded[name] = description
            reads.intersection_update(before)  # It is never built again, so it needs no files.
        return task

    with registry.intercepting_tasks(record), user_files.recording_reads() as reads:
        task = registry.load_task(source, robot)
    snapshot, code = _described(task)
    builder = source
    if located := registry.task_file(source):
        builder = snapshot.add_user_files(stored.TASK, *located, reads)
    elif code:
        try:
            _add_pickle(snapshot, code)
        except InputError:
            snapshot.warnings.append(
                f"the functions of {source} cannot be stored, so the run imports them each time."
            )
    if code:
        snapshot.manifest.builder, snapshot.manifest.loaded_tasks = builder, loaded
    else:
        snapshot.warnings.clear()  # The description is whole, so the files never run again.
    return task, snapshot


def capture_run(folder: Path) -> tuple[Task, Snapshot]:
    """The task of a stored run, for a new run that repeats it."""
    manifest = stored.read_manifest(folder)
    if manifest.task is None:
        with stored.serving_stored_tasks(manifest):
            task, snapshot = capture_task(stored.builder_in(folder, manifest))
        first_release.restore_defaults(task)
        snapshot.describe_again(task)
        return task, snapshot
    manifest.algorithm = None
    files = read_files(folder, stored.TASK, stored.PICKLED_CODE)
    snapshot = Snapshot(manifest, files, {stored.TASK: folder / stored.TASK})
    return stored.load_stored_task(folder), snapshot


def changed_terms(original: Task, copied: Task) -> list[str]:
    """The user's terms that compute something else when their file's copy builds them."""
    from footfall_env_core.compiler.sources import fingerprint

    ours, theirs = describe(copied)[1], describe(original)[1]
    changed = []
    for place in theirs:
        parts = place.split("/")
        # Hooks are plain Python, whose values need have no stable text to compare.
        if parts[-1] == "function" and parts[1] != "hooks" and place in ours:
            with suppress(InputError):  # The compiler explains it.
                if fingerprint(ours[place]) != fingerprint(theirs[place]):
                    changed.append(".".join(parts[1:-1]))
    return changed


def _described(task: Task) -> tuple[Snapshot, dict[str, Any]]:
    task = copy.copy(task)
    task.training = {}
    description, code = describe(task)
    return Snapshot(Manifest(task=description, has_code=bool(code))), code


def _add_pickle(snapshot: Snapshot, code: Mapping[str, Any]) -> None:
    from footfall_rl.runs.snapshot.pickling import pickle_code

    snapshot.files[stored.PICKLED_CODE] = pickle_code(code)
    snapshot.manifest.pickled_by = stored.PYTHON
