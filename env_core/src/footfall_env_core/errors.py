"""Errors written for users. The command line prints them and exits with their status."""

import difflib
from collections.abc import Iterable

_MOST_CHOICES_LISTED = 16


class InputError(ValueError):
    """Something the user gave is wrong. The message names the cause and the fix."""

    exit_status = 2


class UnsupportedError(InputError):
    """A feature is refused by name, rather than dropped."""


class RunError(RuntimeError):
    """Work failed for a reason that the message explains."""

    exit_status = 1


class InventionWarning(UserWarning):
    """A model lacks a figure of these parts, so Footfall has made one up."""

    def __init__(self, message: str, figure: str, parts: Iterable[str]) -> None:
        super().__init__(message)
        self.figure, self.parts = figure, list(parts)


def first_line(error: BaseException) -> str:
    """A library's message, without the advice and traces that follow it."""
    return str(error).strip().partition("\n")[0]


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, each once, cut short if there are many."""
    unique = list(dict.fromkeys(names))
    rest = f" and {len(unique) - most} more" if len(unique) > most else ""
    return ", ".join(unique[:most]) + rest


def unknown_name(kind: str, name: str, choices: Iterable[str]) -> InputError:
    names = sorted(choices)
    message = f"unknown {kind} {name!r}."
    family = [choice for choice in names if choice.startswith(f"{name}-")]
    if near := family[:5] or difflib.get_close_matches(name, names, n=3):
        message += f" Did you mean {' or '.join(map(repr, near))}?"
    if 0 < len(names) <= _MOST_CHOICES_LISTED:
        message += f" Choose from: {', '.join(names)}."
    return InputError(message)
