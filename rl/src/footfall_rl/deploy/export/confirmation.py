"""Keeps a policy from a controller while figures of its robot are still a draft's inventions."""

import warnings
from contextlib import suppress
from pathlib import Path

from footfall_env_core.errors import InputError, listed
from footfall_env_core.physics import Physics
from footfall_env_core.robots import Robot, load_robot
from footfall_env_core.scene.building import build_quietly


def require_confirmed(stored: str, original: Path, *, is_bare_model: bool) -> None:
    """`stored` is the run's copy of the description at `original`. Either may confirm a figure.

    A bare model also serves other simulators, so an armature alone does not hold it back.
    """
    robot = load_robot(stored)
    if not (unconfirmed := robot.unconfirmed):
        return
    advice = f"delete their entries under [unconfirmed] in {stored}"
    with suppress(InputError):  # The original may have moved, or be half edited.
        if _is_same_robot(own := load_robot(str(original)), robot):
            unconfirmed = {
                key: parts for key, parts in own.unconfirmed.items() if key in unconfirmed
            }
            advice = f"delete their entries under [unconfirmed] in {original}"
        else:
            advice += f", since {original} has changed from what this run trained on"
    figures = "; ".join(f"the {key} of {listed(parts, 4)}" for key, parts in unconfirmed.items())
    message = (
        f"the policy trained on figures that its robot's draft made up: {figures}. If they are "
        f"right, {advice}. If not, correct them and train again."
    )
    if unconfirmed.keys() - ({"armature"} if is_bare_model else set()):
        raise InputError(f"{message} Nothing was written.")
    if unconfirmed:
        warnings.warn(f"{message} `footfall robot fit` measures an armature.", stacklevel=2)


def _is_same_robot(first: Robot, second: Robot) -> bool:
    scenes = [build_quietly(robot, Physics()) for robot in (first, second)]
    return scenes[0].xml == scenes[1].xml
