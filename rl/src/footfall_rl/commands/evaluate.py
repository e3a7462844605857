"""`footfall eval`."""

import json
from collections.abc import Sequence
from typing import Any

from footfall_console.cli import Command, Parser
from footfall_env_core import registry
from footfall_env_core.errors import InputError, RunError
from footfall_rl.commands import run_options

_SUMMARY = "score a run's policy, on one engine or all"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall eval", _SUMMARY)
    run_options.add_run(parser)
    parser.add_argument(
        "--backend",
        help="an engine, or `all` (default: the one that trained, or mujoco for lockstep)",
    )
    parser.add_argument("--json", action="store_true", help="print a list, one object per engine")
    arguments = parser.parse_args(argv)
    folder, config = run_options.read_run(arguments)

    from footfall_rl.runs.loading import choose_scoring_backend

    chosen = (
        "all" if arguments.backend == "all" else choose_scoring_backend(config, arguments.backend)
    )
    backends = registry.installed_backends() if chosen == "all" else [chosen]
    results: list[dict[str, Any]] = []
    with run_options.opened(folder, config, chosen) as policy:
        from footfall_rl.commands.output import left_out, scores_table
        from footfall_rl.runs.evaluation import score_policy

        for backend in backends:
            try:
                results.append(score_policy(config, backend, policy.actor))
            except (InputError, RunError) as error:
                if len(backends) == 1:
                    raise
                if not left_out(backend, error):
                    results.append({"backend": backend, "error": str(error)})
    print(json.dumps(results) if arguments.json else scores_table(results))
    return int(any("error" in result for result in results))


command = Command(_SUMMARY, _run)
