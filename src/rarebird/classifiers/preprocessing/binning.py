"""Histogram binning: each column as at most 255 ordered bins, for the tree ensembles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.compute.binning import quantile_cuts
from rarebird.compute.decision_trees import BLANK_BIN, BinCodes
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.kernels import kernel
from rarebird.core.threads import map_ranges

_SAMPLE_ROWS = 30_000
_TASK_ROWS = 16_384
# A category's class shares are drawn toward the overall ones as if by this many more rows.
_PRIOR_ROWS = 20.0


@dataclass(frozen=True)
class BinMapper:
    """A number's bin is the count of its feature's `edges` below it, so its size never matters.

    A category is first replaced by its score, `scores[starts[feature] + code]`, which lines the
    categories up by their mix of classes: for two classes the best split of them is then a cut
    (Breiman et al. 1984, section 9.4). One without training rows is blank.
    """

    edges: Floats
    starts: Ints
    scores: Floats

    @classmethod
    def fit(cls, matrix: Floats, n_categories: Ints, codes: Ints, weights: Floats) -> Self:
        """Fit on rows in shuffled order, as `merge_repeats` leaves them."""
        # Half the edges follow the classes equally, so that a rare class's range is finely cut.
        importance = weights / weights.sum() + weights / np.bincount(codes, weights)[codes] / 2
        edges, scores = [], []
        for column, count in zip(matrix.T, n_categories, strict=True):
            values = column[:_SAMPLE_ROWS]
            scores.append(_category_scores(column, count, codes, weights) if count else np.empty(0))
            if count:
                values = np.append(scores[-1], np.nan)[np.fmin(values, count).astype(np.int64)]
            edges.append(_edges(values, importance[:_SAMPLE_ROWS]))
        return cls(np.array(edges), np.append(0, n_categories.cumsum()), np.concatenate(scores))

    def transform(self, matrix: Floats, n_jobs: int | None = None) -> BinCodes:
        """Return the bin of every cell; a blank's is `BLANK_BIN`."""
        matrix = np.require(matrix, np.float64, ("C", "W"))
        binned = np.empty(matrix.shape, dtype=np.uint8)

        def fill(start: int, stop: int) -> None:
            _find_bins(matrix[start:stop], self.edges, self.starts, self.scores, binned[start:stop])

        map_ranges(fill, len(matrix), _TASK_ROWS, n_jobs)
        return binned

    def check_against(self, n_categories: Ints) -> None:
        require(self.edges.shape == (len(n_categories), BLANK_BIN), "the bins' edges")
        starts = np.append(0, n_categories.cumsum())
        fits = np.array_equal(self.starts, starts) and self.scores.shape == (starts[-1],)
        require(fits, "the categories' order")


def _category_scores(column: Floats, count: int, codes: Ints, weights: Floats) -> Floats:
    """Project each category's class shares on their main axis (Coppersmith et al. 1999)."""
    totals = np.bincount(codes, weights)
    cells = np.fmin(column, count).astype(np.int64) * len(totals) + codes
    table = np.bincount(cells, weights, (count + 1) * len(totals)).reshape(count + 1, -1)[:count]
    sizes = table.sum(axis=1, keepdims=True)
    shifts = (table - sizes * totals / totals.sum()) / (sizes + _PRIOR_ROWS)
    axis = np.linalg.eigh(shifts.T @ (shifts * sizes))[1][:, -1]
    # Categories with equal shares may still differ in how they combine with other columns.
    scores = (shifts @ axis).round(9) + np.arange(count) * (1e-10 / count)
    return np.where(sizes[:, 0] > 0, scores, np.nan)


def _edges(values: Floats, importance: Floats) -> Floats:
    """Return up to 254 cuts between distinct values, padded with infinity to 255."""
    known = ~np.isnan(values)
    low, high = quantile_cuts(values[known], BLANK_BIN, importance[known])
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    edges = np.full(BLANK_BIN, np.inf)
    edges[: len(low)] = np.where(middle < high, middle, low)
    return edges


@kernel
def _find_bins(
    matrix: Floats, edges: Floats, starts: Ints, scores: Floats, binned: BinCodes
) -> None:
    """Unchecked: `edges` has 255 per feature, which a binary search crosses in eight steps."""
    for row in range(matrix.shape[0]):
        for feature in range(matrix.shape[1]):
            value = matrix[row, feature]
            n_categories = starts[feature + 1] - starts[feature]
            if n_categories:
                known = 0 <= value < n_categories
                value = scores[starts[feature] + int(value)] if known else np.nan
            bin_code = 0
            for power in range(8):
                step = 128 >> power
                bin_code += step * (edges[feature, np.uint64(bin_code + step - 1)] < value)
            binned[row, feature] = bin_code if value == value else BLANK_BIN
