"""Digests of what a sweep's run is made from, by which a later edit shows."""

import hashlib
import json
import warnings
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from footfall_env_core.errors import InputError
from footfall_env_core.system.progress import reporting_to
from footfall_env_core.task import Task
from footfall_env_core.task.description import describe
from footfall_rl.resolve import Request, preview
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import RunSpec
from footfall_rl.studies.manifest import Member


class Definition(NamedTuple):
    config: RunSpec  # before it is fitted to the machine
    digest: str  # of the task, the robot and all settings but the seed
    inputs: dict[str, str]  # a digest of what each of these flags names


def define(request: Request) -> Definition:
    with warnings.catch_warnings(action="ignore"), reporting_to(nullcontext):  # Each run has them.
        config, files = preview(request)
        inputs = _clip_digests(config) | _policy_digests(config)
    values = {k: v for k, v in config.stored_values().items() if k not in ("seed", "threads")}
    code = _fingerprints(request.task) if isinstance(request.task, Task) else []
    return Definition(config, _digest([files, values, code]), inputs)


def refuse_changes(stored: Member, digest: str, inputs: dict[str, str], name: str | Path) -> None:
    """Refuse a run that is not defined as `stored` was, which goes by this name."""
    changed = [flag for flag, was in stored.inputs.items() if inputs.get(flag) != was]
    if changed or digest != stored.definition:
        what = f"what {changed[0]} gives" if changed else "the task, the robot or a setting behind"
        raise InputError(
            f"{what} {name} has changed since the sweep began, so its runs could not be compared. "
            "Undo the change, or start another sweep with a new --output."
        )


def _clip_digests(config: RunSpec) -> dict[str, str]:
    if (motion := config.env.motion) is None:
        return {}
    from footfall_env_core.clips.reading import content_digests

    skeleton = [motion.skeleton] if motion.skeleton else []
    paths = {"--motion": motion.files, "--held-out": motion.held_out, "--skeleton": skeleton}
    return {flag: _digest(content_digests(each)) for flag, each in paths.items() if each}


def _policy_digests(config: RunSpec) -> dict[str, str]:
    runs = {"--init": config.init, "--teacher": config.teacher}
    return {flag: digest for flag, run in runs.items() if run and (digest := _newest_digest(run))}


def _newest_digest(run: str) -> str | None:
    """A digest of the run's newest checkpoint, if it has one."""
    from footfall_rl.runs.checkpoints import list_checkpoints  # It loads torch.

    if not (checkpoints := list_checkpoints(RunFolder(Path(run)).checkpoints)):
        return None
    with checkpoints[-1].open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _fingerprints(task: Task) -> list[str]:
    from footfall_env_core.compiler.sources import fingerprint

    found = []
    for place, code in describe(task)[1].items():
        # Hooks are plain Python, whose values need have no stable text to compare.
        if not place.startswith("/hooks/"):
            with suppress(InputError):  # The compiler explains it.
                found.append(fingerprint(code))
    return found


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]
