"""Limits on sizes. docs/limits.md lists them.

A setting's limit sits on its field, as in `Annotated[int, Limit(...)]`, and the others are here.
They lie far beyond real use, and catch a slip before it costs minutes or all memory. Within them,
what fits follows from the machine's memory.
"""

import dataclasses
import math
from collections.abc import Iterator
from numbers import Real
from typing import Annotated, Any, get_args, get_origin

from footfall_env_core.errors import InputError
from footfall_env_core.settings import field_kinds
from footfall_env_core.system.memory import total_memory_bytes


@dataclasses.dataclass(frozen=True)
class Limit:
    """Bounds on a number, or on the length of a tuple."""

    highest: float
    why: str
    lowest: float = -math.inf

    @property
    def text(self) -> str:
        lowest = "" if self.lowest == -math.inf else f"{_number(self.lowest)} to "
        return lowest + _number(self.highest)

    def check(self, name: str, *values: object) -> None:
        for value in values:
            # Other types are the business of `settings`. NaN fails both comparisons.
            if isinstance(value, Real) and not self.lowest <= float(value) <= self.highest:
                raise InputError(
                    f"{name} cannot be {_number(value)}: the limit is {self.text} ({self.why})."
                )


NUM_ENVS = Limit(2**20, "16 times a large GPU's 65,536", lowest=1)
ITERATIONS = Limit(10_000, "solvers converge within about 100")
SUBSTEPS = Limit(10_000, "one step of the envs would take minutes")
TERRAIN_CELLS = Limit(50_000_000, "engines get the heights as text in the model")
GROUND_BOXES = Limit(10_000, "engines get each as a shape of its own")
CROWDED_BOXES = Limit(64, "each height that a term reads tests them all")
OUTPUT_FPS = Limit(10_000, "no controller or engine samples a clip faster", lowest=1)
CLIP_FRAMES = Limit(5_000_000, "over a day at 50 fps, and several GB to resample")
# A file is unpacked whole, in memory. An hour in the bulkiest layout, with 51 bodies in float64,
# is about 1 GB.
LARGEST_CLIP_FILE_BYTES = 4_000_000_000
BVH_JOINTS = Limit(1000, "a body with fingers and a face has a few hundred")
BVH_SECONDS = Limit(3600, "the fit holds the whole clip in memory")
LOG_SECONDS = Limit(120, "the fit replays it dozens of times, and 20 s settle a joint", lowest=2)
LARGEST_LOG_BYTES = 500_000_000  # Two minutes of a humanoid at 1 kHz take about 150 MB.
MP4_SIDE = Limit(4096, "in pixels; each frame is drawn whole, in memory", lowest=16)
GIF_SIDE = Limit(1920, "in pixels; a GIF takes many times an MP4's bytes", lowest=16)
SWEEP_RUNS = Limit(1000, "every run is checked before the first starts")
FIGURE_INCHES = Limit(30, "a PNG is drawn whole, at 300 dots an inch", lowest=1)
BENCH_SAMPLES = Limit(100_000, "a benchmark keeps every sample, and reports only at its end")


def check_fields(node: object, prefix: str = "") -> None:
    """Refuse a field that is past its limit, in a dataclass or in any that it holds."""
    for name, value, limit in limited_fields(node, prefix):
        limit.check(name, value)


def limited_fields(node: Any, prefix: str = "") -> Iterator[tuple[str, Any, Limit]]:
    """The dotted name, the value and the limit of each number that has one."""
    if isinstance(node, dict):
        for name, child in node.items():
            yield from limited_fields(child, f"{prefix}{name}.")
    elif dataclasses.is_dataclass(node):
        owner: Any = type(node)
        for field in dataclasses.fields(node):
            name, value = prefix + field.name, getattr(node, field.name)
            yield from _limited(name, value, field_kinds(owner)[field.name])
            yield from limited_fields(value, f"{name}.")


def _limited(name: str, value: Any, kind: Any) -> Iterator[tuple[str, Any, Limit]]:
    for part in get_args(kind):
        if isinstance(part, Limit) and get_origin(kind.__origin__) is tuple:
            yield f"the length of {name}", len(value), part
        elif isinstance(part, Limit):
            yield from ((name, each, part) for each in _items(value))
        elif get_origin(part) in (Annotated, tuple):
            yield from _limited(name, value, part)


def _items(value: Any) -> Any:
    return value if isinstance(value, tuple | list) else [value]


def check_memory(needed: int, what: str, advice: str) -> None:
    """Refuse what this machine could never hold. Linux would kill the process as it filled it."""
    if needed > (total := total_memory_bytes()):
        raise InputError(
            f"{what} needs at least {needed / 1e9:,.1f} GB, and the limit is this machine's "
            f"{total / 1e9:,.1f} GB of memory. {advice}"
        )


def _number(value: Any) -> str:
    return f"{int(value):,}" if abs(value) < 1e12 and value == int(value) else f"{value:g}"
