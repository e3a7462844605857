"""The built-in tasks and robots as first released. Never change these files.

That release's runs stored neither, so they open with these.
"""

import json
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent


def task_descriptions() -> dict[str, Any]:
    descriptions: dict[str, Any] = json.loads((_FOLDER / "tasks.json").read_bytes())
    return descriptions


def robot_file(name: str) -> Path | None:
    return next((path for path in _FOLDER.glob("*.toml") if path.stem == name), None)
