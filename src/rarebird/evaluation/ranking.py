"""How well scores put the positive rows first.

Everything is worked out from a tally of rows by score, which chunks can add up, so that one piece
of code serves tables in memory and files of any size.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints

_CURVE_POINTS = 300
# A coarse tally keeps this many of a float's 52 mantissa bits, which bounds its size.
_COARSE_BITS = 14


@dataclass(frozen=True)
class Confusion:
    """Counts of rows by truth and by decision."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def of(cls, is_positive: Bools, flagged: Bools) -> Self:
        tn, fp, fn, tp = np.bincount(2 * is_positive + flagged, minlength=4).tolist()
        return cls(tp, fp, fn, tn)

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(*(count + getattr(other, name) for name, count in vars(self).items()))

    def weighted(self, weight: float) -> "Confusion":
        """Count each negative row `weight` times, rounding as `Tally.weighted` does."""
        false = round(weight * self.false_positives)
        true = round(weight * (self.false_positives + self.true_negatives)) - false
        return Confusion(self.true_positives, false, self.false_negatives, true)

    @property
    def counts(self) -> Ints:
        """Actual by predicted, the positive class first."""
        positives = [self.true_positives, self.false_negatives]
        return np.array([positives, [self.false_positives, self.true_negatives]])

    @property
    def precision(self) -> float | None:
        return _share(self.true_positives, self.false_positives)

    @property
    def recall(self) -> float | None:
        return _share(self.true_positives, self.false_negatives)

    @property
    def f1(self) -> float | None:
        return _share(2 * self.true_positives, self.false_positives + self.false_negatives)


@dataclass(frozen=True)
class Tally:
    """Distinct scores, highest first, with how many rows, and how many positive ones, have each."""

    scores: Floats
    rows: Ints
    positives: Ints

    @classmethod
    def of(cls, scores: Floats, is_positive: Bools | None = None, *, coarse: bool = False) -> Self:
        """Tally rows. A `coarse` tally first rounds the scores to about four digits."""
        if coarse:
            mask = np.int64(-1 << (52 - _COARSE_BITS))
            scores = (np.ascontiguousarray(scores).view(np.int64) & mask).view(np.float64)
        distinct, rows = np.unique(scores, return_counts=True)
        found = np.searchsorted(distinct, [] if is_positive is None else scores[is_positive])
        return cls(distinct[::-1], rows[::-1], np.bincount(found, minlength=len(rows))[::-1])

    def __add__(self, other: "Tally") -> "Tally":
        distinct, where = np.unique(np.append(self.scores, other.scores), return_inverse=True)

        def added(own: Ints, others: Ints) -> Ints:
            return np.bincount(where, np.append(own, others)).astype(np.int64)[::-1]

        rows, positives = added(self.rows, other.rows), added(self.positives, other.positives)
        return Tally(distinct[::-1], rows, positives)

    def weighted(self, weight: float) -> "Tally":
        """Count each negative row `weight` times, which is at least 1, in whole rows."""
        if weight == 1:
            return self
        negatives = np.diff(np.rint(weight * _from_zero(self.rows - self.positives)))
        return Tally(self.scores, self.positives + negatives.astype(np.int64), self.positives)

    @property
    def has_both_classes(self) -> bool:
        return bool(0 < self.positives.sum() < self.rows.sum())

    @property
    def prevalence(self) -> float:
        return float(self.positives.sum() / self.rows.sum())

    def auroc(self) -> float:
        """The chance that a positive row outscores a negative one; a tie counts half."""
        false_rate, true_rate = self._rates()
        return float(np.trapezoid(true_rate, false_rate))

    def average_precision(self) -> float:
        return float(self._precisions() @ self.positives / self.positives.sum())

    def precision_at(self, k: int) -> float:
        """The share of positives among the top `k` rows, sharing out rows tied at the cut."""
        return float(np.interp(k, _from_zero(self.rows), _from_zero(self.positives)) / k)

    def roc_curve(self) -> tuple[Floats, Floats]:
        """Return false and true positive rates, thinned for drawing."""
        return _thinned(*self._rates())

    def precision_recall_curve(self) -> tuple[Floats, Floats]:
        """Return recall and precision, thinned for drawing."""
        precision = self._precisions()
        return _thinned(self._rates()[1], np.append(precision[0], precision))

    def confusion(self, threshold: float) -> Confusion:
        """Count the outcome of flagging the rows that score above `threshold`."""
        above = self.scores > threshold
        negatives = self.rows - self.positives
        cells = self.positives[above], negatives[above], self.positives[~above], negatives[~above]
        return Confusion(*(int(cell.sum()) for cell in cells))

    def best_threshold(self, recall: float | None = None) -> float:
        """Return the threshold with the best F1, or the highest one that reaches `recall`."""
        found, total = np.cumsum(self.positives), self.positives.sum()
        half_f1 = found / (np.cumsum(self.rows) + total)
        last = int(np.argmax(half_f1 if recall is None else found / total >= recall))
        if last + 1 == len(self.scores):
            return float(self.scores[last] - 1e-6 * (1 + abs(self.scores[last])))
        return float(self.scores[last] / 2 + self.scores[last + 1] / 2)

    def _precisions(self) -> Floats:
        return np.cumsum(self.positives) / np.cumsum(self.rows)

    def _rates(self) -> tuple[Floats, Floats]:
        false, true = _from_zero(self.rows - self.positives), _from_zero(self.positives)
        return false / false[-1], true / true[-1]


def _from_zero(counts: Ints) -> Ints:
    return np.append(0, np.cumsum(counts))


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest else None


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Keep points evenly spaced along the curve's length, so that its corners survive."""
    length = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)))
    return x[kept], y[kept]
