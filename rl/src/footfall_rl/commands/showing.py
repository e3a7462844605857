"""What `play` and `motion preview` have in common: a browser viewer, or a video."""

import socket
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from footfall_console.cli import Parser
from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_rl.commands import run_options

if TYPE_CHECKING:
    from footfall_rl.deploy.playback.viewer import Stage

FLAGS = ("meshes", "host", "port", "video")


def add_flags(parser: Parser) -> None:
    add = parser.add_argument_group("showing it").add_argument
    add("--meshes", type=Path, help="a model with the robot's meshes, or a Menagerie checkout")
    add("--host", default="127.0.0.1", help="default: %(default)s, for this machine only")
    add("--port", type=int, default=8080, help="default: %(default)s, or the next that is free")
    add("--video", type=Path, metavar="FILE.mp4", help="record, with no display or browser")


def prepare(arguments: Namespace) -> None:
    """Check that it can be shown. Call this before MuJoCo is imported."""
    if arguments.video:
        from footfall_rl.deploy.playback.gl import choose_gl

        run_options.check_output(arguments.video, ".mp4")
        registry.require_extra("play", "recording", "imageio-ffmpeg")
        choose_gl()
    else:
        _check_address(arguments.host, arguments.port)
        registry.require_extra("play", "the viewer", "viser", "trimesh")


def serve(viewer: "Stage", host: str) -> None:
    with closing(viewer), suppress(KeyboardInterrupt):
        port = viewer.server.get_port()
        print(f"Open http://{printable(host)}:{port} in a browser. Ctrl-C stops.")
        print(f"Over SSH, forward the port first: ssh -L {port}:127.0.0.1:{port} HOST", flush=True)
        viewer.run()


def _check_address(host: str, port: int) -> None:
    """viser would try one port after another, and never say why none works."""
    if not 1 <= port <= 65535:
        raise InputError(f"--port must lie between 1 and 65535, got {port}.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, 0), family=family).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on --host {host}: {error}.") from None
