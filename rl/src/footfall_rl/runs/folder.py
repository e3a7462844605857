"""A run's folder: its config, scene, summary and lock."""

import json
import os
import platform
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from footfall_env_core import registry, settings
from footfall_env_core.errors import InputError
from footfall_env_core.robots import Robot, load_robot, robot_names
from footfall_env_core.system.files import atomic_write, check_format_version
from footfall_env_core.system.text_files import read_toml
from footfall_rl.config import RunConfig, as_tables, build_config, from_tables

FORMAT_VERSION = 1
MOTIONS = "motions"
_ROBOT = "robot/robot.toml"
_LOCK = ".lock"
_RECORDED_PACKAGES = (
    *("footfall-env-core", "footfall-env-backends", "footfall-rl", "footfall-console"),
    *("mujoco", "numba", "numpy", "tbb", "torch"),
)


def read_config_file(path: Path) -> dict[str, Any]:
    """The settings in a user's file or a run's, without what a run only records."""
    values = from_tables(read_toml(path))
    check_format_version(path, values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return {key: value for key, value in values.items() if not key.startswith("record.")}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self._config = path / "config.toml"

    @classmethod
    def named_for(cls, config: RunConfig) -> "RunFolder":
        located = registry.task_file(config.task)
        task = located[1] if located else config.task.rpartition(":")[2]
        name = f"{task}-{config.algo}-{time.strftime('%Y%m%d-%H%M%S')}"
        path = Path("runs", name)
        return cls(path.with_name(f"{name}-{os.getpid()}") if path.exists() else path)

    def load_config(self) -> RunConfig:
        """The run's settings, with the task that it trained on. This needs no torch."""
        return build_config(self.stored_settings(), "cpu")

    def stored_settings(self) -> dict[str, Any]:
        if not self._config.is_file():
            why = "it has no config.toml" if self.path.exists() else "it does not exist"
            raise InputError(f"{self.path} is not a run folder: {why}.")
        values = read_config_file(self._config)
        values.pop("minutes", None)  # It bounded one invocation only.
        if located := registry.task_file(str(values.get("task"))):
            values["task"] = f"{self.path / 'task' / located[0].name}:{located[1]}"
        return values | self._own_copies(values)

    @contextmanager
    def claimed(self, *, resuming: bool) -> Iterator[None]:
        """Hold the folder against other trainers. The lock dies with the process."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / _LOCK, blocking=False)
        existed = self.path.exists()
        try:
            if not resuming:
                self._check_unused()
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"another trainer is using the run folder {self.path}.") from None
        except OSError as error:
            raise InputError(
                f"cannot write to the run folder {self.path}: {error.strerror}. "
                "Choose another with --run-dir."
            ) from None
        try:
            yield
        finally:
            lock.release()
            if not self._config.exists():  # Nothing ran, so leave nothing behind.
                with suppress(OSError):
                    (self.path / _LOCK).unlink(missing_ok=True)
                    if not existed:
                        self.path.rmdir()

    def write_launch(
        self, config: RunConfig, files: Mapping[str, bytes], facts: Mapping[str, str]
    ) -> None:
        """Store what is needed to resume, evaluate or repeat the run."""
        if not self._config.exists():
            for name, content in files.items():
                (self.path / name).parent.mkdir(exist_ok=True)
                (self.path / name).write_bytes(content)
            if located := registry.task_file(config.task):
                self._copy_task(located[0].resolve())
            if config.env.robot not in robot_names():
                self._copy_robot(load_robot(config.env.robot))
        values = settings.flatten(config)
        settings.override(config, self._own_copies(values))
        engine = registry.backend_capabilities(config.backend).packages
        versions = registry.package_versions((*_RECORDED_PACKAGES, *engine))
        record = {"python": platform.python_version(), **facts, "versions": versions}
        with atomic_write(self._config) as file:
            tomli_w.dump(
                {"format_version": FORMAT_VERSION, **as_tables(values), "record": record}, file
            )

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        text = json.dumps({"format_version": FORMAT_VERSION, **summary}, indent=2)
        with atomic_write(self.path / "summary.json") as file:
            file.write(f"{text}\n".encode())

    def _own_copies(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """From its first launch a run reads its own robot and clips, resampled and grounded."""
        own: dict[str, Any] = {}
        if "env.motion.files" in values:
            own["env.motion.files"] = [str(self.path / MOTIONS)]
            own |= {"env.motion.fps": None, "env.motion.ground": False}
        if (self.path / _ROBOT).exists():
            own["env.robot"] = str(self.path / _ROBOT)
        return own

    def _check_unused(self) -> None:
        if self.path.exists() and any(entry.name != _LOCK for entry in self.path.iterdir()):
            advice = "Continue it with --resume, or choose" if self._config.exists() else "Choose"
            raise InputError(
                f"the run folder {self.path} is already in use. {advice} another with --run-dir."
            )

    def _copy_robot(self, robot: Robot) -> None:
        """Its physics, that is. Meshes that are only looked at stay where they are."""
        from footfall_env_core.scene.model_files import self_contained_mjcf

        description, model = self.path / _ROBOT, (self.path / _ROBOT).with_suffix(".xml")
        description.parent.mkdir(exist_ok=True)
        model.write_text(self_contained_mjcf(Path(robot.model)), "utf-8")
        fields = msgspec.to_builtins(robot) | {"model": model.name}
        description.write_text(tomli_w.dumps(fields), "utf-8")

    def _copy_task(self, task_file: Path) -> None:
        """Copy a user's task, and the modules that it imported from beside it."""
        folder, files = task_file.parent, {task_file}
        for name, module in list(sys.modules.items()):
            file = Path(vars(module).get("__file__") or "") if module else Path()
            stem = folder.joinpath(*name.split("."))
            if file in (stem.with_suffix(".py"), stem / "__init__.py"):
                files.add(file)
        for file in files:
            copy = self.path / "task" / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
