"""Exports for a real robot's controller: builds the files, checks them, and then keeps them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from footfall_env_core.clips.from_standing import blend_with_standing
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError, RunError, UnsupportedError, unknown_name
from footfall_env_core.system.outputs import write_output, write_output_folder
from footfall_env_core.system.progress import phase
from footfall_rl.deploy.export import beyondmimic, unitree
from footfall_rl.deploy.export.check import Releases, Trial, release_stick, run_trial
from footfall_rl.deploy.export.interface import Interface, overshoot_notes
from footfall_rl.deploy.export.replay import Replay
from footfall_rl.deploy.export.required_rows import as_exported, score_required_rows, with_clips
from footfall_rl.deploy.export.stick import Stick, choose_stick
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
    robust: dict[str, Any]  # the required rows of the robust table, and their verdict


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
            draft, checks = Path(scratch, "draft"), []
            content = _build(format_name, interface, clips, stick, draft)
            readers = unitree.readers if format_name == "unitree" else beyondmimic.readers
            for name in clips or (None,):
                for controller, read in readers(draft, name).items():
                    with phase(f"Checking {name or 'the files'} under the rules of {controller}"):
                        trial, releases = run_trial(interface, replay, read, stick, name), None
                        if stick is not None and trial.fell_at_s is None:
                            releases = release_stick(interface, replay, read, stick)
                    checks.append(Check(controller, trial, releases))
                    if not allow_falls:
                        _refuse_falls(checks[-1], bool(name and blended[name]))
            exported = as_exported(interface, clips, stick, Path(scratch, "exported"))
        robust = score_required_rows(policy, exported, allow_falls)
    if isinstance(content, bytes):
        content = beyondmimic.with_verdict(content, robust)
    else:
        content = unitree.with_verdict(content, robust)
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
    return Export(files, checks, notes, robust)


def _build(
    format_name: str, interface: Interface, clips: list[str], stick: Stick | None, draft: Path
) -> bytes | dict[str, bytes]:
    """The export's one file or its folder's files, which are also written to `draft`."""
    try:
        with phase("Exporting"):
            if interface.scene.robot.passive:
                raise UnsupportedError("its robot has passive joints, and the controller none")
            if format_name == "unitree":
                write_files(draft, files := unitree.build(interface, clips, stick))
                return files
            draft.write_bytes(model := beyondmimic.build(interface, clips))
            return model
    except UnsupportedError as reasons:
        raise UnsupportedError(
            f"--format {format_name} cannot carry this policy: {reasons}. "
            "--format onnx takes any policy, for a controller of your own."
        ) from None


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
    with warnings.catch_warnings(action="ignore"):  # The first replay has given them.
        return Replay(policy.config, with_clips(policy.task, clips, scratch)), blends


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
