"""Reads users' text files, however their editors saved them."""

import tomllib
from pathlib import Path
from typing import Any

import webencodings

from footfall_env_core.errors import InputError


def read_text(path: Path, errors: str = "strict") -> str:
    """Decode a file as UTF-8, or as UTF-16 if its byte-order mark says so."""
    try:
        return str(webencodings.decode(path.read_bytes(), "utf-8", errors)[0])
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
