"""Each column as one or more bounded number lines, which are what trees split."""

from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.cells import finite_range
from rarebird.compute.rarity import unseen_penalties
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.kernels import entry

# Where rows are sampled, as shares of the table: spread out, and in step with no period.
_SPOTS = (np.arange(256) + np.arange(256) ** 2 * np.sqrt(2) % 1) / 256
# All but the last percent or so of a column's values land within this distance of zero.
REACH = 4.0
# A value beyond this is out of range even in a training row: most trees never saw it.
_WILD = 1_000 * REACH
# A constant column has changed when it moves by this share of its value; less is rounding.
_CONSTANT_TOLERANCE = 1e-14
_SMALLEST_UNIT = 1e-306
_VIEWS_PER_CATEGORY_COLUMN = 6


class Views(NamedTuple):
    """Per view: its `column`, and how a cell becomes a position from `low` to `high`.

    A number's position is `(value - centre) * scale`. A category's is read from `places`, where
    the view owns the entries from `starts[view]` to `starts[view + 1]`; a number's view owns none.
    `surprises` has, entry for entry, what a category absent from training adds to a row's excess.
    """

    column: Ints
    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    starts: Ints
    places: Floats
    surprises: Floats

    def check(self) -> None:
        shapes = {part.shape for part in self[:5]}
        require(shapes == {(self.starts.size - 1,)} and self.starts.ndim == 1, "the views' shape")
        require(all(np.isfinite(part).all() for part in self), "the views' values")
        require(self.starts[0] == 0 and (self.starts[1:] >= self.starts[:-1]).all(), "a view")
        require(self.places.shape == self.surprises.shape == (self.starts[-1],), "the categories")
        require((self.low <= self.high).all() and (self.surprises >= 0).all(), "a view's range")


def fit_views(
    matrix: Floats, n_categories: Ints, rng: np.random.Generator, n_jobs: int | None
) -> Views:
    """Give each number one view, and each category column several random ones."""
    centre, scale, low, high = scales = _number_scales(matrix, n_jobs)
    if not n_categories.any():
        starts, nothing = np.zeros(len(n_categories) + 1, dtype=np.int64), np.empty(0)
        return Views(
            np.arange(len(n_categories)), centre, scale, low, high, starts, nothing, nothing
        )
    n_views = np.where(n_categories > 2, _VIEWS_PER_CATEGORY_COLUMN, 1)
    column = np.repeat(np.arange(len(n_views)), n_views)
    starts = np.zeros(len(column) + 1, dtype=np.int64)
    np.cumsum((n_categories + (n_categories > 0))[column], out=starts[1:])
    centre, scale, low, high = scales.take(column, axis=1)
    places, surprises = np.zeros((2, starts[-1]))
    for source in np.flatnonzero(n_categories):
        codes = matrix[:, source]
        known = codes[~np.isnan(codes)].astype(np.int64)
        counts = np.bincount(known, minlength=n_categories[source] + 1)
        owned = np.flatnonzero(column == source)
        surprises[starts[owned[0]] : starts[owned[0] + 1]] = unseen_penalties(counts)
        for view in owned:
            drawn = places[starts[view] : starts[view + 1]] = _category_places(counts, rng)
            low[view], high[view] = drawn.min(), drawn.max()
    return Views(column, centre, scale, low, high, starts, places, surprises)


def _number_scales(matrix: Floats, n_jobs: int | None) -> Floats:
    """Return four lines: each column's centre and scale, and the positions of its extremes."""
    long = len(matrix) > len(_SPOTS)
    sample = matrix[(_SPOTS * len(matrix)).astype(np.int64)] if long else matrix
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
        scale = REACH / min(max(reach, _SMALLEST_UNIT), 1 / _SMALLEST_UNIT)
        scales[0, column], scales[1, column] = centre, scale
        scales[2, column] = max((least - centre) * scale, -_WILD)
        scales[3, column] = min((greatest - centre) * scale, _WILD)


def _category_places(counts: Ints, rng: np.random.Generator) -> Floats:
    """Project a column's standardised indicators on a random line: rare categories land far out."""
    sizes = rng.uniform(0.5, 1.5, len(counts)) * rng.choice([-1.0, 1.0], len(counts))
    places: Floats = sizes / np.sqrt(np.maximum(counts, 1) / max(counts.sum(), 1))
    return places / float(abs(places[counts.argmax()]))
