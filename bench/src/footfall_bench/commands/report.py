"""`footfall bench report`."""

from collections.abc import Sequence
from pathlib import Path

from footfall_bench.core.result_files import read_bundles
from footfall_console.cli import Command, Parser, UsageError
from footfall_console.text import printable
from footfall_env_core.system.outputs import require_replaceable, write_outputs

_SUMMARY = "one HTML page of tables and plots, from result files"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall bench report", _SUMMARY)
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE.json", help="results in the schema format")
    add("--output", type=Path, default=Path("report.html"), help="default: %(default)s")
    add("--plots", type=Path, metavar="DIR", help="also write each plot there, as SVG")
    arguments = parser.parse_args(argv)
    files = list(dict.fromkeys(arguments.files))
    if arguments.output.resolve() in [file.resolve() for file in files]:
        raise UsageError(f"--output would replace the results in {arguments.output}.")
    require_replaceable(arguments.output)
    stems = [file.stem for file in files]
    sources = {
        file.stem if stems.count(file.stem) == 1 else str(file): read_bundles(file)
        for file in files
    }

    from footfall_bench.core.report import build_report

    html, plots = build_report(sources)
    outputs = {arguments.output: html.encode()}
    for (source, plot), svg in plots.items() if arguments.plots else ():
        name = "".join(c if c.isalnum() or c == "_" else "-" for c in f"{source}-{plot}")
        outputs[arguments.plots / f"{name}.svg"] = svg.encode()
    write_outputs(outputs)
    print(f"Wrote {printable(str(arguments.output))}")
    return 0


command = Command(_SUMMARY, _run)
