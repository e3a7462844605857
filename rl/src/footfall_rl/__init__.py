"""Learners, runners, checkpoints and evaluation for Footfall."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from footfall_rl.api import Run as Run
    from footfall_rl.api import Sweep as Sweep
    from footfall_rl.api import sweep as sweep
    from footfall_rl.api import train as train
    from footfall_rl.runs.policy import load_policy as load_policy
    from footfall_rl.studies.plotting import plot as plot

# onnxruntime, which checks exports, otherwise reports to its makers as soon as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that the command line starts without torch.
_MODULE_OF = {
    "Run": "api",
    "Sweep": "api",
    "load_policy": "runs.policy",
    "plot": "studies.plotting",
    "sweep": "api",
    "train": "api",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
