"""A run's settings as TOML: config.toml, a user's --config, and what --print-config prints."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from footfall_console.text import printable
from footfall_env_core.migrations.runs import upgrade_config
from footfall_env_core.system.text_files import read_toml
from footfall_rl.spec import RunSpec

CONFIG = "config.toml"


def read_config_file(path: Path) -> dict[str, Any]:
    """The settings in a user's file or a run's, without what a run only records."""
    return upgrade_config(path, from_tables(read_toml(path)))


def with_origins(config: RunSpec) -> str:
    """Every setting as TOML, each with a comment that says where its value came from."""
    tables: dict[str, str] = {"": "".join(f"# {printable(note)}\n" for note in config.notes)}
    for path, value in config.stored_values().items():
        table, _, name = path.rpartition(".")
        origin = config.origin(path)
        if path == "device" and value != config.placed_on:
            origin += f", which is {config.placed_on} on this machine"
        line = tomli_w.dumps(as_tables({name: value})).replace(
            "\n", f"  # {printable(origin)}\n", 1
        )
        if table not in tables:
            tables[table] = tomli_w.dumps(as_tables({table: {}}))
        tables[table] += line
    return "\n".join(tables.values())


def as_tables(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted values as nested TOML tables."""
    tables: dict[str, Any] = {}
    for path, value in values.items():
        *parents, name = path.split(".")
        table = tables
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = "none" if value is None else value
    return tables


def from_tables(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested TOML tables as dotted values."""
    values: dict[str, Any] = {}
    for name, value in table.items():
        path = prefix + name
        values |= from_tables(value, f"{path}.") if isinstance(value, dict) else {path: value}
    return values
