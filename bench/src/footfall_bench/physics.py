"""`footfall bench physics`: each engine's stepping rate, beside `mujoco.rollout`."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from footfall_console.cli import Command, Parser
from footfall_console.formatting import MISSING, number, table

_SUMMARY = "time each engine's physics against mujoco.rollout"
_EPILOG = "Flags that take several values measure every combination."
_SETTINGS = ("robot", "backend", "api", "graph", "iterations", "substeps")
_FIGURES = (
    *("load_s", "allocate_s", "warm_up_s", "stepping_s"),
    *("steps_per_s", "rollout_ratio", "eager_ratio"),
)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(text)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser("footfall bench physics", _SUMMARY, _EPILOG)
    models = parser.add_mutually_exclusive_group()
    models.add_argument(
        "--robot", nargs="+", default=["g1", "go2", "go1"], help="default: all three"
    )
    models.add_argument(
        "--xml", help="any MJCF file, run from its initial state with zero controls"
    )
    add = parser.add_argument
    add("--backend", nargs="+", help="default: every installed engine")
    add("--num-envs", type=_count, default=8192, help="default: %(default)s")
    add("--steps", type=_count, default=20, help="physics steps of 5 ms (default: %(default)s)")
    add("--substeps", type=_count, nargs="+", help="steps in a call to the engine (default: 4)")
    add("--iterations", type=_count, nargs="+", default=[10], help="solver's cap (default: 10)")
    add(
        "--api",
        nargs="+",
        choices=("bare", "adapter"),
        default=["bare"],
        help="the engine's own step, or the adapter's step and read (default: bare)",
    )
    add("--graph", nargs="+", choices=("auto", "on", "off"), default=["auto"], help="for Warp")
    add("--airborne", action="store_true", help="start robots in the air, to leave contacts out")
    add("--device", default="auto", help="for the engines that have a choice (default: auto)")
    add("--threads", type=_count, help="default: every usable CPU")
    add("--repeats", type=_count, default=3, help="the median counts (default: %(default)s)")
    add("--json", action="store_true", help="print a list, one object per measurement")
    return parser.parse_args(argv)


def _run(argv: Sequence[str]) -> int:
    arguments = vars(_parse(argv))
    as_json = arguments.pop("json")

    from footfall_bench.physics_plan import Plan, measure_all

    plan = Plan(**arguments)
    rows = measure_all(plan, report=lambda text: print(text, file=sys.stderr))
    print(json.dumps(rows, indent=1) if as_json else _report(rows))
    return int(any("error" in row for row in rows))


def _report(rows: Sequence[Mapping[str, Any]]) -> str:
    first = rows[0]
    heading = (
        f"{first['num_envs']:,} envs, {first['steps']} steps of {first['dt']} s, "
        f"threads: {first['threads']}, CPU: {first['cpu']}"
    )
    figures = [key for key in _FIGURES if any(key in row for row in rows)]
    cells = [
        [str(row.get(key, MISSING)) for key in _SETTINGS] + [number(row.get(k)) for k in figures]
        for row in rows
    ]
    errors = [
        f"{row['robot']} on {row['backend']}: {row['error']}" for row in rows if "error" in row
    ]
    return "\n".join([heading, table([*_SETTINGS, *figures], cells), *errors])


command = Command(_SUMMARY, _run)
