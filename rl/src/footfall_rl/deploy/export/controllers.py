"""Exports for a real robot's controller: builds the files, checks them, and then keeps them."""

import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from footfall_env_core.errors import InputError, RunError, unknown_name
from footfall_env_core.system.progress import phase
from footfall_rl.deploy.export import beyondmimic, unitree
from footfall_rl.deploy.export.check import Trial, run_trial
from footfall_rl.deploy.export.interface import Interface
from footfall_rl.deploy.export.replay import Replay
from footfall_rl.deploy.export.writing import write_files, write_folder
from footfall_rl.runs.policy import TrainedPolicy

_FORMATS = {"unitree": unitree, "beyondmimic": beyondmimic}
_LARGEST_HANDOVER = 0.5  # rad, from the default pose to a clip's first


class Export(NamedTuple):
    files: list[Path]
    trials: list[Trial]
    notes: list[str]


def export_for_controller(
    policy: TrainedPolicy, format_name: str, path: Path, clip: str | None, allow_falls: bool
) -> Export:
    form = _FORMATS[format_name]
    form.check_replaceable(path)
    replay = Replay(policy.config.env)
    with replay.env, TemporaryDirectory() as scratch:
        interface = Interface(policy, replay.env)
        clips = _choose_clips(interface, clip)
        with phase("Exporting"):
            content = form.build(interface, clips)
        _write(draft := Path(scratch, "draft"), content)
        trials = []
        for name in clips or (None,):
            with phase(f"Checking {name or 'the files'} in plain MuJoCo"):
                trial = run_trial(
                    interface, replay, partial(form.read, path=draft, clip=name), name
                )
            if trial.fell_at_s is not None and not allow_falls:
                raise RunError(
                    f"the files match the trained policy, but under it the robot "
                    f"{f'lost the clip {name}' if name else 'fell'} after {trial.fell_at_s:.2f} s. "
                    "Nothing was written. Train it further, or pass --allow-falls."
                )
            trials.append(trial)
        _warn_of_handovers(interface, clips)
    form.check_replaceable(path)  # again, as the check may have taken minutes
    earlier = [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    files = _write(path, content)
    notes = [f"This is {interface.origin}.", *(unitree.notes(interface) if form is unitree else ())]
    if earlier:
        notes.append("It replaced an earlier export.")
    notes += [f"Removed {file}, which was part of that." for file in earlier if file not in files]
    return Export(files, trials, notes)


def _write(path: Path, content: bytes | dict[str, bytes]) -> list[Path]:
    if isinstance(content, bytes):
        write_files({path: content})
        return [path]
    write_folder(path, content)
    return [path / name for name in content]


def _choose_clips(interface: Interface, clip: str | None) -> list[str]:
    clips = list(interface.clips)
    if clip is None:
        return clips
    if not clips:
        raise InputError("this policy tracks no clip, so leave out --clip.")
    if clip not in clips:
        raise unknown_name("clip", clip, clips)
    return [clip]


def _warn_of_handovers(interface: Interface, clips: list[str]) -> None:
    for name in clips:
        (pose,) = interface.reference(interface.clips[name][:1])["joint_pos"]
        gaps = np.abs(pose - interface.scene.default_pose)
        if gaps.max() > _LARGEST_HANDOVER:
            warnings.warn(
                f"{name} starts with {interface.scene.joint_names[gaps.argmax()]} "
                f"{gaps.max():.1f} rad from the default pose. The check began on the clip, but a "
                "standing robot will jerk towards it.",
                stacklevel=2,
            )
