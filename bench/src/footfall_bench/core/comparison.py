"""Compares two sets of bundles, and tells a change from noise.

Cases pair by name, unless each set has only one. A metric that is worse is a regression, and so is
a case that now fails or is missing. Differences in hardware, settings or versions are warnings.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
import numpy as np

from footfall_bench.core.bundles import Bundle, FailureBundle, Spread
from footfall_env_core.errors import InputError

Verdict = Literal["better", "worse", "same", "within noise"]
_FEWEST_SAMPLES_FOR_NOISE = 3
_RESAMPLES = 4000


@dataclass(frozen=True)
class Change:
    case: str
    figure: str  # the metric's name, under the key that `--json` prints
    before: float
    after: float
    ratio: float | None  # after over before, where that means something
    interval: tuple[float, float] | None  # the ratio's, at 95%
    verdict: Verdict


@dataclass
class Comparison:
    changes: list[Change] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # measured before, and failing or absent after
    warnings: list[str] = field(default_factory=list)

    @property
    def has_regressed(self) -> bool:
        return bool(self.lost) or any(change.verdict == "worse" for change in self.changes)


def compare(before: Sequence[Bundle], after: Sequence[Bundle], tolerance: float) -> Comparison:
    """Judge each metric: it has changed if it moved by more than `tolerance` and its noise."""
    result = Comparison()
    missing = []
    for old, new in _pairs(before, after, result.warnings):
        if new is None:
            missing.append(f"{old.label} is only in the first file")
            continue
        if isinstance(new, FailureBundle):
            result.lost.append(f"{old.label} now fails: {new.error}")
            continue
        result.warnings += _differences(old, new)
        was, now = old.metrics(), new.metrics()
        for name, direction in old.JUDGED.items():
            if name in was and name in now:
                change = _judge(new.label, name, was[name], now[name], direction, tolerance)
                result.changes.append(change)
                if min(len(was[name].samples), len(now[name].samples)) < _FEWEST_SAMPLES_FOR_NOISE:
                    result.warnings.append("noise is unknown with fewer than 3 repeats")
            elif name in was:
                result.lost.append(f"{old.label} no longer has {name}")
    if not (result.changes or result.lost):
        first, second = (f"{each[0].kind} {each[0].label!r}" for each in (before, after))
        raise InputError(
            "the files have no measured case in common: "
            f"the first has {first}, and the second {second}."
        )
    result.lost += missing
    result.warnings = list(dict.fromkeys(result.warnings))
    return result


def _pairs(
    before: Sequence[Bundle], after: Sequence[Bundle], warnings: list[str]
) -> Iterator[tuple[Bundle, Bundle | None]]:
    lone = len(before) == len(after) == 1
    unmatched = list(after)
    for old in before:
        comparable = (new for new in unmatched if new.kind in (old.kind, "failure"))
        new = next((new for new in comparable if lone or new.case == old.case), None)
        if new is not None:
            unmatched.remove(new)
        if isinstance(old, FailureBundle):
            warnings.append(f"{old.label} failed in the first file")
        else:
            yield old, new
    warnings += [f"{new.label} is measured only in the second file" for new in unmatched]


def _judge(
    case: str, metric: str, old: Spread, new: Spread, direction: int, tolerance: float
) -> Change:
    gain = direction * (new.median - old.median)
    verdict: Verdict = "better" if gain > 0 else "worse"
    has_ratio, interval = min(old.samples) > 0, None
    if min(len(old.samples), len(new.samples)) >= _FEWEST_SAMPLES_FOR_NOISE:
        rng = np.random.default_rng(0)
        was, now = (
            np.median(rng.choice(each.samples, (_RESAMPLES, len(each.samples))), axis=1)
            for each in (old, new)
        )
        low, high = np.quantile(now - was, (0.025, 0.975))
        verdict = "within noise" if low <= 0 <= high else verdict
        if has_ratio:
            low, high = np.quantile(now / was, (0.025, 0.975))
            interval = (float(low), float(high))
    if abs(gain) <= tolerance * abs(old.median):
        verdict = "same"
    ratio = new.median / old.median if has_ratio else None
    return Change(case, metric, old.median, new.median, ratio, interval, verdict)


def _differences(old: Bundle, new: Bundle) -> Iterator[str]:
    def facts(bundle: Bundle) -> dict[str, Mapping[str, Any]]:
        return {
            "hardware": msgspec.to_builtins(bundle.context.hardware),
            "settings": {**bundle.case, **bundle.settings},
            "versions": bundle.context.versions,
        }

    for (group, was), now in zip(facts(old).items(), facts(new).values(), strict=True):
        for name in {**was, **now}:
            if was.get(name) != now.get(name):
                first, second = (side.get(name, "absent") for side in (was, now))
                yield f"different {group}: {name} is {first} against {second}"
