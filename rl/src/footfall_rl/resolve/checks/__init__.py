"""The checks of a run, in the order in which `resolve` can make them.

Add one to the earliest function that has what it needs, so that a mistake is answered soonest. A
check of the task alone belongs in `footfall_env_core.task.checks`, so that `make` has it too. A
bound on one number belongs on its field, as a `Limit`. A `msgspec.Meta` there would also keep
stored runs from opening.

Evaluating, playing and exporting make none of these. A resumed run makes only `check_launch`, its
learner's own `check` and that of memory, so those must let its stored settings through.
"""

import math
import re

from footfall_env_core import limits, registry
from footfall_env_core.env.factory import check_env_memory, check_new_scene
from footfall_env_core.errors import InputError
from footfall_env_core.task.checks import check_new_task, warn_of_unfinished_ramps
from footfall_rl.machine import ranks
from footfall_rl.resolve.checks.evaluation import check_evaluation
from footfall_rl.resolve.checks.memory import check_memory
from footfall_rl.resolve.checks.other_runs import check_init, check_teacher
from footfall_rl.resolve.checks.symmetry import check_symmetry
from footfall_rl.spec import RunSpec


def check_settings(config: RunSpec) -> None:
    """Check what needs only the settings. The learner may yet be replaced."""
    limits.check_fields(config)
    check_new_task(config.env, "env.")
    check_launch(config)
    if config.steps_per_clip_s is not None and config.env.motion is None:
        raise InputError(f"{config.task} tracks no motion, so leave out steps_per_clip_s.")


def check_launch(config: RunSpec) -> None:
    """Check the settings that a resumed run may change too, such as the runner's."""
    check_device_name(config.device)
    if config.backend != "auto":
        registry.require_backend(config.backend, config.engine)
    if (scoring := config.runner.score_backend) is not None:
        registry.require_backend(scoring, config.engine_options(scoring))


def check_learner(config: RunSpec) -> None:
    """Check the chosen learner's settings together, and the runs that it starts or learns from."""
    config.learner.check(config.num_envs)
    check_teacher(config)
    check_init(config)


def check_scene(config: RunSpec) -> None:
    """Check what needs the scene or the terms' code, and no torch."""
    scene = config.assets.scene(config.env)
    check_new_scene(config.env, scene, config.stored_values()["env.robot"])
    check_env_memory(config.env, scene, config.backend, config.num_envs)
    check_evaluation(config.env)


def check_learner_fits(config: RunSpec, *, is_new: bool) -> None:
    """Check what depends on the machine, or on settings that were worked out."""
    config.learner.check(config.num_envs)
    check_memory(config)
    if is_new:
        check_symmetry(config)
    if is_new and config.steps is not None:
        control_steps = math.ceil(config.steps / (config.num_envs * ranks.in_job()))
        warn_of_unfinished_ramps(config.env.hooks, control_steps)


def check_device_name(device: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"device cannot be {device!r}: choose auto, cpu, cuda or cuda:N.")
