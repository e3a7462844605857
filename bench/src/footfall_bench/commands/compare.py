"""`footfall bench compare`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from footfall_bench.core.comparison import Change, compare
from footfall_bench.core.result_files import read_bundles
from footfall_console.cli import Command, Parser, UsageError
from footfall_console.formatting import MISSING, number, table
from footfall_console.text import printable

_SUMMARY = "the ratios between two result files, with their noise"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall bench compare", _SUMMARY)
    add = parser.add_argument
    add("before", type=Path, metavar="A")
    add("after", type=Path, metavar="B")
    add("--tolerance", type=float, default=0.05, help="a share that is no change (default: 0.05)")
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit with 1 if B is worse or lacks a case",
    )
    add("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args(argv)
    if not 0 <= arguments.tolerance < 1:
        raise UsageError(f"--tolerance is a share from 0 up to 1, got {arguments.tolerance}.")
    before, after = read_bundles(arguments.before), read_bundles(arguments.after)
    result = compare(before, after, arguments.tolerance)
    if arguments.json:
        print(json.dumps(asdict(result) | {"regressed": result.has_regressed}))
    else:
        headers = ("case", "figure", "A", "B", "B/A", "95% interval", "B is")
        print(table(headers, [_row(change) for change in result.changes]))
        for line in (*result.lost, *(f"warning: {text}" for text in result.warnings)):
            print(printable(line))
    return int(arguments.fail_on_regression and result.has_regressed)


def _row(change: Change) -> list[str]:
    ratio = MISSING if change.ratio is None else f"{change.ratio:.3f}"
    interval = "{:.3f} to {:.3f}".format(*change.interval) if change.interval else MISSING
    values = map(number, (change.before, change.after))
    return [change.case, change.figure, *values, ratio, interval, change.verdict]


command = Command(_SUMMARY, _run)
