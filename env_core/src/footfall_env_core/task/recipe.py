"""A task's defaults for training: the learner, the env count and the budget."""

from collections.abc import Mapping
from typing import Any, Never

from footfall_env_core.errors import unknown_name

FINE_TUNING = ".init"  # ends the name of a section that is only for runs with --init


class Recipe(dict[str, Any]):
    """One section of `Task.training`, as a dictionary of dotted settings.

    `learner` has fields of the algorithm's settings. `note` is printed as a run starts.
    `steps_per_clip_s` raises `steps` to that many for each second of clips. Calm clips count for
    less, and leaps for more. Past a minute, the count grows as the square root.
    """

    inherited: Mapping[str, Any] = {}  # what it held when `load_task` returned it

    def __init__(
        self,
        *,
        algo: str | None = None,
        num_envs: int | None = None,
        steps: int | None = None,
        steps_per_clip_s: int | None = None,
        learner: Mapping[str, Any] | None = None,
        note: str | None = None,
        **unknown: Never,
    ) -> None:
        given = {
            "algo": algo,
            "num_envs": num_envs,
            "steps": steps,
            "steps_per_clip_s": steps_per_clip_s,
            "note": note,
        }
        if unknown:
            raise unknown_name("field of Recipe:", min(unknown), [*given, "learner"])
        self.update({name: value for name, value in given.items() if value is not None})
        self.update({f"learner.{name}": value for name, value in (learner or {}).items()})


def merge_recipes(training: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Copy the sections, dropping each inherited value that an edit since `load_task` replaces.

    A narrow section wins over a broad one, so an inherited "cpu.ppo" would undo an edit to "all".
    """
    edited = {
        section: {key for key in values if not _is_inherited(values, key)}
        for section, values in training.items()
    }
    merged: dict[str, dict[str, Any]] = {}
    for section, values in training.items():
        preset, plain = section.partition(".")[0], section.removesuffix(FINE_TUNING)
        above = {"all", preset, plain}
        if plain != section:
            above |= {name + FINE_TUNING for name in above}
        broader = {key for name in above for key in edited.get(name, ())}
        if "steps" in broader | edited[section]:
            broader |= {"steps_per_clip_s"}  # It would raise the budget that was chosen.
        tunes_only_ppo = edited.get("cpu.ppo") and not edited.get(f"cpu.{values.get('algo')}")
        if section == "cpu" and tunes_only_ppo:
            broader |= {"algo"}  # What was tuned for PPO would go unused under another default.
        replaced = broader - edited[section]
        merged[section] = recipe = Recipe()
        recipe.inherited = {key: value for key, value in values.items() if key not in replaced}
        recipe.update(recipe.inherited)
    return merged


def _is_inherited(values: Mapping[str, Any], key: str) -> bool:
    return isinstance(values, Recipe) and values.inherited.get(key, ...) is values[key]
