"""The settings of a run, from flags and TOML files. Nothing here needs torch."""

import copy
import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from footfall_env_core import limits, registry, settings
from footfall_env_core.backend import EngineOptions
from footfall_env_core.env.factory import AUTO
from footfall_env_core.errors import InputError, listed
from footfall_env_core.settings import Count, Natural, Positive
from footfall_env_core.task import Task
from footfall_env_core.task.added_gains import add_gains
from footfall_env_core.task.new_tasks import check_new_task, fit_new_task
from footfall_env_core.task.sizes import check_sizes
from footfall_rl.algorithms import LearnerSettings, algorithm_names, load_preset
from footfall_rl.recipes import check_recipes, recipe_defaults
from footfall_rl.runs.snapshot.stored import load_stored_task

HIDDEN_LAYERS = ("learner.actor_hidden", "learner.critic_hidden")


@dataclass
class RunnerSettings:
    checkpoint_interval_s: Positive = 60.0
    keep_checkpoints: Annotated[int, msgspec.Meta(ge=2)] = 3
    log_interval_s: Positive = 1.0
    display: Literal["auto", "panel", "log", "off"] = "auto"
    evaluate: bool = True  # at the end of training
    wandb_project: str | None = None  # log to Weights & Biases as well
    # Vector steps that acting may run ahead of learning; by default, the algorithm's choice.
    max_policy_lag: Natural | None = None
    # For async mode.
    tick_timeout_s: Positive = 30.0  # the longest that one vector step may take
    startup_timeout_s: Positive = 1800.0
    max_restarts: Natural = 3
    collector_threads: Count | None = None
    # For distributed jobs: the longest that a rank waits for the others.
    rank_timeout_s: Positive = 1800.0


@dataclass(kw_only=True)
class RunSpec:
    task: str
    algo: str
    backend: str = AUTO
    preset: Literal["auto", "cpu", "workstation", "gpu"] = "auto"
    device: str = "auto"
    mode: Literal["auto", "sync", "async"] = "auto"
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    num_envs: Count  # on each rank
    steps: Count | None  # env steps over the whole run, and all ranks
    steps_per_clip_s: Count | None = None  # raises `steps` for long clips, once they are loaded
    minutes: Positive | None = None  # of this invocation
    schedule_steps: Count | None = None  # where schedules end; by default, the first `steps`
    threads: Count | None = None
    init: str | None = None  # the run whose weights this one started from
    allow_mismatch: bool = False  # whether its actions and observations may mean something else
    teacher: str | None = None  # the run whose actions this one learns to match
    snapshot: str | None = None  # the folder that `env` is rebuilt from; not in config.toml
    env: Task
    engine: EngineOptions = field(default_factory=EngineOptions)
    learner: LearnerSettings
    runner: RunnerSettings = field(default_factory=RunnerSettings)

    @property
    def scoring_backend(self) -> str:
        """Where the policy is judged, unless the user names an engine."""
        return registry.scoring_backend(self.backend)

    def engine_options(self, backend: str) -> EngineOptions | None:
        """They were chosen for the engine that trains. Its `auto` follows the learner's GPU."""
        if backend != self.backend:
            return None
        follows = self.engine.device == "auto" and self.device.startswith("cuda:")
        if follows and registry.backend_capabilities(backend).cuda:
            return replace(self.engine, device=self.device)
        return self.engine

    def fit_budget_to(self, clips_s: float) -> str:
        """Apply `steps_per_clip_s`, once, and say so if the budget grew.

        A run that is bound by time gets a longer schedule.
        """
        wanted, self.steps_per_clip_s = round((self.steps_per_clip_s or 0) * clips_s), None
        if wanted <= (self.steps or self.schedule_steps or wanted):
            return ""
        if self.steps is not None:
            self.steps = wanted
        else:
            self.schedule_steps = wanted
        return f"The clips count for {clips_s:.1f} s, so the schedule is {wanted:,} steps long."


