"""The trained policies that come with Footfall."""

from pathlib import Path

INCLUDED = Path(__file__).parents[1] / "pretrained"


def included_names() -> list[str]:
    return sorted(folder.name for folder in INCLUDED.iterdir())


def find_run(path: Path) -> Path:
    """The included policy of this name, unless a folder has it."""
    return INCLUDED / path if str(path) in included_names() and not path.exists() else path
