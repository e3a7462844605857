"""Turns a grid of settings into a sweep's runs, and checks each before any starts."""

import itertools
import json
import math
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from footfall_env_core import limits, settings
from footfall_env_core.errors import InputError, listed
from footfall_env_core.task import Task
from footfall_rl.resolve import Request
from footfall_rl.spec import RunSpec
from footfall_rl.studies import labels
from footfall_rl.studies.definition import define, refuse_changes
from footfall_rl.studies.manifest import Member

_LONGEST_NAME = 100


class Planned(NamedTuple):
    member: Member
    config: RunSpec  # of any seed, before it is fitted to the machine


def plan(
    base: Request, grid: Mapping[str, Sequence[Any]], stored_runs: Sequence[Member], folder: Path
) -> list[Planned]:
    """A run for each combination. One that the folder holds already keeps its name."""
    for name, values in grid.items():
        if not values:
            raise InputError(f"{name} has no values to sweep over.")
    limits.SWEEP_RUNS.check("the number of runs", math.prod(map(len, grid.values())))
    axes = {name: values for name, values in grid.items() if name != "seed"}
    points = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    groups = [_checked(base, point, stored_runs) for point in points]
    # Seeds change slowest, so that a sweep which is stopped early has tried every setting.
    runs = [
        _with_seed(group, seed)
        for seed in grid.get("seed", [base.flags.get("seed")])
        for group in groups
    ]
    given = {name for member in stored_runs for name in member.settings}
    if left_out := sorted(given - runs[0].member.settings.keys()):
        warnings.warn(
            f"runs in {folder} were given {listed(left_out)} and these are not, so they begin "
            "groups of their own.",
            stacklevel=2,
        )
    return _named(runs, stored_runs, folder)


def request_for(member: Member, task: Task | None, *, trust: bool) -> Request:
    """What to ask of `train`. `task` stands in for one that has no name."""
    flags = {name: value for name, value in member.settings.items() if name != "task"}
    config_file = None if member.config_file is None else Path(member.config_file)
    named = member.settings["task"] if member.names_task else None
    return Request(task or named, flags, config_file, trust=trust)


def check_unchanged(member: Member, request: Request) -> RunSpec:
    """Refuse a run that would no longer come out as the sweep planned it."""
    config, digest, inputs = define(request)
    refuse_changes(member, digest, inputs, member.name)
    return config


def _spelt_as_before(name: str, value: Any, stored_runs: Sequence[Member]) -> Any:
    """The value that stored runs have for a setting, if this one is the same files."""

    def files(given: Any) -> list[Path] | None:
        paths = given if isinstance(given, list | tuple) else [given]
        are_files = all(isinstance(each, str | Path) and os.path.lexists(each) for each in paths)
        return [Path(each).resolve() for each in paths] if are_files else None

    earlier = (member.settings[name] for member in stored_runs if name in member.settings)
    if wanted := files(value):
        return next((each for each in earlier if files(each) == wanted), value)
    return value


def _checked(base: Request, varied: Mapping[str, Any], stored_runs: Sequence[Member]) -> Planned:
    flags = {
        name: _spelt_as_before(name, value, stored_runs)
        for name, value in {**base.flags, **varied}.items()
        if name != "task"
    }
    request = replace(base, task=varied.get("task", base.task), flags=flags)
    config, digest, inputs = define(request)
    # As parsed, so that 1 and 1.0 are one value.
    parsed = {name.replace("-", "_"): value for name, value in config.stored_values().items()}
    given = {name: parsed.get(name.replace("-", "_"), value) for name, value in flags.items()}
    member = Member(
        name="",
        settings=json.loads(json.dumps({"task": config.task, **given})),
        config_file=str(base.config_file) if base.config_file else None,
        names_task=isinstance(request.task, str),
        definition=digest,
        inputs=inputs,
        is_scored=config.is_scored,
        minutes=config.minutes,
    )
    return Planned(member, config)


def _with_seed(group: Planned, seed: Any) -> Planned:
    member, config = group
    kind = settings.field_kinds(RunSpec)["seed"]
    seed = config.seed if seed is None else settings.convert("seed", seed, kind)
    return Planned(
        msgspec.structs.replace(member, settings=member.settings | {"seed": seed}), config
    )


def _named(runs: Sequence[Planned], stored_runs: Sequence[Member], folder: Path) -> list[Planned]:
    def key(member: Member) -> str:
        return json.dumps(member.settings, sort_keys=True)

    known = {key(member): member for member in stored_runs}
    every = [member.settings for member in (*stored_runs, *(run.member for run in runs))]
    varied = [*(name for name in labels.differing(every) if name != "seed"), "seed"]
    taken = {member.name.casefold() for member in stored_runs}
    named: dict[str, Planned] = {}
    for member, config in runs:
        cells = labels.described(member.settings, varied)
        if key(member) in named:
            raise InputError(f"the run with {labels.label(cells)} is in the grid twice.")
        name = known[key(member)].name if key(member) in known else _free_name(cells, taken)
        for other in stored_runs:
            if _is_a_seed_of(member, other):
                refuse_changes(other, member.definition, member.inputs, folder / other.name)
        taken.add(name.casefold())
        named[key(member)] = Planned(msgspec.structs.replace(member, name=name), config)
    return list(named.values())


def _is_a_seed_of(one: Member, other: Member) -> bool:
    return one.settings | {"seed": 0} == other.settings | {"seed": 0}


def _free_name(cells: Mapping[str, str], taken: set[str]) -> str:
    """A name that any shell and file system takes as it is."""
    text = ",".join(f"{name}={value}" for name, value in cells.items())
    name = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", text)[-_LONGEST_NAME:].lstrip("-.")
    names = (f"{name}{f'-{n}' * (n > 1)}" for n in itertools.count(1))
    return next(free for free in names if free.casefold() not in taken)
