"""Quick tests of which columns, or groups of rows, are worth a place in a formula."""

from collections.abc import Sequence

import numpy as np

from rarebird.core.arrays import Bools, Floats
from rarebird.detectors.expectations.cells import ScaledCells
from rarebird.detectors.expectations.regression import Columns

# A part must explain this share of the variance left, and this many times what chance would.
_LEAST_GAIN = 0.045
_SIGNIFICANT = 18
_MAX_TERMS = 24
# More terms than this are kept only if they leave under this share of the error, as in a long sum.
FEW_TERMS = 6
_LONG_SUM = 0.02
_MAX_CODES = 2_000


def winsorise(numbers: Floats) -> tuple[Floats, Bools]:
    """Clip outliers, centre each line and set blanks to zero. Also mark the unclipped cells."""
    ordered = np.sort(numbers, axis=1)
    is_blank = np.isnan(numbers)
    counts = numbers.shape[1] - np.count_nonzero(is_blank, axis=1)[:, None]
    margins = np.minimum(np.maximum(counts // 100, 2), counts // 3)
    low = np.take_along_axis(ordered, margins, axis=1)
    high = np.take_along_axis(ordered, np.maximum(counts - 1 - margins, 0), axis=1)
    clipped = np.clip(numbers, low - (high - low) / 2, high + (high - low) / 2, out=ordered)
    is_kept = clipped == numbers
    clipped[is_blank] = 0
    clipped -= clipped.sum(axis=1, keepdims=True) / np.maximum(counts, 1)
    clipped[is_blank] = 0
    return clipped, is_kept


def select_terms(
    covariance: Floats,
    target: int,
    n_rows: int,
    *,
    given: Sequence[int] = (),
    banned: Sequence[int] = (),
    most: int = _MAX_TERMS,
) -> list[int]:
    """Choose predictors of `target` by forward selection, beyond those `given`."""
    left, floors = covariance.copy(), 1e-10 * np.diag(covariance) + 1e-30
    chosen: list[int] = []
    errors: list[float] = []

    def remove(at: int) -> None:
        if left[at, at] > floors[at]:
            left[:] -= np.outer(left[at], left[at] / left[at, at])

    for at in given:
        remove(at)
    while len(chosen) < most and left[target, target] > floors[target]:
        variances = np.diag(left)
        gains = left[target] ** 2 / np.maximum(variances, floors) / left[target, target]
        gains[variances <= floors] = 0
        gains[[target, *banned]] = 0
        best = int(gains.argmax())
        freedom = n_rows - len(given) - len(chosen) - 2
        if gains[best] < _LEAST_GAIN or gains[best] * freedom < _SIGNIFICANT * (1 - gains[best]):
            break
        chosen.append(best)
        remove(best)
        errors.append(left[target, target])
    worthwhile = len(chosen) > FEW_TERMS and errors[-1] < _LONG_SUM * errors[FEW_TERMS - 1]
    return chosen if worthwhile else chosen[:FEW_TERMS]


class Groupings:
    """Many ways to group the rows, numbered end to end so that one pass tests them all."""

    def __init__(self, cells: ScaledCells, options: list[Columns]) -> None:
        self.cells = cells
        self.options = [option for option in options if cells.scales.n_groups(option) <= _MAX_CODES]
        bounds = np.cumsum([0, *map(cells.scales.n_groups, self.options)])
        codes = np.array([cells.groups(option) for option in self.options], dtype=np.int64)
        self.starts = bounds[:-1]
        self.codes = (codes.reshape(len(self.options), cells.n_rows) + self.starts[:, None]).ravel()
        self.counts = np.bincount(self.codes, minlength=bounds[-1])
        self._crosses: dict[Columns, Groupings] = {}

    def crossed(self, group: Columns) -> "Groupings":
        """Split a discrete column's groups further by each other discrete column."""
        if group not in self._crosses:
            discrete = [o for o in self.options if self.cells.scales.is_discrete(o[0])]
            options = [group + other for other in discrete if other != group and group in discrete]
            self._crosses[group] = Groupings(self.cells, options)
        return self._crosses[group]

    def best(
        self, errors: Floats, banned: set[int], taken: list[Columns], most_groups: int
    ) -> tuple[float, Columns]:
        """Return the share of centred `errors` that the best grouping explains, and its columns."""
        total = errors @ errors
        if not self.options or total < 1e-16 * len(errors):
            return 0.0, ()
        sums = np.bincount(self.codes, np.tile(errors, len(self.options)), len(self.counts))
        shares = np.add.reduceat(sums**2 / np.maximum(self.counts, 1), self.starts) / total
        sizes = np.add.reduceat((self.counts > 0).astype(np.int64), self.starts)
        chance = np.maximum(1 - shares, 0) / np.maximum(len(errors) - sizes, 1)
        gains = shares - chance * sizes
        allowed = np.array([banned.isdisjoint(o) and o not in taken for o in self.options])
        allowed &= (sizes <= min(most_groups, len(errors) // 4)) & (gains > _LEAST_GAIN)
        allowed &= gains > chance * (_SIGNIFICANT + 4 * np.sqrt(2 * sizes))
        best = int(np.where(allowed, gains, 0).argmax())
        return (float(gains[best]), self.options[best]) if allowed[best] else (0.0, ())
