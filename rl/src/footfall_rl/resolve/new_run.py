"""Layers a new run's settings, and takes the snapshot that it starts from."""

import copy
import re
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from footfall_env_core import registry, settings
from footfall_env_core.env.assets import Assets
from footfall_env_core.errors import InputError, listed, unknown_name
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.task import Task
from footfall_env_core.task.overrides import implied_settings, mark_inherited_dt
from footfall_env_core.tasks.style import add_style
from footfall_env_core.term import with_role
from footfall_rl.algorithms import algorithm_names, load_preset
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.resolve.choices import FALLBACK
from footfall_rl.resolve.recipes import check_recipes, find_recipes
from footfall_rl.resolve.request import Request, is_set
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.snapshot import stored
from footfall_rl.runs.snapshot.capture import capture_run, capture_task, changed_terms, stage_files
from footfall_rl.runs.snapshot.user_files import recording_reads
from footfall_rl.spec import Layer, RunSpec, merged

# A run's copies of its clips can be read at another rate, or grounded. Other options cannot apply.
_OPTIONS_FOR_COPIES = {"env.motion.fps", "env.motion.ground"}
_STYLED = re.compile(r"env\.(events\.\w+\.frequency_hz|rewards\.cycle\.(enabled|weight))")
_LIMITS = re.compile(r"env\.events\..*\.limits")
_BUDGET = {"steps", "schedule_steps"}


