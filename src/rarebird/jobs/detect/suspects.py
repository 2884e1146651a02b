"""The suspect cells of a chunk: those that the detector lists, and those of its flagged rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.limits import MAX_SUSPECT_CELLS
from rarebird.core.notes import Note
from rarebird.detectors.base import Assessment
from rarebird.detectors.cell_checks.strays import stray_cells
from rarebird.findings.cells import CELL_TYPES, SUSPECT_TYPES, WHOLE_ROW, cell_findings
from rarebird.findings.finding import Finding
from rarebird.jobs.findings import written_column
from rarebird.jobs.result import detached
from rarebird.model.detector import DetectorModel
from rarebird.tables.schema import Structure
from rarebird.tables.table import Table
from rarebird.tables.text import as_text

# Log odds for each doubling of a flagged row's lead over the median, from the threshold's.
_PER_DOUBLING = 9.0
# What is expected of these is only the column's median or mode, which is no likely value.
_MERELY_ODD = ["high", "low", "rare", "new", "blank"]
_SCHEMA = pl.Schema(SUSPECT_TYPES)
_NO_LINES = _SCHEMA.to_frame()


@dataclass(frozen=True)
class Suspects:
    """The strongest of `n_found` cells, in order of row. Those of consecutive chunks add up."""

    lines: pl.DataFrame
    n_found: int
    structure: Structure

    @classmethod
    def of(
        cls,
        model: DetectorModel,
        table: Table,
        assessment: Assessment,
        scores: Floats,
        reasons: pl.DataFrame,
        first_row: int,
        marks: pl.Series,
    ) -> Self:
        """`reasons` are the model's for these rows. They speak where the detector lists nothing.

        `marks` holds the rows' verdicts. No cell of a row that is marked as fine is suspect.
        """
        structure = model.schema.structure
        # A model sees a blank where there is stray text, so this comes first.
        lines = _extended(_NO_LINES, stray_cells(table, model.schema))
        if model.estimator.judges_cells:
            lines = _extended(lines, assessment.suspect_cells(scores))
        if not reasons.is_empty() and model.flags(scores).any():
            is_minor = pl.col("secondary") | (pl.col("kind") == WHOLE_ROW)
            adds_little = is_minor & pl.col("row").is_in(lines["row"].implode())
            lines = _extended(lines, _of_reasons(model, scores, reasons).filter(~adds_little))
        if lines.is_empty():
            return cls(_NO_LINES, 0, structure)
        lines = lines.filter(marks.gather(lines["row"]).fill_null(True))
        n_found, lines = lines.height, _strongest(lines)
        amounts = table.values.get_column(structure.amount or "", default=None)
        keys = written_column(table.rows, structure.key)
        entities = written_column(table.values, next(iter(structure.entities), None))
        lines = lines.sort("row", maintain_order=True)
        lines = lines.with_columns(
            pl.col("secondary").fill_null(False),
            row=pl.col("row") + first_row + 1,
            amount=None if amounts is None else _finite(amounts.alias("").gather(lines["row"])),
            key=None if keys is None else as_text(keys.gather(lines["row"])),
            entity=None if entities is None else as_text(entities.gather(lines["row"])),
        )
        return cls(detached(lines.select(*_SCHEMA).cast(_SCHEMA)), n_found, structure)

    def __add__(self, other: "Suspects") -> "Suspects":
        lines = _strongest(pl.concat([self.lines, other.lines]))
        return Suspects(lines, self.n_found + other.n_found, self.structure)

    @property
    def cells(self) -> pl.DataFrame:
        """The columns of a result's `cells`, and `strength`."""
        return self.lines.filter(pl.col("kind") != WHOLE_ROW).select(*CELL_TYPES, "strength")

    @property
    def names(self) -> pl.LazyFrame:
        """What `row_names` gives, for rows that can't be read again."""
        return self.lines.lazy().select("row", "key", line=None, line_label=pl.lit(""))

    def findings(self) -> list[Finding]:
        return cell_findings(self.lines, self.structure)

    def notes(self) -> list[Note]:
        if self.n_found == self.lines.height:
            return []
        text = (
            f"Of {self.n_found:,} suspect cells, only the {self.lines.height:,} likeliest to be "
            "wrong are listed, and counted in the findings."
        )
        return [Note("cells-capped", text, "warning")]


def _of_reasons(model: DetectorModel, scores: Floats, reasons: pl.DataFrame) -> pl.DataFrame:
    """Take the cells that flagged rows' reasons blame."""
    explained, median = scores[reasons["row"].to_numpy()], model.estimator.usual_scores_.median
    with np.errstate(over="ignore"):
        lead = (explained - median) / max(model.threshold - median, 1e-12)
    return reasons.with_columns(
        pl.col("kind").replace("none", WHOLE_ROW),
        suggestion=pl.when(~pl.col("kind").is_in(_MERELY_ODD)).then(
            pl.col("expected").replace("", None)
        ),
        strength=_PER_DOUBLING * np.log2(np.clip(lead, 1, 1e6)),
        secondary=~pl.col("row").is_first_distinct(),
    ).filter(
        # That a row was marked is nothing to look into.
        (pl.col("kind") != "verdict") | (pl.col("column") != ""),
        pl.Series(model.flags(explained)),
    )


def _extended(lines: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    """Add the cells of `more` that have no line yet."""
    if more.is_empty():
        return lines
    joined = pl.concat([lines, more], how="diagonal_relaxed")
    return joined.unique(["row", "column"], keep="first", maintain_order=True)


def _strongest(lines: pl.DataFrame) -> pl.DataFrame:
    if lines.height <= MAX_SUSPECT_CELLS:
        return lines
    # Rounding keeps the last digits, which vary with the chunk, from settling a tie.
    order = np.lexsort((lines["row"], -lines["strength"].round(6)))
    return lines[np.sort(order[:MAX_SUSPECT_CELLS])]


def _finite(amounts: pl.Series) -> pl.Series:
    numbers = amounts.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)
