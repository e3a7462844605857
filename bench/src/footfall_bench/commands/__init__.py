"""`footfall bench`, which hands over to a benchmark by name."""

from footfall_console.cli import Command, dispatch

command = Command(
    "measure throughput, and see where the time goes",
    lambda argv: dispatch("footfall bench", "footfall.benchmarks", argv),
)
