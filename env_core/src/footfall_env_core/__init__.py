"""Robots, tasks and the vectorised environment of Footfall."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from footfall_env_core.backend import Backend as Backend
    from footfall_env_core.backend import EngineOptions as EngineOptions
    from footfall_env_core.env.array_env import ArrayEnv as ArrayEnv
    from footfall_env_core.env.factory import make as make
    from footfall_env_core.env.torch_env import TorchEnv as TorchEnv
    from footfall_env_core.errors import InputError as InputError
    from footfall_env_core.gradients.autograd import DifferentiableEnv as DifferentiableEnv
    from footfall_env_core.perf import Perf as Perf
    from footfall_env_core.registry import load_task as load_task
    from footfall_env_core.task import Task as Task
    from footfall_env_core.vec_env import VecEnv as VecEnv

# Imported on first use, so that the command line starts without numba, MuJoCo or torch.
_MODULE_OF = {
    "ArrayEnv": "env.array_env",
    "Backend": "backend",
    "DifferentiableEnv": "gradients.autograd",
    "EngineOptions": "backend",
    "InputError": "errors",
    "Perf": "perf",
    "Task": "task",
    "TorchEnv": "env.torch_env",
    "VecEnv": "vec_env",
    "load_task": "registry",
    "make": "env.factory",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
