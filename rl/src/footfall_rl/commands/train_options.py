"""The flags that say what to train, for `train` and `sweep`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from footfall_console.cli import Parser
from footfall_rl.commands import clip_options
from footfall_rl.commands.run_options import TRUST_HELP

TASK_HELP = "a name from `footfall list`, file.py:name or module:name"

_FLAGS = {
    "algo": "a name from `footfall list`, file.py:name or module:name (default: the task's own)",
    "backend": "the physics engine (default auto: lockstep if it supports the scene, else mujoco)",
    "num-envs": "parallel envs, on each rank",
    "steps": "env steps over the whole run",
    "minutes": "wall time of this invocation",
    "schedule-steps": "where schedules end (default: the first launch's steps)",
    "steps-per-clip-s": "raise --steps to this many for each second of the clips",
    "seed": "default 0",
    "mode": "sync, or async with the collector in its own process",
    "device": "the learner's: auto (default), cpu, cuda or cuda:N",
    "preset": "cpu, workstation (the default with a GPU), or gpu for the large published budgets",
    "robot": "your own robot's description",
    "init": "start a new run from this run's weights",
    "teacher": "the run that --algo distill learns from",
}
_METAVARS = {"robot": "FILE.toml", "init": "RUN", "teacher": "RUN"}
_CLIPS = {
    "motion": "clips to track, or folders of them",
    "held-out": "clips to keep out of training, and to score",
    "style": "clips whose gait a walking task should take",
}
_PATHS = {"robot": "env.robot", "motion": "env.motion.files", "held-out": "env.motion.held_out"}


def add_flags(parser: Parser, *, sweeps: bool = False) -> None:
    """If the command `sweeps`, a flag that usually takes one value takes several."""
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"} if sweeps else {}
    for flag, text in _FLAGS.items():
        add(
            f"--{flag}",
            help=text,
            metavar=_METAVARS.get(flag, flag.split("-")[-1].upper()),
            **several,
        )
    for flag, text in _CLIPS.items():
        add(f"--{flag}", nargs="+", metavar="PATH", help=text)
    clip_options.add_flags(parser)
    add("--config", type=Path, metavar="FILE.toml", help="settings from a file")
    add(
        "--allow-mismatch",
        action="store_const",
        const=True,
        help="let --init go ahead where actions or observations mean something else here",
    )
    add("--trust", action="store_true", help=TRUST_HELP)


def sweepable(arguments: Namespace) -> dict[str, Any]:
    """The flags that were given and that a sweep can vary, by their settings' dotted paths."""
    return _given(arguments, *_FLAGS)


def fixed(arguments: Namespace) -> dict[str, Any]:
    """The other flags that were given, likewise."""
    reading = {f"env.motion.{name}": value for name, value in clip_options.given(arguments).items()}
    return _given(arguments, *_CLIPS, "allow-mismatch") | reading


def _given(arguments: Namespace, *flags: str) -> dict[str, Any]:
    names = {_PATHS.get(flag, flag.replace("-", "_")): flag.replace("-", "_") for flag in flags}
    values = {path: getattr(arguments, name) for path, name in names.items()}
    return {path: value for path, value in values.items() if value is not None}
