"""Checks a task's recipes, and picks its defaults for a preset and an algorithm."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from footfall_env_core import settings
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.task import Task
from footfall_env_core.task.recipe import merge_recipes
from footfall_rl.algorithms import algorithm_names, find_algorithm

_PRESETS = ("cpu", "gpu")


class Defaults(NamedTuple):
    algo: str
    values: dict[str, Any]  # dotted settings
    note: str


def recipe_defaults(task: Task, preset: str, algo: str | None) -> Defaults:
    """`algo` is the user's choice, if there is one. A workstation takes the CPU's recipes."""
    recipes, preset = merge_recipes(task.training), "gpu" if preset == "gpu" else "cpu"
    values = {"algo": "ppo"} | recipes.get("all", {}) | recipes.get(preset, {})
    algo = str(algo or values["algo"])
    # A variant of PPO starts from what was tuned for PPO.
    values |= recipes.get(f"{preset}.{find_algorithm(algo).recipe}", {})
    # A run keeps its own copy of an algorithm's file, so only the file's name counts.
    values |= recipes.get(f"{preset}.{PurePath(algo).name}", {})
    note = values.pop("note", "")
    return Defaults(algo, values | {"algo": algo}, str(note))


def check_recipes(task: Task, algo: str, new_config: Callable[[str, str], object]) -> None:
    """Check every section, so that a mistake does not wait for another machine to show it.

    `algo` is the one in use. `new_config` gives a fresh config for an algorithm and a preset.
    """
    settings.override(new_config(algo, "cpu"), {})  # A mistake in the task itself is no recipe's.
    algorithms = {name: name for name in algorithm_names()} | {PurePath(algo).name: algo}
    sections = ["all", *_PRESETS, *(f"{p}.{name}" for p in _PRESETS for name in algorithms)]
    for section, values in task.training.items():
        preset, _, name = section.partition(".")
        if preset in _PRESETS and ":" in name and name not in algorithms:
            continue  # a user's algorithm, which is loaded only when it is used
        if section not in sections:
            meant = section.lower().removeprefix("all.")
            near = [known for known in sections if meant in (known, known.partition(".")[2])]
            raise unknown_name("section of task.training:", section, near or sections)
        if name and "algo" in values:
            raise InputError(f"task.training[{section!r}] cannot choose `algo`: its name does.")
        _warn_of_task_changes(section, values)
        # A broad section may hold the settings of any one algorithm.
        candidates = [algorithms[name]] if name else [algo, *algorithms.values()]
        _check_section(section, values, candidates, new_config)


def _warn_of_task_changes(section: str, values: Mapping[str, Any]) -> None:
    if section != "all" and (changes := [key for key in values if key.startswith("env.")]):
        warnings.warn(
            f"task.training[{section!r}] sets {', '.join(changes)}, so the task differs between "
            "machines or algorithms. Make that a task of its own.",
            stacklevel=2,
        )


def _check_section(
    section: str,
    values: Mapping[str, Any],
    candidates: list[str],
    new_config: Callable[[str, str], object],
) -> None:
    chosen = values.get("algo")
    if chosen is not None and ":" not in str(chosen) and chosen not in algorithm_names():
        raise unknown_name(f"algorithm in task.training[{section!r}]:", chosen, algorithm_names())
    preset, errors = "gpu" if section.startswith("gpu") else "cpu", []
    for algo in candidates:
        try:
            given = {key: value for key, value in values.items() if key != "note"}
            return settings.override(new_config(algo, preset), given)
        except InputError as error:
            errors.append(error)
    raise InputError(f"in task.training[{section!r}]: {errors[0]}")
