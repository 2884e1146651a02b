"""Each column as one or more bounded number lines, which are what trees split."""

from typing import NamedTuple

import numpy as np

from rarebird.compute.isolation.cells import finite_range
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require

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
# A new category surprises only where fewer than this share of rows are expected to bring one.
_USUAL_NOVELTY = 0.02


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
    scales = _number_scales(matrix, n_jobs)
    if not n_categories.any():
        starts, nothing = np.zeros(len(n_categories) + 1, dtype=np.int64), np.empty(0)
        return Views(np.arange(len(n_categories)), *scales, starts, nothing, nothing)
    n_views = np.where(n_categories > 2, _VIEWS_PER_CATEGORY_COLUMN, 1)
    column = np.repeat(np.arange(len(n_views)), n_views)
    starts = np.zeros(len(column) + 1, dtype=np.int64)
    np.cumsum((n_categories + (n_categories > 0))[column], out=starts[1:])
    centre, scale, low, high = (part[column] for part in scales)
    places, surprises = np.zeros((2, starts[-1]))
    for source in np.flatnonzero(n_categories):
        codes = matrix[:, source]
        known = codes[~np.isnan(codes)].astype(np.int64)
        counts = np.bincount(known, minlength=n_categories[source] + 1)
        owned = np.flatnonzero(column == source)
        surprises[starts[owned[0]] : starts[owned[0] + 1]] = _surprises(counts)
        for view in owned:
            drawn = places[starts[view] : starts[view + 1]] = _category_places(counts, rng)
            low[view], high[view] = drawn.min(), drawn.max()
    return Views(column, centre, scale, low, high, starts, places, surprises)


def _number_scales(matrix: Floats, n_jobs: int | None) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each column's centre and scale, and the positions of its extremes."""
    least, greatest = finite_range(matrix, n_jobs)
    empty = least > greatest
    least[empty] = greatest[empty] = 0
    # A sample with no finite value gives NaN, which these calls pass over.
    lower, centre, upper = np.fmin(np.fmax(_sample_quantiles(matrix), least), greatest)
    with np.errstate(over="ignore"):
        reach = np.maximum(upper - centre, centre - lower)
        if not reach.all():
            reach = np.where(reach > 0, reach, np.maximum(greatest - centre, centre - least))
            reach = np.where(reach > 0, reach, np.abs(centre) * _CONSTANT_TOLERANCE)
        scale = REACH / np.minimum(np.maximum(reach, _SMALLEST_UNIT), 1 / _SMALLEST_UNIT)
        scale[empty] = 0
        low = np.maximum((least - centre) * scale, -_WILD)
        high = np.minimum((greatest - centre) * scale, _WILD)
    return centre, scale, low, high


def _sample_quantiles(matrix: Floats) -> Floats:
    """Return about the 1st, 50th and 99th percentiles of each column's finite values."""
    sample = (
        matrix[(_SPOTS * len(matrix)).astype(np.int64)] if len(matrix) > len(_SPOTS) else matrix
    )
    values = np.array(sample.T, dtype=np.float64, order="C")
    values[np.isinf(values)] = np.nan
    values.sort(axis=1)
    last = (values == values).sum(axis=1) - 1
    trimmed = np.minimum(last // 128 + 1, last // 2)
    quantiles: Floats = values[np.arange(len(values)), [trimmed, last // 2, last - trimmed]]
    return quantiles


def _category_places(counts: Ints, rng: np.random.Generator) -> Floats:
    """Project a column's standardised indicators on a random line: rare categories land far out."""
    sizes = rng.uniform(0.5, 1.5, len(counts)) * rng.choice([-1.0, 1.0], len(counts))
    places: Floats = sizes / np.sqrt(np.maximum(counts, 1) / max(counts.sum(), 1))
    return places / float(abs(places[counts.argmax()]))


def _surprises(counts: Ints) -> Floats:
    """Weigh unseen categories by Good and Turing's estimate of how often a new one turns up."""
    novelty = (np.count_nonzero(counts == 1) + 1) / (counts.sum() + 1)
    return np.where(counts == 0, max(2 * np.log(_USUAL_NOVELTY / novelty), 0.0), 0.0)
