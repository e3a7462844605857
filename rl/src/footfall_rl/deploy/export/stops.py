"""How far a policy's targets go past the joints' limits, where its run did not clip them."""

import numpy as np

from footfall_env_core.state import Values
from footfall_rl.deploy.export.interface import Interface

_ROUNDING = 1e-4  # rad


def overshoot_notes(interface: Interface, targets: Values) -> list[str]:
    """A sentence on these targets, one step to a row, if the run's were not clipped."""
    if interface.clips_targets:
        return []
    past = np.abs(targets - targets.clip(*interface.joint_limits.T))
    if past.max() <= _ROUNDING:
        return ["This run does not clip its targets. In the check, none passed a joint's limit."]
    joint = int(past.max(axis=0).argmax())
    limit = interface.scene.model.actuator_forcerange[joint, 1]
    torque = min(interface.kp[joint] * past.max(), limit)
    return [
        f"This run does not clip its targets. They passed a joint's limit in "
        f"{(past > _ROUNDING).any(axis=1).mean():.1%} of the check's steps, at most by "
        f"{past.max():.2f} rad, which would press {interface.scene.joint_names[joint]} into its "
        f"stop with {torque:.1f} N m. A new run of its task clips them, and can --init from this."
    ]
