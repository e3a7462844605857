"""Writes bundles in each of the output formats.

- `summary`: tables, on the terminal.
- `schema`: typed bundles with every sample, which `compare` and `report` read.
- `json`: a flat object for each case, with medians by name, quartiles as NAME.low and NAME.high,
  and the rest by dotted path. `--json` prints it: an object for one case, and a list for a sweep,
  `physics` or `threads`.
- `omniperf`: a timestamp, and those flat figures under a phase for each case.

One stored format goes to `--output` itself. Several get a suffix each, as in a_schema.json.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from footfall_bench.core import result_files
from footfall_bench.core.bundles import Bundle
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.system.outputs import require_replaceable, write_output


def flatten(bundle: Bundle) -> dict[str, Any]:
    """One level of scalars: the case, each metric's median and quartiles, and the rest by path."""
    flat: dict[str, Any] = {"kind": bundle.kind, **bundle.case}
    for name, spread in (metrics := bundle.metrics()).items():
        flat |= {name: spread.median, f"{name}.low": spread.low, f"{name}.high": spread.high}
    fields = msgspec.to_builtins(bundle, str_keys=True)
    for run in fields.get("runs", ()):
        run.pop("curves", None)
    done = {"kind", "case", "scores", *metrics}
    return flat | _by_path({name: value for name, value in fields.items() if name not in done})


def omniperf(bundles: Sequence[Bundle]) -> dict[str, Any]:
    """A timestamp, and a phase of flat KPIs for each bundle."""
    phases = {f"{bundle.kind} {bundle.label}": flatten(bundle) for bundle in bundles}
    return {"timestamp": bundles[0].context.started, **phases}


def _json(value: object) -> bytes:
    return f"{json.dumps(value, indent=1)}\n".encode()


_ENCODERS: dict[str, Callable[[Sequence[Bundle]], bytes]] = {
    "schema": result_files.encode,
    "json": lambda bundles: _json([flatten(bundle) for bundle in bundles]),
    "omniperf": lambda bundles: _json(omniperf(bundles)),
}
FORMATS = (*_ENCODERS, "summary")


@dataclass(frozen=True)
class Outputs:
    files: dict[str, Path]  # by format
    summary: bool

    @classmethod
    def plan(cls, formats: str, path: Path) -> "Outputs":
        """Name the files, and check that they can be written before anything is measured."""
        names = list(dict.fromkeys(name.strip() for name in formats.split(",")))
        for name in names:
            if name not in FORMATS:
                raise unknown_name("format", name, FORMATS)
        stored = [name for name in names if name != "summary"]
        if len(stored) > 1 and path.is_dir():
            raise InputError(f"{path} is a folder. Give a file's name.")
        files = {
            name: path.with_stem(f"{path.stem}_{name}") if len(stored) > 1 else path
            for name in stored
        }
        require_replaceable(*files.values())
        return cls(files, "summary" in names)

    def write(self, bundles: Sequence[Bundle]) -> None:
        for name, path in self.files.items():
            write_output(path, _ENCODERS[name](bundles))


def _by_path(node: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(node, Mapping | list | tuple):
        return {prefix: node}
    flat: dict[str, Any] = {}
    for name, child in node.items() if isinstance(node, Mapping) else enumerate(node):
        flat |= _by_path(child, f"{prefix}.{name}" if prefix else str(name))
    return flat
