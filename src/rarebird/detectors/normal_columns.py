"""The columns of a table as the two Gaussian detectors see them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.compute.power_transform import PowerTransform, fit_power_transform
from rarebird.compute.rarity import category_counts, category_surprises, look_up
from rarebird.compute.scaling import Scaling
from rarebird.compute.standard import standard_scaling
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.tables.encode import Encoder


@dataclass(frozen=True)
class NormalColumns:
    """Numbers, reshaped if asked and standardised; and each category's share of the rows.

    `numeric` lists the columns of numbers, which `scaling` and `outlier_cutoffs` follow.
    `reshapes` and `surprises` (minus the log of each category's share) are keyed by matrix column.
    """

    numeric: Ints
    reshapes: dict[int, PowerTransform]
    scaling: Scaling
    outlier_cutoffs: Floats
    surprises: dict[int, Floats]

    @classmethod
    def fit(cls, matrix: Floats, n_categories: Ints, *, reshape: bool) -> Self:
        numeric = np.flatnonzero(n_categories == 0)
        choices = {int(at): fit_power_transform(matrix[:, at]) for at in numeric if reshape}
        reshapes = {column: choice for column, choice in choices.items() if choice}
        surprises = {
            int(at): category_surprises(category_counts(matrix[:, at], n_categories[at]))
            for at in np.flatnonzero(n_categories)
        }
        scaling, outlier_cutoffs = standard_scaling(_reshaped(matrix, numeric, reshapes))
        return cls(numeric, reshapes, scaling, outlier_cutoffs, surprises)

    def standardise(self, matrix: Floats) -> Floats:
        """Return the numbers in standard deviations from their means. Blanks stay NaN."""
        return self.scaling.transform(_reshaped(matrix, self.numeric, self.reshapes))

    def category_surprises(self, matrix: Floats, blank: float | None = None) -> Floats:
        """Return the surprise of each category cell; of a blank, by default, its column's mean."""
        cells = np.empty((len(matrix), len(self.surprises)))
        for position, (column, table) in enumerate(self.surprises.items()):
            usual = float(table @ np.exp(-table)) if blank is None else blank
            cells[:, position] = look_up(table, matrix[:, column], usual)
        return cells

    def notes(self, encoder: Encoder) -> list[Note]:
        named = [f"{encoder.features[at].name} ({how.name})" for at, how in self.reshapes.items()]
        if not named:
            return []
        text = f"Reshaped to be closer to normal: {listed(named, len(named))}."
        return [Note("columns-reshaped", text)]

    def check_against(self, encoder: Encoder) -> None:
        sizes = encoder.n_categories
        require(np.array_equal(self.numeric, np.flatnonzero(sizes == 0)), "the numeric columns")
        shapes = self.scaling.centre.shape, self.outlier_cutoffs.shape
        require(set(shapes) == {self.numeric.shape}, "the scaling")
        require(set(self.reshapes) <= set(self.numeric), "the reshaped columns")
        require(list(self.surprises) == list(np.flatnonzero(sizes)), "the category columns")
        for column, table in self.surprises.items():
            in_range = ((table >= 0) & (table < 1e3)).all()
            require(table.shape == (sizes[column] + 1,) and in_range, "the categories' shares")


def _reshaped(matrix: Floats, numeric: Ints, reshapes: dict[int, PowerTransform]) -> Floats:
    if len(numeric) == matrix.shape[1] and not reshapes:
        return matrix
    numbers = matrix[:, numeric]
    for column, reshape in reshapes.items():
        numbers[:, np.searchsorted(numeric, column)] = reshape.transform(matrix[:, column])
    return numbers
