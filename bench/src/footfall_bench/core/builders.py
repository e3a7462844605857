"""Turns raw samples into bundles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from footfall_bench.core import metrics
from footfall_bench.core.bundles import (
    Bundle,
    Case,
    Context,
    Curve,
    FailureBundle,
    Resources,
    Scalar,
    TrainingBundle,
    TrainingRun,
)
from footfall_bench.core.descriptors import TrainingLog
from footfall_env_core.errors import InputError

B = TypeVar("B", bound=Bundle)
_MOST_CURVE_POINTS = 100


@dataclass
class Measured:
    """What is known of one case. Each sample holds the metrics of one repeat."""

    case: Case
    context: Context
    samples: list[dict[str, float]] = field(default_factory=list)
    settings: dict[str, Scalar] = field(default_factory=dict)
    stages_ms: dict[str, float] = field(default_factory=dict)
    resources: Resources | None = None

    def failure(self, error: Exception) -> FailureBundle:
        bad = isinstance(error, InputError)
        return FailureBundle(case=self.case, context=self.context, error=str(error), bad_input=bad)


def build(kind: type[B], measured: Measured, **fields: Any) -> B:
    """A bundle with a `Spread` for each metric in the samples."""
    return kind(
        case=measured.case,
        context=measured.context,
        settings=measured.settings,
        stages_ms=measured.stages_ms,
        resources=measured.resources,
        **_spreads(measured.samples),
        **fields,
    )


def build_training_run(log: TrainingLog, threshold: float | None = None) -> TrainingRun:
    """Summarise a log. Rates leave out iterations of no length, and the first, which warms up."""
    steps, seconds = np.diff(log.env_steps), np.diff(log.seconds)
    timed = seconds > 0
    run = TrainingRun(
        iterations=len(log.env_steps),
        env_steps=log.env_steps[-1],
        wall_time_s=log.seconds[-1],
        env_steps_per_s=float(steps[timed].sum() / seconds[timed].sum()) if timed.any() else None,
        iteration_rates=metrics.moments(metrics.rates(steps, seconds)),
        curves={name: _thinned(curve) for name, curve in log.curves.items()},
    )
    if returns := log.curves.get("return"):
        run.final_return = metrics.ema(returns.values)[-1]
        if (settled := metrics.convergence_index(returns.values)) is not None:
            run.converged_at_step = returns.env_steps[settled]
        if threshold is not None:
            reached = metrics.time_to_threshold(returns.seconds, returns.values, threshold)
            run.time_to_threshold_s = reached
    return run


def build_training(measured: Measured, runs: Sequence[TrainingRun]) -> TrainingBundle:
    names = ("env_steps_per_s", "wall_time_s", "total_time_s", "final_return")
    spreads = {name: metrics.spread(getattr(run, name) for run in runs) for name in names}
    # Only if every run got there, since a median over the successes alone is biased.
    if None not in (times := [run.time_to_threshold_s for run in runs]):
        spreads["time_to_threshold_s"] = metrics.spread(times)
    scores = _spreads([run.scores for run in runs])
    return build(TrainingBundle, measured, runs=list(runs), scores=scores, **spreads)


def _spreads(samples: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    names = dict.fromkeys(name for sample in samples for name in sample)
    spreads = {name: metrics.spread(sample.get(name) for sample in samples) for name in names}
    return {name: spread for name, spread in spreads.items() if spread}


def _thinned(curve: Curve) -> Curve:
    """Shorten a curve to the means of its stretches, each placed at its stretch's end."""
    count = len(curve.values)
    stretches = np.array_split(np.arange(count), min(count, _MOST_CURVE_POINTS))
    values = np.array(curve.values)
    return Curve(
        env_steps=[curve.env_steps[stretch[-1]] for stretch in stretches],
        seconds=[round(curve.seconds[stretch[-1]], 3) for stretch in stretches],
        values=[float(f"{values[stretch].mean():.5g}") for stretch in stretches],
    )
