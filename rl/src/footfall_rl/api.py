"""Training, sweeping and scoring from Python."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Terrain
from footfall_env_core.task import Task
from footfall_rl.resolve import Request
from footfall_rl.runs import loading
from footfall_rl.runs.folder import Checkpoint, RunFolder
from footfall_rl.studies.sweep import read_results, run_sweep, sweep_table
from footfall_rl.training.runner import run_training

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]

_DOTTED = {"robot": "env.robot", "motion": "env.motion.files", "held_out": "env.motion.held_out"}
_CLIPS = ("motion", "held_out", "style")


@dataclass(init=False)
class Run:
    """A run's folder. It can be given wherever a path can.

    `trust` lets the code in someone else's run execute, from now on.
    """

    path: Path

    def __init__(self, path: StrPath, *, trust: bool = False) -> None:
        self.path = Path(path).absolute()
        if trust:
            RunFolder(self.path).trust()

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds now."""
        folder = RunFolder(self.path)
        folder.launch_settings()  # It refuses a folder that is no run.
        return folder.read_summary()

    def evaluate(
        self,
        backend: str | None = None,
        *,
        terrain: str | Terrain | None = None,
        riser: float | None = None,
        tread: float | None = None,
        checkpoint: Checkpoint = None,
        robust: bool = False,
        command: Sequence[float] | None = None,
        motion: Paths | None = None,
        **clip_options: Any,
    ) -> dict[str, Any]:
        """A checkpoint's scores on one engine, as `footfall eval --json` prints them.

        `checkpoint` is a step or "best", and by default the newest.
        `command` is the (forward, sideways, turn) that every robot holds. `motion` names other
        clips than the run's, and `clip_options`, such as `fps`, say how to read them.
        """
        folder = RunFolder(self.path)
        config = loading.on_terrain(folder.load_config(), terrain, riser, tread)
        config = loading.on_clips(config, _as_list(motion), clip_options)
        backend = loading.choose_scoring_backend(config, backend, robust=robust)
        with loading.open_policy(folder, config, checkpoint) as policy:
            return loading.score_run(policy, backend, robust=robust, command=command)


def train(
    task: str | Task | None = None,
    *,
    algo: str | None = None,
    backend: str | None = None,
    num_envs: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    schedule_steps: int | None = None,
    seed: int | None = None,
    mode: str | None = None,
    device: str | None = None,
    preset: str | None = None,
    threads: int | None = None,
    robot: StrPath | None = None,
    motion: Paths | None = None,
    held_out: Paths | None = None,
    style: Paths | None = None,
    run_dir: StrPath | None = None,
    config: StrPath | None = None,
    resume: StrPath | None = None,
    init: StrPath | None = None,
    teacher: StrPath | None = None,
    allow_mismatch: bool | None = None,
    trust: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Run:
    """Train a policy, as `footfall train` does with the flags of the same names.

    `task` is a registered name, `path/to/file.py:name`, `package.module:name` or a `Task`.
    `overrides` sets any other setting by dotted path, as in `{"env.rewards.gait.weight": 2.0}`.
    Bad input raises `InputError`. Ctrl-C saves the run, and then raises `KeyboardInterrupt`.
    """
    _check_names(task, algo)
    named = {
        "algo": algo,
        "backend": backend,
        "num_envs": num_envs,
        "steps": steps,
        "minutes": minutes,
        "schedule_steps": schedule_steps,
        "seed": seed,
        "mode": mode,
        "device": device,
        "preset": preset,
        "threads": threads,
        "init": init,
        "teacher": teacher,
        "allow_mismatch": allow_mismatch,
        "style": style,
        "robot": robot,
        "motion": motion,
        "held_out": held_out,
    }
    request = Request(task, _settings(named, overrides), _as_path(config), _as_path(resume), trust)
    folder, summary = run_training(request, _as_path(run_dir), sys.stdout)
    if summary["status"] == "interrupted":
        raise KeyboardInterrupt(f"the run is saved. Continue it with resume={str(folder.path)!r}.")
    return Run(folder.path)


@dataclass(init=False)
class Sweep:
    """A sweep's folder. It can be given wherever a path can, and prints as its table."""

    path: Path

    def __init__(self, path: StrPath, failures: Mapping[str, str] | None = None) -> None:
        self.path, self._failures = Path(path).absolute(), failures or {}

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return sweep_table(self.path)

    @property
    def results(self) -> list[dict[str, Any]]:
        """An entry for each run, as `footfall sweep --json` prints them."""
        return read_results(self.path, self._failures)

    @property
    def runs(self) -> list[Run]:
        """The runs that have been completed."""
        return [Run(each["run"]) for each in self.results if each["status"] == "completed"]


def sweep(
    task: str | Task | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    output: StrPath | None = None,
    resume: StrPath | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    config: StrPath | None = None,
    trust: bool = False,
    overrides: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Sweep:
    """Train every combination of the values in `grid`, as `footfall sweep` does.

    Its keys are "task", arguments of `train` or dotted paths, as in
    `{"seed": range(3), "env.rewards.gait.weight": [1, 2, 4]}`. `overrides` and any other
    `arguments` of `train` hold for every run. A run that fails gets a warning, and the others go
    on. Ctrl-C saves the runs, and then raises `KeyboardInterrupt`.
    """
    fixed, axes = _settings(arguments, overrides), {}
    for name, values in (grid or {}).items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"the grid needs a list of values for {name}, and has {values!r}.")
        axes[_DOTTED.get(name, name)] = [
            _as_setting(_as_list(each) if name in _CLIPS else each) for each in values
        ]
    if twice := sorted(axes.keys() & {*fixed, *(["task"] if task else [])}):
        raise InputError(f"{twice[0]} is given both in the grid and for every run.")
    if "threads" in {*axes, *fixed} or not all(
        isinstance(each, str) for each in axes.get("task", ())
    ):
        raise InputError("a grid takes tasks only by their names, and cannot vary the threads.")
    for algo in axes.get("algo", [fixed.get("algo")]):
        _check_names(task, algo)
    base = Request(task, fixed, _as_path(config), _as_path(resume), trust)
    folder, failures, was_stopped = run_sweep(
        base, axes, _as_path(output), sys.stdout, jobs, threads
    )
    for name, cause in failures.items():
        warnings.warn(f"{folder / name} failed: {cause}", stacklevel=2)
    if was_stopped:
        raise KeyboardInterrupt(f"the runs are saved. Repeat the call with output={str(folder)!r}.")
    return Sweep(folder, failures)


def _check_names(task: object, algo: object) -> None:
    if not isinstance(task, str | Task | None):
        advice = " Call it, and pass what it returns." if callable(task) else ""
        raise InputError(f"the task must be a name or a Task, and is {task!r}.{advice}")
    if algo is not None and (not isinstance(algo, str) or algo.startswith("__main__:")):
        raise InputError(
            "a run keeps its algorithm as a file. Put it in one, and pass file.py:name."
        )


def _settings(arguments: Mapping[str, Any], overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    """The arguments that were given, and the overrides, by dotted path."""
    values = {
        _DOTTED.get(name, name): _as_list(value) if name in _CLIPS else value
        for name, value in arguments.items()
        if value is not None
    }
    if twice := sorted(values.keys() & (overrides or {}).keys()):
        raise InputError(f"{twice[0]} is given both as an argument and in overrides.")
    return {name: _as_setting(value) for name, value in {**values, **(overrides or {})}.items()}


def _as_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def _as_list(paths: Paths | None) -> list[str] | None:
    if paths is None:
        return None
    return [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _as_setting(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_setting(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
