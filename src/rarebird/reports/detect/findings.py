"""The findings of a report. Each opens to show its rows, with the blamed columns first."""

import polars as pl
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from rarebird.core.words import counted
from rarebird.findings.finding import Finding
from rarebird.findings.series.timeline import Timeline
from rarebird.jobs.detect.result import DetectResult
from rarebird.reports.detect.timeline import episode_chart
from rarebird.reports.page import Block, Drawing, Grid
from rarebird.tables.text import match_names

# The first findings are open while their rows leave the next ones in view.
_MOST_FINDINGS, _OPEN_FINDINGS, _OPEN_ROWS = 100, 3, 12
_MOST_ROWS, _MOST_COLUMNS = 12, 30
_LONGEST_CELL = 80
_MOST_CHARTS = 20

_CHART = Markup('<div class="chart"><script type="application/json">{}</script></div>')
_CARD = Markup(
    '<details class="finding"{}><summary><b>{}.</b><em>{}</em>'
    "<span><strong>{}</strong> {}</span><data>{}</data></summary>{}</details>"
)


def findings_blocks(result: DetectResult) -> list[Block]:
    shown = result.ranked_findings[:_MOST_FINDINGS]
    if not shown:
        return []
    numbers = sorted({int(row) for each in shown for row in each.rows[:_MOST_ROWS]})
    rows = result.rows_at(numbers)
    places = {} if rows is None else {number: place for place, number in enumerate(numbers)}
    cells = result.cells.filter(pl.col("row").is_in(numbers))
    suggestions = {(row, name): to for row, name, to in cells["row", "column", "suggestion"].rows()}
    cards, n_listed = [], 0
    for number, each in enumerate(shown, 1):
        own = [int(row) for row in each.rows[:_MOST_ROWS]]
        body = Markup()
        if rows is not None and own:
            body = _table(result, each, own, rows[[places[row] for row in own]], suggestions)
        n_listed += len(own)
        if isinstance(each.detail, Timeline) and number <= _MOST_CHARTS:
            body = _CHART.format(htmlsafe_json_dumps(episode_chart(each.detail).spec)) + body
        is_open = Markup(" open" * (number <= _OPEN_FINDINGS and n_listed <= _OPEN_ROWS))
        texts = each.kind, each.where and f"{each.where}:", each.summary, each.amount_text
        cards.append(_CARD.format(is_open, number, *texts, body))
    caption = "The most important first. Open one to see its rows."
    if len(shown) < len(result.ranked_findings):
        caption += f" These are the first {len(shown)} of {len(result.ranked_findings):,}."
    return [Drawing("", Markup().join(cards), caption, role="findings", scrolls=False)]


def leading_columns(result: DetectResult, blamed: list[str], present: list[str]) -> dict[str, str]:
    """Order a table's columns: the key, the `blamed`, the rest of its structure, and all others.

    Returns the name that each has in the table, by the name that the model gives it.
    """
    parts = result.model.schema.structure.parts
    first = [*parts.get("key", ()), *blamed, *(name for part in parts.values() for name in part)]
    own = match_names(dict.fromkeys(first), present)
    leading = {name: own[name] for name in first if name in own}
    return leading | {name: name for name in present if name not in own.values()}


def _table(
    result: DetectResult,
    finding: Finding,
    numbers: list[int],
    rows: pl.DataFrame,
    suggestions: dict[tuple[int, str], str | None],
) -> Markup:
    blamed = [*finding.columns, *(name for row, name in suggestions if row in numbers)]
    ordered = leading_columns(result, blamed, rows.columns)
    columns = dict(list(ordered.items())[:_MOST_COLUMNS])
    grid = Grid(pl.DataFrame([rows.get_column(name) for name in columns.values()]))
    aligns = ["number" if dtype.is_numeric() else "" for dtype in grid.frame.dtypes]
    head = Markup().join(
        Markup('<th scope="col" class="{}">{}</th>').format(align, name)
        for name, align in zip(["row", *columns.values()], ["number", *aligns], strict=True)
    )
    lines = []
    for number, texts in zip(numbers, grid.texts(), strict=True):
        cells = (
            _cell(text, align, (number, name) in suggestions, suggestions.get((number, name)))
            for name, text, align in zip(columns, texts, aligns, strict=True)
        )
        line = Markup('<tr><td class="number">{}</td>{}</tr>')
        lines.append(line.format(number, Markup().join(cells)))
    more = len(finding.rows) - len(numbers)
    return Markup(
        '<div class="scroll" tabindex="0"><table><thead><tr>{}</tr></thead><tbody>{}</tbody>'
        "</table></div><small>{}</small>"
    ).format(head, Markup().join(lines), f"And {counted(more, 'more row')}." if more else "")


def _cell(text: str, align: str, is_suspect: bool, suggestion: str | None) -> Markup:
    shown = text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
    if not is_suspect:
        return Markup('<td class="{}">{}</td>').format(align, shown)
    instead = Markup(" <ins>{}?</ins>").format(suggestion) if suggestion else ""
    return Markup('<td class="{} suspect">{}{}</td>').format(align, shown or "blank", instead)
