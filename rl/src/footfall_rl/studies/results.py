"""A table of groups of runs, with each score's mean and spread over their seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from footfall_console.formatting import MISSING, table

Scores = Mapping[str, Any]


def results_table(groups: Sequence[tuple[Mapping[str, str], Sequence[Scores]]]) -> str:
    """A row for each group, given as the cells that name it and the scores of its runs."""
    rows = []
    for cells, runs in groups:
        names = (n for run in runs for n, value in run.items() if isinstance(value, float | bool))
        means = {name: over_seeds([run.get(name) for run in runs]) for name in names}
        rows.append({**cells, **{name: means[name] for name in means if name not in cells}})
    columns = list(dict.fromkeys(name for row in rows for name in row))
    columns.sort(key=lambda name: name == "seconds")  # last, even if early rows lack some scores
    return table(columns, [[row.get(name, MISSING) for name in columns] for row in rows])


def over_seeds(values: Sequence[Any]) -> str:
    """The mean and standard deviation of numbers, or how many verdicts are a yes."""
    if all(isinstance(value, bool) for value in values):
        return f"{sum(values)} of {len(values)}"
    if all(isinstance(value, float) for value in values):
        mean = np.mean(values)
        digits = 3 if abs(mean) < 10 else 2
        spread = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
        return f"{mean:.{digits}f}{spread}"
    return MISSING if None in values else ""
