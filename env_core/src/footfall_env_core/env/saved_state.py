"""Brings the state that an env of an earlier version saved up to date."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from footfall_env_core.env.builtin_terms import QUEUE_LENGTH
from footfall_env_core.env.plan import Plan

STATE_VERSION = 3


def current_fields(
    state: Mapping[str, Any], plan: Plan, hooks: Mapping[str, Any]
) -> Mapping[str, Any]:
    """The state's fields, as today's env has them. `hooks` is the hooks' fresh state."""
    fields = dict(state["fields"])
    if state["version"] < 2:
        # It had no hooks, and kept the clip sampler's failures. The odds follow from those.
        if "motion/failures" in fields:
            fields["hook/clip_sampler/failures"] = fields["motion/failures"]
        fields = {**hooks, **fields}
    if "action_queue" in fields and fields["action_queue"].shape[-1] == len(plan.action_scale):
        fields["sent_targets"] = _one_queue(fields, plan)
    return fields


def _one_queue(fields: Mapping[str, Any], plan: Plan) -> Any:
    """Version 2 queued actions for the drawn delay, and then targets for any latency."""
    steps, actions = fields["step"], fields["action_queue"]
    envs, length = np.arange(len(steps)), actions.shape[1]
    unmoved = plan.robot[0]["default_pose"] + fields["joint_bias"]
    delay = fields["delay_steps"]
    queue = np.empty((len(steps), QUEUE_LENGTH, actions.shape[2]), np.float32)
    for age in range(QUEUE_LENGTH):
        # An action waited under the step at which it was taken, and a target under the next.
        waiting = unmoved + plan.action_scale * actions[envs, (steps - 1 - age) % length]
        sent = fields["target"]
        if "sent_targets" in fields:
            sent = fields["sent_targets"][
                envs, (steps - np.minimum(age - delay, length - 1)) % length
            ]
        queue[envs, (steps - age) % QUEUE_LENGTH] = np.where((age < delay)[:, None], waiting, sent)
    return queue
