"""Rules about one column alone: its range, or how common each of its categories is."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from rarebird.compute.rarity import tail_surprises
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.stored import stored
from rarebird.detectors.expectations.cells import EPSILON, ColumnScales, ScaledCells
from rarebird.evaluation.tails import SurpriseCurve

# A larger group of far values is a second population, as in a column that mixes two units.
_OUTLIER_SHARE = 0.003
_SKEWED = 2.5
_MOSTLY_TIED = 0.9
# In a column of whole numbers, one more than was ever seen adds at most this much surprise.
_SURPRISE_PER_STEP = 4


@stored("range")
@dataclass(frozen=True)
class RangeRule:
    """Where a column's numbers lie. `usual` holds its 1st, 50th and 99th percentiles."""

    context: ClassVar[tuple[int, ...]] = ()
    column: int
    logged: bool
    curve: SurpriseCurve
    usual: tuple[float, float, float]

    @classmethod
    def fit_each(
        cls, scales: ColumnScales, ordered: dict[int, Floats], *, trims: bool = True
    ) -> dict[int, Self]:
        """Fit columns by their sorted numbers.

        If it `trims`, a few far values are left out, so that they can't widen the tails.
        """
        rules = {at: cls(at, False, SurpriseCurve(np.zeros((2, 1))), (0.0,) * 3) for at in ordered}
        filled = [at for at, values in ordered.items() if len(values)]
        spans = [_Span.of(scales, at, ordered[at]) for at in filled]
        lines, least = [span.ordered for span in spans], [span.least_scale for span in spans]
        curves = SurpriseCurve.two_sided(lines, _OUTLIER_SHARE if trims else 0, least)
        for at, span, curve in zip(filled, spans, curves, strict=True):
            rules[at] = cls(at, span.logged, curve, span.usual)
        return rules

    def surprise(self, cells: ScaledCells) -> Floats:
        return self.curve(cells.numbers(self.column, self.logged))

    def expected(self, cells: ScaledCells) -> Floats:
        return np.full(cells.n_rows, self.usual[1])

    def check_against(self, scales: ColumnScales) -> None:
        require(self.column in scales.axes and np.isfinite(self.usual).all(), "a column's range")


class _Span(NamedTuple):
    """A column's sorted numbers, on the scale that its tails are fitted on."""

    ordered: Floats
    logged: bool
    usual: tuple[float, float, float]
    least_scale: float

    @classmethod
    def of(cls, scales: ColumnScales, column: int, ordered: Floats) -> Self:
        axis, margin = scales.axes[column], max(len(ordered) // 100, min(len(ordered) // 8, 1))
        low, middle, high = ordered[[margin, (len(ordered) - 1) // 2, -1 - margin]].tolist()
        logged = axis.floor > 0 and not axis.discrete and high - middle >= _SKEWED * (middle - low)
        step = 0.0 if logged else axis.step
        ordered = axis.log(ordered) if logged else ordered
        least = _least_scale(ordered, step, constant=scales.scaling.constant[column])
        return cls(ordered, logged, (low, middle, high), least)


def _least_scale(ordered: Floats, step: float, *, constant: bool) -> float:
    """Keep ties from making a tail look steeper than it is."""
    distances = np.abs(ordered - ordered[(len(ordered) - 1) // 2])
    others = distances[distances > EPSILON]
    if constant or (len(others) == 1 and len(ordered) > 50):
        return EPSILON
    if len(others) < (1 - _MOSTLY_TIED) * len(ordered):
        # In a column of mostly zeros, any other value is only as surprising as it is rare.
        typical = np.median(others) if len(others) else 1 / np.sqrt(0.5 / len(ordered))
        return float(typical / np.log(len(ordered) / max(len(others), 0.5)))
    return max(step / _SURPRISE_PER_STEP, EPSILON)


@stored("rarity")
@dataclass(frozen=True)
class RarityRule:
    """How many rows hold each of a column's categories. The last count, for new ones, is 0."""

    context: ClassVar[tuple[int, ...]] = ()
    column: int
    counts: Ints
    closed_set_weight: float = 1.5
    unseen_count: float = 0.5

    def surprise(self, cells: ScaledCells) -> Floats:
        return self._surprises[cells.bins(self.column)]

    def expected(self, cells: ScaledCells) -> Floats:
        return np.full(cells.n_rows, float(self.counts.argmax()))

    def check_against(self, scales: ColumnScales) -> None:
        require(0 <= self.column < len(scales.n_categories), "a column of categories")
        size = scales.n_categories[self.column]
        require(size and self.counts.shape == (size + 1,), "a column's categories")
        require(0 <= self.counts.min() <= self.counts.max() < 1e12, "the categories' counts")
        require(0 <= self.closed_set_weight < 1e6 and 0 < self.unseen_count <= 1, "a new category")

    @cached_property
    def _surprises(self) -> Floats:
        return tail_surprises(self.counts, self.closed_set_weight, self.unseen_count)
