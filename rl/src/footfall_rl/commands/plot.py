"""`footfall plot`."""

from collections.abc import Sequence
from pathlib import Path

from footfall_console.cli import Command, Parser
from footfall_console.text import printable

_SUMMARY = "draw what runs or sweeps have logged, with a band over seeds"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall plot", _SUMMARY)
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="run", help="a run's folder, or a sweep's")
    add(
        "--output",
        type=Path,
        default=Path("curves.svg"),
        metavar="FILE",
        help="an SVG, PNG or PDF (default: curves.svg)",
    )
    add(
        "--value",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="a panel for each (default: the return, and two scores)",
    )
    add("--list", action="store_true", help="print the names of the logged values, and exit")
    add("--x", choices=("steps", "time"), default="steps", help="default: steps")
    add(
        "--band",
        choices=("sd", "range", "seeds"),
        default="sd",
        help="about the mean: a standard deviation (default), lowest to highest, or each seed",
    )
    add("--smooth", type=int, default=1, metavar="N", help="average this odd number of log entries")
    add(
        "--label",
        nargs="+",
        action="extend",
        default=[],
        metavar="TEXT",
        help="a name for each curve (default: what differs)",
    )
    add("--size", nargs=2, type=float, metavar=("WIDTH", "HEIGHT"), help="in inches")
    given = parser.parse_intermixed_args(argv)

    from footfall_rl.studies.plotting import logged_values, plot

    if given.list:
        print("\n".join(map(printable, logged_values(given.runs))))
        return 0
    options = {name: getattr(given, name) for name in ("x", "band", "smooth", "size")}
    path = plot(given.runs, given.output, values=given.value, labels=given.label, **options)
    print(printable(f"Wrote {path}"))
    return 0


command = Command(_SUMMARY, _run)
