"""One row's prediction as a page tells it: the class, the cells behind it, and the tree's rule."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.jobs.export.sql import as_its_tree
from rarebird.model.classifier import PREDICTED, PROBABILITY, RULE, ClassifierModel
from rarebird.tables.convert import convert_cells
from rarebird.tables.table import Table
from rarebird.tables.text import match_names, quoted
from rarebird.workbench.results import StoredResults


@dataclass(frozen=True)
class RowPrediction:
    """The class `code` that a `model` names, and each class's probability."""

    model: ClassifierModel
    code: int
    probabilities: Floats

    @classmethod
    def of(cls, model: ClassifierModel, added: pl.DataFrame) -> Self:
        """Read the one row of `added`, which has the columns of `model.score`."""
        labels = model.labels
        code = labels.to_list().index(added[PREDICTED][0])
        return cls(model, code, np.array([added[PROBABILITY.format(each)][0] for each in labels]))

    @property
    def label(self) -> str:
        return str(self.model.labels[self.code])

    @property
    def chances(self) -> list[tuple[str, float]]:
        """The classes with their probabilities, the likeliest first."""
        pairs = zip(map(str, self.model.labels), self.probabilities.tolist(), strict=True)
        return sorted(pairs, key=lambda pair: -pair[1])

    def is_like(self, other: "RowPrediction") -> bool:
        return self.code == other.code and np.allclose(self.probabilities, other.probabilities)

    def why_not_likeliest(self, *, by_fold: bool) -> str:
        """Say why a less likely class is named. A fold's model has a threshold of its own."""
        if self.probabilities[self.code] >= self.probabilities.max():
            return ""
        own, decision = quoted(self.label), self.model.decision
        lead = f"{quoted(self.chances[0][0])} is likelier, but"
        threshold = self.model.threshold(self.code)
        if threshold is not None:
            lead += f" {own} is named once its probability passes"
            if by_fold:
                return f"{lead} its fold's threshold. The final model's is {threshold:.1%}."
            return f"{lead} the threshold of {threshold:.1%}."
        if decision is None:
            return f"{lead} a tree goes by the training rows in its leaf, and most are {own}."
        if decision.ndim == 2:
            return f"{lead} with the costs that you set, naming {own} is expected to cost least."
        return f"{lead} each class has a threshold of its own, and that of {own} is lower."


@dataclass(frozen=True)
class Explained:
    """`shown` is `final`, the saved model's, unless a fold's model predicted the row.

    `reasons` are the saved model's for the class that is shown. `by_tree` follows from `rule`.
    """

    shown: RowPrediction
    final: RowPrediction
    reasons: pl.DataFrame
    rule: str
    by_tree: str

    @classmethod
    def of(cls, model: ClassifierModel, row: Table, stored: pl.DataFrame | None = None) -> Self:
        final = RowPrediction.of(model, model.score(row))
        shown = final if stored is None else RowPrediction.of(model, stored)
        ruled = as_its_tree(model).score(row)
        reasons = model.explain(row, shown.code)
        return cls(shown, final, reasons, ruled[RULE][0], str(ruled[PREDICTED][0]))

    @property
    def by_fold(self) -> bool:
        return not self.shown.is_like(self.final)


def stored_row(results: StoredResults, position: int) -> Table:
    """Return one of a run's rows as its model reads it."""
    own = {cells.name: cells.slice(position, 1) for cells in results.input_columns}
    added = {name.casefold() for name in results.frame.columns[len(own) :]}
    columns = results.model_columns
    # An input column that had the name of an added one was renamed.
    wanted = [each.name + "_input" * (each.name.casefold() in added) for each in columns]
    names = match_names(wanted, list(own))
    blank = pl.Series([None], dtype=pl.String)
    cells = [own[names[name]] if name in names else blank for name in wanted]
    pairs = list(zip(cells, columns, strict=True))
    rows = pl.DataFrame(cell.alias(column.name) for cell, column in pairs)
    values = pl.DataFrame(
        convert_cells(cell.alias(""), column).values.alias(column.name) for cell, column in pairs
    )
    return Table("", rows, values, replace(results.model.schema, columns=tuple(columns)), [])
