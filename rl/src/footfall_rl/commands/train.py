"""`footfall train`."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_console.cli import INTERRUPTED, Command, Parser, split_dotted_flags
from footfall_console.plain_log import write_line
from footfall_rl.commands import train_options

if TYPE_CHECKING:
    from footfall_rl.runs.folder import RunFolder

_SUMMARY = "train a policy, or resume a run"
_EPILOG = """\
Any other setting has a dotted flag, which --print-config lists:
  --env.rewards.gait.weight 2  --learner.actor-hidden 256,128  --runner.tick-timeout-s 60
Flags win over --config, which wins over the task's recipe and the preset."""


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall train", _SUMMARY, _EPILOG)
    parser.add_argument("task", nargs="?", help=train_options.TASK_HELP)
    train_options.add_flags(parser)
    parser.add_argument("--threads", help="the most busy threads (default: every usable CPU)")
    parser.add_argument("--run-dir", type=Path, help="a new or empty folder (default: in runs/)")
    parser.add_argument("--resume", type=Path, metavar="RUN", help="continue this run")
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

    threads = {} if arguments.threads is None else {"threads": arguments.threads}
    values = train_options.sweepable(arguments) | train_options.fixed(arguments) | threads | dotted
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
