"""Runs `footfall train` once for each seed, and reads run folders of any library.

Rates leave out the first logged iteration. `final_return` and `time_to_threshold_s` use an
exponential average, which `core.metrics` defines together with convergence.
"""

import json
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from footfall_bench.core.builders import Measured, build_training, build_training_run
from footfall_bench.core.bundles import Bundle, Scalar, TrainingRun
from footfall_bench.core.capture import as_scalars
from footfall_bench.core.descriptors import TrainingLog, read_training_log
from footfall_bench.measurements.interleaving import Benchmark
from footfall_bench.measurements.launching import FOOTFALL, launch
from footfall_env_core.errors import InputError

_STAGE_TAG = re.compile(r"perf/(env_step|collector|learner)(\..+)?")
# Settings that tell runs apart without changing what is compared.
_INCIDENTAL = ("seed", "init", "env.motion.files", "env.motion.held_out")


@dataclass(eq=False)
class Training(Benchmark):
    flags: Sequence[str]
    folder: Path
    threshold: float | None
    first_seed: int
    _runs: list[TrainingRun] = field(default_factory=list)
    _stage_totals: Counter[str] = field(default_factory=Counter)

    def repeat(self, index: int) -> None:
        seed = self.first_seed + index
        folder = self.folder / f"seed-{seed}"
        self.announce(f"training in {folder}")
        command = [*FOOTFALL, "train", *self.flags, f"--seed={seed}", f"--run-dir={folder}"]
        has_panel = self.measured.case.get("display") == "panel"
        seconds = launch(command, self.monitor, on_terminal=has_panel)
        run = read_run(self.measured, folder, self.threshold)
        run.total_time_s = seconds
        self._runs.append(run)
        self._stage_totals.update(self.measured.stages_ms)

    def finish(self) -> Bundle:
        self.measured.resources = self.monitor.summary()
        totals = self._stage_totals.items()
        self.measured.stages_ms = {path: ms / len(self._runs) for path, ms in totals}
        return build_training(self.measured, self._runs)


def read_run(
    measured: Measured, folder: Path, threshold: float | None, num_envs: int | None = None
) -> TrainingRun:
    """The run whose events are in `folder`. Its settings and stages go into `measured`."""
    log = read_training_log(folder, num_envs)
    run = build_training_run(log, threshold)
    measured.settings["library"] = log.library
    if log.library == "footfall":
        measured.stages_ms = _stages(log)
        # The events alone are enough, as when only they were copied from a server.
        with suppress(ImportError, InputError, OSError, ValueError):
            measured.settings |= _settings(folder)
            summary = json.loads((folder / "summary.json").read_text())
            measured.settings |= summary.get("diagnostics", {})
            evaluation = summary.get("evaluation", {})
            run.scores = _numbers(evaluation)
            for name in ("reference", "terrain"):
                if isinstance(evaluation.get(name), str):
                    measured.settings[name] = evaluation[name]
    return run


def _numbers(scores: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    """Nested scores get dotted names, such as `failures.fell.median_s`."""
    numbers: dict[str, float] = {}
    for name, value in scores.items():
        if isinstance(value, dict):
            numbers |= _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float):
            numbers[prefix + name] = float(value)
    return numbers


def _stages(log: TrainingLog) -> dict[str, float]:
    """Milliseconds per vector step. A stage is logged only in the windows in which it ran."""
    sizes = {end: end - start for start, end in pairwise([0, *log.env_steps])}
    stages = {}
    for tag, points in log.series.items():
        if _STAGE_TAG.fullmatch(tag):
            by_step = dict.fromkeys(sizes, 0.0) | {point.step: point.value for point in points}
            path = tag.removeprefix("perf/").replace("env_step", "collector.env_step")
            stages[path] = statistics.fmean([by_step[end] for end in sizes], list(sizes.values()))
    return stages


def _settings(folder: Path) -> dict[str, Scalar]:
    from footfall_rl.runs.config_files import read_config_file

    values = read_config_file(folder / "config.toml")
    # A task's terms have hundreds of numbers, which the run folder keeps.
    kept = [name for name in values if name.count(".") < 2 or name.startswith("env.physics.")]
    return as_scalars({name: values[name] for name in kept if name not in _INCIDENTAL})
