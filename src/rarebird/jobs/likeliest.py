"""The rows likeliest to be of the class of interest, with the cells that make them so."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.jobs.result import detached, with_added_columns
from rarebird.model.classifier import PROBABILITY, ClassifierModel
from rarebird.model.explanation import cell_texts, reason_texts
from rarebird.tables.table import Table
from rarebird.tables.widen import stacked


@dataclass(frozen=True)
class Likeliest:
    """At most `kept` rows, the likeliest of the class `code` first, and the earlier of equals.

    They are explained only at the end, so that a streamed chunk pays for no more than picking them.
    """

    code: int
    kept: int
    positions: Ints
    probabilities: Floats
    rows: pl.DataFrame
    added: pl.DataFrame
    cells: pl.DataFrame
    matrix: Floats

    @classmethod
    def of(
        cls,
        model: ClassifierModel,
        table: Table,
        added: pl.DataFrame,
        code: int,
        kept: int,
        first_row: int = 0,
    ) -> Self:
        chances = added.get_column(PROBABILITY.format(model.labels[code])).to_numpy()
        best = _highest(chances, kept)
        top = replace(table, rows=table.rows[best], values=table.values[best])
        rows, cells = detached(top.rows), cell_texts(top, model.columns)
        return cls(
            code, kept, best + first_row, chances[best], rows, added[best], cells, model.encode(top)
        )

    def __add__(self, later: "Likeliest") -> "Likeliest":
        chances = np.append(self.probabilities, later.probabilities)
        best = _highest(chances, self.kept)
        return Likeliest(
            self.code,
            self.kept,
            np.append(self.positions, later.positions)[best],
            chances[best],
            stacked([self.rows, later.rows])[best],
            pl.concat([self.added, later.added])[best],
            pl.concat([self.cells, later.cells])[best],
            np.vstack([self.matrix, later.matrix])[best],
        )

    def explained(self, model: ClassifierModel) -> pl.DataFrame:
        """Return the rows with their added columns, then `row`, from 1, and `reasons`."""
        codes = np.full(len(self.matrix), self.code)
        reasons = reason_texts(model.explainer.moves(self.matrix, self.cells, codes), len(codes))
        added = self.added.with_columns(pl.Series("row", self.positions + 1), reasons)
        return with_added_columns(self.rows, added, [])


def _highest(chances: Floats, count: int) -> Ints:
    rivals = np.arange(len(chances))
    if count < len(chances):
        rivals = np.flatnonzero(chances >= np.partition(chances, -count)[-count])
    return rivals[np.argsort(-chances[rivals], kind="stable")[:count]]
