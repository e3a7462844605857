"""Upgrades the state that an env of an earlier release saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.state import Values

STATE_VERSION = 3
_QUEUE_LENGTH = 7  # of `sent_targets`, in version 3


def upgrade_env_state(
    state: Mapping[str, Any],
    own: Mapping[str, Any],
    default_pose: Values,
    action_scale: Values,
) -> Mapping[str, Any]:
    """Take what the state lacks from `own`: the env's bodies, step limits and hook state."""
    if state["version"] > STATE_VERSION:
        raise InputError("this env state comes from a newer Footfall. Upgrade to load it.")
    if state["version"] == STATE_VERSION:
        return state
    fields = dict(state["fields"])
    if state["version"] < 2:
        # It had no hooks, and kept the clip sampler's failures. The odds follow from those.
        if "motion/failures" in fields:
            fields["hook/clip_sampler/failures"] = fields["motion/failures"]
        fields = {**own["fields"], **fields}
    if "action_queue" in fields and fields["action_queue"].shape[-1] == len(action_scale):
        fields["sent_targets"] = _one_queue(fields, np.float32(default_pose), action_scale)
    return {"settings": {}, **own, **state, "fields": fields}


def _one_queue(fields: Mapping[str, Any], default_pose: Any, action_scale: Values) -> Any:
    """Version 2 queued actions for the drawn delay, and then targets for any latency."""
    steps, actions = fields["step"], fields["action_queue"]
    envs, length = np.arange(len(steps)), actions.shape[1]
    unmoved = default_pose + fields["joint_bias"]
    delay = fields["delay_steps"]
    queue = np.empty((len(steps), _QUEUE_LENGTH, actions.shape[2]), np.float32)
    for age in range(_QUEUE_LENGTH):
        # An action waited under the step at which it was taken, and a target under the next.
        waiting = unmoved + action_scale * actions[envs, (steps - 1 - age) % length]
        sent = fields["target"]
        if "sent_targets" in fields:
            sent = fields["sent_targets"][
                envs, (steps - np.minimum(age - delay, length - 1)) % length
            ]
        queue[envs, (steps - age) % _QUEUE_LENGTH] = np.where((age < delay)[:, None], waiting, sent)
    return queue
