"""`RunSpec`: all that a run is. `resolve` makes one from a request, and a run folder keeps it.

Nothing here needs torch.
"""

import copy
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import msgspec

from footfall_env_core import registry, settings
from footfall_env_core.backend import EngineOptions
from footfall_env_core.env.assets import Assets
from footfall_env_core.env.factory import build_env
from footfall_env_core.limits import NUM_ENVS, Limit
from footfall_env_core.settings import FIXED, Count, Natural, Positive
from footfall_env_core.task import Task
from footfall_env_core.task.overrides import add_gains
from footfall_rl.algorithms import LearnerSettings, load_preset
from footfall_rl.machine.ranks import threads_each

if TYPE_CHECKING:
    from footfall_env_core.clips.clip import Clip
    from footfall_env_core.env.array_env import ArrayEnv


class Layer(NamedTuple):
    """Settings by dotted path, and where they came from."""

    origin: str
    values: Mapping[str, Any]
    is_users: bool = False  # `resolve` works out only what the user has not set.

    def without(self, names: Container[str]) -> "Layer":
        return self._replace(values={k: v for k, v in self.values.items() if k not in names})


def merged(layers: Iterable[Layer]) -> dict[str, Any]:
    """The values of these layers, with later ones winning."""
    return {name: value for layer in layers for name, value in layer.values.items()}


@dataclass(frozen=True)
class RunnerSettings:
    checkpoint_interval_s: Positive = 60.0
    keep_checkpoints: Annotated[int, msgspec.Meta(ge=2)] = 3
    log_interval_s: Positive = 1.0  # between updates of the display
    # Env steps between entries of the log, and between scores. By default, they suit the budget.
    log_interval_steps: Count | None = None
    score_interval_steps: Count | None = None
    score_envs: Annotated[Natural, Limit(NUM_ENVS.highest, NUM_ENVS.why)] = (
        32  # for scores during training; 0 takes none
    )
    score_backend: str | None = None  # for those; by default, Lockstep if it trains, else MuJoCo
    display: Literal["auto", "panel", "log", "off"] = "auto"
    evaluate: bool = True  # at the end, and at the default intervals during training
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


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """A field is a setting, and so a flag, unless it is `FIXED`. `changed` makes a variant."""

    task: str
    algo: str
    backend: str = "auto"
    preset: Literal["auto", "cpu", "workstation", "gpu"] = "auto"
    device: str = "auto"
    mode: Literal["auto", "sync", "async"] = "auto"
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    num_envs: Annotated[Count, NUM_ENVS]  # on each rank
    steps: Count | None  # env steps over the whole run, and all ranks
    steps_per_clip_s: Count | None = None  # raises `steps` for long clips; `resolve` applies it
    minutes: Positive | None = None  # of this invocation
    schedule_steps: Count | None = None  # where schedules end; by default, the first `steps`
    threads: Count | None = None
    init: str | None = None  # the run whose weights this one started from
    allow_mismatch: bool = False  # whether its actions and observations may mean something else
    teacher: str | None = None  # the run whose actions this one learns to match
    style: tuple[str, ...] = ()  # the clips from which the task's gait cycle was fitted
    env: Task
    engine: EngineOptions = field(default_factory=EngineOptions)
    learner: LearnerSettings
    runner: RunnerSettings = field(default_factory=RunnerSettings)

    # The folder that `env` is rebuilt from. Settings that name files point at its copies of them.
    snapshot: Path = field(default=Path(), metadata=FIXED)
    # Those settings as they were given, which is how config.toml shows them.
    original_names: Mapping[str, Any] = field(default_factory=dict, metadata=FIXED)
    origins: Mapping[str, Layer] = field(default_factory=dict, metadata=FIXED)  # by setting
    notes: tuple[str, ...] = field(default=(), metadata=FIXED)  # on what `resolve` chose
    placed_on: str = field(default="cpu", metadata=FIXED)  # what `device` is on this machine
    assets: Assets = field(default_factory=Assets, metadata=FIXED)

    @classmethod
    def from_preset(cls, task: Task, algo: str, preset: str) -> "RunSpec":
        """The lowest layer: a task and an algorithm's preset, with everything else by default."""
        num_envs, steps, learner = load_preset(algo, preset)
        config = cls(task="", algo=algo, num_envs=num_envs, steps=steps, env=task, learner=learner)
        sizes = ("num_envs", "steps", *settings.by_path(learner, "learner."))
        origins = dict.fromkeys(sizes, Layer(f"the {preset} preset", {}))
        origins |= dict.fromkeys(settings.by_path(task, "env."), Layer("the task", {}))
        return replace(config, origins=origins)

    def changed(self, *layers: Layer, note: str = "") -> "RunSpec":
        """A copy with these layers set over it in turn, and every value checked for its type."""
        parts = {name: getattr(self, name) for name in ("env", "engine", "learner", "runner")}
        config, origins = replace(self, **copy.deepcopy(parts)), dict(self.origins)
        add_gains(config.env, merged(layers), "env.")
        known, values = settings.by_path(config), {}
        for layer in layers:
            for name, value in layer.values.items():
                path = settings.find_path(name, known)
                values[path], origins[path] = value, layer
        settings.override(config, values)
        return replace(config, origins=origins, notes=(*self.notes, *filter(None, [note])))

    def with_copies(self, paths: Mapping[str, Any]) -> "RunSpec":
        """Point these settings at a run's own copies of the files that they name."""
        if not paths:
            return self
        values = self.stored_values()
        names = {**self.original_names, **{name: values[name] for name in paths}}
        return replace(self.changed(Layer("", paths)), original_names=names, origins=self.origins)

    def stored_values(self) -> dict[str, Any]:
        """The settings by dotted path, as config.toml holds them."""
        return settings.flatten(self) | dict(self.original_names)

    def origin(self, name: str) -> str:
        """Where a setting's value came from, in words."""
        return self.origins[name].origin if name in self.origins else "the default"

    def is_given(self, name: str) -> bool:
        """Whether the user has set this setting, by a flag or in a file."""
        return name in self.origins and self.origins[name].is_users

    @property
    def scoring_backend(self) -> str:
        """Where the policy is judged, unless the user names an engine."""
        return registry.scoring_backend(self.backend)

    @property
    def is_scored(self) -> bool:
        """Whether training ends with an evaluation."""
        return self.runner.evaluate and self.env.evaluation is not None

    def clips(self, task: Task) -> list["Clip"]:
        """The clips of `env` or of a variant of it, loaded within this rank's share of threads."""
        return self.assets.clips(task, threads_each(self.threads))

    def engine_options(self, backend: str) -> EngineOptions:
        """`engine` for the backend that trains, with `auto` following the learner's GPU."""
        if backend != self.backend:
            return EngineOptions()
        follows = self.engine.device == "auto" and self.device.startswith("cuda:")
        if follows and registry.backend_capabilities(backend).cuda:
            return replace(self.engine, device=self.device)
        return self.engine

    def make_env(
        self,
        task: Task,
        backend: str = "mujoco",
        num_envs: int = 1,
        seed: int = 0,
        threads: int | None = 1,
        engine: EngineOptions | None = None,
    ) -> "ArrayEnv":
        """Build envs of `env` or of a variant of it, from the run's own scene and clips."""
        engine = engine or EngineOptions()
        return build_env(copy.deepcopy(task), self.assets, backend, num_envs, seed, threads, engine)
