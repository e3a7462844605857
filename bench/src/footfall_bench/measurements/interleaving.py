"""Lets the cases of a sweep take turns, so that a drifting machine affects them alike.

All of the cases are therefore in memory at once.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from footfall_bench.core.builders import Measured
from footfall_bench.core.bundles import Bundle, label_of
from footfall_bench.core.resources import ResourceMonitor
from footfall_console.text import printable
from footfall_env_core.errors import InputError, RunError


@dataclass(eq=False)
class Benchmark:
    """One case of a sweep, which `interleave` starts, repeats, finishes and closes."""

    measured: Measured
    monitor: ResourceMonitor = field(default_factory=ResourceMonitor, init=False)

    def start(self) -> None:
        """Do what must precede the first repeat."""

    def repeat(self, index: int) -> None:
        raise NotImplementedError

    def finish(self) -> Bundle:
        raise NotImplementedError

    def close(self) -> None:
        """Release everything. This may be called at any point, and more than once."""

    def announce(self, text: str) -> None:
        print(printable(f"{label_of(self.measured.case)}: {text}"), file=sys.stderr, flush=True)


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
                results[benchmark] = benchmark.measured.failure(error)

    with ExitStack() as stack:
        for benchmark in benchmarks:
            stack.callback(benchmark.close)
        for_each(benchmarks, lambda benchmark: benchmark.start())
        for index in range(repeats):
            order = benchmarks[::-1] if index % 2 else benchmarks
            for_each(order, lambda benchmark: benchmark.repeat(index))  # noqa: B023
        for_each(benchmarks, lambda benchmark: results.update({benchmark: benchmark.finish()}))
    return [results[benchmark] for benchmark in benchmarks]
