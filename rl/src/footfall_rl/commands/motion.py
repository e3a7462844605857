"""`footfall motion`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from footfall_console.cli import Command, Parser
from footfall_console.text import printable
from footfall_env_core import limits, settings
from footfall_env_core.errors import InputError, listed
from footfall_env_core.robots import load_robot
from footfall_env_core.system.outputs import require_replaceable, write_output
from footfall_rl.commands import clip_options, showing

if TYPE_CHECKING:
    from footfall_env_core.clips.clip import Clip, Retargeting
    from footfall_env_core.clips.poser import Poser
    from footfall_env_core.scene import Scene

_SUMMARY = "inspect a motion file, convert it, or watch it"
_OUTPUT_FPS, _VIDEO_FPS = 50.0, 25.0
_FACTS = ("format", "fps", "frames", "duration_s", "warnings", "changes")  # for --json


def _parse(argv: Sequence[str]) -> Namespace:
    parser = Parser("footfall motion", _SUMMARY)
    add = parser.add_argument
    add("action", choices=["inspect", "convert", "preview"])
    add("file", help="a BVH, CSV, npz or pickle, FILE.pkl:CLIP, or `squat` or `stepping`")
    add("output", nargs="?", type=Path, help="for convert: a new .npz file")
    add("--robot", default="g1", help="a built-in name or a description (default: %(default)s)")
    add("--repair", action="store_true", help="despike, smooth and ground it, frame by frame")
    add("--from-standing", action="store_true", help="blend from standing into it, and back out")
    add("--as-recorded", action="store_true", help="take the recording out of a repaired file")
    add("--output-fps", type=float, default=_OUTPUT_FPS, help="for convert (default 50)")
    add("--json", action="store_true", help="print one JSON object")
    clip_options.add_flags(parser)
    showing.add_flags(parser)
    arguments = parser.parse_intermixed_args(argv)
    output: Path | None = arguments.output
    if (output is None) == (arguments.action == "convert"):
        parser.error("inspect and preview take FILE, and convert takes FILE OUT.npz")
    for name in showing.FLAGS:
        if arguments.action != "preview" and getattr(arguments, name) != parser.get_default(name):
            parser.error(f"--{name} is for preview")
    if output is not None:
        if output.resolve() == Path(arguments.file).resolve():
            raise InputError(f"{output} is the clip that is read. Name another file.")
        require_replaceable(output)
    limits.OUTPUT_FPS.check("--output-fps", arguments.output_fps)
    if Path(arguments.file).is_dir():
        raise InputError(f"{arguments.file} is a folder. Name one file.")
    return arguments


def _run(argv: Sequence[str]) -> int:
    arguments = _parse(argv)
    if arguments.action == "preview":
        showing.prepare(arguments)
    loaded, poser = _load(arguments)

    from footfall_env_core.clips.clip import describe_reference
    from footfall_env_core.clips.from_standing import blend_with_standing
    from footfall_env_core.clips.loading import prepare_clips, refuse_doubts

    if arguments.action == "convert":
        refuse_doubts([loaded])
    # An inspected repair is the one that convert would write.
    is_resampled = arguments.action != "inspect" or arguments.repair
    rate = arguments.output_fps if is_resampled else loaded.fps
    (clip,) = prepare_clips([loaded], poser, rate, arguments.repair)
    if arguments.from_standing:
        clip = blend_with_standing(clip, poser)
    if arguments.output is not None:
        write_output(arguments.output, clip.to_npz())
    if arguments.json:
        facts = {name: getattr(clip, name) for name in _FACTS}
        if source := clip.retargeting:
            facts |= {"skeleton": source.found, "fit": source.errors._asdict()}
        print(json.dumps(facts | {"reference": describe_reference([clip])}))
    else:
        _print_report(clip, arguments, was_repaired=bool(loaded.changes))
    if arguments.action == "preview":
        # The recording would not keep time with a blended clip.
        has_ghost = clip.changes and not loaded.changes and not arguments.from_standing
        ghost = loaded.resampled(rate) if has_ghost else None
        if clip.frames != loaded.resampled(rate).frames:  # Nor would the person.
            clip = replace(clip, retargeting=None)
        _preview(clip, ghost, poser.scene, arguments)
    return 0


def _load(arguments: Namespace) -> tuple["Clip", "Poser"]:
    from footfall_env_core.clips.loading import load_clips
    from footfall_env_core.clips.poser import Poser
    from footfall_env_core.motion.clip_options import ClipOptions
    from footfall_env_core.physics import Physics
    from footfall_env_core.scene import build_scene

    settings.override(options := ClipOptions(), clip_options.given(arguments))
    poser = Poser(build_scene(load_robot(arguments.robot), Physics()))
    clips = load_clips([arguments.file], poser, options, arguments.as_recorded)
    if len(clips) > 1:
        names = [clip.name for clip in clips]
        raise InputError(
            f"{arguments.file} holds {len(clips)} clips: {listed(names, 20)}. "
            f"Name one, as in {arguments.file}:{names[0]}"
        )
    return clips[0], poser


def _print_report(clip: "Clip", arguments: Namespace, *, was_repaired: bool) -> None:
    output = arguments.output
    subject = f"{arguments.file} ({clip.format})" if output is None else f"Wrote {output}"
    length = f"{clip.frames:,} frames at {clip.fps:g} fps, {clip.duration_s:.2f} s"
    print(printable(f"{subject}: {length}"))
    if clip.retargeting:
        _print_retargeting(clip.retargeting)
    if clip.changes:
        print("Repaired before, and not again:" if was_repaired else "Repaired:")
        print("\n".join(f"  {printable(change)}" for change in clip.changes))
    elif arguments.repair:
        print("It needs no repair.")
    for warning in clip.warnings:
        print(f"warning: {printable(warning)}")


def _print_retargeting(source: "Retargeting") -> None:
    print("Found:")
    for name, value in source.found.items():
        print(f"  {name.replace('_', ' '):10} {printable(value)}")
    fit = source.errors
    print(
        "Fitted:\n"
        f"  bones point {fit.bone_angle_deg:.1f}° from the person's on average, and at worst "
        f"{fit.worst_bone_angle_deg:.0f}° ({fit.worst_bone}, at {fit.worst_time_s:.2f} s)\n"
        f"  hips and ankles are {100 * fit.position_m:.1f} cm from the scaled person's\n"
        f"  standing feet slide at {100 * fit.slide_m_s:.1f} cm/s on average, "
        f"and sink by up to {1000 * fit.sink_m:.1f} mm\n"
        f"  the robot's shapes overlap by up to {1000 * fit.overlap_m:.1f} mm"
    )


def _preview(clip: "Clip", ghost: "Clip | None", scene: "Scene", arguments: Namespace) -> None:
    from footfall_rl.playback.visuals import drawn_spec

    spec = drawn_spec(scene, arguments.robot, arguments.meshes)
    if arguments.video:
        from footfall_rl.playback.figure import figure_beside
        from footfall_rl.playback.video import write_video

        every = max(1, round(clip.fps / _VIDEO_FPS))
        frames = range(0, clip.frames, every)
        poses = ((clip.qpos[at], None if ghost is None else ghost.qpos[at]) for at in frames)
        options = showing.video_options(arguments)
        figure = figure_beside(clip, scene, options.angles[0])
        figure = None if figure is None else figure[::every]
        write_video(poses, scene, spec, arguments.video, clip.fps / every, options, figure)
        if not arguments.json:
            print(f"Wrote {printable(str(arguments.video))}.")
    else:
        from footfall_rl.playback.clip_viewer import ClipViewer

        viewer = ClipViewer(clip, ghost, scene, spec.compile(), arguments.host, arguments.port)
        showing.serve(viewer, arguments.host)


command = Command(_SUMMARY, _run)
