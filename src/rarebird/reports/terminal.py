"""Results on a terminal, or as JSON."""

import json
import math
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text as Plain

from rarebird.core.printable import CONTROL, printable
from rarebird.jobs.result import Result
from rarebird.reports.page import Block, Figures, Grid, Text, brief_for

_PIPE_WIDTH = 200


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
        console.print(_table(block))
        if block.caption:
            console.print(Plain(printable(block.caption), style="dim"), soft_wrap=True)


def _table(grid: Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in grid.frame.schema.items():
        header = Plain(printable(name))
        if dtype.is_numeric() or name in grid.figures:
            table.add_column(header, justify="right", no_wrap=True)
        else:
            table.add_column(header, overflow="fold")
    for position, row in enumerate(grid.texts()):
        cells = (Plain(printable(cell)) for cell in row)
        table.add_row(*cells, style="bold" if position in grid.marked else None)
    return table
