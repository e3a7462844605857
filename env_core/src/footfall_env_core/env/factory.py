"""Builds an environment from names."""

import copy
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

from footfall_env_core import limits, registry, settings
from footfall_env_core.backend import Backend, Capabilities, EngineOptions
from footfall_env_core.errors import InputError
from footfall_env_core.leniency import is_checked, is_stored
from footfall_env_core.robots import load_robot, robot_names
from footfall_env_core.system import forks
from footfall_env_core.system.progress import phase
from footfall_env_core.system.threads import thread_budget
from footfall_env_core.task import Task
from footfall_env_core.task.added_gains import add_gains
from footfall_env_core.task.checks import (
    check_collisions,
    check_fit,
    check_motors,
    check_task,
    check_tracking,
)
from footfall_env_core.task.new_tasks import check_new_task, fit_new_task, warn_of_idle_settings
from footfall_env_core.task.sizes import check_env_memory, check_sizes

if TYPE_CHECKING:
    from footfall_env_core.env.array_env import ArrayEnv

BUILDING = "Building the scene"
AUTO = "auto"  # the backend that `choose_backend` settles


def make(
    task: str | Task,
    backend: str = "mujoco",
    num_envs: int = 1024,
    seed: int = 0,
    *,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    engine: EngineOptions | None = None,
) -> "ArrayEnv":
    """Build `num_envs` copies of a task on a physics engine.

    `task` is a registered name, `path/to/file.py:name` or a `Task`. `overrides` sets its fields
    by dotted path, as in `{"rewards.gait.weight": 2.0}`. `threads` defaults to every usable CPU.
    """
    optional = {} if threads is None else {"threads": threads}
    for name, value in {"num_envs": num_envs, "seed": seed, **optional}.items():
        if not isinstance(value, Integral):
            raise InputError(f"{name} must be a whole number, got {value!r}.")
    if num_envs < 1:
        raise InputError(f"num_envs must be at least 1, got {num_envs}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, got {seed}.")
    limits.check({"num_envs": num_envs})
    overrides = overrides or {}
    if isinstance(task, str):
        task = registry.load_task(task, overrides.get("robot"))
    else:
        task = copy.deepcopy(task)
    check_task(task)
    add_gains(task, overrides)
    settings.override(task, overrides)
    if not is_stored(task):
        fit_new_task(task, overrides)
        check_sizes(task)
        check_new_task(task)
        warn_of_idle_settings(task)
    check_fit(task)
    check_collisions(task)
    check_motors(task)
    check_tracking(task)
    engine = engine or EngineOptions()
    settings.override(engine, {}, "engine.")
    limits.check(settings.flatten(engine, "engine."))
    budget = thread_budget(threads)
    registry.require_backend(backend, engine)
    capabilities = registry.backend_capabilities(backend)
    has_worker = engine.worker or engine.worker_python or capabilities.environment
    if not has_worker:
        forks.refuse_inherited_engine(backend)

    # These load MuJoCo and numba, so they wait until the input is known to be good.
    from footfall_env_core.env.array_env import ArrayEnv
    from footfall_env_core.robot_checks import check_ground, check_robot
    from footfall_env_core.scene import build_scene

    with phase(f"{BUILDING} on {backend}"):
        scene = build_scene(load_robot(task.robot), task.physics, task.terrain, task.gains)
        if is_checked(task):
            check_ground(scene.terrain)
            if task.robot not in robot_names():
                check_robot(scene)
        check_env_memory(task, scene, backend, num_envs)
        physics = registry.load_backend(backend, engine)(scene, num_envs, budget, engine)
    try:
        if not has_worker and (not capabilities.survives_fork or _is_on_gpu(physics, capabilities)):
            forks.mark_started(backend)
        return ArrayEnv(task, scene, physics, num_envs, seed, budget)
    except BaseException:
        physics.close()
        raise


def _is_on_gpu(physics: Backend, capabilities: Capabilities) -> bool:
    return capabilities.cuda and physics.execution().device != "cpu"


def choose_backend(task: Task) -> tuple[str, str]:
    """Lockstep if it supports the task's scene. Otherwise MuJoCo, and a sentence on why."""
    from footfall_env_core.scene import build_scene

    with warnings.catch_warnings(action="ignore"):  # They come again when the env is made.
        # Lockstep takes any terrain, so a plane saves building it.
        scene = build_scene(load_robot(task.robot), task.physics)
    if refused := registry.backend_capabilities("lockstep").refuses(scene):
        return "mujoco", f"Using MuJoCo, since Lockstep does not support {', '.join(refused)}."
    return "lockstep", ""
