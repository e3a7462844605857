"""The robust table's rows and its verdict, in words. Nothing here needs torch."""

from collections.abc import Mapping
from typing import Any

Scores = Mapping[str, Any]

_ABOUT_THE_ROW = ("required", "passes", "episodes", "missed")


def marked(row: Scores, name: str) -> str:
    """One of a row's scores, and beside it any bound that it misses."""
    value, bound = row[name], row.get("missed", {}).get(name)
    if value is None:
        return "n/a"
    if bound is None:
        return f"{value:.3f}"
    return f"{value:.3f} {'<' if value < bound else '>'} {bound:g}"


def score_names(row: Scores) -> list[str]:
    return [name for name in row if name not in _ABOUT_THE_ROW]


def describe_row(condition: str, row: Scores) -> str:
    outcome = "passes" if row["passes"] else "FAILS" if row["required"] else "fails (not required)"
    scores = ", ".join(f"{name} {marked(row, name)}" for name in score_names(row))
    return f"{condition}: {outcome} in {row['episodes']} episodes. {scores}"


def describe_verdict(subject: str, robust: Scores) -> str:
    """Whether `subject` is fit for hardware and why not, as the end of a sentence."""
    untested = "; and ".join(robust["untested"])
    if robust["fit_for_hardware"] is None:
        return f"whether {subject} is fit for hardware is unknown: {untested}."
    if robust["fit_for_hardware"]:
        return f"{subject} is fit for hardware, as far as simulation can tell."
    rows = {name: robust["conditions"][name] for name in robust["failed"]}
    failed = "; ".join(f"{name} ({', '.join(row['missed'])})" for name, row in rows.items())
    verdict = f"{subject} is not fit for hardware. It fails: {failed}."
    return f"{verdict} Also, {untested}." if untested else verdict