class NewRun(ExitStack):
    """A new run's task, snapshot and layers. Closing it removes the temporary snapshot."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        in_file, flags = request.read()
        self.layers, self._copies = [in_file, flags], dict[str, Any]()
        self._assets: dict[str, Assets] = {}  # by robot
        self._note = ""
        values = merged(self.layers)
        if "task" not in values:
            tasks = ", ".join(registry.names(registry.TASKS))
            raise InputError(f"name a task to train, or a run to --resume. Tasks: {tasks}.")
        is_repeat = bool(request.repeated and request.task is None)
        if request.repeated and is_repeat:
            self._task, self._snapshot = capture_run(request.repeated.path.absolute())
            self._repeat(request.repeated, in_file, flags)
        else:
            named = request.task or str(values["task"])
            self._task, self._snapshot = capture_task(named, values.get("env.robot"))
        if request.repeated and values.get("algo") == in_file.values.get("algo"):
            learner = load_preset(str(self._algo()), "cpu").learner
            self.layers.insert(0, stored.earlier_layer(learner)._replace(is_users=True))
        if is_set(values, "init") and "algo" not in values:
            self._inherit_algorithm(RunFolder(Path(values["init"])))
        if is_set(flags.values, "style") or (is_set(values, "style") and not is_repeat):
            self._add_style(is_repeat)
        check_recipes(self._task, self._algo())

    def layered(self) -> RunSpec:
        """Set the recipes and `layers` over the preset.

        While a default learner may yet be replaced, the settings that only its stand-in has are
        left out. `refuse_unused` refuses them if it stays.
        """
        values = merged(self.layers)
        # A recipe may name a preset.
        usual = merged(find_recipes(self._task, "cpu", self._algo()).layers)
        preset = "gpu" if (usual | values).get("preset") == "gpu" else "cpu"
        algo, recipes, note = find_recipes(
            self._task, preset, self._algo(), fine_tunes=is_set(values, "init")
        )
        config = RunSpec.from_preset(self._task, algo, preset)
        if config.env.motion is None and any(name.startswith("env.motion.") for name in values):
            raise InputError(
                f"{values['task']} tracks no motion, so leave out --motion and the flags for "
                "clips. A walking task takes clips as --style."
            )
        if lacking := _unknown_to_learner(config, recipes):
            raise InputError(
                f"task.training sets {lacking[0]}, which {algo} lacks. Put it in the section of "
                "the algorithm that it is for, such as 'cpu.ppo', or choose that one with --algo."
            )
        if is_set(values, "minutes") and "steps" not in values:
            budget = {"schedule_steps": merged(recipes).get("steps", config.steps), "steps": None}
            recipes.append(Layer("--minutes, all of which the run uses", budget))
        unknown = _unknown_to_learner(config, self.layers)
        is_default = isinstance(config.learner, GradientSettings) and "algo" not in merged(
            each for each in self.layers if each.is_users
        )
        for name in unknown:
            if not (is_default and FALLBACK in _owners(name)):
                raise _unknown_setting(name, config, is_default)
        layers = recipes
        for layer in self.layers:
            if layer.values.keys() & _BUDGET:  # A lower layer must not raise it for the clips.
                layers.append(Layer("unused, as the budget is set", {"steps_per_clip_s": None}))
            layers.append(layer.without(unknown))
        config = config.changed(*layers, note=note).with_copies(self._copies)
        implied = implied_settings(config.env, merged(layers), "env.")
        return config.changed(Layer("the task's ground and episodes", implied), note=self._note)

    def refuse_unused(self, config: RunSpec) -> None:
        for name in _unknown_to_learner(config, self.layers):
            raise _unknown_setting(name, config, may_be_replaced=False)

    def staged(self, config: RunSpec) -> RunSpec:
        """Write the snapshot to a temporary folder, whose robot the scene is then built from."""
        assets = self._assets.setdefault(config.env.robot, Assets())
        self._snapshot.add_algorithm(config.algo)
        self._snapshot.add_robot(config.env.robot, config.stored_values()["env.robot"])
        folder = self.enter_context(self._snapshot.staged())
        config = config.with_copies({"env.robot": str(folder / self._snapshot.manifest.robot)})
        return replace(config, snapshot=folder, assets=assets)

    def reopened(self, config: RunSpec) -> RunSpec:
        """Rebuild the run from its snapshot, as a resume will, so that what it lacks shows now."""
        folder, manifest = config.snapshot, self._snapshot.manifest
        if config.teacher is not None:
            from footfall_rl.distillation.stored_teacher import teacher_files

            stage_files(folder, teacher_files(RunFolder(Path(config.teacher))))
        config = stored.with_snapshot_at(config, folder)
        with recording_reads() as reads:
            rebuilt = stored.open_snapshot(folder, settings.flatten(config))
        is_from_file = manifest.has_code and manifest.pickled_by is None
        if is_from_file and (changed := changed_terms(self._task, rebuilt.env)):
            raise InputError(
                f"{', '.join(changed)} came out differently from the run's copy of the task, which "
                "is what would train. Its file has just changed, or depends on chance or on "
                "something that was not copied."
            )
        outside = [
            f"{path} is opened by a path that does not start from `__file__`, so the run goes on "
            "reading that file, and not its own copy."
            for path in sorted(reads)
            if not path.is_relative_to(folder)
        ]
        for text in (*self._snapshot.warnings, *outside):
            warnings.warn(text, stacklevel=2)
        return replace(config, env=rebuilt.env, learner=rebuilt.learner)

    def digest(self) -> str:
        # A function's pickle differs from one process to the next.
        files = {k: v for k, v in self._snapshot.files.items() if k != stored.PICKLED_CODE}
        return stored.digest(self._snapshot.manifest, files)

    def _algo(self) -> str | None:
        return self._copies.get("algo", merged(self.layers).get("algo"))

    def _add_style(self, is_repeat: bool) -> None:
        """Fit the task to the clips of `style`, which take the flags for reading clips."""
        values, options = merged(self.layers), ClipOptions()
        if not (files := settings.convert("style", values["style"], tuple[str, ...])):
            return
        if is_repeat:
            raise InputError("a repeated run keeps its style. For another, name the task instead.")
        reading = values.keys() & settings.flatten(options, "env.motion.").keys()
        settings.override(options, {name: values[name] for name in reading}, "env.motion.")
        self.layers = [layer.without(reading) for layer in self.layers]
        self._task = copy.deepcopy(self._task)  # It may be the caller's own.
        self._task.robot = str(values.get("env.robot", self._task.robot))
        limits = {name: value for name, value in values.items() if _LIMITS.fullmatch(name)}
        settings.override(self._task, limits, "env.")  # The clips' speed must suit them.
        cycle = add_style(self._task, files, options)
        self._snapshot.describe_again(self._task)
        self._note = (
            f"The style is the average of {cycle.strides} strides, at {cycle.speed:.2f} m/s: "
            f"{120 * cycle.frequency_hz:.0f} steps a minute, of "
            f"{cycle.speed / cycle.frequency_hz / 2:.2f} m. "
            f"The policy will take {_styled_cadence(self._task, values):.0f}."
        )
        if cycle.unused:
            warnings.warn(
                f"--style leaves out {listed(cycle.unused, 10)}: no stride there goes straight "
                "forwards at the commonest gait's cadence and speed.",
                stacklevel=2,
            )

    def _inherit_algorithm(self, source: RunFolder) -> None:
        self.layers.insert(0, Layer("the --init run", {"algo": source.trusted_settings()["algo"]}))
        if own := stored.snapshot_paths(source.path, has_teacher=False).get("algo"):
            self._copies["algo"] = own

    def _repeat(self, folder: RunFolder, in_file: Layer, flags: Layer) -> None:
        """Use another run's own copies, except for those that the flags replace."""
        self._note = f"This repeats {folder.path}, from its own copies of what no flag replaces."
        earlier, given = dict(in_file.values), flags.values.keys()
        copies = stored.snapshot_paths(folder.path, is_set(earlier, "teacher"))
        clips = stored.clip_paths(folder.path) if "env.motion.files" in earlier else {}
        copies |= {} if given & clips.keys() - _OPTIONS_FOR_COPIES else clips
        self._copies = {name: path for name, path in copies.items() if name not in given}
        # A resumed run has outgrown the `steps` that its schedules were laid over.
        horizon = folder.read_summary().get("horizon")
        if not given & _BUDGET and horizon not in (None, earlier["steps"]):
            self.layers.insert(
                1, Layer("the repeated run's schedules", {"schedule_steps": horizon})
            )
        if flags.values.get("env.terrain.kinds") and not earlier.get("env.terrain.kinds"):
            # The run was on a plane, and its step and its evaluation were for that.
            self._task.physics.dt = earlier.pop("env.physics.dt", self._task.physics.dt)
            mark_inherited_dt(self._task)
            earlier["env.terrain.ramps"] = False  # An old run had no steps whose faces to keep.
            if (rules := self._task.evaluation) and not (rules.terrain and rules.terrain.is_rough):
                rules.own_rough_ground = True
                self._snapshot.describe_again(self._task)
        self.layers[0] = in_file._replace(values=earlier)


