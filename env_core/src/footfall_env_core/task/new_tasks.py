"""What a new task is held to. A stored one is spared, so that it opens and scores as it did."""

import warnings
from collections.abc import Iterable

from footfall_env_core.errors import InputError
from footfall_env_core.leniency import is_stored
from footfall_env_core.physics import TILE_SETTINGS, Terrain, unused_tile_setting
from footfall_env_core.task import Evaluation, Task
from footfall_env_core.term import with_role

_INHERITED_DT = "_inherited_dt"
_HIGHER_IS_BETTER = ("completion_rate", "success_rate", "mean_return")


def mark_inherited_dt(task: Task) -> None:
    """Note that `physics.dt` came with a task for flat ground, and is not its user's choice."""
    vars(task)[_INHERITED_DT] = None if task.terrain.is_rough else task.physics.dt


def fit_new_task(task: Task, chosen: Iterable[str]) -> None:
    """Adjust what follows from other settings, once those are set. `chosen` names the ones given.

    An inherited physics step is shortened for rough ground, and pushes come due within episodes.
    """
    physics, inherited = task.physics, vars(task).pop(_INHERITED_DT, None)
    is_chosen = physics.dt != inherited or any(name.endswith("physics.dt") for name in chosen)
    if task.terrain.is_rough and not is_chosen:
        physics.dt = min(physics.dt, physics.standard_dt)
    for event in with_role(task.events | task.randomisation, "pushes").values():
        interval = event.parameters["interval_s"]
        if not callable(interval) and min(interval) >= task.episode_s:
            event.parameters["start_midway"] = True


def check_new_task(task: Task) -> None:
    """Refuse settings that would be ignored, and a verdict that could not fail."""
    _check_terrain(task.terrain)
    if task.evaluation is not None:
        _check_terrain(task.evaluation.terrain or Terrain())
        _check_bounds(task.evaluation, is_stored(task))
        check_deadlines(task.evaluation)


def warn_of_idle_settings(task: Task) -> None:
    """Name settings that another one keeps from taking effect."""
    events = task.events | task.randomisation
    if not task.terrain.is_rough and (name := _tile_setting(task.terrain)):
        warnings.warn(str(unused_tile_setting(name)), stacklevel=2)
    if task.terrain.friction != Terrain.friction:
        for name in with_role(events, "sets_friction"):
            warnings.warn(
                f"the event {name!r} replaces terrain.friction. Set its bounds, or disable it.",
                stacklevel=2,
            )


def check_deadlines(rules: Evaluation) -> None:
    """Refuse an evaluation that ends before its deadline, since every robot would pass."""
    for name, term in with_role(rules.terminations, "deadline").items():
        if (after_s := term.parameters["after_s"]) >= rules.duration_s:
            raise InputError(
                f"the evaluation lasts {rules.duration_s:g} s, and {name!r} is judged only after "
                f"{after_s:g} s. Raise evaluation.duration_s."
            )


def _check_terrain(terrain: Terrain) -> None:
    if terrain.heights is not None and not terrain.kinds and (name := _tile_setting(terrain)):
        raise unused_tile_setting(name)


def _tile_setting(terrain: Terrain) -> str | None:
    """The first setting for tiles that has been changed, if any has."""
    return next((n for n in TILE_SETTINGS if getattr(terrain, n) != getattr(Terrain, n)), None)


def _check_bounds(rules: Evaluation, is_repeat: bool) -> None:
    for name, given, other in (
        *((name, "limits", "minimums") for name in _HIGHER_IS_BETTER),
        ("fall_rate", "minimums", "limits"),
    ):
        if name in getattr(rules, given) and name not in rules.metrics:
            repeat = ", and name that task beside --config" if is_repeat else ""
            raise InputError(
                f"evaluation.{given} would pass the worst {name}, since limits are the most that a "
                f"score may be, and minimums the least. Write "
                f"{other}={{{name!r}: {getattr(rules, given)[name]:g}}} in the task{repeat}."
            )
