"""Refuses a new task in which something that its author wrote would be ignored or wrong.

`make` and a new run call `check_new_task`, so a check of a task's settings belongs there. A stored
run's task never comes here, so that it opens and scores as it did.
"""

import warnings
from collections.abc import Mapping

import numpy as np

from footfall_env_core import limits
from footfall_env_core.errors import InputError
from footfall_env_core.physics import SHAPED_KINDS, TILE_SETTINGS, Terrain, unused_tile_setting
from footfall_env_core.robots import load_robot
from footfall_env_core.task import (
    LONGEST_DELAY_STEPS,
    Evaluation,
    Task,
)
from footfall_env_core.term import (
    Hook,
    Term,
    enabled,
    with_role,
)

# With any other `physics.collisions`, terms in these roles are always zero.
_COLLISIONS = {"self_contact": ("all",), "ground_contact": ("ground", "all")}
_LIKELY_PERCENTAGE = 10
_HIGHER_IS_BETTER = ("completion_rate", "success_rate", "descent_rate", "mean_return")


def check_new_task(task: Task, prefix: str = "") -> None:
    """Run every check that needs no scene. Messages put `prefix` before the names of settings."""
    check_sizes(task, prefix)
    _ = task.physics.substeps  # It refuses a step that does not divide the control step.
    _check_terrain(task.terrain)
    if task.evaluation is not None:
        _check_terrain(task.evaluation.terrain or Terrain())
        _check_bounds(task.evaluation)
        check_deadlines(task.evaluation)
    check_terms(task)
    _warn_of_conflicts(task)
    _warn_of_unused_ground(task)
    _warn_of_another_robots_sizes(task)


def check_terms(task: Task) -> None:
    """Refuse a term that cannot work with the task's physics, motors or ground."""
    _check_collisions(task)
    _check_motors(task)
    _check_tracking(task)


def check_sizes(task: Task, prefix: str = "") -> None:
    limits.check_fields(task, prefix)
    substeps = round(task.physics.control_dt / task.physics.dt)
    limits.SUBSTEPS.check("physics.control_dt / physics.dt", substeps)
    for terrain in filter(None, (task.terrain, getattr(task.evaluation, "terrain", None))):
        tiles = terrain.levels * len((*terrain.kinds, *terrain.tiles))  # Some have two columns.
        cells = tiles * round(terrain.tile_size / terrain.cell_size) ** 2
        cells = cells if terrain.heights is None else np.size(terrain.heights)
        limits.TERRAIN_CELLS.check("the number of terrain cells", cells)


def mark_preset(terrain: Terrain) -> None:
    """Note that a built-in task chose these sizes, so that one left unused is no user's mistake."""
    vars(terrain)["_preset"] = {name: getattr(terrain, name) for name in SHAPED_KINDS}


def mark_fit(task: Task) -> None:
    """Note which robot a built-in task's sizes are for. A run's own copy has no such note."""
    vars(task)["_fitted_to"] = task.robot


def _warn_of_another_robots_sizes(task: Task) -> None:
    fitted_to = getattr(task, "_fitted_to", task.robot)
    if fitted_to != task.robot:
        load_robot(task.robot)  # A mistaken name gets its error, and no warning.
        warnings.warn(
            f"the task was fitted to {fitted_to}, and keeps those sizes for {task.robot}. "
            "walk, walk-rough, getup and mimic are fitted to the robot that --robot or "
            "load_task(TASK, robot=...) names.",
            stacklevel=2,
        )


def _check_collisions(task: Task) -> None:
    for term in task.terms():
        needed = _COLLISIONS.get(term.role or "")
        if term.enabled and needed and task.physics.collisions not in needed:
            raise InputError(
                f"{term.function.__name__} would always be 0, since physics.collisions is "
                f"{task.physics.collisions!r}. Set it to {needed[0]!r}."
            )


def _check_motors(task: Task) -> None:
    for section in ("events", "randomisation"):
        for name, event in enabled(getattr(task, section)).items():
            bounds = {key: v for key, v in event.parameters.items() if not callable(v)}
            if event.role == "sets_latency" and "bounds_s" in bounds:
                check_latency(task, max(bounds["bounds_s"]), f"{section}.{name}.bounds_s")
            for key in bounds if event.role == "scales" else ():
                if (least := np.min(bounds[key])) >= _LIKELY_PERCENTAGE:
                    warnings.warn(
                        f"{section}.{name}.{key} multiplies by {least:g} or more. "
                        "For 80%, write 0.8.",
                        stacklevel=2,
                    )


