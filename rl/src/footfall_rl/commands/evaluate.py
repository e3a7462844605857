"""`footfall eval`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from footfall_console.cli import Command, Parser
from footfall_env_core import registry
from footfall_env_core.errors import InputError, RunError

_SUMMARY = "score a run's policy, on one engine or all"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall eval", _SUMMARY)
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument("--backend", help="an engine, or `all` (default: the one that trained)")
    parser.add_argument("--json", action="store_true", help="print a list, one object per engine")
    arguments = parser.parse_args(argv)

    from footfall_console.display import open_display
    from footfall_console.stats import RunTitle
    from footfall_rl import hardware
    from footfall_rl.commands.reporting import scores_table, shown_on
    from footfall_rl.config import build_config
    from footfall_rl.run_folder import RunFolder

    folder = RunFolder(arguments.run)
    values = folder.stored_settings()
    config = build_config(values, "cpu")
    chosen = arguments.backend or config.backend
    if chosen == "all":
        backends = registry.installed_backends()
    else:
        registry.require_backend(chosen)
        backends = [chosen]

    results: list[dict[str, Any]] = []
    title = RunTitle(config.task, config.algo, chosen)
    with open_display(title, sys.stderr, style="log") as display, shown_on(display):
        hardware.load_torch()
        import torch

        from footfall_rl.checkpoints import load_newest
        from footfall_rl.evaluation import evaluate

        torch.set_num_threads(1)
        _, checkpoint = load_newest(folder.checkpoints)
        for backend in backends:
            try:
                results.append(evaluate(config, backend, checkpoint))
            except (InputError, RunError) as error:
                if len(backends) == 1:
                    raise
                results.append({"backend": backend, "error": str(error)})
    print(json.dumps(results) if arguments.json else scores_table(results))
    return int(any("error" in result for result in results))


command = Command(_SUMMARY, _run)
