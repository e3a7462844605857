"""What `play` and `motion preview` have in common: a browser viewer, or a video."""

import socket
from argparse import BooleanOptionalAction, Namespace
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_console.cli import Parser
from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_env_core.system.outputs import require_replaceable
from footfall_rl.playback.video_options import DEFAULT_SIZES, VIEWS, VideoOptions, parse_size

if TYPE_CHECKING:
    from footfall_rl.playback.stage import Stage

_VIDEO_FLAGS = ("size", "camera", "distance", "azimuth", "elevation", "shadows")
FLAGS = ("meshes", "host", "port", "video", *_VIDEO_FLAGS)


def add_flags(parser: Parser) -> None:
    add = parser.add_argument_group("showing it").add_argument
    add("--meshes", type=Path, help="a model with meshes, a Menagerie checkout or menagerie:NAME")
    add("--host", default="127.0.0.1", help="default: %(default)s, for this machine only")
    add("--port", type=int, default=8080, help="default: %(default)s, or the next that is free")
    add = parser.add_argument_group("recording it").add_argument
    add("--video", type=Path, metavar="FILE", help="an .mp4 or a .gif, with no display or browser")
    sizes = ", ".join(f"{w}x{h} for {suffix}" for suffix, (w, h) in DEFAULT_SIZES.items())
    add("--size", metavar="WIDTHxHEIGHT", help=f"in pixels (default: {sizes})")
    add("--camera", metavar="VIEW", help=f"{', '.join(VIEWS)} (default: {VideoOptions.camera})")
    add("--distance", type=float, metavar="M", help="from the robot (default: to fit it in)")
    add("--azimuth", type=float, metavar="DEG", help="0 is the robot's front, and 90 its left")
    add("--elevation", type=float, metavar="DEG", help="0 is level, and 90 straight above")
    add("--shadows", action=BooleanOptionalAction, help="on by default")


def video_options(arguments: Namespace) -> VideoOptions:
    suffix = arguments.video.suffix
    if suffix not in DEFAULT_SIZES:
        endings = " or ".join(DEFAULT_SIZES)
        raise InputError(f"{arguments.video} must be the name of a file that ends in {endings}.")
    given = _given(arguments)
    return VideoOptions(parse_size(given.pop("size", None), suffix), **given)


def prepare(arguments: Namespace) -> None:
    """Refuse flags that cannot work, and choose a GL. Call this before MuJoCo is imported."""
    if arguments.video:
        from footfall_rl.playback.gl import choose_gl

        video_options(arguments)
        require_replaceable(arguments.video)
        registry.require_extra("play", "recording", "imageio-ffmpeg")
        choose_gl()
    elif given := _given(arguments):
        raise InputError(f"--{next(iter(given))} is for a recording. Add --video FILE.")
    else:
        _check_address(arguments.host, arguments.port)
        registry.require_extra("play", "the viewer", "viser", "trimesh")


def serve(viewer: "Stage", host: str) -> None:
    with closing(viewer), suppress(KeyboardInterrupt):
        port = viewer.server.get_port()
        print(f"Open http://{printable(host)}:{port} in a browser. Ctrl-C stops.")
        print(f"Over SSH, forward the port first: ssh -L {port}:127.0.0.1:{port} HOST", flush=True)
        viewer.run()


def _given(arguments: Namespace) -> dict[str, Any]:
    return {name: value for name in _VIDEO_FLAGS if (value := getattr(arguments, name)) is not None}


def _check_address(host: str, port: int) -> None:
    """viser would try one port after another, and never say why none works."""
    if not 1 <= port <= 65535:
        raise InputError(f"--port must lie between 1 and 65535, got {port}.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, 0), family=family).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on --host {host}: {error}.") from None
