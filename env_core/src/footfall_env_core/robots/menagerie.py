"""Finds models of the MuJoCo Menagerie, through its optional package."""

import importlib.util
from pathlib import Path

from footfall_env_core.errors import InputError

PREFIX = "menagerie:"


def model_path(name: str, folder: Path) -> Path:
    """A file from `folder`, or `menagerie:NAME[/ENTRY]`, which is downloaded on first use."""
    if not name.startswith(PREFIX):
        return folder / name
    try:
        import mujoco_menagerie
    except ImportError:
        raise InputError(
            f"{name} needs the mujoco-menagerie package: uv sync --inexact --extra menagerie"
        ) from None
    robot_name, _, entry = name.removeprefix(PREFIX).partition("/")
    try:
        robot = mujoco_menagerie.get(robot_name)
        return Path(robot.xml(entry or robot.default_model)).absolute()
    except (mujoco_menagerie.MenagerieError, OSError) as error:
        raise InputError(f"cannot get {name}: {str(error).rstrip('.')}.") from None


def is_downloaded(name: str) -> bool:
    """Whether `model_path` would find `menagerie:NAME` without the network."""
    if not importlib.util.find_spec("mujoco_menagerie"):
        return False
    import mujoco_menagerie

    robot = mujoco_menagerie.get(name.removeprefix(PREFIX))
    return bool(mujoco_menagerie.Cache().is_cached(robot))
