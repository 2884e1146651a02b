"""Findings in the results of `detect` and `apply`: gathering, showing and writing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rarebird.core.words import counted
from rarebird.findings.finders import Context, find_all, select_all
from rarebird.findings.finding import Finding, findings_frame
from rarebird.findings.naming import RowName, named, rows_to_name
from rarebird.findings.overlap import told_once
from rarebird.findings.ranking import LEADING_FINDINGS, ranked
from rarebird.jobs.result import Result
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, match_names

_JSON_FINDINGS, _JSON_ROWS = 100, 1_000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FindingsResult(Result):
    """`ranked_findings` holds the records behind `findings`, in the same order."""

    ranked_findings: Sequence[Finding] = ()

    @cached_property
    def findings(self) -> pl.DataFrame:
        """A line for each thing to look into, the most important first."""
        return findings_frame(self.ranked_findings)

    def leading_json(self) -> dict[str, Any]:
        first = findings_frame(self.ranked_findings[:_JSON_FINDINGS])
        rows = pl.col("rows")
        cut = first.with_columns(rows.list.head(_JSON_ROWS), count=rows.list.len())
        return {"findings": cut.to_dicts()}

    def leading_lines(self) -> list[str]:
        shown = self.ranked_findings[:LEADING_FINDINGS]
        lines = [
            f"{number}. [{', '.join(filter(None, [each.kind, each.amount_text]))}] {each}"
            for number, each in enumerate(shown, 1)
        ]
        if more := len(self.ranked_findings) - len(shown):
            lines.append(f"... and {counted(more, 'more finding')}, in .findings")
        return lines


def find_in_table(table: Table, context: Context) -> list[Finding]:
    """Run the finders of rows together on a table in memory."""
    selected = select_all(table, context)
    return find_all({name: rows.lazy() for name, rows in selected.items()}, context)


def written_column(rows: pl.DataFrame, name: str | None) -> pl.Series | None:
    """Return, without its name, the column that a model calls `name`, if the file has it."""
    found = {} if name is None else match_names([name], rows.columns)
    return next((rows.get_column(own).alias("") for own in found.values()), None)


def displaced_lines(table: Table, first_row: int = 0) -> pl.Series:
    """Return each row's line in its source, or null where it is just where its number says."""
    n_rows = table.rows.height
    if len(table.lines) != n_rows:
        return pl.repeat(None, n_rows, dtype=pl.Int64, eager=True)
    offsets = table.lines - np.arange(first_row + 1, first_row + n_rows + 1)
    in_place = (offsets == 0) | (offsets == int(table.line_label != "row"))
    return pl.Series(table.lines, dtype=pl.Int64).set(pl.Series(in_place), None)


def line_label(table: Table) -> str:
    return "source row" if table.line_label == "row" else table.line_label


def row_names(table: Table, key: str | None, first_row: int = 0) -> pl.LazyFrame:
    """Return `row`, from 1, and the fields of `RowName` for each row of a chunk."""
    keys, lines = written_column(table.rows, key), displaced_lines(table, first_row)
    names = pl.DataFrame({"key": None if keys is None else as_text(keys), "line": lines})
    return names.lazy().with_columns(
        pl.col("key").cast(pl.String),
        row=pl.int_range(first_row + 1, first_row + len(lines) + 1),
        line_label=pl.lit(line_label(table)),
    )


def finished(findings: Sequence[Finding], key: str | None, names: pl.LazyFrame) -> list[Finding]:
    """Put findings in order, and name their rows from `row_names`."""
    findings = told_once(findings)
    known: dict[int, RowName] = {}
    if wanted := rows_to_name(findings):
        lines = names.filter(pl.col("row").is_in(wanted)).select("row", *RowName._fields)
        known = {row: RowName(*name) for row, *name in lines.collect().iter_rows()}
    return [named(each, key, known) for each in ranked(findings)]
