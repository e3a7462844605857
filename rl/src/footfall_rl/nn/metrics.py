"""Means of a learner's metrics. They are summed on its device, and read only when asked for."""

from collections import Counter

import torch
from torch import Tensor

from footfall_env_core.errors import InputError
from footfall_rl.nn.graphs import on_host


class MetricMeans:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._sums: dict[str, Tensor] = {}
        self._counts: Counter[str] = Counter()

    def add(self, name: str, value: Tensor | float) -> None:
        if shape := tuple(getattr(value, "shape", ())):
            raise InputError(f"{name} must be one number, and has shape {shape}.")
        if name not in self._sums:
            self._sums[name] = torch.zeros((), device=self._device)
        self._sums[name].add_(value.detach() if isinstance(value, Tensor) else float(value))
        on_host(lambda: self._counts.update([name]))

    def take(self) -> dict[str, float]:
        counts, self._counts = self._counts, Counter()
        if not counts:
            return {}
        sums = [self._sums[name] for name in counts]
        totals = torch.stack(sums).tolist()
        torch._foreach_zero_(sums)
        return {name: total / counts[name] for name, total in zip(counts, totals, strict=True)}
