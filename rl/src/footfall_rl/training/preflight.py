"""Refuses a run that cannot work, before its envs are built and its terms are compiled."""

from itertools import pairwise

import torch

from footfall_env_core.env.observations import groups_of
from footfall_env_core.errors import InputError, listed
from footfall_env_core.scene import Scene
from footfall_env_core.task.sizes import observation_widths
from footfall_env_core.term import enabled
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms import OnPolicySettings, find_algorithm
from footfall_rl.algorithms.definition import GradientSettings
from footfall_rl.algorithms.flash_sac.settings import FlashSacSettings
from footfall_rl.algorithms.off_policy.settings import OffPolicySettings
from footfall_rl.machine.memory import require_memory
from footfall_rl.spec import RunSpec
from footfall_rl.storage.replay import replay_bytes
from footfall_rl.storage.transitions import RowLayout
from footfall_rl.training.mismatches import scene_of

_TAPE_BYTES = 2000  # for a step of one env of the smallest robots
_BYTES_PER_WEIGHT = 16  # in float32, with its gradient and the optimiser's two moments
_BYTES_PER_ACTIVATION = 2  # in half precision
_UPDATE_SIZES = ("batch_size", "rollout_steps", "window_steps")  # Each learner has one of these.


def check_run(config: RunSpec, device: torch.device, keeps_replay_size: bool) -> None:
    """Its sizes are lower bounds. Storage is checked again, exactly, as it is allocated."""
    scene = scene_of(config.env)
    layout = _row_layout(config, scene)
    _check_storage(config, layout, device, keeps_replay_size)
    # Another learner may have these settings, and build its networks in its own way.
    if str(find_algorithm(config.algo).learner).startswith("footfall_rl."):
        _check_networks(config, layout, device)
        _check_mirror(config, scene)


def _row_layout(config: RunSpec, scene: Scene) -> RowLayout:
    widths = observation_widths(config.env, scene)
    groups = {
        name: {term: widths[term] for term in group.terms}
        for name, group in groups_of(config.env).items()
    }
    return RowLayout(EnvSpec(groups, scene.joint_names, (), config.env.physics.control_dt, 1, {}))


def _check_storage(
    config: RunSpec, layout: RowLayout, device: torch.device, keeps_replay_size: bool
) -> None:
    learner, envs = config.learner, config.num_envs
    if isinstance(learner, OnPolicySettings):
        steps = learner.rollout_steps
        needed = 4 * steps * envs * layout.width
        require_memory(needed, device, "the rollout", "learner.rollout_steps", steps)
    elif isinstance(learner, GradientSettings):
        steps = learner.window_steps
        needed = steps * envs * (4 * layout.width + _TAPE_BYTES)
        require_memory(needed, device, "the window", "learner.window_steps", steps)
    elif isinstance(learner, OffPolicySettings):
        # A preset's replay shrinks to fit, but never below the warm-up.
        name = "replay_steps" if keeps_replay_size else "warmup_steps"
        steps = getattr(learner, name)
        needed = replay_bytes(layout, steps, envs, learner.n_step)
        require_memory(needed, device, "replay", f"learner.{name}", steps)


def _check_networks(config: RunSpec, layout: RowLayout, device: torch.device) -> None:
    learner, activations = config.learner, [layout.width]
    for name, widths in _layer_widths(config).items():
        needed = _BYTES_PER_WEIGHT * sum(a * b for a, b in pairwise(widths))
        if getattr(learner, "optimiser", None) == "soap":  # It has two square matrices a side.
            needed += 8 * sum(width**2 for width in widths)
        require_memory(needed, device, "a network", f"learner.{name}", getattr(learner, name))
        activations.append(sum(widths))
    samples = learner.samples_per_update(config.num_envs) or 0
    needed = round(_BYTES_PER_ACTIVATION * samples * max(activations))
    name = next(each for each in _UPDATE_SIZES if hasattr(learner, each))
    require_memory(needed, device, "an update", f"learner.{name}", getattr(learner, name))


def _layer_widths(config: RunSpec) -> dict[str, tuple[int, ...]]:
    """Of each network, by the setting that sizes it."""
    learner = config.learner
    if isinstance(learner, FlashSacSettings):
        sizes = {"actor_width": learner.actor_width, "critic_width": learner.critic_width}
        return {name: (size, *(4 * size, size) * learner.blocks) for name, size in sizes.items()}
    widths = {name: getattr(learner, name, ()) for name in ("actor_hidden", "critic_hidden")}
    widths["memory_size"] = (getattr(learner, "memory_size", 0),) * 2
    return {name: layers for name, layers in widths.items() if any(layers)}


def _check_mirror(config: RunSpec, scene: Scene) -> None:
    if not getattr(config.learner, "symmetry", False):
        return
    lacking = [name for name, term in enabled(config.env.observations).items() if not term.mirror]
    if lacking or not scene.robot.mirror:
        gap = f"There is none on {listed(lacking)}" if scene.robot.mirror else "This robot has none"
        raise InputError(
            "mirror symmetry needs `mirror` in the robot's description and a mirror rule on every "
            f"observation. {gap}. Add what is missing, or pass --learner.symmetry false."
        )