def _unknown_to_learner(config: RunSpec, layers: list[Layer]) -> list[str]:
    known = settings.by_path(config.learner, "learner.")
    named = (name for name in merged(layers) if name.startswith("learner."))
    return [name for name in named if name not in known]


def _settings_of(algo: str) -> dict[str, Any]:
    return settings.by_path(load_preset(algo, "cpu").learner, "learner.")


def _owners(name: str) -> list[str]:
    return [algo for algo in algorithm_names() if name in _settings_of(algo)]


def _unknown_setting(name: str, config: RunSpec, may_be_replaced: bool) -> InputError:
    if owners := _owners(name):
        return InputError(
            f"unknown setting {name!r} for {config.algo}: it belongs to {listed(owners)}. Pass "
            f"--algo {owners[0]}, or leave it out. If it comes from --config, use a copy without "
            "the [learner] table."
        )
    others = _settings_of(FALLBACK) if may_be_replaced else {}
    return unknown_name("setting", name, settings.by_path(config) | others)


def _styled_cadence(styled: Task, values: Mapping[str, Any]) -> float:
    """The clock's steps a minute under these settings, which may not turn the style off."""
    task = copy.deepcopy(styled)
    settings.override(task, {n: v for n, v in values.items() if _STYLED.fullmatch(n)}, "env.")
    if not (task.rewards["cycle"].enabled and task.rewards["cycle"].weight):
        raise InputError("--style acts through the reward `cycle`, which these settings turn off.")
    clock = next(iter(with_role(task.events, "advances_clock").values()))
    return 120 * float(clock.parameters["frequency_hz"])
