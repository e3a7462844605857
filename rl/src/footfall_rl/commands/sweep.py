"""`footfall sweep`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from footfall_console.cli import INTERRUPTED, Command, Parser, split_dotted_lists
from footfall_console.plain_log import write_line
from footfall_console.text import printable
from footfall_rl.commands import train_options
from footfall_rl.commands.output import command_line

if TYPE_CHECKING:
    from footfall_rl.studies.sweep import Outcome

_SUMMARY = "train every combination of several settings and seeds"
_EPILOG = """\
It takes train's flags, dotted ones too, and sweeps over each that has several values:
  footfall sweep go2-walk --seed 0 1 2 --env.rewards.gait.weight 1 2 4 --output study
Name the tasks first. Every run gets all the clips of --motion, --held-out and --style."""


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall sweep", _SUMMARY, _EPILOG)
    add = parser.add_argument
    add("task", nargs="*", help=train_options.TASK_HELP)
    add(
        "--output",
        type=Path,
        metavar="FOLDER",
        help="a new folder, or a sweep to add to (default: in runs/)",
    )
    add("--resume", type=Path, metavar="FOLDER", help="train what is left of this sweep")
    add("--jobs", type=int, help="runs at a time (default: one a thread, or one with a GPU)")
    add("--threads", type=int, help="the most busy threads in all (default: every usable CPU)")
    add("--json", action="store_true", help="print only the results, as one object for each run")
    train_options.add_flags(parser, sweeps=True)
    plain, dotted = split_dotted_lists(argv)
    arguments = parser.parse_args(plain)

    from footfall_rl.resolve import Request
    from footfall_rl.studies.sweep import read_results, run_sweep

    tasks = {"task": arguments.task} if arguments.task else {}
    grid = tasks | train_options.sweepable(arguments) | dotted
    base = Request(
        None, train_options.fixed(arguments), arguments.config, arguments.resume, arguments.trust
    )
    stream = sys.stderr if arguments.json else sys.stdout
    outcome = run_sweep(base, grid, arguments.output, stream, arguments.jobs, arguments.threads)
    if arguments.json:
        print(json.dumps(read_results(outcome.folder, outcome.failures)))
    else:  # The terminal may have hung up, and the runs are saved all the same.
        write_line(sys.stdout, _closing_message(outcome))
    return INTERRUPTED if outcome.was_stopped else int(bool(outcome.failures))


def _closing_message(outcome: "Outcome") -> str:
    from footfall_rl.studies.sweep import sweep_table
    from footfall_rl.studies.worker import log_file

    folder, failures, was_stopped = outcome
    lines = ["", sweep_table(folder), ""]
    for name, cause in failures.items():
        lines.append(printable(f"{name} failed: {cause} See {log_file(folder / name)}"))
    if was_stopped or failures:
        purpose = "Continue with" if was_stopped else "Try again with"
        lines.append(f"{purpose}: {command_line('sweep', '--resume', folder)}")
    if not was_stopped:
        lines.append(
            f"Draw its curves: {command_line('plot', folder, '--output', folder / 'curves.svg')}"
        )
    return "\n".join(lines)


command = Command(_SUMMARY, _run)
