"""Reads the pickles of GMR, and the joblib pickles of ASAP and PBHC."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.motion.formats import safe_pickle
from footfall_env_core.motion.formats.recording import Recording, numbers, stored_fps

_GMR_KEYS = ("root_pos", "root_rot", "dof_pos")
_ASAP_KEYS = ("root_trans_offset", "root_rot", "dof")


def read_pickle(path: Path, joint_names: Sequence[str]) -> Recording:
    with path.open("rb") as file:
        data = safe_pickle.load(file)
    if not isinstance(data, dict):
        raise InputError("it should hold a dictionary with fps, root_pos, root_rot and dof_pos.")
    data = _only_clip(data)
    is_asap = _ASAP_KEYS[0] in data
    position, rotation, joints = _ASAP_KEYS if is_asap else _GMR_KEYS
    recording = Recording(
        "asap" if is_asap else "gmr",
        stored_fps(data),
        numbers(data, position, 3),
        numbers(data, rotation, 4),
        numbers(data, joints, None),
        "xyzw",
        keys=(repr(position), repr(rotation), repr(joints)),
    )
    if is_asap:
        _add_wrists(recording, joint_names)
    return recording


def _only_clip(data: dict[Any, Any]) -> dict[Any, Any]:
    """ASAP keeps each clip under its name."""
    names = [key for key, clip in data.items() if isinstance(clip, dict) and _ASAP_KEYS[0] in clip]
    if len(names) > 1:
        raise InputError(
            f"it holds {len(names)} clips, starting with {names[0]!r} and {names[1]!r}. "
            "Save each in a file of its own."
        )
    return data[names[0]] if names else data


def _add_wrists(recording: Recording, joint_names: Sequence[str]) -> None:
    """ASAP leaves out the wrists, and keeps the other joints in order."""
    present = [index for index, name in enumerate(joint_names) if "_wrist_" not in name]
    frames, width = recording.joint_pos.shape
    if width == len(present) < len(joint_names):
        joints = np.zeros((frames, len(joint_names)))
        joints[:, present] = recording.joint_pos
        recording.joint_pos, recording.joints_are_named = joints, True
        recording.warnings.append(
            f"its {width} joints were read as all but the wrists, which stay at zero."
        )
