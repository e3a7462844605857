"""A run's folder: its config, snapshot, summary and lock."""

import errno
import itertools
import json
import os
import platform
import secrets
import shutil
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import tomli_w

from footfall_env_core import registry
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.migrations.runs import RUN_VERSION, upgrade_summary
from footfall_env_core.system.files import atomic_write
from footfall_env_core.system.text_files import read_toml
from footfall_rl.runs.config_files import CONFIG, as_tables, from_tables, read_config_file
from footfall_rl.runs.lock import LOCK, FolderLock
from footfall_rl.runs.snapshot import stored
from footfall_rl.runs.snapshot.stored import MANIFEST, read_manifest
from footfall_rl.runs.snapshot.user_files import Files
from footfall_rl.runs.trust import require_trusted, trust_code
from footfall_rl.spec import RunSpec

SWEEP_MANIFEST = "sweep.json"  # in a folder of runs
_SUMMARY_VERSION = 1
_LOCK_PATIENCE_S = 1.0  # Reading a status takes the lock for a moment.
# Present from a launch's first write until its first checkpoint. Such a folder holds no progress.
_LAUNCHING = ".launching"
# What a launch writes before that checkpoint. The config is first, since it makes a folder a run.
_LAUNCH_FILES = (
    *("config.toml*", "summary.json*", "events.out.*", "checkpoints"),
    *(stored.SCENE, stored.TEACHER, *(name for name in stored.DEFINITION if name != CONFIG)),
)
_INCIDENTAL = ("seed", "threads", "device", "runner.", "engine.")
_RECORDED_PACKAGES = (
    *("footfall-env-core", "footfall-env-backends", "footfall-rl", "footfall-console"),
    *("mujoco", "numba", "numpy", "tbb", "torch"),
)

Checkpoint = int | Literal["best"] | None


