"""Exports for a real robot's controller: builds the files, checks them, and then keeps them."""

import copy
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from footfall_env_core.clips.from_standing import blend_with_standing
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError, RunError, unknown_name
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.settings import flatten, override
from footfall_env_core.system.outputs import write_output, write_output_folder
from footfall_env_core.system.progress import phase
from footfall_env_core.term import with_role
from footfall_rl.deploy.export import beyondmimic, unitree
from footfall_rl.deploy.export.check import Releases, Trial, release_stick, run_trial
from footfall_rl.deploy.export.interface import Interface
from footfall_rl.deploy.export.replay import Replay
from footfall_rl.deploy.export.stick import Stick
from footfall_rl.deploy.export.stops import overshoot_notes
from footfall_rl.deploy.readers.robot import Reader
from footfall_rl.runs.policy import TrainedPolicy
from footfall_rl.runs.snapshot.stored import write_files


class Check(NamedTuple):
    controller: str  # whose rules were followed
    trial: Trial
    releases: Releases | None


class Export(NamedTuple):
    files: list[Path]
    checks: list[Check]
    notes: list[str]


def export_for_controller(
    policy: TrainedPolicy,
    format_name: str,
    path: Path,
    clip: str | None,
    allow_falls: bool,
    full_stick: Sequence[float] | None = None,
) -> Export:
    with TemporaryDirectory() as scratch:
        replay, blends = _replay_from_standing(policy, Path(scratch, "clips"))
        with replay.env:
            interface = Interface(policy, replay.env)
            clips, stick = _choose_clips(interface, clip), choose_stick(interface, full_stick)
            blended = {name: blends[index] for index, name in enumerate(interface.clips)}
            content: bytes | dict[str, bytes]
            with phase("Exporting"):
                if format_name == "unitree":
                    content, readers = unitree.build(interface, clips, stick), unitree.readers
                    write_files(draft := Path(scratch, "draft"), content)
                else:
                    content, readers = beyondmimic.build(interface, clips), beyondmimic.readers
                    (draft := Path(scratch, "draft")).write_bytes(content)
            checks = []
            for name in clips or (None,):
                for controller, read in readers(draft, name).items():
                    checks.append(_check(interface, replay, controller, read, stick, name))
                    if not allow_falls:
                        _refuse_falls(checks[-1], bool(name and blended[name]))
    notes = [f"This is {interface.origin}.", *unitree.stick_notes(interface, stick)]
    notes += [f"To {name}, the export {blended[name]}" for name in clips if blended[name]]
    notes += overshoot_notes(interface, np.concatenate([each.trial.targets for each in checks]))
    earlier = [file for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    if isinstance(content, bytes):
        write_output(path, content)
    else:
        write_output_folder(path, content)
    files = [path] if isinstance(content, bytes) else [path / name for name in content]
    if earlier:
        notes.append("It replaced an earlier export.")
    notes += [f"Removed {file}, which was part of that." for file in earlier if file not in files]
    return Export(files, checks, notes)


def choose_stick(interface: Interface, full_stick: Sequence[float] | None) -> Stick | None:
    """The stick's range of commands, or None for a policy that no stick steers."""
    is_steered = any(with_role(interface.observations, role) for role in ("command", "clock"))
    if is_steered and (limits := interface.command_limits) is not None:
        return Stick.within(limits, full_stick)
    if full_stick is not None:
        raise InputError("this policy takes no commands, so leave out --full-stick.")
    return None


def _replay_from_standing(policy: TrainedPolicy, scratch: Path) -> tuple[Replay, list[str]]:
    """A replay whose clips begin and end standing, and what was added to each, if anything."""
    replay = Replay(policy.config, policy.task)
    if replay.env.motion is None:
        return replay, []
    trained, poser = replay.env.motion.clips, Poser(replay.env.scene)
    clips = [blend_with_standing(clip, poser) for clip in trained]
    blends = ["" if a is b else b.file_warnings[-1] for a, b in zip(trained, clips, strict=True)]
    if not any(blends):
        return replay, blends
    replay.env.close()
    write_files(scratch, {f"{i:05d}-{c.name}.npz": c.to_npz() for i, c in enumerate(clips)})
    task = copy.deepcopy(policy.task)
    override(task.motion, flatten(ClipOptions()) | {"files": [str(scratch)], "repair": False})
    with warnings.catch_warnings(action="ignore"):  # The first replay has given them.
        return Replay(policy.config, task), blends


def _check(
    interface: Interface,
    replay: Replay,
    controller: str,
    read: Reader,
    stick: Stick | None,
    clip: str | None,
) -> Check:
    with phase(f"Checking {clip or 'the files'} under the rules of {controller}"):
        trial = run_trial(interface, replay, read, stick, clip)
        if stick is None or trial.fell_at_s is not None:
            return Check(controller, trial, None)
        return Check(controller, trial, release_stick(interface, replay, read, stick))


def _refuse_falls(check: Check, is_blended: bool) -> None:
    controller, trial, releases = check
    advice = "Train it further"
    if trial.fell_at_s is not None:
        what = f"lost the clip {trial.clip}" if trial.clip else "fell"
        what += f" after {trial.fell_at_s:.2f} s"
        if is_blended:
            what += ". The clip's ends are far from standing, so the export blends with that"
            advice = "Train on the blend too, which `footfall motion convert --from-standing` adds"
    elif releases and releases.stopped < releases.tried:
        what = (
            f"stopped after only {releases.stopped} of {releases.tried} releases of the stick, "
            f"and fell in {releases.fell}"
        )
    else:
        return
    raise RunError(
        f"the files match the trained policy, but under {controller} the robot {what}. "
        f"Nothing was written. {advice}, or pass --allow-falls."
    )


def _choose_clips(interface: Interface, clip: str | None) -> list[str]:
    clips = list(interface.clips)
    if clip is None:
        return clips
    if not clips:
        raise InputError("this policy tracks no clip, so leave out --clip.")
    if clip not in clips:
        raise unknown_name("clip", clip, clips)
    return [clip]
