"""`footfall train`."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_console.cli import INTERRUPTED, Command, Parser, split_dotted_flags
from footfall_console.plain_log import write_line
from footfall_rl.commands import clip_options
from footfall_rl.commands.run_options import TRUST_HELP

if TYPE_CHECKING:
    from footfall_rl.runs.folder import RunFolder

_SUMMARY = "train a policy, or resume a run"
_EPILOG = """\
Any other setting has a dotted flag, which --print-config lists:
  --env.rewards.gait.weight 2  --learner.actor-hidden 256,128  --runner.tick-timeout-s 60
Flags win over --config, which wins over the task's recipe and the preset."""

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
    "threads": "the most busy threads (default: every usable CPU)",
}


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall train", _SUMMARY, _EPILOG)
    parser.add_argument(
        "task", nargs="?", help="a name from `footfall list`, file.py:name or module:name"
    )
    for flag, text in _FLAGS.items():
        parser.add_argument(f"--{flag}", help=text, metavar=flag.split("-")[-1].upper())
    parser.add_argument("--robot", metavar="FILE.toml", help="your own robot's description")
    parser.add_argument(
        "--motion", nargs="+", metavar="PATH", help="clips to track, or folders of them"
    )
    parser.add_argument(
        "--held-out", nargs="+", metavar="PATH", help="clips to keep out of training, and to score"
    )
    parser.add_argument(
        "--style", nargs="+", metavar="PATH", help="clips whose gait a walking task should take"
    )
    clip_options.add_flags(parser)
    parser.add_argument("--run-dir", type=Path, help="a new or empty folder (default: in runs/)")
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="settings from a file")
    parser.add_argument("--resume", type=Path, metavar="RUN", help="continue this run")
    parser.add_argument("--init", metavar="RUN", help="start a new run from this run's weights")
    parser.add_argument("--teacher", metavar="RUN", help="the run that --algo distill learns from")
    parser.add_argument(
        "--allow-mismatch",
        action="store_const",
        const=True,
        help="let --init go ahead where actions or observations mean something else here",
    )
    parser.add_argument("--trust", action="store_true", help=TRUST_HELP)
    parser.add_argument(
        "--print-config",
        action="store_true",
        help="print every setting as it would run, with its origin, and exit",
    )
    parser.add_argument("--json", action="store_true", help="print only the summary, as JSON")
    plain, dotted = split_dotted_flags(argv)
    arguments = parser.parse_args(plain)

    from footfall_rl.machine import ranks
    from footfall_rl.resolve import Request, resolve
    from footfall_rl.runs.config_files import with_origins
    from footfall_rl.training.runner import run_training

    names = ("init", "teacher", "allow_mismatch", *(flag.replace("-", "_") for flag in _FLAGS))
    flags = {name: getattr(arguments, name) for name in names} | {
        "style": arguments.style,
        "env.robot": arguments.robot,
        "env.motion.files": arguments.motion,
        "env.motion.held_out": arguments.held_out,
        **{f"env.motion.{name}": value for name, value in clip_options.given(arguments).items()},
    }
    values = {name: value for name, value in flags.items() if value is not None} | dotted
    request = Request(arguments.task, values, arguments.config, arguments.resume, arguments.trust)
    if arguments.print_config:
        with resolve(request) as config:
            values = config.stored_values()
            report = {"settings": values, "origins": {name: config.origin(name) for name in values}}
            print(json.dumps(report) if arguments.json else with_origins(config).rstrip())
        return 0
    stream = sys.stderr if arguments.json else sys.stdout
    folder, summary = run_training(request, arguments.run_dir, stream)
    if ranks.is_leader():
        as_json = json.dumps({"run": str(folder.path), **summary})
        if arguments.json:
            print(as_json)
        else:  # The terminal may have hung up, and the run is saved all the same.
            write_line(sys.stdout, _closing_message(summary, folder))
    return INTERRUPTED if summary["status"] == "interrupted" else 0


def _closing_message(summary: Mapping[str, Any], folder: "RunFolder") -> str:
    from footfall_console.formatting import duration
    from footfall_console.text import printable
    from footfall_rl.commands.output import command_line
    from footfall_rl.commands.score_tables import scores_table

    lines = [
        f"\n{summary['status'].capitalize()} after {summary['env_steps']:,} env steps in "
        f"{duration(summary['wall_time_s'])}. Saved in {printable(str(folder.path))}\n"
    ]
    if summary["status"] == "interrupted":
        ranks = summary["diagnostics"]["ranks"]
        how = "" if ranks == "1" else f", under torchrun with {ranks} ranks,"
        resume = command_line("train", "--resume", folder.path)
        return "\n".join([*lines, f"Continue{how} with: {resume}"])
    if "evaluation" in summary:
        lines.append(scores_table([summary["evaluation"]]) + "\n")
    lines.append(f"Watch it: {command_line('play', folder.path, extra='play')}")
    everywhere = command_line("eval", folder.path, "--backend", "all")
    return "\n".join([*lines, f"Score it on every installed engine: {everywhere}"])


command = Command(_SUMMARY, _run)