class Experiment(NamedTuple):
    """What runs share if they differ only in their seeds, and in where they ran."""

    settings: dict[str, Any]
    definition: str  # a digest of the task, the robot and the user's code


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: FolderLock | None = None

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def run_id(self) -> str | None:
        """The name that the run's checkpoints know it by, if it has recorded one."""
        return from_tables(read_toml(self._config)).get("record.run_id")

    @property
    def _config(self) -> Path:
        return self.path / CONFIG

    @classmethod
    def named_for(cls, config: RunSpec) -> "RunFolder":
        task, algo = (name.rpartition(":")[2] for name in (config.task, config.algo))
        name = f"{task}-{algo}-{time.strftime('%Y%m%d-%H%M%S')}"
        path = Path("runs", name)
        # One process may launch several runs within a second.
        others = (path.with_name(f"{name}-{os.getpid()}-{n}") for n in itertools.count(1))
        return cls(next(free for free in itertools.chain([path], others) if not free.exists()))

    @classmethod
    def holding(cls, config_file: Path) -> "RunFolder | None":
        """The run that this file is the config.toml of, if there is one."""
        folder = cls(config_file.parent)
        is_run = (folder.path / MANIFEST).exists() or folder.checkpoints.is_dir()
        return folder if is_run and config_file == folder._config else None

    def load_config(self) -> RunSpec:
        """The run as it trained, from its own copies of its files. This needs no torch."""
        values = self.trusted_settings()
        values.pop("minutes", None)  # It bounded one invocation only.
        values["device"] = "auto"  # The GPU that it trained on may be another machine's.
        config = stored.open_snapshot(self.path, values, origin=str(self._config))
        return config.with_copies(stored.clip_paths(self.path) if config.env.motion else {})

    def launch_settings(self) -> dict[str, Any]:
        """config.toml as it stands, with the user's files under the names they were given by."""
        if self._is_unfinished_launch():
            raise InputError(
                f"{self.path} stopped before its first checkpoint, so it holds no progress. "
                "Repeat the command that started it, which may use the same folder."
            )
        if not self._config.is_file():
            if (self.path / SWEEP_MANIFEST).is_file():
                raise InputError(
                    f"{self.path} is a sweep. Name one of the runs inside it, or continue it "
                    "with `footfall sweep --resume`."
                )
            why = "it has no config.toml" if self.path.exists() else "it does not exist"
            raise InputError(f"{self.path} is not a run folder: {why}.")
        values = read_config_file(self._config)
        read_manifest(self.path)  # It refuses a folder that has lost it.
        return values

    def trusted_settings(self) -> dict[str, Any]:
        """`launch_settings`, for a caller that goes on to execute what they name."""
        require_trusted(self.path, values := self.launch_settings())
        return values

    def trust(self) -> None:
        """Let the run's code execute, and that of the teacher which it holds."""
        trust_code(self.path, self.launch_settings())
        if (teacher := RunFolder(self.path / stored.TEACHER))._config.is_file():
            teacher.trust()

    def experiment(self) -> Experiment:
        values = self.launch_settings()
        kept = {name: values[name] for name in values if not name.startswith(_INCIDENTAL)}
        files = stored.read_files(self.path, stored.TASK, stored.ALGORITHM, stored.ROBOT)
        return Experiment(kept, stored.digest(read_manifest(self.path), files))

    def step_of(self, checkpoint: Checkpoint) -> int | None:
        """The env steps of the checkpoint that a user has named. None is the newest."""
        if checkpoint is None or isinstance(checkpoint, int | np.integer):
            return checkpoint
        if checkpoint != "best":
            raise InputError(f"a checkpoint is its step or 'best', and cannot be {checkpoint!r}.")
        if "best" not in (summary := self.read_summary()):
            raise InputError(
                f"{self.path} names no best checkpoint. That takes a score during training, or "
                "episodes that have ended."
            )
        return int(summary["best"]["checkpoint"])

    def has_checkpoint(self) -> bool:
        return any(self.checkpoints.glob("*.pt"))

    def read_summary(self) -> dict[str, Any]:
        """The summary, or nothing if it is missing or damaged. A killed run's status is mended."""
        summary = self._stored_summary()
        if summary.get("status") != "running" or self._lock is not None:
            return summary
        with suppress(OSError):  # A trainer holds the lock, or the folder is not ours to write.
            lock = FolderLock(self.path, patience_s=0)
            try:
                summary = self._stored_summary()  # The trainer may have just finished.
                if summary.get("status") == "running":
                    summary["status"] = "interrupted"
                    self.write_summary(summary)
            finally:
                lock.release()
        return summary

    @contextmanager
    def claimed(self, *, resuming: bool) -> Iterator[None]:
        """Hold the folder against other trainers."""
        existed = self.path.exists()
        try:
            if not resuming:
                self._check_unused()
            elif not all(
                os.access(p, os.W_OK) for p in (self.path, *self.path.glob("checkpoints"))
            ):
                raise PermissionError(errno.EACCES, "it is read-only")
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = FolderLock(self.path, _LOCK_PATIENCE_S)
        except TimeoutError:
            raise InputError(f"another trainer is using the run folder {self.path}.") from None
        except OSError as error:
            advice = "Choose another with --run-dir."
            if resuming:
                advice = (
                    "Resume a copy that you can write to, or start a new run from its weights "
                    f"with --config {self._config} --init {self.path}."
                )
            raise InputError(
                f"cannot write to the run folder {self.path}: {error.strerror}. {advice}"
            ) from None
        try:
            if not resuming:  # Another trainer may have come and gone since the first look.
                self._check_unused()
            yield
        finally:
            is_ours = self._lock.is_in(self.path)
            self._lock.release()
            self._lock = None
            if is_ours and not self._config.exists():  # Nothing ran, so leave nothing behind.
                with suppress(OSError):
                    (self.path / LOCK).unlink(missing_ok=True)
                    if not existed:
                        self.path.rmdir()

    @property
    def is_held(self) -> bool:
        """Whether `path` is still the folder that this process claimed."""
        return self._lock is not None and self._lock.is_in(self.path)

    def follow(self) -> bool:
        """Point `path` at the claimed folder, if that was renamed. False if it has gone."""
        assert self._lock is not None, "claim the folder first"
        if self.is_held:
            return True
        if found := self._lock.find_folder():
            warnings.warn(f"the run's folder has moved, so it is saved in {found}.", stacklevel=2)
            self.path = found
        return found is not None

    def claim_again(self, run_id: str | None, files: Files) -> None:
        """After `follow` has failed: hold the same path if it is still this run, or else a new one.

        `files` are the run's definition, with which a new folder starts.
        """
        with suppress(InputError, OSError):  # Only the lock's file may have been deleted.
            if run_id is not None and self.run_id == run_id:
                self._move_to(self.path)
                return
        lost = self.path.absolute()
        names = (f"{lost.name}-recovered{f'-{n}' * (n > 1)}" for n in itertools.count(1))
        path = next(free for free in map(lost.with_name, names) if not free.exists())
        path.mkdir(parents=True)
        stored.write_files(path, files)
        self._move_to(path)
        warnings.warn(
            f"{lost} is no longer this run's folder, so the run is saved in {path}.", stacklevel=2
        )

    @contextmanager
    def launching(self) -> Iterator[None]:
        """Wrap a new run's first writes, which replace those of a launch that saved nothing."""
        marker = self.path / _LAUNCHING
        try:
            if marker.exists():
                self._remove_launch_files()
            marker.touch()
            yield
        except BaseException as error:
            self._remove_launch_files()
            marker.unlink(missing_ok=True)
            if isinstance(error, OSError):
                raise self._cannot_write(error) from None
            raise

    def mark_resumable(self) -> None:
        """Record that the run has a whole checkpoint."""
        (self.path / _LAUNCHING).unlink(missing_ok=True)

    def write_config(self, config: RunSpec, facts: Mapping[str, str]) -> None:
        """Write the settings, and record `facts` and the packages' versions beside them."""
        earlier = read_toml(self._config) if self._config.exists() else {}
        # A resumed run's folder keeps the layout that it has.
        version, values = earlier.get("format_version", RUN_VERSION), config.stored_values()
        versions = registry.package_versions(_RECORDED_PACKAGES)
        versions |= registry.engine_versions(config.backend)
        run_id = earlier.get("record", {}).get("run_id") or secrets.token_hex(8)
        record = {
            "run_id": run_id,
            "python": platform.python_version(),
            **facts,
            "versions": versions,
        }
        tables = {"format_version": version, **as_tables(values), "record": record}
        # A new run's code is the user's, and a resumed run's has been trusted already.
        trust_code(self.path, values)
        try:
            with atomic_write(self._config) as file:
                tomli_w.dump(tables, file)
        except OSError as error:
            raise self._cannot_write(error) from None

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        text = json.dumps({"format_version": _SUMMARY_VERSION, **summary}, indent=2)
        with atomic_write(self.path / "summary.json") as file:
            file.write(f"{text}\n".encode())

    def _move_to(self, path: Path) -> None:
        assert self._lock is not None
        earlier, self._lock = self._lock, FolderLock(path, patience_s=0)
        earlier.release()
        self.path = path

    def _stored_summary(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return upgrade_summary(dict(json.loads((self.path / "summary.json").read_bytes())))
        return {}

    def _cannot_write(self, error: OSError) -> RunError:
        return RunError(f"cannot write to the run folder {self.path}: {error.strerror}.")

    def _is_unfinished_launch(self) -> bool:
        return (self.path / _LAUNCHING).exists() and not self.has_checkpoint()

    def _remove_launch_files(self) -> None:
        for path in [path for pattern in _LAUNCH_FILES for path in self.path.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def _check_unused(self) -> None:
        if self._is_unfinished_launch():
            return
        if self.path.exists() and any(entry.name != LOCK for entry in self.path.iterdir()):
            advice = "Continue it with --resume, or choose" if self.has_checkpoint() else "Choose"
            raise InputError(
                f"the run folder {self.path} is already in use. {advice} another with --run-dir."
            )
