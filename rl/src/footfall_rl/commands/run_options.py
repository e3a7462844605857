"""What the commands that take a trained run have in common."""

import argparse
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from footfall_console.cli import Parser
from footfall_env_core.system.threads import thread_budget
from footfall_rl.commands import clip_options
from footfall_rl.reporting.display import logged_to_stderr
from footfall_rl.runs.included import INCLUDED, find_run, included_names

if TYPE_CHECKING:
    from footfall_rl.runs.folder import Checkpoint, RunFolder
    from footfall_rl.runs.policy import TrainedPolicy
    from footfall_rl.spec import RunSpec

_DEFAULT = "go2-walk"
TRUST_HELP = "run the code in a run that your Footfall did not store. It is needed once"


def add_run(parser: Parser, *, with_terrain: bool = True, takes_all: bool = False) -> None:
    add, included = parser.add_argument, ", ".join(included_names())
    sources = f"a run folder, or an included policy: {included} (default: {_DEFAULT})"
    add("run", nargs="?", type=Path, help=sources)
    add(
        "--threads",
        type=int,
        help="the most busy threads (default: as the run trained). play needs only one",
    )
    names = ("best", "all") if takes_all else ("best",)
    add(
        "--checkpoint",
        type=functools.partial(_checkpoint, names),
        metavar="|".join(("STEP", *names)),
        help="the checkpoint that was saved at this many env steps, or that scored best during "
        f"training{', or all that are kept' * takes_all} (default: the newest)",
    )
    add("--trust", action="store_true", help=TRUST_HELP)
    if with_terrain:
        add(
            "--terrain",
            choices=("flat", "rough", "stairs"),
            help="a plane, the fixed course of slopes and steps, or a flight of ten stairs "
            "(default: as the task has it)",
        )
        riser_help = "the height of those stairs (default: the task's own, or 0.17)"
        add("--riser", type=float, metavar="M", help=riser_help)
        add("--tread", type=float, metavar="M", help="their depth (the task's own, or 0.28)")
    add("--motion", nargs="+", metavar="PATH", help="clips, or folders, in place of the run's own")
    clip_options.add_flags(parser)


def _checkpoint(names: tuple[str, ...], text: str) -> int | str:
    if text in names:
        return text
    try:
        return int(text)
    except ValueError:
        message = f"give a number of env steps, or {' or '.join(names)}, and not {text!r}"
        raise argparse.ArgumentTypeError(message) from None


def add_command(parser: Parser, purpose: str) -> None:
    parser.add_argument(
        "--command",
        type=float,
        nargs=3,
        metavar=("FORWARD", "SIDEWAYS", "TURN"),
        help=f"the command, in m/s and rad/s, {purpose}",
    )


def read_run(arguments: argparse.Namespace) -> tuple["RunFolder", "RunSpec"]:
    """Open the run that the arguments name, without torch, so that a mistake shows at once."""
    from footfall_rl.runs.folder import RunFolder
    from footfall_rl.runs.loading import on_clips, on_terrain
    from footfall_rl.spec import Layer

    folder = RunFolder(find_run(arguments.run) if arguments.run else INCLUDED / _DEFAULT)
    if getattr(arguments, "trust", False):
        folder.trust()
    config = folder.load_config()
    if arguments.threads is not None:
        config = config.changed(Layer("a flag", {"threads": thread_budget(arguments.threads)}))
    config = on_clips(config, arguments.motion, clip_options.given(arguments))
    ground = (getattr(arguments, name, None) for name in ("terrain", "riser", "tread"))
    return folder, on_terrain(config, *ground)


@contextmanager
def opened(
    folder: "RunFolder", config: "RunSpec", backend: str, checkpoint: "Checkpoint"
) -> Iterator["TrainedPolicy"]:
    """The run's policy, with progress and warnings on standard error."""
    from footfall_rl.runs.loading import open_policy

    with logged_to_stderr(config.task, config.algo, backend) as display:
        if folder.path.parent == INCLUDED:
            display.note(f"This is the {config.task} policy that comes with Footfall.")
        with open_policy(folder, config, checkpoint) as policy:
            yield policy
