"""Evaluations as tables: one run's, or several side by side."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from footfall_console.formatting import MISSING, table
from footfall_console.text import printable
from footfall_rl.runs.verdicts import describe_verdict, marked
from footfall_rl.studies.groups import Group
from footfall_rl.studies.results import over_seeds, results_table

Scores = Mapping[str, Any]

_MOST_CLIPS = 12  # rows for one evaluation


def scores_table(results: Sequence[Scores]) -> str:
    """The scores, the terminations that were met, each of several clips, and robustness."""
    scores, failures, clips, notes, robustness = [], [], [], [], []
    for result in results:
        engine = {name: result[name] for name in ("backend", "terrain") if name in result}
        engine |= _held_command(result)
        if len({each.get("checkpoint") for each in results} - {None}) > 1:
            engine["checkpoint"] = result.get("checkpoint")
        for label, part in _parts(result):
            scores.append(engine | label | _plain(part))
            if isinstance(causes := part.get("failures"), dict):
                met = sorted(causes.items(), key=lambda cause: -cause[1]["share"])
                named = [{"failure": name} | when for name, when in met if when["share"]]
                failures += [engine | label | row for row in named]
            if isinstance(each := part.get("clips"), list) and len(each) > 1:
                clips += [{**engine, **label, **clip} for clip in _worst(each)]
                if len(each) > _MOST_CLIPS:
                    notes.append(_clips_note(each, engine | label))
        if isinstance(robust := result.get("robust"), dict):
            conditions, ground = robust["conditions"].items(), {"terrain": result["terrain"]}
            robustness += [
                _table(
                    [{"condition": name} | _with_marks(row) | ground for name, row in conditions]
                ),
                _table([engine | robust["effort"]]),
                _verdict("the policy", result),
            ]
    tables = [_table(rows) for rows in (scores, failures, clips) if rows]
    return "\n\n".join([*tables, *notes, *robustness])


def by_group(
    results: Sequence[Scores], groups: Sequence[Group], *, by_checkpoint: bool = False
) -> str:
    """A row for each group of runs on each engine, which suits more runs than `side_by_side`."""
    rows = []
    for group, seeds in _seeds(results, groups, by_checkpoint):
        names = ("backend", "terrain", "checkpoint")[: 2 + by_checkpoint]
        where = {name: printable(str(seeds[0].get(name, MISSING))) for name in names}
        rows.append((where | group.cells | {"seeds": str(len(seeds))}, seeds))
    failed = [
        printable(f"{r['run']} on {r['backend']}: {r['error']}") for r in results if "error" in r
    ]
    return "\n".join([results_table(rows), *failed])


def side_by_side(
    results: Sequence[Scores], groups: Sequence[Group], *, by_checkpoint: bool = False
) -> str:
    """A column for each result. Those of one group, on one engine, get their mean too."""
    columns: list[tuple[str, dict[tuple[str, str], str]]] = []
    for own, group in _seeds(results, groups, by_checkpoint):
        each = [dict(_rows(result)) for result in group]
        for result, rows in zip(group, each, strict=True):
            cells = {row: _cell(value) for row, value in rows.items()}
            columns.append((result["run"], cells | _marks(result)))
        if len(group) > 1:
            means = {row: over_seeds([rows.get(row) for rows in each]) for row in each[0]}
            named = f"{own.label}: " if any(other != own for other in groups) else ""
            columns.append((f"{named}mean ± sd of {len(group)}", means))
    bodies: dict[str, list[list[str]]] = {}
    for key in dict.fromkeys(row for _, cells in columns for row in cells):
        title, name = key
        bodies.setdefault(title, []).append([name, *(c.get(key, "n/a") for _, c in columns)])
    parts = [table([title, *(name for name, _ in columns)], body) for title, body in bodies.items()]
    parts += [_verdict(r["run"], r) for r in results if isinstance(r.get("robust"), dict)]
    return "\n\n".join(parts)


def _seeds(
    results: Sequence[Scores], groups: Sequence[Group], by_checkpoint: bool
) -> list[tuple[Group, list[Scores]]]:
    """The results that differ only in their seeds, with their group. `groups` has each result's."""
    found: dict[object, tuple[Group, list[Scores]]] = {}
    for result, group in zip(results, groups, strict=True):
        key = (group.label, result["backend"], by_checkpoint and result.get("checkpoint"))
        found.setdefault(key, (group, []))[1].append(result)
    return list(found.values())


def _parts(result: Scores) -> list[tuple[dict[str, str], Scores]]:
    """The scores on the trained clips and on the held-out ones, with a column that says which."""
    if not isinstance(held_out := result.get("held_out"), dict):
        return [({}, result)]
    checkpoint = {name: result[name] for name in ("checkpoint",) if name in result}
    return [({"clips": "trained"}, result), ({"clips": "held out"}, held_out | checkpoint)]


def _worst(clips: Sequence[Scores]) -> Sequence[Scores]:
    """Every clip of a few, or those of a library that were followed least."""
    if len(clips) <= _MOST_CLIPS:
        return clips
    return sorted(clips, key=lambda clip: clip["coverage"] or 0)[:_MOST_CLIPS]


def _clips_note(clips: Sequence[Scores], labels: Scores) -> str:
    whole = sum(clip["fall_rate"] == 0 for clip in clips)
    kind = f"{labels['clips']} clips" if "clips" in labels else "clips"
    return (
        f"On {labels['backend']}, no robot fell in {whole} of {len(clips)} {kind}. The table has "
        f"the {_MOST_CLIPS} that were followed least, and --json has all."
    )


def _rows(result: Scores) -> Iterator[tuple[tuple[str, str], Any]]:
    """Each value, by its table and its row. Under the conditions, each score has a table."""
    scores = _plain(result) | _held_command(result)
    yield from ((("score", name), value) for name, value in scores.items() if name != "run")
    if isinstance(held_out := result.get("held_out"), dict):
        yield from ((("held out", name), value) for name, value in _plain(held_out).items())
    if isinstance(robust := result.get("robust"), dict):
        yield from ((("score", name), value) for name, value in robust["effort"].items())
        conditions = robust["conditions"]
        for name in (name for name in _plain(conditions["nominal"]) if name != "required"):
            yield from (((name, condition), row[name]) for condition, row in conditions.items())


def _marks(result: Scores) -> dict[tuple[str, str], str]:
    """The cells of the conditions' scores that miss a bound, by table and row."""
    conditions = robust["conditions"] if isinstance(robust := result.get("robust"), dict) else {}
    return {
        (name, condition): marked(row, name)
        for condition, row in conditions.items()
        for name in row["missed"]
    }


def _verdict(subject: str, result: Scores) -> str:
    where = f"On {result['backend']}, with terrain {result['terrain']}"
    return f"{where}, {describe_verdict(subject, result['robust'])}"


def _with_marks(row: Scores) -> dict[str, Any]:
    """A condition's plain values, with the bound beside each score that misses one."""
    return _plain(row) | {name: marked(row, name) for name in row["missed"]}


def _held_command(result: Scores) -> dict[str, str]:
    command = result.get("command")
    return {"command": " ".join(f"{v:g}" for v in command)} if isinstance(command, list) else {}


def _plain(result: Scores) -> dict[str, Any]:
    return {name: value for name, value in result.items() if not isinstance(value, dict | list)}


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return table(columns, [[_cell(row.get(key)) for key in columns] for row in rows])


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return "n/a" if value is None else str(value)
