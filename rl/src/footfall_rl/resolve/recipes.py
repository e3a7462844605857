"""Checks a task's recipes, and picks its defaults for a preset and an algorithm."""

import warnings
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.task import Task
from footfall_env_core.task.recipe import FINE_TUNING, merge_recipes
from footfall_rl.algorithms import algorithm_names, find_algorithm
from footfall_rl.spec import Layer, RunSpec

_PRESETS = ("cpu", "gpu")
_PPO_BY_DEFAULT = "the default, if the task names no learner or has a recipe of your own for PPO"


class Recipes(NamedTuple):
    algo: str
    layers: list[Layer]  # from the broadest section to the narrowest
    note: str


def find_recipes(task: Task, preset: str, algo: str | None, *, fine_tunes: bool = False) -> Recipes:
    """The sections that apply on "cpu" or "gpu". `algo` is the user's choice, if there is one."""
    recipes = merge_recipes(task.training)
    algo = str(algo or (recipes.get("all", {}) | recipes.get(preset, {})).get("algo", "ppo"))
    # A variant of PPO starts from what was tuned for PPO. A run keeps its own copy of an
    # algorithm's file, so only the file's name counts.
    narrow = (f"{preset}.{name}" for name in (find_algorithm(algo).recipe, PurePath(algo).name))
    sections = ["all", preset, *narrow]
    if fine_tunes:
        sections += [section + FINE_TUNING for section in sections]
    note, layers = "", [Layer(_PPO_BY_DEFAULT, {"algo": algo})]
    for section in filter(recipes.__contains__, dict.fromkeys(sections)):
        note = recipes[section].pop("note", note)
        layers.append(Layer(f"the task's recipe {section!r}", recipes[section]))
    return Recipes(algo, layers, str(note))


def check_recipes(task: Task, algo: str | None) -> None:
    """Check every section, so that a mistake does not wait for another machine to show it."""
    algo = find_recipes(task, "cpu", algo).algo
    RunSpec.from_preset(task, algo, "cpu").changed()  # A mistake in the task itself is no recipe's.
    algorithms = {name: name for name in algorithm_names()} | {PurePath(algo).name: algo}
    sections = ["all", *_PRESETS, *(f"{p}.{name}" for p in _PRESETS for name in algorithms)]
    for section, values in task.training.items():
        preset, _, name = section.removesuffix(FINE_TUNING).partition(".")
        if preset in _PRESETS and ":" in name and name not in algorithms:
            continue  # a user's algorithm, which is loaded only when it is used
        if section.removesuffix(FINE_TUNING) not in sections:
            meant = section.lower().removeprefix("all.")
            near = [known for known in sections if meant in (known, known.partition(".")[2])]
            raise unknown_name("section of task.training:", section, near or sections)
        if "algo" in values and (name or section.endswith(FINE_TUNING)):
            chooser = "its name" if name else "the run of --init"
            raise InputError(f"task.training[{section!r}] cannot choose `algo`: {chooser} does.")
        _warn_of_task_changes(section, values)
        # A broad section may hold the settings of any one algorithm.
        candidates = [algorithms[name]] if name else [algo, *algorithms.values()]
        _check_section(task, section, values, candidates)


def _warn_of_task_changes(section: str, values: Mapping[str, Any]) -> None:
    if section != "all" and (changes := [key for key in values if key.startswith("env.")]):
        warnings.warn(
            f"task.training[{section!r}] sets {', '.join(changes)}, so the task differs between "
            "machines or algorithms. Make that a task of its own.",
            stacklevel=2,
        )


def _check_section(
    task: Task, section: str, values: Mapping[str, Any], candidates: list[str]
) -> None:
    chosen = values.get("algo")
    if chosen is not None and ":" not in str(chosen) and chosen not in algorithm_names():
        raise unknown_name(f"algorithm in task.training[{section!r}]:", chosen, algorithm_names())
    preset, errors = "gpu" if section.startswith("gpu") else "cpu", []
    for algo in candidates:
        try:
            given = {key: value for key, value in values.items() if key != "note"}
            RunSpec.from_preset(task, algo, preset).changed(Layer(section, given))
            return
        except InputError as error:
            errors.append(error)
    raise InputError(f"in task.training[{section!r}]: {errors[0]}")
