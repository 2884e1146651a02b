"""Cells as a reason spells them: in the table's own names, units and decimals."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.detectors.cells.marginal import TYPED_DECIMALS
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.expectations.single import RangeRule
from rarebird.tables.durations import duration_text
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import Rows, as_frame
from rarebird.tables.schema import DurationForm
from rarebird.tables.text import as_text, match_names, quoted

# Money keeps its trailing zeros. Longer numbers are easier to read without them.
_PADDED_DECIMALS = 2
# The surprise of a value that about one row in ten passes, at either end.
_ONE_IN_TEN = 2.5
# An estimate this small beside its error is 0, but for rounding.
_NOISE = 1e-9


class ReasonLine(NamedTuple):
    """One line of the frame that `explain` returns."""

    row: int
    column: str
    kind: str
    value: str
    expected: str
    weight: float
    reason: str


class CellTexts:
    """Spells the cells of some rows. `expectations` covers all columns but the codes."""

    def __init__(
        self,
        rows: Rows,
        encoder: Encoder,
        expectations: Expectations,
        durations: Mapping[str, DurationForm],
        matrix: Floats | None = None,
    ) -> None:
        self.durations = [durations.get(feature.column, "") for feature in encoder.features]
        self.rows, self.encoder, self.expectations = rows, encoder, expectations
        self.matrix = encoder.transform(rows) if matrix is None else matrix
        # Without decimals of its own, a column gets enough to show four digits of its spread.
        enough = np.maximum(3 - np.floor(np.log10(expectations.scales.scaling.spread)), 0)
        decimals = np.where(expectations.decimals < 0, enough, expectations.decimals)
        self._decimals: list[int] = decimals.astype(np.int64).tolist()
        self._texts: dict[str, pl.Series] = {}

    def name(self, column: int) -> str:
        return self.encoder.features[column].name

    def cell(self, row: int, column: int) -> str:
        return f"{self.name(column)} {self.quoted(column, self.own(row, column))}"

    def stated(self, row: int, column: int) -> str:
        return f"{self.name(column)} is {self.quoted(column, self.own(row, column))}"

    def quoted(self, column: int, text: str) -> str:
        return quoted(text) if self.encoder.n_categories[column] else text

    def own(self, row: int, column: int) -> str:
        """Spell a cell of the row, with more decimals than its column's if it has them."""
        value, size = float(self.matrix[row, column]), self.encoder.n_categories[column]
        if size and value == size:
            return self._new_category(row, self.encoder.features[column].column)
        return self.exact(column, value)

    def exact(self, column: int, value: float) -> str:
        text, size = self.spelled(column, value), self.encoder.n_categories[column]
        if size or self.durations[column] or not math.isfinite(value) or float(text) == value:
            return text
        scaling = self.expectations.scales.scaling
        exact = self.expectations.decimals[column] >= 0 or scaling.constant[column]
        return f"{value:.12g}" if exact else text

    def roughly(self, row: int, column: int, expected: float) -> str:
        """Spell an estimate. In a computed column, three digits of the cell's error are enough."""
        gap = abs(float(self.matrix[row, column]) - float(expected))
        is_typed = 0 <= self.expectations.decimals[column] <= TYPED_DECIMALS
        if not (is_typed or self.durations[column]) and 0 < gap < math.inf:
            if abs(expected) > _NOISE * gap:
                # However large the error, two digits of the estimate stay.
                gap = min(gap, 10 * abs(expected))
            expected = round(float(expected), 2 - math.floor(math.log10(gap)))
        return self.spelled(column, expected)

    def usual_range(self, column: int) -> tuple[float, float]:
        """Return a column's 1st and 99th percentiles, as every reason quotes them."""
        rule = self.expectations.marginal[column]
        assert isinstance(rule, RangeRule)
        low, _, high = self.expectations.as_written(column, np.array(rule.usual)).tolist()
        return low, high

    def most_rows(self, column: int) -> str:
        """Give the range of nine rows in ten, for a far value that over one in 100 share."""
        rule = self.expectations.marginal[column]
        assert isinstance(rule, RangeRule)
        values, surprises = rule.curve.knots
        ends = values[surprises <= _ONE_IN_TEN][[0, -1]]
        ends = self.expectations.scales.axes[column].exp(ends) if rule.logged else ends
        ends = self.expectations.as_written(column, ends.clip(*rule.usual[::2]))
        return f"most rows have {self.span(column, *ends)}"

    def span(self, column: int, *ends: float) -> str:
        return " to ".join(dict.fromkeys(self.spelled(column, end) for end in ends))

    def _new_category(self, row: int, name: str) -> str:
        if name not in self._texts:
            frame, names = as_frame(self.rows), self.encoder.columns
            found = match_names(names, frame.columns).get(name) or frame.columns[names.index(name)]
            self._texts[name] = as_text(frame[found])
        return str(self._texts[name][row])

    def spelled(self, column: int, value: float) -> str:
        categories, value = self.encoder.features[column].categories, float(value)
        if math.isnan(value):
            return ""
        if categories:
            return categories[int(value)] if value < len(categories) else "a new one"
        decimals = self._decimals[column]
        if form := self.durations[column]:
            is_rounded = self.expectations.decimals[column] >= 0
            return duration_text(round(value, decimals) if is_rounded else value, form)
        plain = decimals < 10 and abs(value) < 1e16
        if not plain:
            return f"{value:.5g}"
        text = f"{value + 0.0:.{decimals}f}"
        return text.rstrip("0").rstrip(".") if decimals > _PADDED_DECIMALS else text
