"""Results on a terminal, or as JSON."""

import json
import math
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text as Plain

from rarebird.core.printable import CONTROL, printable
from rarebird.jobs.result import Result
from rarebird.reports.page import Block, Figures, Grid, Text, brief_for

_PIPE_WIDTH, _NARROWEST = 200, 4
_GAP, _BOLD = "   ", Style(bold=True)


def print_result(result: Result) -> None:
    """Print the summary and the job's brief to standard output."""
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPE_WIDTH)
    console.print(Plain(printable(result.summary), style="bold"), soft_wrap=True)
    for warning in result.warnings:
        console.print(Plain(printable(f"Warning: {warning}"), style="yellow"), soft_wrap=True)
    for block in brief_for(result):
        console.print()
        _print_block(console, block)


def as_json(result: Result) -> str:
    """Return the summary, any findings, metrics, notes and preview rows as strict JSON."""
    content = {
        "summary": result.summary,
        **result.leading_json(),
        "metrics": result.metrics,
        "notes": result.notes,
        "warnings": result.warnings,
        "rows": result.preview().to_dicts(),
    }
    text = json.dumps(_finite(content), indent=2, ensure_ascii=False, default=str)
    return CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _print_block(console: Console, block: Block) -> None:
    if isinstance(block, Text):
        console.print(printable(block.text), soft_wrap=True)
    elif isinstance(block, Figures):
        width = max(map(len, block.values))
        for label, value in block.values.items():
            console.print(printable(f"{label:<{width}}  {value}"), soft_wrap=True)
    elif isinstance(block, Grid):
        if block.title:
            console.print(Plain(printable(block.title), style="bold"))
        console.print(Segments(_table(console, block)), crop=False)
        if block.caption:
            console.print(Plain(printable(block.caption), style="dim"), soft_wrap=True)


def _table(console: Console, grid: Grid) -> Iterator[Segment]:
    """Lay out a grid. Rich's own table takes a tenth of a second for every 400 rows."""
    names, dtypes = grid.frame.columns, grid.frame.dtypes
    numeric = [t.is_numeric() or n in grid.figures for n, t in zip(names, dtypes, strict=True)]
    rows = [[printable(cell).expandtabs() for cell in row] for row in (names, *grid.texts())]
    wanted = [max(map(cell_len, "\n".join(cells).split("\n"))) for cells in zip(*rows, strict=True)]
    gaps = len(_GAP) * (len(names) - 1)
    widths = _fitted(wanted, numeric, console.width - gaps)
    for position, row in enumerate(rows, -1):
        cells = [_wrapped(console, cell, width) for cell, width in zip(row, widths, strict=True)]
        if is_header := position < 0:
            height = max(map(len, cells))
            cells = [[""] * (height - len(lines)) + lines for lines in cells]
        style = _BOLD if is_header or position in grid.marked else None
        for line in zip_longest(*cells, fillvalue=""):
            yield Segment(_GAP.join(map(_padded, line, widths, numeric)).rstrip(), style)
            yield Segment.line()
        if is_header:
            yield Segment("─" * (sum(widths) + gaps) + "\n")


def _fitted(wanted: list[int], numeric: list[bool], room: int) -> list[int]:
    """Narrow the widest columns of text until all fit. Numbers are never cut."""

    def capped(cap: int) -> list[int]:
        return [w if kept else min(w, cap) for w, kept in zip(wanted, numeric, strict=True)]

    caps = range(min(max(wanted), room), _NARROWEST, -1)
    return capped(next((cap for cap in caps if sum(capped(cap)) <= room), _NARROWEST))


def _wrapped(console: Console, cell: str, width: int) -> list[str]:
    if "\n" not in cell and cell_len(cell) <= width:
        return [cell]
    return [line.plain.rstrip() for line in Plain(cell).wrap(console, width, overflow="fold")]


def _padded(text: str, width: int, is_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if is_right else text + padding
