"""Tells whether two scenes, or a scene and a saved state, have the same robot."""

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.scene.building import Scene


def robot_difference(theirs: Scene, ours: Scene) -> str:
    """Words that follow "another robot, ", or nothing if the robots are the same."""
    if theirs.joint_names != ours.joint_names:
        return f"with the joints {', '.join(theirs.joint_names)}"
    if theirs.motor_names != ours.motor_names:
        return f"with motors on {', '.join(theirs.motor_names)}"
    if theirs.body_names != ours.body_names:
        return f"with the bodies {', '.join(theirs.body_names)}"
    return signature_difference(body_signature(theirs), ours, tolerance=1e-4)


def body_signature(scene: Scene) -> NDArray[np.float32]:
    """The bodies' masses, then their offsets from their parents. Checkpoints store this array."""
    model = scene.model
    # The root's offset is only where the model happens to place it.
    return np.concatenate([model.body_mass[1:], model.body_pos[2:].ravel()], dtype=np.float32)


def signature_difference(
    signature: NDArray[np.float32], scene: Scene, tolerance: float = 1e-3
) -> str:
    """`robot_difference` for a robot of which only the `body_signature` is known.

    `tolerance` is relative. A run's copy of its robot's model has rounded numbers.
    """
    own, names = body_signature(scene), scene.body_names
    if signature.shape != own.shape:
        return "with another number of bodies"
    parts = [*(f"mass of {name}" for name in names), *(f"offset of {name}" for name in names[1:])]
    edges = [*range(1, len(names)), *range(len(names), len(own), 3)]
    stored, current = np.split(signature, edges), np.split(own, edges)
    for part, there, here in zip(parts, stored, current, strict=True):
        if not np.allclose(there, here, rtol=tolerance, atol=tolerance / 100):
            theirs, ours = (" ".join(f"{value:g}" for value in each) for each in (there, here))
            return f"since the {part} is {theirs} there and {ours} here"
    return ""
