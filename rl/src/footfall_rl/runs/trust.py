"""A run's code executes only if this user's Footfall stored it, or was told to trust it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from footfall_env_core.errors import InputError, listed
from footfall_env_core.system.ledger import Ledger
from footfall_rl.runs.snapshot import stored

# By the code's content, so that a run stays trusted when it moves, and not when its code changes.
_trusted = Ledger("trusted")


def trust_code(folder: Path, values: Mapping[str, Any]) -> None:
    """Let the run's code, as it is now, execute from here on. `values` are its config.toml's."""
    if named := _named_code(folder, values):
        _trusted.add(_checksum(folder, named))


def require_trusted(folder: Path, values: Mapping[str, Any]) -> None:
    named = _named_code(folder, values)
    if named and _checksum(folder, named) not in _trusted:
        raise InputError(
            f"opening {folder} would run code that your Footfall did not store, or that has "
            f"changed since: {listed(named)}. If you trust it, pass --trust once, or "
            "trust=True in Python."
        )


def _named_code(folder: Path, values: Mapping[str, Any]) -> list[str]:
    """Every file, module and program that opening or repeating the run may execute."""
    manifest, named = stored.read_manifest(folder), []
    if manifest.has_code:
        named += [manifest.builder, manifest.pickled_by and stored.PICKLED_CODE]
    named.append(manifest.algorithm)
    if ":" in str(values.get("algo")):
        named.append(values["algo"])
    # A setting's name may be spelt with hyphens.
    programs = [v for k, v in values.items() if k.replace("-", "_") == "engine.worker_python"]
    named += [program for program in programs if program != "none"]
    return [str(name) for name in named if name is not None]


def _checksum(folder: Path, named: list[str]) -> str:
    files = stored.read_files(folder, stored.TASK, stored.ALGORITHM, stored.PICKLED_CODE)
    contents = {name: _file_checksum(content) for name, content in sorted(files.items())}
    return hashlib.sha256(json.dumps([named, contents]).encode()).hexdigest()


def _file_checksum(content: bytes | Path) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
