"""`footfall install`."""

import sys
from collections.abc import Sequence

from footfall_console.cli import Command, Parser, UsageError
from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_rl.commands.output import command_line

_SUMMARY = "install an engine that needs a Python environment of its own: physx"
_ACCEPT = "--accept-licence"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall install", _SUMMARY)
    parser.add_argument("backend")
    parser.add_argument(
        _ACCEPT, "--accept-license", action="store_true", help="agree without being asked"
    )
    parser.add_argument("--force", action="store_true", help="replace one that is there already")
    arguments = parser.parse_args(argv)
    name, capabilities = arguments.backend, registry.backend_capabilities(arguments.backend)
    environment, is_missing = capabilities.environment, bool(registry.missing_packages(name))
    if environment is None:
        how = (
            f"Install it with `{registry.install_command(name)}`." if is_missing else "It is there."
        )
        raise InputError(f"{capabilities.engine} runs in Footfall's own environment. {how}")
    folder = printable(str(environment.folder))
    if not is_missing and not arguments.force:
        capabilities.devices()  # which starts it, and says how to repair one that is broken
        print(f"{capabilities.engine} is installed already, in {folder}. --force replaces it.")
        return 0
    print(f"{environment.notice}\nIt goes into {folder}.", flush=True)
    if not (arguments.accept_licence or _agrees()):
        print("Nothing was installed.")
        return 1
    environment.create()
    devices = ", ".join(capabilities.devices())
    print(f"{capabilities.engine} is installed, and can use: {devices}.")
    print(f"Try it: {command_line('eval', '--backend', name)}")
    return 0


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"there is no terminal to ask in. To agree, add {_ACCEPT}.")
    print("Do you agree? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


command = Command(_SUMMARY, _run)
