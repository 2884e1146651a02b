"""Findings in files: a file of their own, and a workbook of rows that marks the suspect cells."""

from pathlib import Path

import polars as pl

from rarebird.core.files import PathLike
from rarebird.core.notes import Note
from rarebird.jobs.findings import FindingsResult
from rarebird.tables.text import match_names
from rarebird.tables.write import write_table, write_workbook
from rarebird.tables.xlsx import MAX_COMMENTS

# As many as always fit in a cell of a sheet.
_LISTED_ROWS = 2_000


def is_workbook(path: PathLike | None) -> bool:
    return path is not None and Path(path).suffix.lower() == ".xlsx"


def write_findings(result: FindingsResult, path: PathLike) -> list[Note]:
    """Write `findings`. Only Parquet holds lists; elsewhere they are joined by commas."""
    if is_workbook(path):
        return write_workbook({"Findings": _sheet(result.findings)}, path)
    is_parquet = Path(path).suffix.lower() == ".parquet"
    return write_table(result.findings if is_parquet else _flat(result.findings), path)


def write_marked_rows(result: FindingsResult, suspects: pl.DataFrame, path: PathLike) -> list[Note]:
    """Write the rows with their `suspects` marked, and then any findings, as a workbook."""
    sheets = {"Sheet1": result.rows}
    if result.ranked_findings:
        # The header is the sheet's first row.
        own_rows = _listed(result.findings["rows"].list.eval(pl.element() + 1)).alias("sheet rows")
        sheets["Findings"] = _sheet(result.findings).with_columns(own_rows)
    if suspects.height > MAX_COMMENTS:
        sheets["Suspect cells"] = suspects.drop("strength")
    own = match_names(suspects["column"].unique(), result.rows.columns)
    suggested = pl.concat_str(pl.lit("Suggested: "), "suggestion")
    marks = suspects.sort("strength", descending=True, maintain_order=True).select(
        row=pl.col("row") - 1,
        column=pl.col("column").replace(own),
        comment=pl.concat_str(suggested, "reason", separator="\n", ignore_nulls=True),
    )
    return write_workbook(sheets, path, marks)


def _flat(findings: pl.DataFrame) -> pl.DataFrame:
    return findings.with_columns(pl.col("columns", "rows").cast(pl.List(pl.String)).list.join(", "))


def _sheet(findings: pl.DataFrame) -> pl.DataFrame:
    names = pl.col("columns").list.join(", ")
    return findings.select("kind", "amount", "summary", names, _listed(findings["rows"]))


def _listed(rows: pl.Series) -> pl.Series:
    left_out = rows.list.len().cast(pl.Int64) - _LISTED_ROWS
    more = (" and " + left_out.cast(pl.String) + " more").set(left_out <= 0, "")
    return rows.list.head(_LISTED_ROWS).cast(pl.List(pl.String)).list.join(", ") + more
