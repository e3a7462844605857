"""Builds an environment from names."""

import copy
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

from footfall_env_core import limits, registry, settings
from footfall_env_core.backend import Backend, Capabilities, EngineOptions
from footfall_env_core.env.assets import Assets
from footfall_env_core.errors import InputError
from footfall_env_core.robots import robot_names
from footfall_env_core.system import forks
from footfall_env_core.system.progress import phase
from footfall_env_core.system.threads import thread_budget
from footfall_env_core.task import Task
from footfall_env_core.task.checks import check_new_task
from footfall_env_core.task.overrides import add_gains, implied_settings
from footfall_env_core.task.sizes import env_bytes
from footfall_env_core.task.structure import check_structure
from footfall_env_core.term import Hook

if TYPE_CHECKING:
    from footfall_env_core.env.array_env import ArrayEnv
    from footfall_env_core.scene import Scene

BUILDING = "Building the scene"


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
    limits.NUM_ENVS.check("num_envs", num_envs)
    overrides = overrides or {}
    if isinstance(task, str):
        task = registry.load_task(task, overrides.get("robot"))
    else:
        task = copy.deepcopy(task)
    check_structure(task)
    add_gains(task, overrides)
    settings.override(task, overrides)
    settings.override(task, implied_settings(task, overrides))
    check_new_task(task)
    engine = engine or EngineOptions()
    settings.override(engine, {}, "engine.")
    limits.check_fields(engine, "engine.")
    return build_env(task, Assets(), backend, num_envs, seed, threads, engine, is_new=True)


def build_env(
    task: Task,
    assets: Assets,
    backend: str,
    num_envs: int,
    seed: int,
    threads: int | None,
    engine: EngineOptions,
    *,
    is_new: bool = False,
) -> "ArrayEnv":
    """Build the envs of a task as it stands. Only a new task has its scene and terms checked."""
    budget = thread_budget(threads)
    registry.require_backend(backend, engine)
    capabilities = registry.backend_capabilities(backend)
    has_worker = engine.worker or engine.worker_python or capabilities.environment
    if not has_worker:
        forks.refuse_inherited_engine(backend)

    # This loads MuJoCo and numba, so it waits until the input is known to be good.
    from footfall_env_core.env.array_env import ArrayEnv

    with phase(f"{BUILDING} on {backend}"):
        scene = assets.scene(task)
        if is_new:
            check_new_scene(task, scene, task.robot)
        check_env_memory(task, scene, backend, num_envs)
        physics = registry.load_backend(backend, engine)(scene, num_envs, budget, engine)
    try:
        if not has_worker and (not capabilities.survives_fork or _is_on_gpu(physics, capabilities)):
            forks.mark_started(backend)
        clips = assets.clips(task, budget)
        return ArrayEnv(task, scene, physics, num_envs, seed, budget, clips=clips, is_new=is_new)
    except BaseException:
        physics.close()
        raise


def check_new_scene(task: Task, scene: "Scene", robot_name: str) -> None:
    """Run the checks of a new task that need MuJoCo or numba."""
    from footfall_env_core.compiler.sources import refuse_global_randomness
    from footfall_env_core.robot_checks import check_ground, check_robot, warn_of_boxes_at_start

    check_ground(scene.terrain)
    warn_of_boxes_at_start(scene)
    if robot_name not in robot_names():
        check_robot(scene)
    for term in task.terms():
        if term.enabled and not isinstance(term, Hook):
            refuse_global_randomness(term.function)


def check_env_memory(task: Task, scene: "Scene", backend: str, num_envs: int) -> None:
    limits.check_memory(
        num_envs * env_bytes(task, scene, backend),
        f"num_envs of {num_envs:,} on {backend}",
        "Lower it, or shorten the observations' history.",
    )


def _is_on_gpu(physics: Backend, capabilities: Capabilities) -> bool:
    return capabilities.cuda and physics.execution().device != "cpu"
