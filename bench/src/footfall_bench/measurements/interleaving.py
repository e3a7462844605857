"""Lets the cases of a sweep take turns, so that a drifting machine affects them alike."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Protocol

from footfall_bench.core.builders import Measured
from footfall_bench.core.bundles import Bundle, FailureBundle, label_of
from footfall_console.text import printable
from footfall_env_core.errors import InputError, RunError


class Contender(Protocol):
    measured: Measured

    def start(self) -> None: ...

    def repeat(self, index: int) -> None: ...

    def finish(self) -> Bundle: ...

    def close(self) -> None:
        """Release everything. It may be called at any point, and more than once."""


def interleave(contenders: Sequence[Contender], repeats: int) -> list[Bundle]:
    """Every other round runs backwards. A case that fails is recorded, and the rest go on."""
    results: dict[Contender, Bundle] = {}

    def for_each(order: Sequence[Contender], action: Callable[[Contender], None]) -> None:
        for contender in order:
            try:
                if contender not in results:
                    action(contender)
            except (InputError, RunError) as error:
                contender.close()
                results[contender] = failure(contender.measured, error)

    with ExitStack() as stack:
        for contender in contenders:
            stack.callback(contender.close)
        for_each(contenders, lambda contender: contender.start())
        for index in range(repeats):
            order = contenders[::-1] if index % 2 else contenders
            for_each(order, lambda contender: contender.repeat(index))  # noqa: B023
        for_each(contenders, lambda contender: results.update({contender: contender.finish()}))
    return [results[contender] for contender in contenders]


def failure(measured: Measured, error: Exception) -> FailureBundle:
    return FailureBundle(
        case=measured.case,
        context=measured.context,
        error=str(error),
        bad_input=isinstance(error, InputError),
    )


def announce(measured: Measured, text: str) -> None:
    print(printable(f"{label_of(measured.case)}: {text}"), file=sys.stderr, flush=True)
