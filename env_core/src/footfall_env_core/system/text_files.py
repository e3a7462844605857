"""Reads users' text files, however their editors saved them."""

import tomllib
from pathlib import Path
from typing import Any

from footfall_env_core.errors import InputError


def encoding_of(first_bytes: bytes) -> str:
    return "utf-16" if first_bytes[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        return raw.decode(encoding_of(raw))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
