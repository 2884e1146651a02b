"""Each column projected on one or more bounded lines, which are what trees split."""

from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.strided import finite_range
from rarebird.compute.rarity import unseen_penalties
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.kernels import entry

# Where rows are sampled, as shares of the table. The jitter keeps periodic data from aliasing.
_SAMPLE_SHARES = (np.arange(256) + np.arange(256) ** 2 * np.sqrt(2) % 1) / 256
# All but the last percent or so of a column's values land within this distance of zero.
BULK_RADIUS = 4.0
# A value beyond this is out of range even in a training row: most trees never saw it.
_OUTLIER_CUTOFF = 1_000 * BULK_RADIUS
# A constant column has changed when it moves by this share of its value; less is rounding.
_CONSTANT_TOLERANCE = 1e-14
_SMALLEST_UNIT = 1e-306
_PROJECTIONS_PER_CATEGORY_COLUMN = 6


class Projections(NamedTuple):
    """Per projection: its `column`, and how a cell becomes a position from `low` to `high`.

    A number's position is `(value - centre) * scale`. A category's is read from `by_category`,
    where projection i owns the entries from `starts[i]` to `starts[i + 1]`; a number's owns none.
    `penalties` has, entry for entry, what a category absent from training costs a row.
    """

    column: Ints
    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    starts: Ints
    by_category: Floats
    penalties: Floats

    def check(self) -> None:
        shapes = {part.shape for part in self[:5]}
        require(shapes == {(self.starts.size - 1,)} and self.starts.ndim == 1, "the projections")
        require(all(np.isfinite(part).all() for part in self), "the projections' values")
        require(self.starts[0] == 0 and (self.starts[1:] >= self.starts[:-1]).all(), "a projection")
        require(self.by_category.shape == self.penalties.shape == (self.starts[-1],), "the codes")
        require((self.low <= self.high).all() and (self.penalties >= 0).all(), "a projection")


def fit_projections(
    matrix: Floats, n_categories: Ints, rng: np.random.Generator, n_jobs: int | None
) -> Projections:
    """Give each number one projection, and each category column several random ones."""
    scales = _number_scales(matrix, n_jobs)
    if not n_categories.any():
        starts, nothing = np.zeros(len(n_categories) + 1, dtype=np.int64), np.empty(0)
        column, (centre, scale, low, high) = np.arange(len(n_categories)), scales
        return Projections(column, centre, scale, low, high, starts, nothing, nothing)
    n_projections = np.where(n_categories > 2, _PROJECTIONS_PER_CATEGORY_COLUMN, 1)
    column = np.repeat(np.arange(len(n_projections)), n_projections)
    starts = np.zeros(len(column) + 1, dtype=np.int64)
    np.cumsum((n_categories + (n_categories > 0))[column], out=starts[1:])
    centre, scale, low, high = scales.take(column, axis=1)
    by_category, penalties = np.zeros((2, starts[-1]))
    for source in np.flatnonzero(n_categories):
        codes = matrix[:, source]
        known = codes[~np.isnan(codes)].astype(np.int64)
        counts = np.bincount(known, minlength=n_categories[source] + 1)
        owned = np.flatnonzero(column == source)
        penalties[starts[owned[0]] : starts[owned[0] + 1]] = unseen_penalties(counts)
        for index in owned:
            drawn = _category_positions(counts, rng)
            by_category[starts[index] : starts[index + 1]] = drawn
            low[index], high[index] = drawn.min(), drawn.max()
    return Projections(column, centre, scale, low, high, starts, by_category, penalties)


def _number_scales(matrix: Floats, n_jobs: int | None) -> Floats:
    """Return four lines: each column's centre and scale, and the positions of its extremes."""
    long = len(matrix) > len(_SAMPLE_SHARES)
    sample = matrix[(_SAMPLE_SHARES * len(matrix)).astype(np.int64)] if long else matrix
    ordered = np.array(sample.T, dtype=np.float64, order="C")
    ordered.sort(axis=1)
    scales = np.zeros((4, len(ordered)))
    _fill_scales(ordered, *finite_range(matrix, n_jobs), scales)
    return scales


@entry
def _fill_scales(ordered: Floats, lowest: Floats, highest: Floats, scales: Floats) -> None:
    """Measure columns from a sorted sample of each. One with no finite value keeps scale 0."""
    for column in range(len(ordered)):
        values, least, greatest = ordered[column], lowest[column], highest[column]
        if least > greatest:
            continue
        first, last = 0, len(values) - 1
        while first <= last and values[first] < least:
            first += 1
        while first <= last and not values[last] <= greatest:
            last -= 1
        centre, reach = least, 0.0
        if first <= last:
            middle = (first + last) >> 1
            trimmed = 2 if middle - first >= 64 else 1 if middle > first else 0
            centre = values[middle]
            reach = max(values[last - trimmed] - centre, centre - values[first + trimmed])
        if reach == 0:
            reach = max(greatest - centre, centre - least)
        if reach == 0:
            reach = abs(centre) * _CONSTANT_TOLERANCE
        scale = BULK_RADIUS / min(max(reach, _SMALLEST_UNIT), 1 / _SMALLEST_UNIT)
        scales[0, column], scales[1, column] = centre, scale
        scales[2, column] = max((least - centre) * scale, -_OUTLIER_CUTOFF)
        scales[3, column] = min((greatest - centre) * scale, _OUTLIER_CUTOFF)


def _category_positions(counts: Ints, rng: np.random.Generator) -> Floats:
    """Project a column's standardised indicators on a random line: rare categories land far out."""
    sizes = rng.uniform(0.5, 1.5, len(counts)) * rng.choice([-1.0, 1.0], len(counts))
    positions: Floats = sizes / np.sqrt(np.maximum(counts, 1) / max(counts.sum(), 1))
    return positions / float(abs(positions[counts.argmax()]))
