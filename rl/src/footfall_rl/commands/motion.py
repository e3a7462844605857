"""`footfall motion`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from footfall_console.cli import Command, Parser
from footfall_console.text import printable
from footfall_env_core.errors import InputError
from footfall_env_core.system.files import atomic_write

if TYPE_CHECKING:
    from footfall_env_core.motion.clip import Clip

_SUMMARY = "inspect a G1 motion file, or convert it"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall motion", _SUMMARY)
    parser.add_argument("action", choices=["inspect", "convert"])
    parser.add_argument("file", help="a CSV, npz or pickle, or the built-in `squat` or `stepping`")
    parser.add_argument("output", nargs="?", type=Path, help="for convert: a new .npz file")
    parser.add_argument("--fps", type=float, help="the frame rate of a file that stores none")
    parser.add_argument("--ground", action="store_true", help="put the feet on the ground")
    parser.add_argument(
        "--repair", action="store_true", help="despike, smooth and ground it, frame by frame"
    )
    parser.add_argument(
        "--as-recorded", action="store_true", help="take the recording out of a repaired file"
    )
    parser.add_argument("--output-fps", type=float, default=50.0, help="for convert (default 50)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_intermixed_args(argv)
    output: Path | None = arguments.output
    if (output is None) != (arguments.action == "inspect"):
        parser.error("inspect takes FILE, and convert takes FILE OUT.npz")
    if output is not None and output.exists():
        raise InputError(f"{output} exists already. Name a new file, or delete that one.")
    if not 1 <= arguments.output_fps <= 10_000:
        raise InputError(
            f"--output-fps must lie between 1 and 10,000, and is {arguments.output_fps}."
        )

    clip, was_repaired = _load(arguments)
    if output is not None:
        try:
            with atomic_write(output) as file:
                file.write(clip.to_npz())
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}.") from None
    if arguments.json:
        from footfall_env_core.motion.clip import describe_reference

        facts = ("format", "fps", "frames", "duration_s", "warnings", "changes")
        described = {name: getattr(clip, name) for name in facts}
        print(json.dumps(described | {"reference": describe_reference([clip])}))
        return 0
    subject = f"{arguments.file} ({clip.format})" if output is None else f"Wrote {output}"
    print(
        printable(f"{subject}: {clip.frames:,} frames at {clip.fps:g} fps, {clip.duration_s:.2f} s")
    )
    if clip.changes:
        print("Repaired before, and not again:" if was_repaired else "Repaired:")
        print("\n".join(f"  {printable(change)}" for change in clip.changes))
    elif arguments.repair:
        print("It needs no repair.")
    for warning in clip.warnings:
        print(f"warning: {printable(warning)}")
    return 0


def _load(arguments: Namespace) -> tuple["Clip", bool]:
    """The clip to show or write, and whether its file was repaired already."""
    from footfall_env_core.motion.library import load_clips, prepare_clips
    from footfall_env_core.motion.poser import Poser
    from footfall_env_core.physics import Physics
    from footfall_env_core.robots import load_robot
    from footfall_env_core.scene import build_scene

    if Path(file := arguments.file).is_dir():
        raise InputError(f"{file} is a folder. Name one file.")
    poser = Poser(build_scene(load_robot("g1"), Physics()))
    (clip,) = load_clips((file,), poser, arguments.fps, arguments.ground, arguments.as_recorded)
    # An inspected repair is the one that convert would write.
    rate = arguments.output_fps if arguments.output or arguments.repair else clip.fps
    return prepare_clips([clip], poser, rate, arguments.repair)[0], bool(clip.changes)


command = Command(_SUMMARY, _run)