def check_latency(task: Task, latency_s: float, source: str) -> None:
    longest = LONGEST_DELAY_STEPS * task.physics.control_dt
    if latency_s > longest * (1 + 1e-6):  # It may have been rounded to float32.
        raise InputError(
            f"{source} reaches {latency_s:g} s. The longest latency is {LONGEST_DELAY_STEPS} "
            f"control steps, which is {longest:g} s."
        )


def warn_of_unfinished_ramps(hooks: Mapping[str, Hook], control_steps: int) -> None:
    for name, hook in with_role(hooks, "ramp").items():
        end = hook.parameters["after_steps"] + hook.parameters["over_steps"]
        if end > control_steps:
            warnings.warn(
                f"hooks.{name} ramps up until control step {end:,}, and this run has only "
                f"{control_steps:,}: its steps, divided by its envs.",
                stacklevel=2,
            )


def _check_tracking(task: Task) -> None:
    """Terms that read the clips need flat ground, and events that choose and move a frame."""
    if task.motion is None or not any(map(_reads_clips, task.terms())):
        return
    if task.terrain.is_rough:
        raise InputError(
            "clips are recorded on flat ground, so a task that tracks them takes no "
            "terrain.kinds, terrain.heights or terrain.boxes."
        )
    events = [*task.events.values(), *task.randomisation.values()]
    moments = {event.on for event in events if _reads_clips(event) or _declares_frame(event)}
    if "reset" not in moments:
        raise InputError(
            "the task tracks a motion, and no reset event puts the robot on a clip. Enable the "
            'event "start", or add Event(tracking.start_on_clip, on="reset", ...).'
        )
    if "step" not in moments:
        warnings.warn(
            'the reference stays at one frame, unless an event such as "advance" moves it on.',
            stacklevel=2,
        )


def _reads_clips(term: Term) -> bool:
    return term.enabled and "motion" in term.arguments


def _declares_frame(term: Term) -> bool:
    return term.enabled and "frame" in term.state


def _warn_of_conflicts(task: Task) -> None:
    """Name settings that another one undoes or spoils."""
    events = task.events | task.randomisation
    if task.terrain.is_rough and task.physics.dt > task.physics.standard_dt * 1.001:
        warnings.warn(
            f"physics.dt of {task.physics.dt:g} s is obeyed, though rough ground takes "
            f"{task.physics.standard_dt:g} s: in longer steps, feet catch on the grid's cells.",
            stacklevel=2,
        )
    if task.terrain.friction != Terrain.friction:
        for name in with_role(events, "sets_friction"):
            warnings.warn(
                f"the event {name!r} replaces terrain.friction. Set its bounds, or disable it.",
                stacklevel=2,
            )


def _warn_of_unused_ground(task: Task) -> None:
    terrain, rules = task.terrain, task.evaluation
    if not terrain.has_tiles and (name := _tile_setting(terrain)):
        warnings.warn(str(unused_tile_setting(name)), stacklevel=2)
    for name, kinds in SHAPED_KINDS.items() if terrain.has_tiles else ():
        unasked = (getattr(Terrain, name), vars(terrain).get("_preset", {}).get(name))
        if getattr(terrain, name) not in unasked and not set(kinds) & set(terrain.kinds):
            warnings.warn(
                f"terrain.{name} has no effect, since terrain.kinds has no {' or '.join(kinds)}.",
                stacklevel=2,
            )
    if rules and rules.flight and rules.terrain and rules.terrain.is_rough:
        warnings.warn(
            "policies are scored and played on evaluation.flight, and not on evaluation.terrain. "
            "For that ground, set evaluation.flight to None.",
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
    if terrain.heights is not None and not terrain.has_tiles and (name := _tile_setting(terrain)):
        raise unused_tile_setting(name)


def _tile_setting(terrain: Terrain) -> str | None:
    """The first setting for tiles that has been changed, if any has."""
    return next((n for n in TILE_SETTINGS if getattr(terrain, n) != getattr(Terrain, n)), None)


def _check_bounds(rules: Evaluation) -> None:
    for name, given, other in (
        *((name, "limits", "minimums") for name in _HIGHER_IS_BETTER),
        ("fall_rate", "minimums", "limits"),
    ):
        if name in getattr(rules, given) and name not in rules.metrics:
            raise InputError(
                f"evaluation.{given} would pass the worst {name}, since limits are the most that a "
                f"score may be, and minimums the least. Write "
                f"{other}={{{name!r}: {getattr(rules, given)[name]:g}}} in the task. To repeat a "
                "run, name the mended task beside --config."
            )
