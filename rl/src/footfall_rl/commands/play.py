"""`footfall play`."""

import argparse
import math
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from footfall_console.cli import Command, Parser
from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_env_core.system.progress import phase
from footfall_rl.commands import run_options, showing

if TYPE_CHECKING:
    from footfall_rl.playback.player import Player

_SUMMARY = "watch a run's policy in a browser, or record it"
_FIRST_COMMAND = (0.6, 0.0, 0.0)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser("footfall play", _SUMMARY)
    run_options.add_run(parser)
    add = parser.add_argument
    add("--backend", default="mujoco", help="default: %(default)s")
    run_options.add_command(parser, "to start with (default: 0.6 0 0)")
    add("--seed", type=int, default=0, help="chooses the start, and the clip")
    add("--seconds", type=float, default=10.0, help="the video's length (default: 10)")
    showing.add_flags(parser)
    arguments = parser.parse_args(argv)
    if not 0 < arguments.seconds < math.inf:
        raise InputError(f"--seconds must be above 0, got {arguments.seconds}.")
    return arguments


def _run(argv: Sequence[str]) -> int:
    arguments = _parse(argv)
    folder, config = run_options.read_run(arguments)
    registry.require_backend(arguments.backend)
    from footfall_rl.runs.loading import check_command, warn_if_untrained

    if arguments.command:
        check_command(arguments.command, config.env, config.task)
    showing.prepare(arguments)

    with run_options.opened(folder, config, arguments.backend, arguments.checkpoint) as policy:
        from footfall_rl.playback.player import Player
        from footfall_rl.playback.visuals import drawn_spec

        with closing(Player(policy, policy.task, arguments.backend, arguments.seed)) as player:
            if (ranges := player.command_ranges) is not None:
                player.command[:] = arguments.command or ranges[:, 1].clip(max=_FIRST_COMMAND)
                effect = "A video obeys it, and the viewer's sliders stop at those limits."
                warn_if_untrained(player.command, ranges, effect)
            spec = drawn_spec(player.env.scene, config.env.robot, arguments.meshes)
            (_record if arguments.video else _serve)(player, spec, arguments)
    return 0


def _record(player: "Player", spec: Any, arguments: argparse.Namespace) -> None:
    from footfall_rl.playback.video import record

    with phase("Recording"):
        record(player, spec, arguments.video, arguments.seconds, showing.video_options(arguments))
    print(f"Wrote {printable(str(arguments.video))}. Falls: {player.falls}.")


def _serve(player: "Player", spec: Any, arguments: argparse.Namespace) -> None:
    from footfall_rl.playback.viewer import Viewer

    showing.serve(Viewer(player, spec.compile(), arguments.host, arguments.port), arguments.host)


command = Command(_SUMMARY, _run)
