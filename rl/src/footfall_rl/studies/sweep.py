"""Sees a sweep through: its folder, its runs, its table of progress and its results."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from footfall_console.run_table import State, open_run_table
from footfall_env_core.errors import InputError
from footfall_env_core.task import Task
from footfall_rl.machine import ranks
from footfall_rl.resolve import Request
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.lock import LOCK, FolderLock
from footfall_rl.studies.grid import Planned, check_unchanged, plan, request_for
from footfall_rl.studies.groups import group_members
from footfall_rl.studies.manifest import Member, is_sweep, read_members, write_members
from footfall_rl.studies.pool import is_finished, train_all
from footfall_rl.studies.results import results_table
from footfall_rl.studies.sharing import share_machine
from footfall_rl.studies.worker import Job, pack_task
from footfall_rl.training.signals import StopRequest


class Outcome(NamedTuple):
    folder: Path
    failures: dict[str, str]  # each cause, by the run's name
    was_stopped: bool


def run_sweep(
    base: Request,
    grid: Mapping[str, Sequence[Any]],
    output: Path | None,
    stream: TextIO,
    jobs: int | None = None,
    threads: int | None = None,
) -> Outcome:
    """Train what is left of this grid over `base`, or of the sweep that `base` resumes."""
    if ranks.in_job() > 1:
        raise InputError("a sweep starts its own processes, so run it without torchrun.")
    if base.resume and (output or grid or base.task or base.flags or base.config_file):
        raise InputError(
            "--resume continues a sweep as it was asked for. To add runs to it, give the whole "
            "grid again, with its folder as --output."
        )
    folder = base.resume or output or _new_folder()
    stored = read_members(folder) if base.resume or is_sweep(folder) else []
    if not stored and folder.exists() and not _is_empty(folder):
        raise InputError(f"{folder} is in use, and not by a sweep. Choose another --output.")
    planned = _replan(folder, stored, base) if base.resume else plan(base, grid, stored, folder)
    left = [run for run in planned if not _is_done(folder, run.member)]
    if not left:
        return Outcome(folder, {}, was_stopped=False)
    share = share_machine([run.config for run in left], jobs, threads)
    task = pack_task(base.task) if isinstance(base.task, Task) else None
    with _claimed(folder), StopRequest() as stop:
        if stored != (read_members(folder) if is_sweep(folder) else []):
            raise InputError(f"another sweep has just changed {folder}. Try again.")
        added = [member for member, _ in planned if member.name not in {m.name for m in stored}]
        write_members(folder, stored + added)
        stop.defer()
        title = (
            f"Runs to train: {len(left)} of {len(stored + added)}, {share.at_once} at a time on "
            f"{share.threads} thread{'s' * (share.threads > 1)} each, in {folder}"
        )
        with open_run_table(title, [member.name for member, _ in left], stream) as table:
            work = [Job(m, folder / m.name, share.threads, base.trust, task) for m, _ in left]
            train_all(work, share.at_once, table, stop.is_set)
    failures = {row.name: row.note for row in table.rows if row.state is State.FAILED}
    is_cut_short = any(row.state in (State.WAITING, State.STOPPED) for row in table.rows)
    return Outcome(folder, failures, is_cut_short)


def read_results(folder: Path, failures: Mapping[str, str]) -> list[dict[str, Any]]:
    """Each run's folder, group and given settings, with its summary.

    `failures` add the causes that no summary has, such as a refusal before the first step.
    """
    members = read_members(folder)
    groups = {run: group.label for group in group_members(folder, members) for run in group.runs}
    return [
        {"run": str(run), "group": groups[run], "settings": member.settings, "status": "waiting"}
        | RunFolder(run).read_summary()
        | ({"status": "failed", "error": failures[member.name]} if member.name in failures else {})
        for member in members
        for run in [folder / member.name]
    ]


def sweep_table(folder: Path) -> str:
    """A row for each group, over the runs of it that are finished."""
    members = read_members(folder)
    done = {folder / member.name for member in members if _is_done(folder, member)}
    rows = []
    for cells, runs in group_members(folder, members):
        summaries = [RunFolder(run).read_summary() for run in runs if run in done]
        seeds = (
            str(len(runs)) if len(summaries) == len(runs) else f"{len(summaries)} of {len(runs)}"
        )
        scores = [
            each.get("evaluation", {}) | {"seconds": each["wall_time_s"]} for each in summaries
        ]
        rows.append((cells | {"seeds": seeds}, scores))
    return results_table(rows)


def _replan(folder: Path, members: Sequence[Member], base: Request) -> list[Planned]:
    """A stored sweep's unfinished runs. Only those that have not begun need the user's files."""
    planned, checked = [], {}
    for member in members:
        if _is_done(folder, member):
            continue
        if (run := RunFolder(folder / member.name)).has_checkpoint():
            if base.trust:
                run.trust()
            planned.append(Planned(member, run.load_config()))
            continue
        if member.definition not in checked:
            if not (member.names_task or member.config_file):
                raise InputError(f"{folder} sweeps a Task object. Repeat the call that began it.")
            request = request_for(member, None, trust=base.trust)
            checked[member.definition] = check_unchanged(member, request)
        planned.append(Planned(member, checked[member.definition]))
    return planned


def _is_done(folder: Path, member: Member) -> bool:
    return is_finished(member, RunFolder(folder / member.name).read_summary())


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and all(entry.name == LOCK for entry in folder.iterdir())


def _new_folder() -> Path:
    name = f"sweep-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{name}{f'-{n}' * (n > 1)}") for n in itertools.count(1))
    return next(free for free in paths if not free.exists())


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FolderLock(folder, patience_s=0)
    except TimeoutError:
        raise InputError(f"another sweep is using {folder}.") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
