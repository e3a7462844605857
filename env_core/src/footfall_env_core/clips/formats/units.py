"""Converts a recording to metres, radians and quaternions."""

import numpy as np

from footfall_env_core import rotations
from footfall_env_core.clips.clip import Doubt
from footfall_env_core.clips.formats.recording import Recording
from footfall_env_core.motion.clip_options import METRES, ClipOptions


def convert_units(recording: Recording, options: ClipOptions) -> None:
    scale = METRES[options.units or recording.units]
    if scale != 1:
        recording.root_pos = scale * recording.root_pos
        if recording.body_pos is not None:
            recording.body_pos = scale * recording.body_pos
        if recording.local_body_pos is not None:
            recording.local_body_pos = scale * recording.local_body_pos
    is_degrees = (options.angles or recording.angles) == "degrees"
    if is_degrees and not options.angles and (np.abs(recording.joint_pos) < 2 * np.pi).all():
        cause = "its angles are small enough for either unit"
        recording.doubts.append(Doubt(cause, "degrees", "--angles degrees or radians"))
    if is_degrees:
        recording.joint_pos = np.radians(recording.joint_pos)
    if recording.root_quat.shape[1] == 3:  # about the world's x, then y, then z
        angles = np.radians(recording.root_quat) if is_degrees else recording.root_quat
        with np.errstate(all="ignore"):  # An infinite angle is refused later, with its row.
            x, y, z = (rotations.from_rotation_vector(angles * axis) for axis in np.eye(3))
        recording.root_quat = rotations.multiply(z, rotations.multiply(y, x))