def build_config(values: Mapping[str, Any], preset: str, task: Task | None = None) -> RunSpec:
    """A preset, with `values` set over it by dotted path, and everything checked.

    Without `task`, it comes from the snapshot that `values` names, or else from its name.
    """
    env = _load_task(values) if task is None else copy.deepcopy(task)
    algo, defaults, _ = recipe_defaults(env, preset, values.get("algo"))
    if env.motion is None and any(name.startswith("env.motion.") for name in values):
        raise InputError(
            f"{values['task']} tracks no motion, so leave out --motion and the flags for clips."
        )
    config = _preset_config(env, algo, preset)
    if values.keys() & {"steps", "schedule_steps"}:
        defaults.pop("steps_per_clip_s", None)
    if values.get("minutes") not in (None, "none") and "steps" not in values:
        # Given only a time, a run uses all of it.
        defaults |= {"schedule_steps": defaults.get("steps", config.steps), "steps": None}
    add_gains(env, defaults | dict(values), "env.")
    known = settings.by_path(config)
    for name in (name for name in defaults if name.startswith("learner.")):
        if name.replace("-", "_") not in known:
            raise InputError(
                f"task.training sets {name}, which {algo} lacks. Put it in the section of the "
                "algorithm that it is for, such as 'cpu.ppo', or choose that one with --algo."
            )
    for name in (name for name in values if name.startswith("learner.")):
        if name.replace("-", "_") not in known:
            _refuse_other_algorithms_setting(name, algo)
    settings.override(config, defaults | dict(values))
    if not values.get("snapshot"):  # A stored run opens, whatever the limits have become.
        fit_new_task(env, defaults | dict(values))
        _check_limits(config)
        check_new_task(env)
    check_device_name(config.device)
    if config.steps_per_clip_s is not None and env.motion is None:
        raise InputError(f"{values['task']} tracks no motion, so leave out steps_per_clip_s.")
    config.learner.check(config.num_envs)
    _ = config.env.physics.substeps
    return config


def _refuse_other_algorithms_setting(name: str, algo: str) -> None:
    field_name = name.removeprefix("learner.").replace("-", "_")
    presets = {other: load_preset(other, "cpu") for other in algorithm_names()}
    if owners := [other for other, preset in presets.items() if field_name in vars(preset.learner)]:
        raise InputError(
            f"unknown setting {name!r} for {algo}: it belongs to {listed(owners)}. Pass --algo "
            f"{owners[0]}, or leave it out. If it comes from --config, use a copy without the "
            "[learner] table."
        )


def _check_limits(config: RunSpec) -> None:
    values = settings.flatten(config)
    layers = [len(values[name]) for name in HIDDEN_LAYERS if isinstance(values.get(name), tuple)]
    limits.check(values | {limits.LAYERS: layers})
    check_sizes(config.env, "env.")


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"device cannot be {device!r}: choose auto, cpu, cuda or cuda:N.")


def check_task_recipes(task: Task, algo: str | None) -> None:
    algo = recipe_defaults(task, "cpu", algo).algo
    check_recipes(task, algo, lambda *choice: _preset_config(copy.deepcopy(task), *choice))


def _preset_config(env: Task, algo: str, preset: str) -> RunSpec:
    num_envs, steps, learner = load_preset(algo, preset)
    return RunSpec(task="", algo=algo, num_envs=num_envs, steps=steps, env=env, learner=learner)


def _load_task(values: Mapping[str, Any]) -> Task:
    if snapshot := values.get("snapshot"):
        return load_stored_task(Path(snapshot), str(values["task"]))
    return registry.load_task(str(values["task"]), values.get("env.robot"))


def later_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """The learner's settings that came after a run was stored, with their class's defaults.

    Presets change. A class's default is what the learner did before it had the setting.
    """
    learner = load_preset(str(values["algo"]), "cpu").learner
    defaults = {f"learner.{each.name}": each.default for each in fields(learner)}
    return {k: v for k, v in defaults.items() if k not in values and v is not MISSING}


def stored_values(config: RunSpec) -> dict[str, Any]:
    """The settings that config.toml holds."""
    return {name: value for name, value in settings.flatten(config).items() if name != "snapshot"}


def as_tables(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted values as nested TOML tables."""
    tables: dict[str, Any] = {}
    for path, value in values.items():
        *parents, name = path.split(".")
        table = tables
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = "none" if value is None else value
    return tables


def from_tables(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested TOML tables as dotted values."""
    values: dict[str, Any] = {}
    for name, value in table.items():
        path = prefix + name
        values |= from_tables(value, f"{path}.") if isinstance(value, dict) else {path: value}
    return values
