"""`footfall eval`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_console.cli import Command, Parser
from footfall_env_core import registry
from footfall_env_core.errors import InputError, RunError
from footfall_rl.commands import run_options
from footfall_rl.commands.output import left_out

if TYPE_CHECKING:
    from footfall_rl.runs.folder import RunFolder
    from footfall_rl.spec import RunSpec

_SUMMARY = "score a run's policy, on one engine or all, or compare several runs"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall eval", _SUMMARY)
    run_options.add_run(parser)
    add = parser.add_argument
    add("others", nargs="*", type=Path, metavar="run", help="runs to compare it to")
    add(
        "--backend",
        help="an engine, or `all` (default: the one that trained, or mujoco for lockstep)",
    )
    add(
        "--robust",
        action="store_true",
        help="also score it under delay, low friction, payload, weak motors, noise and pushes, "
        "on mujoco by default. It exits with 1 unless the policy is fit for hardware",
    )
    run_options.add_command(parser, "that every robot holds (default: drawn for each)")
    add("--json", action="store_true", help="print a list, one object per run and engine")
    arguments = parser.parse_intermixed_args(argv)
    paths = [arguments.run, *arguments.others]
    # Every run is read first, so that a mistake in the last does not wait for the others' scores.
    runs = [run_options.read_run(argparse.Namespace(**vars(arguments) | {"run": p})) for p in paths]
    if len({folder.path.resolve() for folder, _ in runs}) < len(runs):
        raise InputError("a run is named twice, which would count it as two seeds.")

    from footfall_rl.commands.score_tables import scores_table, side_by_side
    from footfall_rl.runs.checkpoints import find_step
    from footfall_rl.runs.loading import check_command

    if arguments.command:
        for _, config in runs:
            check_command(arguments.command, config.env.for_evaluation(), config.task)
    if arguments.checkpoint is not None:
        for folder, _ in runs:
            find_step(folder.checkpoints, arguments.checkpoint)
    folders = {str(path): folder for path, (folder, _) in zip(paths, runs, strict=True)}
    results = [
        {"run": name, **result} if arguments.others else result
        for name, (folder, config) in zip(folders, runs, strict=True)
        for result in _score(folder, config, arguments)
    ]
    if arguments.json:
        print(json.dumps(results))
    elif arguments.others:
        experiments = {name: folder.experiment() for name, folder in folders.items()}
        print(side_by_side(results, [experiments[result["run"]] for result in results]))
    else:
        print(scores_table(results))
    if any("error" in result for result in results):
        return 1
    return int(arguments.robust and not all(r["robust"]["fit_for_hardware"] for r in results))


def _score(
    folder: "RunFolder", config: "RunSpec", arguments: argparse.Namespace
) -> list[dict[str, Any]]:
    from footfall_rl.runs.loading import choose_scoring_backend, score_run

    chosen = arguments.backend
    if chosen != "all":
        chosen = choose_scoring_backend(config, chosen, robust=arguments.robust)
    backends = registry.installed_backends() if chosen == "all" else [chosen]
    results = []
    with run_options.opened(folder, config, chosen, arguments.checkpoint) as policy:
        for backend in backends:
            try:
                options = {"robust": arguments.robust, "command": arguments.command}
                results.append(score_run(policy, backend, **options))
            except (InputError, RunError) as error:
                if len(backends) == 1:
                    raise
                if not left_out(backend, error):
                    results.append({"backend": backend, "error": str(error)})
    return results


command = Command(_SUMMARY, _run)
