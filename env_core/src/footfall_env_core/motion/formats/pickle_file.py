"""Reads GMR's pickles."""

from pathlib import Path

from footfall_env_core.errors import InputError
from footfall_env_core.motion.formats import safe_pickle
from footfall_env_core.motion.formats.recording import Recording, numbers, stored_fps


def read_pickle(path: Path) -> Recording:
    with path.open("rb") as file:
        data = safe_pickle.load(file)
    if not isinstance(data, dict):
        raise InputError("it should hold a dictionary with fps, root_pos, root_rot and dof_pos.")
    return Recording(
        "gmr",
        stored_fps(data),
        numbers(data, "root_pos", 3),
        numbers(data, "root_rot", 4),
        numbers(data, "dof_pos", None),
        "xyzw",
        keys=("'root_pos'", "'root_rot'", "'dof_pos'"),
    )
