"""What the user asked for, and the layers of settings that it gives."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from footfall_env_core.settings import convert
from footfall_env_core.task import Task
from footfall_rl.runs.config_files import read_config_file
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.included import find_run
from footfall_rl.spec import Layer

_TASK_OBJECT_NAME = "custom"
_OTHER_RUNS = ("init", "teacher")


@dataclass(frozen=True)
class Request:
    task: str | Task | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)  # by dotted path
    config_file: Path | None = None
    resume: Path | None = None
    trust: bool = False  # for the code in every run that the request names

    @property
    def repeated(self) -> RunFolder | None:
        """The run whose config.toml `config_file` is."""
        return RunFolder.holding(self.config_file) if self.config_file else None

    def read(self) -> tuple[Layer, Layer]:
        """The file's settings and the flags'. Code in the runs that they name must be trusted."""
        in_file = _with_underscores(read_config_file(self.config_file) if self.config_file else {})
        flags = _with_underscores(self.flags)
        if self.task is not None:
            flags["task"] = self.task if isinstance(self.task, str) else _TASK_OBJECT_NAME
        if "preset" in flags and in_file.get("preset") not in (None, "auto", flags["preset"]):
            warnings.warn(
                f"--preset {flags['preset']} changes only what {self.config_file} leaves out, and "
                "a run's config.toml has every size. For that preset's sizes, name the task "
                "instead.",
                stacklevel=2,
            )
        for values in (in_file, flags):
            for name in [name for name in _OTHER_RUNS if is_set(values, name)]:
                values[name] = str(find_run(Path(convert(name, values[name], str))).absolute())
        if self.trust:
            self._trust(in_file | flags)
        if self.repeated:
            self.repeated.trusted_settings()  # Its settings may name code, even for another task.
        return Layer(str(self.config_file), in_file, True), Layer("a flag", flags, True)

    def _trust(self, values: Mapping[str, Any]) -> None:
        others = [Path(values[name]) for name in _OTHER_RUNS if is_set(values, name)]
        # A repeated student names a teacher that may be gone, and has its own copy.
        folders = map(RunFolder, filter(None, (self.resume, *filter(Path.exists, others))))
        for folder in filter(None, (self.repeated, *folders)):
            folder.trust()


def _with_underscores(values: Mapping[str, Any]) -> dict[str, Any]:
    """Spell settings in one way. A new entry of the task's gains keeps its name as given."""
    return {k if k.startswith("env.gains.") else k.replace("-", "_"): v for k, v in values.items()}


def is_set(values: Mapping[str, Any], name: str) -> bool:
    return values.get(name) not in (None, "none")
