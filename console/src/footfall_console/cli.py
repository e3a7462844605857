"""The `footfall` command: finds subcommands through entry points and maps errors to statuses."""

import argparse
import difflib
import errno
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import NoReturn

from footfall_console.interrupts import ctrl_c_kept
from footfall_console.text import printable_lines

INTERRUPTED = 130
# The disk or the terminal refused. That is no bug, so it gets a message in place of a traceback.
_DEVICE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


class UsageError(Exception):
    exit_status = 2


@dataclass(frozen=True)
class Command:
    """A subcommand. Its module must import quickly, since `--help` loads every one."""

    summary: str
    run: Callable[[Sequence[str]], int]


class Parser(argparse.ArgumentParser):
    """Reports bad arguments in one message, with near matches for a mistyped flag."""

    def __init__(self, prog: str, description: str, epilog: str | None = None) -> None:
        super().__init__(prog, description=description, epilog=epilog, allow_abbrev=False)
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        # Before Python 3.14, argparse takes -1e-1 for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        hint = ""
        if message.startswith("unrecognized arguments: "):
            flag = message.split()[2].partition("=")[0]
            hint = _near_match(flag, list(self._option_string_actions))
        raise UsageError(f"{message}.{hint} See `{self.prog} --help`.")


def split_dotted_flags(argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The other arguments, and settings such as `--env.physics.dt 0.01` by their paths."""
    plain, dotted, words = [], {}, iter(argv)
    for word in words:
        flag, equals, value = word.partition("=")
        if not (flag.startswith("--") and "." in flag):
            plain.append(word)
            continue
        if not equals and (value := next(words, "--")).startswith("--"):
            raise UsageError(f"{flag} needs a value.")
        dotted[flag[2:].replace("-", "_")] = value
    return plain, dotted


def split_dotted_lists(argv: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """`split_dotted_flags`, where a setting takes every word up to the next flag."""
    plain: list[str] = []
    dotted: dict[str, list[str]] = {}
    taker = plain
    for word in argv:
        flag, equals, value = word.partition("=")
        if flag.startswith("--") and "." in flag:
            taker = dotted.setdefault(flag[2:].replace("-", "_"), [])
            taker += [value] if equals else []
            continue
        taker = plain if word.startswith("--") or word == "-h" else taker
        taker.append(word)
    if empty := [name for name, values in dotted.items() if not values]:
        raise UsageError(f"--{empty[0].replace('_', '-')} needs a value.")
    return plain, dotted


def dispatch(prog: str, group: str, argv: Sequence[str]) -> int:
    """Run the command of the entry-point `group` that `argv` names."""
    commands = {entry.name: entry for entry in entry_points(group=group)}
    names = sorted(commands)
    if not argv or argv[0] in ("-h", "--help"):
        print(f"usage: {prog} COMMAND [--help] ...\n\ncommands:")
        for name in names:
            print(f"  {name:<10}{commands[name].load().summary}")
        return 0
    if argv[0] not in commands:
        hint = _near_match(argv[0], names)
        raise UsageError(f"unknown command {argv[0]!r}.{hint} Choose from: {', '.join(names)}.")
    command: Command = commands[argv[0]].load()
    return command.run(argv[1:])


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    try:
        # Python sets a closed stream to None.
        if sys.stderr is None:
            sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
        if sys.stdout is None:
            raise UsageError(f"standard output is closed. To discard it, send it to {os.devnull}.")
        status = _run(argv)
        sys.stdout.flush()  # At exit, a failure could no longer be explained.
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has all that it wants, as `head` does.
        return 1
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _DEVICE_ERRORS:
            _print_error(f"{error.filename or 'cannot write the output'}: {error.strerror}.")
            return 1
        # An error that carries an exit status was written for users. Any other is a bug.
        exit_status: int | None = getattr(error, "exit_status", None)
        if exit_status is None:
            raise
        _print_error(str(error))
        return exit_status
    finally:
        _drop_unwritable_output()


def _run(argv: Sequence[str]) -> int:
    if list(argv) == ["--version"]:
        print(f"footfall-console {version('footfall-console')}")
        return 0
    with ctrl_c_kept(), _plain_warnings():
        return dispatch("footfall", "footfall.commands", argv)


def _print_error(text: str) -> None:
    with suppress(OSError):
        print(f"footfall: error: {printable_lines(text)}", file=sys.stderr)


def _drop_unwritable_output() -> None:
    """Send a stream that cannot be flushed to the null device, or it would fail again at exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Print each warning once, as a sentence without Python's file and line."""
    said: set[str] = set()

    def warn(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            with suppress(OSError):
                print(f"warning: {printable_lines(str(message))}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = warn
        yield


def _near_match(typed: str, names: Sequence[str]) -> str:
    matches = difflib.get_close_matches(typed, names, n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""
