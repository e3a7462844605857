"""Names runs by the settings in which they differ."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

Settings = Mapping[str, Any]

_USUAL = "default"


def differing(runs: Sequence[Settings]) -> list[str]:
    """The settings that are not the same in all these runs."""
    names = dict.fromkeys(name for run in runs for name in run)
    return [n for n in names if any(run.get(n, _USUAL) != runs[0].get(n, _USUAL) for run in runs)]


def short_names(paths: Collection[str]) -> dict[str, str]:
    """`gait.weight` for `env.rewards.gait.weight`, and so on, unless two would then be alike."""
    short = {path: ".".join(path.split(".")[1:][-2:]) or path for path in paths}
    taken = list(short.values())
    return {path: name if taken.count(name) == 1 else path for path, name in short.items()}


def described(run: Settings, paths: Iterable[str]) -> dict[str, str]:
    """These settings of the run as text, by their short names."""
    names = short_names(list(paths))
    return {name: _as_text(run.get(path, _USUAL)) for path, name in names.items()}


def label(cells: Mapping[str, str]) -> str:
    plain = ("task", "algo", "run")
    return ", ".join(text if name in plain else f"{name} {text}" for name, text in cells.items())


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_as_text, value)) or "none"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
