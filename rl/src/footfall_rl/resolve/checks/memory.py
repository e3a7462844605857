"""Refuses a learner that cannot fit in memory, before any env is built or any term compiled."""

from itertools import pairwise
from typing import TYPE_CHECKING

from footfall_env_core.task.sizes import observation_widths
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.definition import MemoryNeed
from footfall_rl.spec import RunSpec

if TYPE_CHECKING:
    from footfall_rl.storage.transitions import RowLayout

_BYTES_PER_WEIGHT = 16  # in float32, with its gradient and the optimiser's two moments
_BYTES_PER_ACTIVATION = 2  # in half precision


def check_memory(config: RunSpec) -> None:
    """Raise InputError if the experience, a network or an update cannot fit."""
    import torch

    from footfall_rl.machine.memory import require_memory

    learner, row = config.learner, row_layout(config)
    needs, activations = [learner.storage(row, config.num_envs)], [row.width]
    for name, widths in learner.layer_widths().items():
        nbytes = _BYTES_PER_WEIGHT * sum(a * b for a, b in pairwise(widths))
        if getattr(learner, "optimiser", None) == "soap":  # It has two square matrices a side.
            nbytes += 8 * sum(width**2 for width in widths)
        needs.append(MemoryNeed("a network", nbytes, name))
        activations.append(sum(widths))
    if learner.update_setting and (samples := learner.samples_per_update(config.num_envs)):
        nbytes = round(_BYTES_PER_ACTIVATION * samples * max(activations))
        needs.append(MemoryNeed("an update", nbytes, learner.update_setting))
    for what, nbytes, name in filter(None, needs):
        device = torch.device(config.placed_on)
        require_memory(nbytes, device, what, f"learner.{name}", getattr(learner, name))


def row_layout(config: RunSpec) -> "RowLayout":
    """The columns of the learner's transitions, but for its memory and any teacher's."""
    from footfall_env_core.env.observations import groups_of
    from footfall_rl.storage.transitions import RowLayout

    task, scene = config.env, config.assets.scene(config.env)
    widths = observation_widths(task, scene)
    groups = {
        name: {term: widths[term] for term in group.terms}
        for name, group in groups_of(task).items()
    }
    spec = EnvSpec(groups, scene.motor_names, (), task.physics.control_dt, 1, {})
    return RowLayout(spec, [name for name in config.learner.extra_groups if name in groups])
