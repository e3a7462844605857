"""Sorts runs into groups that differ only in their seeds."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from footfall_env_core.errors import InputError, listed
from footfall_rl.runs.folder import Experiment, RunFolder
from footfall_rl.runs.included import find_run
from footfall_rl.studies import labels
from footfall_rl.studies.manifest import Member, is_sweep, read_members

# Each of these brings hundreds of other settings with it, which a label leaves out.
_FAMILY = ("task", "algo", "env.robot", "preset")
_MOST_NAMED = 4


class Group(NamedTuple):
    cells: dict[str, str]  # what sets it apart from the other groups, by short names
    runs: list[Path]

    @property
    def label(self) -> str:
        return labels.label(self.cells)


def expand(paths: Sequence[Path]) -> list[Path]:
    """These runs, with each sweep replaced by those of its runs that have been completed."""
    runs = []
    for path in paths:
        runs += _completed(path) if is_sweep(path) else [path]
    if len({find_run(run).resolve() for run in runs}) < len(runs):
        raise InputError("a run is named twice, which would count it as two seeds.")
    return runs


def group_runs(paths: Sequence[Path]) -> list[Group]:
    """Group what `expand` gives. One sweep is labelled by what was asked of it."""
    runs = expand(paths)
    if len(paths) == 1 and is_sweep(paths[0]):
        groups = group_members(paths[0], read_members(paths[0]))
        kept = (Group(cells, [run for run in all_ if run in runs]) for cells, all_ in groups)
        return [group for group in kept if group.runs]
    return _group_by_settings(runs)


def group_members(folder: Path, members: Sequence[Member]) -> list[Group]:
    """Group a sweep's runs, whether or not they have been trained."""
    given = [{k: v for k, v in each.settings.items() if k != "seed"} for each in members]
    varied = labels.differing(given)
    groups: dict[str, Group] = {}
    for member, settings in zip(members, given, strict=True):
        group = Group(labels.described(settings, varied or ["task"]), [])
        groups.setdefault(group.label, group).runs.append(folder / member.name)
    return list(groups.values())


def _completed(sweep: Path) -> list[Path]:
    runs = [sweep / member.name for member in read_members(sweep)]
    done = [run for run in runs if RunFolder(run).read_summary().get("status") == "completed"]
    if not done:
        raise InputError(f"no run of the sweep {sweep} has been completed.")
    if left_out := [run.name for run in runs if run not in done]:
        warnings.warn(
            f"leaving out what is not completed in {sweep}: {listed(left_out)}.", stacklevel=2
        )
    return done


def _group_by_settings(runs: Sequence[Path]) -> list[Group]:
    experiments: list[Experiment] = []
    folders: list[list[Path]] = []
    for run in runs:
        if (experiment := RunFolder(find_run(run)).experiment()) not in experiments:
            experiments.append(experiment)
            folders.append([])
        folders[experiments.index(experiment)].append(run)
    settings = [experiment.settings for experiment in experiments]
    varied = [name for name in _FAMILY if name in labels.differing(settings)]
    for one in settings:
        family = [each for each in settings if all(each.get(n) == one.get(n) for n in _FAMILY)]
        varied += [name for name in labels.differing(family) if name not in varied]
    cells = [labels.described(each, varied[:_MOST_NAMED] or ["task"]) for each in settings]
    # What is left alike differs in its code, or in a setting that did not fit the label.
    return [
        Group(own | {"run": str(group[0])} if cells.count(own) > 1 else own, group)
        for own, group in zip(cells, folders, strict=True)
    ]
