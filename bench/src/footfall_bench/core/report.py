"""One self-contained HTML page of tables and plots."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from footfall_bench.core.bundles import Bundle, FailureBundle
from footfall_bench.core.plots import draw_plots
from footfall_bench.core.summary import Table, heading, metric_table, shared
from footfall_console.text import printable

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Footfall benchmarks</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; max-width: 76rem; margin: 2rem auto;
       padding: 0 1rem }
section { border-top: 1px solid #d0d7de; margin-top: 2rem }
p, h2, summary { overflow-wrap: anywhere }
.scrolls { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: left; white-space: nowrap }
tr:nth-child(even) { background: #f6f8fa }
svg { max-width: 100%; height: auto; margin: 1rem 1rem 0 0 }
.failure { color: #b3261e }
</style>
<h1>Footfall benchmarks</h1>
"""


def build_report(sources: Mapping[str, Sequence[Bundle]]) -> tuple[str, dict[tuple[str, str], str]]:
    """The page, and each of its plots as SVG, by the source's name and the plot's."""
    parts = [_HEAD]
    plots: dict[tuple[str, str], str] = {}
    for name, bundles in sources.items():
        parts += ["<section>", _element("h2", name), _element("code", bundles[0].context.command)]
        by_kind = defaultdict(list)
        for bundle in bundles:
            if isinstance(bundle, FailureBundle):
                parts.append(_element("p", f"{bundle.label} failed: {bundle.error}", "failure"))
            else:
                by_kind[bundle.kind].append(bundle)
        for group in by_kind.values():
            drawn = draw_plots(group)
            plots |= {(name, plot): svg for plot, svg in drawn.items()}
            parts += [_element("p", line) for line in heading(group)]
            parts += [_table(metric_table(group)), *drawn.values()]
        parts += [*_record(bundles), "</section>"]
    return "\n".join([*parts, "</html>\n"]), plots


def _record(bundles: Sequence[Bundle]) -> Iterator[str]:
    context = bundles[0].context
    facts = {"run": context.run_id, "commit": context.git_commit or "unknown"} | context.versions
    facts |= shared([bundle.settings for bundle in bundles])
    yield "<details><summary>Versions and shared settings</summary>"
    yield _table(Table(["name", "value"], [[name, str(value)] for name, value in facts.items()]))
    yield "</details>"


def _table(table: Table) -> str:
    rows = [("th", table.headers), *(("td", row) for row in table.rows)]
    body = "\n".join(f"<tr>{''.join(_element(tag, c) for c in row)}</tr>" for tag, row in rows)
    return f'<div class="scrolls"><table>\n{body}\n</table></div>'


def _element(tag: str, text: str, style: str | None = None) -> str:
    """An HTML element with its text escaped. All text enters the page through this."""
    start_tag = f'{tag} class="{style}"' if style else tag
    return f"<{start_tag}>{escape(printable(text))}</{tag}>"
