"""Runs loss functions in mixed precision and compiled, or eagerly with the reason why."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from footfall_env_core.errors import RunError, first_line
from footfall_env_core.system.progress import phase
from footfall_rl.nn.optimiser import Adam

# Returns a loss, and metrics to report.
LossFunction = Callable[..., tuple[Tensor, dict[str, Tensor]]]
_Gradients = tuple[Sequence[Tensor], dict[str, Tensor]]

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Accelerator:
    def __init__(self, device: torch.device, precision: str, compile_setting: str) -> None:
        self._device, self._precision, self._setting = device, precision, compile_setting
        self._compiled: dict[LossFunction, LossFunction] = {}
        self._why_eager: str | None = None
        if compile_setting == "off":
            self._why_eager = "learner.compile is off"
        elif compile_setting == "auto" and device.type != "cuda":
            self._why_eager = "compiling is automatic on CUDA only"

    @property
    def mode(self) -> str:
        how = "compiled" if self._why_eager is None else f"eager ({self._why_eager})"
        return f"{self._precision}, {how}"

    def minimise(self, function: LossFunction, optimiser: Adam, *inputs: Any) -> dict[str, Tensor]:
        """Take one optimiser step on `function(*inputs)`, and return its metrics."""
        gradients, metrics = self._differentiate(function, optimiser, inputs)
        optimiser.apply_gradients(gradients)
        return metrics

    def _differentiate(self, function: LossFunction, optimiser: Adam, inputs: Any) -> _Gradients:
        def run(version: LossFunction) -> _Gradients:
            mixed = self._precision != "fp32"
            with torch.autocast(self._device.type, _DTYPES[self._precision], enabled=mixed):
                loss, metrics = version(*inputs)
            return optimiser.gradients(loss), metrics

        if self._why_eager is not None:
            return run(function)
        try:
            if function in self._compiled:
                return run(self._compiled[function])
            with phase("Compiling the update"):
                self._compiled[function] = torch.compile(function, dynamic=False)
                return run(self._compiled[function])
        except Exception as error:  # A compiler can fail in any way. No weight has changed yet.
            cause = f"{type(error).__name__}: {first_line(error)}"
            if self._setting == "on":
                raise RunError(f"learner.compile is on, and compiling failed: {cause}") from error
            self._why_eager = f"compiling failed: {cause}"
            warnings.warn(f"the update runs {self.mode}", RuntimeWarning, stacklevel=2)
            return run(function)
