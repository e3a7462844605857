"""`footfall list`."""

import inspect
import json
from collections.abc import Sequence

from footfall_console.cli import Command, Parser
from footfall_console.formatting import table
from footfall_env_core import registry

_SUMMARY = "list tasks, algorithms and engines"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall list", _SUMMARY)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args(argv)

    from footfall_rl.algorithms import algorithm_names, find_algorithm

    tasks, installed = registry.names(registry.TASKS), registry.installed_backends()
    backends = {name: name in installed for name in registry.names(registry.BACKENDS)}
    if arguments.json:
        print(json.dumps({"tasks": tasks, "algorithms": algorithm_names(), "backends": backends}))
        return 0
    sections = {
        "task": [(name, _describe_task(name)) for name in tasks],
        "algorithm": [(name, find_algorithm(name).summary) for name in algorithm_names()],
        "backend": [
            (name, "installed" if is_installed else "not installed: see `footfall doctor`")
            for name, is_installed in backends.items()
        ],
    }
    print("\n\n".join(table([kind, ""], rows) for kind, rows in sections.items()))
    return 0


def _describe_task(name: str) -> str:
    build = registry.find(registry.TASKS, "task", name).load()
    return (inspect.getdoc(build) or "").partition("\n")[0]


command = Command(_SUMMARY, _run)
