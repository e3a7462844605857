"""`footfall bench runtime`."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from footfall_console.cli import Command, Parser, UsageError
from footfall_console.stats import RunTitle, Stage
from footfall_env_core.perf import PerfNode, build_tree

_SUMMARY = "env steps per second under random actions, against the engine's bare step"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall bench runtime", _SUMMARY)
    parser.add_argument("task", nargs="?", default="go2-walk")
    parser.add_argument("--backend", default="mujoco")
    parser.add_argument("--num-envs", type=int, default=1024)
    parser.add_argument("--threads", type=int, help="default: every usable CPU")
    parser.add_argument("--repeats", type=int, default=30, help="blocks of 10 steps (default 30)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args(argv)
    if arguments.repeats < 1:
        raise UsageError(f"--repeats must be at least 1, got {arguments.repeats}.")

    from footfall_bench.step_rate import measure_step_rate
    from footfall_console.display import open_display
    from footfall_env_core.progress import reporting_to

    title = RunTitle(arguments.task, "random actions", arguments.backend)
    with open_display(title, sys.stderr, style="log") as display, reporting_to(display.phase):
        result = measure_step_rate(
            arguments.task,
            arguments.backend,
            arguments.num_envs,
            arguments.threads,
            arguments.repeats,
        )
    print(json.dumps(result) if arguments.json else _describe(result))
    return 0


def _describe(result: Mapping[str, Any]) -> str:
    from footfall_console.formatting import table, timing_lines

    def as_stage(node: PerfNode) -> Stage:
        return Stage(node.name, node.ms, tuple(map(as_stage, node.children)))

    formats = {
        "env_steps_per_s": ",.0f",
        "bare_steps_per_s": ",.0f",
        "bare_physics_ratio": ".3f",
    }
    rows = [
        (
            name,
            f"{result[name]:{spec}}",
            " to ".join(f"{q:{spec}}" for q in result["quartiles"][name]),
        )
        for name, spec in formats.items()
    ]
    rows += [
        ("resets_per_step", f"{result['resets_per_step']:.1f}", ""),
        ("perf_overhead", f"{result['perf_overhead']:.2%}", ""),
        *((name, value, "") for name, value in result["diagnostics"].items()),
    ]
    (tree,) = build_tree(result["stages_ms"])
    return "\n".join([table(["", "median", "quartiles"], rows), "", *timing_lines(as_stage(tree))])


command = Command(_SUMMARY, _run)
