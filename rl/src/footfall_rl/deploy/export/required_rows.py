"""Scores what an export holds under the required rows of the robust table."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from footfall_env_core.clips.clip import Clip
from footfall_env_core.errors import RunError
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.settings import flatten, override
from footfall_env_core.task import Task
from footfall_env_core.task.commands import command_ranges
from footfall_env_core.term import with_role
from footfall_rl.deploy.export.interface import Interface
from footfall_rl.deploy.export.stick import Stick
from footfall_rl.runs.policy import TrainedPolicy
from footfall_rl.runs.robustness import score_robustness
from footfall_rl.runs.snapshot.stored import write_files


def with_clips(task: Task, clips: Sequence[Clip], scratch: Path) -> Task:
    """A copy of the task that tracks just these clips, as they are."""
    write_files(scratch, {f"{i:05d}-{c.name}.npz": c.to_npz() for i, c in enumerate(clips)})
    task = copy.deepcopy(task)
    files = {"files": [str(scratch)], "held_out": [], "repair": False}
    override(task.motion, flatten(ClipOptions()) | files)
    return task


def as_exported(interface: Interface, names: list[str], stick: Stick | None, scratch: Path) -> Task:
    """The run's task, scored only on the exported clips, or on commands that the stick gives."""
    task = interface.policy.config.env
    if interface.motion is not None:
        clips = dict(zip(interface.clips, interface.motion.clips, strict=True))
        return with_clips(task, [clips[name] for name in names], scratch)
    task, scored = copy.deepcopy(task), task.for_evaluation()
    if stick is not None and (ranges := command_ranges(scored, interface.scene)) is not None:
        assert task.evaluation is not None
        limits, backward = np.minimum(ranges[:, 1], stick.full), -ranges[0, 0]
        for name, event in with_role(scored.events, "draws_command").items():
            event.parameters["limits"] = tuple(limits.tolist())
            if "backward_share" in event.parameters and limits[0]:
                event.parameters["backward_share"] = float(min(backward / limits[0], 1.0))
            task.evaluation.events[name] = event
    return task


def score_required_rows(policy: TrainedPolicy, task: Task, allow_falls: bool) -> dict[str, Any]:
    """The rows and their verdict. The first row with too many falls raises, unless allowed."""

    def refuse_falls(condition: str, row: Mapping[str, Any]) -> None:
        if "fall_rate" in row["missed"] and not allow_falls:
            raise RunError(
                f"the files match the trained policy, but {row['fall_rate']:.1%} of robots fell "
                f"under the condition {condition!r}, where {row['missed']['fall_rate']:.0%} may. "
                "Nothing was written. Train it for a real robot, as docs/robustness.md says, or "
                "pass --allow-falls."
            )

    config = replace(policy.config, env=task)
    with warnings.catch_warnings(action="ignore"):  # The replay has given them.
        return score_robustness(
            config, "mujoco", policy.actor, required_only=True, after_row=refuse_falls
        )
