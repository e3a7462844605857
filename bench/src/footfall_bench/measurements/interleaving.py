"""Lets the cases of a sweep take turns, so that a drifting machine affects them alike."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Protocol

from footfall_bench.core.builders import Measured
from footfall_bench.core.bundles import Bundle, FailureBundle, label_of
from footfall_console.text import printable
from footfall_env_core.errors import InputError, RunError


class Benchmark(Protocol):
    measured: Measured

    def start(self) -> None: ...

    def repeat(self, index: int) -> None: ...

    def finish(self) -> Bundle: ...

    def close(self) -> None:
        """Release everything. It may be called at any point, and more than once."""


def interleave(benchmarks: Sequence[Benchmark], repeats: int) -> list[Bundle]:
    """Run the cases in rounds, every other one backwards. A failure ends only its own case."""
    results: dict[Benchmark, Bundle] = {}

    def for_each(order: Sequence[Benchmark], action: Callable[[Benchmark], None]) -> None:
        for benchmark in order:
            try:
                if benchmark not in results:
                    action(benchmark)
            except (InputError, RunError) as error:
                benchmark.close()
                results[benchmark] = failure(benchmark.measured, error)

    with ExitStack() as stack:
        for benchmark in benchmarks:
            stack.callback(benchmark.close)
        for_each(benchmarks, lambda benchmark: benchmark.start())
        for index in range(repeats):
            order = benchmarks[::-1] if index % 2 else benchmarks
            for_each(order, lambda benchmark: benchmark.repeat(index))  # noqa: B023
        for_each(benchmarks, lambda benchmark: results.update({benchmark: benchmark.finish()}))
    return [results[benchmark] for benchmark in benchmarks]


def failure(measured: Measured, error: Exception) -> FailureBundle:
    return FailureBundle(
        case=measured.case,
        context=measured.context,
        error=str(error),
        bad_input=isinstance(error, InputError),
    )


def announce(measured: Measured, text: str) -> None:
    print(printable(f"{label_of(measured.case)}: {text}"), file=sys.stderr, flush=True)
