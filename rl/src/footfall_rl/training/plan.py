"""Turns what the user asked for into a run's settings. A mistake is answered before torch loads."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_env_core import limits, registry, settings
from footfall_env_core.env.factory import AUTO, choose_backend
from footfall_env_core.errors import InputError
from footfall_env_core.task import Task
from footfall_env_core.task.added_gains import add_gains
from footfall_env_core.task.checks import check_fit
from footfall_env_core.task.new_tasks import mark_inherited_dt
from footfall_rl.algorithms import load_algorithm, load_preset
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.machine.torch_loading import load_torch
from footfall_rl.recipes import recipe_defaults
from footfall_rl.runs.folder import RunFolder, read_config_file
from footfall_rl.runs.included import find_run
from footfall_rl.runs.snapshot.capture import Snapshot, capture_run, capture_task
from footfall_rl.runs.snapshot.stored import (
    COPIED_CLIP_OPTIONS,
    SOURCE_SETTINGS,
    load_stored_task,
    snapshot_paths,
)
from footfall_rl.spec import RunSpec, build_config, check_task_recipes, later_settings
from footfall_rl.training import hardware
from footfall_rl.training.distillation.checks import check_teacher, inherited_settings
from footfall_rl.training.learner_choice import (
    FALLBACK,
    obstacle_in_settings,
    reason_against_default,
)
from footfall_rl.training.mismatches import check_source

if TYPE_CHECKING:
    from footfall_rl.machine.placement import Placement

_TASK_OBJECT_NAME = "custom"
# What a resumed run may change without becoming another run.
_CHANGEABLE = (
    *("steps", "minutes", "mode", "device", "threads", "runner.", "engine."),
    *("learner.compile", "learner.cuda_graph", "learner.replay_steps", "learner.save_replay"),
)
_WORKSTATION = (
    "The workstation preset is for small, quick updates on a GPU. {} For the large published "
    "budgets, pass --preset gpu."
)


@dataclass
class Plan:
    values: dict[str, Any]  # dotted settings, over the preset
    task: Task
    snapshot: Snapshot | None = None  # of a new run
    # For settings in `values` that point at another run's copies: the names that the user gave.
    sources: dict[str, Any] = field(default_factory=dict)
    resumed: RunFolder | None = None
    kept: frozenset[str] = frozenset()  # settings in `values` that are only a resumed run's own
    placement: "Placement | None" = None  # `resolve` settles it once, as free memory changes
    remark: str = ""  # from `resolve`, on the preset
    learner_remark: str = ""  # from `draft`, if the default learner cannot be used
    inherits_algo: bool = False  # whether `values` has it only from the `init` run
    _automatic_backend: tuple[str, str] | None = None

    @property
    def chosen(self) -> set[str]:
        """The settings that the user has given."""
        return {name.replace("-", "_") for name in self.values.keys() - self.kept}

    @property
    def has_own_task(self) -> bool:
        """Whether it is a new run of a task that was not found by a registered name."""
        return self.snapshot is not None and self.values["task"] not in registry.names(
            registry.TASKS
        )

    def draft(self) -> RunSpec:
        """The config as far as it is known without torch."""
        # The CPU's recipes serve a workstation too, so "auto" needs no device yet.
        preset = self.values.get("preset") if self.values.get("preset") != "auto" else None
        self._choose_learner(preset or "cpu")
        config = build_config(self.values, preset or "cpu", self.task)
        check_fit(config.env)
        if self.resumed is None:
            check_teacher(config)
            check_source(config)
        if config.backend != AUTO:
            registry.require_backend(config.backend, config.engine)
        return config

    def backend_for(self, config: RunSpec) -> tuple[str, str]:
        """The engine, with `auto` settled, and a sentence if that has to be MuJoCo."""
        if config.backend != AUTO:
            return config.backend, ""
        self._automatic_backend = self._automatic_backend or choose_backend(config.env)
        return self._automatic_backend

    def resolve(self, draft: RunSpec) -> RunSpec:
        """Settle what the settings leave to the hardware, or to the run that it starts from."""
        load_torch()
        from footfall_rl.machine.placement import place_learner

        cpu_only = isinstance(draft.learner, GradientSettings)
        self.placement = self.placement or place_learner(draft.device, cpu_only=cpu_only)
        preset, device = draft.preset, self.placement.device
        if preset == "auto":
            preset = "cpu" if device.type == "cpu" else "workstation"
        config = build_config({**self.values, "preset": preset}, preset, self.task)
        if preset == "workstation":
            from footfall_rl.training.sizing import fit_envs

            sizes = fit_envs(config, self.values)
            if self.snapshot is not None:
                self.remark = _WORKSTATION.format(sizes)
        elif preset == "gpu" and device.type == "cpu":
            self.remark = "The gpu preset is learning on a CPU, where its updates are very slow."
        if config.mode == "auto":
            config.mode = hardware.default_mode(config, device)
        if self.snapshot is not None:
            networks = inherited_settings(config)
            if config.init is not None:
                networks |= _network_settings(config, RunFolder(Path(config.init)))
            settings.override(config, {k: v for k, v in networks.items() if k not in self.chosen})
            config.learner.check(config.num_envs)
        return config

    def _choose_learner(self, preset: str) -> None:
        """Where gradients are ruled out, refuse a learner that was named, and replace a default."""
        algo = recipe_defaults(self.task, preset, self.values.get("algo")).algo
        if not isinstance(load_preset(algo, preset).learner, GradientSettings):
            return
        others = {k: v for k, v in self.values.items() if not k.startswith("learner.")}
        config = build_config(others, preset, self.task)
        known = vars(config.learner) | vars(load_preset(FALLBACK, preset).learner)
        named = (name.split(".")[1].replace("-", "_") for name in self.values.keys() - others)
        if any(name not in known for name in named):
            return  # `draft` refuses it, without the wait for an engine.
        obstacle = obstacle_in_settings(config, *self.backend_for(config))
        if "algo" in self.values and not self.inherits_algo:
            if obstacle:
                advice = "" if self.resumed else f" Change that, or pass --algo {FALLBACK}."
                raise InputError(f"cannot train with {algo}. {obstacle}{advice}")
        elif reason := obstacle or reason_against_default(config):
            self.values["algo"] = FALLBACK
            self.sources.pop("algo", None)
            self.learner_remark = f"Training with {FALLBACK}, and not {algo}. {reason}"


def plan_run(
    task: str | Task | None,
    values: Mapping[str, Any],
    config_file: Path | None = None,
    resume: RunFolder | None = None,
    *,
    trust: bool = False,
) -> Plan:
    """`values` are dotted settings, which win over those in `config_file`.

    `trust` is for the code in every run that these name.
    """
    given = dict(values)
    if task is not None:
        given["task"] = task if isinstance(task, str) else _TASK_OBJECT_NAME
    in_file = read_config_file(config_file) if config_file else {}
    merged = in_file | given
    if in_file.get("preset") not in (None, "auto", merged.get("preset")):
        warnings.warn(
            f"--preset {merged['preset']} changes only what {config_file} leaves out, and a run's "
            "config.toml has every size. For that preset's sizes, name the task instead.",
            stacklevel=2,
        )
    if "snapshot" in merged:
        raise InputError("unknown setting 'snapshot'.")
    for name in ("init", "teacher"):
        if merged.get(name) not in (None, "none"):
            merged[name] = str(find_run(Path(merged[name])).absolute())
    repeated = RunFolder.holding(config_file) if config_file else None
    if trust:
        _trust(merged, resume, repeated)
    if repeated is not None:
        repeated.trusted_settings()  # Its settings may name code, even for another task.
    if resume is not None:
        if isinstance(task, Task):
            raise InputError("a resumed run keeps the task that it trained on. Leave out the task.")
        return _plan_resume(merged, resume)
    if "task" not in merged:
        tasks = ", ".join(registry.names(registry.TASKS))
        raise InputError(f"name a task to train, or a run to --resume. Tasks: {tasks}.")
    if repeated is not None and task is None:
        plan = _plan_repeat(merged, given, repeated)
    else:
        named = task if task is not None else str(merged["task"])
        plan = Plan(merged, *capture_task(named, merged.get("env.robot")))
    if merged.get("init") not in (None, "none"):
        source = RunFolder(Path(merged["init"]))
        algo = source.stored_settings()["algo"]
        if "algo" not in merged:
            plan.values["algo"], plan.sources["algo"] = algo, source.launch_settings()["algo"]
            plan.inherits_algo = True
    check_task_recipes(plan.task, plan.values.get("algo"))
    return plan


def _trust(
    values: Mapping[str, Any], resumed: RunFolder | None, repeated: RunFolder | None
) -> None:
    named = [values[name] for name in ("init", "teacher") if values.get(name) not in (None, "none")]
    # A repeated student names a teacher that may be gone, and has its own copy.
    others = [RunFolder(Path(path)) for path in named if Path(path).exists()]
    for folder in filter(None, (resumed, repeated, *others)):
        folder.trust()


def _plan_resume(values: dict[str, Any], folder: RunFolder) -> Plan:
    launched, stored = folder.launch_settings(), folder.stored_settings()
    if values.get("backend") == AUTO:  # It was settled when the run began.
        del values["backend"]
    task = load_stored_task(Path(stored["snapshot"]), str(stored["task"]))
    sources = {name: launched[name] for name in SOURCE_SETTINGS if name in launched}
    # Compared once parsed, so that "128,128" equals the stored [128, 128].
    config = build_config(stored, "cpu", task)
    settings.override(config, sources)
    before = settings.flatten(config)
    add_gains(config.env, values, "env.")
    settings.override(config, values)
    after = settings.flatten(config)
    for name, value in after.items():
        if value != before.get(name) and not name.startswith(_CHANGEABLE):
            raise InputError(
                f"a resumed run keeps its {name} ({before.get(name, 'none')}). To change it, start "
                f"a new run with --config {folder.path / 'config.toml'}, and --init {folder.path} "
                "to keep the weights."
            )
    given = {settings.find_path(name, after): value for name, value in values.items()}
    changes = {name: value for name, value in given.items() if name.startswith(_CHANGEABLE)}
    limits.check({name: after[name] for name in changes})
    kept = frozenset(stored.keys() - changes.keys())
    return Plan(stored | changes, task, sources=sources, resumed=folder, kept=kept)


def _plan_repeat(values: dict[str, Any], given: Mapping[str, Any], folder: RunFolder) -> Plan:
    """A new run from another's own copies, except for those that `given` replaces."""
    copies = snapshot_paths(folder.path, folder.launch_settings())
    replaced = {"snapshot", *given}
    # The copies are trimmed and converted, so another way to read the clips needs the originals.
    if given.keys() & {"env.motion.files", *COPIED_CLIP_OPTIONS} - {
        "env.motion.fps",
        "env.motion.ground",
    }:
        replaced |= {"env.motion.files", *COPIED_CLIP_OPTIONS}
    copies = {name: value for name, value in copies.items() if name not in replaced}
    sources = {name: values[name] for name in copies if name in values}
    # A resumed run has outgrown the `steps` that its schedules were laid over.
    horizon = folder.read_summary().get("horizon")
    if not given.keys() & {"steps", "schedule_steps"} and horizon not in (None, values["steps"]):
        values["schedule_steps"] = horizon
    if "algo" not in given:
        values |= later_settings(values | copies)
    task, snapshot = capture_run(folder.path.absolute(), values["task"])
    if not values.get("env.terrain.kinds") or folder.launch_settings().get("env.terrain.kinds"):
        return Plan(values | copies, task, snapshot, sources)
    # The run was on a plane, and its step and its evaluation were for that.
    if "env.physics.dt" not in given:
        task.physics.dt = values.pop("env.physics.dt", task.physics.dt)
        mark_inherited_dt(task)
    if (rules := task.evaluation) and not (rules.terrain and rules.terrain.is_rough):
        rules.own_rough_ground = True
        snapshot.describe_again(task)
    return Plan(values | copies, task, snapshot, sources)


def _network_settings(config: RunSpec, source: RunFolder) -> dict[str, Any]:
    """The source's values of the settings that shape this learner's networks."""
    learner: Any = load_algorithm(config.algo).Learner
    names = {f"learner.{name}" for name in (*learner.actor_settings, *learner.critic_settings)}
    stored = source.stored_settings()
    if stored.get("teacher", "none") != "none":  # A preset's first noise would undo a student.
        names |= {f"learner.{name}" for name in learner.initial_values}
    return {name: value for name, value in stored.items() if name in names}
