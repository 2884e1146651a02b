"""Findings in the results of `detect` and `apply`: gathering, showing and writing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from rarebird.core.files import PathLike
from rarebird.core.notes import Note
from rarebird.findings.finders import Context, find_all, select_all
from rarebird.findings.finding import Finding, findings_frame
from rarebird.findings.naming import named, rows_to_name
from rarebird.findings.ranking import ranked
from rarebird.jobs.result import Result
from rarebird.tables.table import Table
from rarebird.tables.text import as_text
from rarebird.tables.write import write_table


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FindingsResult(Result):
    """`ranked_findings` holds the records behind `findings`, in the same order."""

    ranked_findings: Sequence[Finding] = ()

    @cached_property
    def findings(self) -> pl.DataFrame:
        """A line for each thing to look into, the most important first."""
        return findings_frame(self.ranked_findings)


def find_in_table(table: Table, context: Context) -> list[Finding]:
    """Run the finders of rows together on a table in memory."""
    selected = select_all(table, context)
    return find_all({name: rows.lazy() for name, rows in selected.items()}, context)


def key_texts(rows: pl.DataFrame, key: str | None) -> pl.LazyFrame | None:
    """Return each row's number, from 1, and its key as it is written, if the table has one."""
    if key is None or key not in rows.columns:
        return None
    keys = as_text(rows.get_column(key)).to_frame("key").lazy()
    return keys.with_row_index("row", 1).with_columns(pl.col("row").cast(pl.Int64))


def finished(
    findings: Sequence[Finding], key: str | None, keys: pl.LazyFrame | None
) -> list[Finding]:
    """Put findings in order, and name their rows by `keys`, which has `row` and `key`."""
    known: dict[int, str | None] = {}
    if keys is not None and (wanted := rows_to_name(findings)):
        lines = keys.filter(pl.col("row").is_in(wanted)).select("row", "key")
        known = dict(lines.collect(engine="streaming").iter_rows())
    return [named(each, key, known) for each in ranked(findings)]


def write_findings(result: FindingsResult, path: PathLike) -> list[Note]:
    """Write `findings`. Only Parquet holds lists; elsewhere they are joined by commas."""
    frame = result.findings
    if Path(path).suffix.lower() != ".parquet":
        frame = frame.with_columns(
            pl.col("columns", "rows").cast(pl.List(pl.String)).list.join(", ")
        )
    return write_table(frame, path)
