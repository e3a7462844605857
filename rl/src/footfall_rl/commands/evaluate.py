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
    run_options.add_run(parser, takes_all=True)
    add = parser.add_argument
    add(
        "others",
        nargs="*",
        type=Path,
        metavar="run",
        help="runs to compare it to. A sweep stands for its runs",
    )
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
    add(
        "--json",
        action="store_true",
        help="print a list, one object per run, checkpoint and engine",
    )
    arguments = parser.parse_intermixed_args(argv)

    from footfall_rl.studies.groups import expand

    named = [arguments.run, *arguments.others]
    paths = expand(named) if arguments.run else [None]
    # Every run is read first, so that a mistake in the last does not wait for the others' scores.
    runs = [run_options.read_run(argparse.Namespace(**vars(arguments) | {"run": p})) for p in paths]

    from footfall_rl.commands.score_tables import scores_table
    from footfall_rl.runs.loading import check_command

    if arguments.command:
        for _, config in runs:
            check_command(arguments.command, config.env.for_evaluation(), config.task)
    steps = [_chosen_steps(folder, arguments.checkpoint) for folder, _ in runs]
    compares = len(runs) > 1
    results = [
        {"run": str(path), **result} if compares else result
        for path, (folder, config), chosen in zip(paths, runs, steps, strict=True)
        for step in chosen
        for result in _score(folder, config, step, arguments)
    ]
    if arguments.json:
        print(json.dumps(results))
    elif compares:
        print(_comparison(named, results, arguments))
    else:
        print(scores_table(results))
    if any("error" in result for result in results):
        return 1
    return int(arguments.robust and not all(r["robust"]["fit_for_hardware"] for r in results))


def _comparison(
    named: Sequence[Path], results: Sequence[dict[str, Any]], arguments: argparse.Namespace
) -> str:
    from footfall_rl.commands.score_tables import by_group, side_by_side
    from footfall_rl.studies.groups import group_runs
    from footfall_rl.studies.manifest import is_sweep

    by_run = {str(run): group for group in group_runs(named) for run in group.runs}
    groups = [by_run[result["run"]] for result in results]
    layout = by_group if any(map(is_sweep, named)) and not arguments.robust else side_by_side
    return layout(results, groups, by_checkpoint=arguments.checkpoint == "all")


def _chosen_steps(folder: "RunFolder", checkpoint: Any) -> Sequence[int | None]:
    from footfall_rl.runs.checkpoints import find_step, list_checkpoints, step_of

    if checkpoint == "all":  # If there is none, loading the newest explains it.
        return [*map(step_of, list_checkpoints(folder.checkpoints))] or [None]
    if (step := folder.step_of(checkpoint)) is not None:
        find_step(folder.checkpoints, step)
    return [step]


def _score(
    folder: "RunFolder", config: "RunSpec", step: int | None, arguments: argparse.Namespace
) -> list[dict[str, Any]]:
    from footfall_rl.runs.loading import choose_scoring_backend, score_run

    chosen = arguments.backend
    if chosen != "all":
        chosen = choose_scoring_backend(config, chosen, robust=arguments.robust)
    backends = registry.installed_backends() if chosen == "all" else [chosen]
    results = []
    with run_options.opened(folder, config, chosen, step) as policy:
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
