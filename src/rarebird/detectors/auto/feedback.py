"""Scores corrected by a person's verdicts, through Gaussian-process regression on their rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.auto.views import Sight, View

# Beyond this score, a row owes its place to one strong finding, which verdicts keep or cancel.
_BROAD = 7.0
# Rows are this far apart, in units of the table's spread, when they share 40% of a correction.
_REACH = 5.0
_VIEW_WEIGHT = 0.5
_VERDICT_NOISE = 0.04
# Rows without a verdict, weakly held to their scores, keep a correction from moving every row.
_ANCHORS = 80
_ANCHOR_NOISE = 2.0
_MAX_LANDMARKS = 200
_MAX_FITTED = 5_000
_MAX_LEVELS = 64
_FEATURE_LIMIT = 12


@dataclass(frozen=True)
class Likeness:
    """Turns rows into points that are close when the rows are alike.

    `levels` pairs a line of `Sight.soft` with a category code, for each 0/1 coordinate.
    """

    n_numeric: int
    levels: Ints
    centre: Floats
    spread: Floats
    weights: Floats

    @classmethod
    def fit(cls, table: Sight, marked: Sight, is_anomaly: Bools, n_numeric: int) -> Self:
        """Stress the coordinates in which the anomalies agree, and differ from the table."""
        codes = marked.soft[n_numeric:, np.argsort(~is_anomaly, kind="stable")].T.astype(np.int64)
        pairs = dict.fromkeys(pair for row in codes.tolist() for pair in enumerate(row, n_numeric))
        levels = np.array(list(pairs)[:_MAX_LEVELS], dtype=np.int64).reshape(-1, 2)
        usual = _coordinates(table, n_numeric, levels)
        centre, spread = usual.mean(axis=0), np.maximum(usual.std(axis=0), 0.1)
        found = (_coordinates(marked, n_numeric, levels)[is_anomaly] - centre) / spread
        found, count = found.clip(-_FEATURE_LIMIT, _FEATURE_LIMIT), len(found)
        relevance = np.ones(len(centre))
        if count:
            relevance = ((found**2).mean(axis=0) + 1) / (found.var(axis=0) * count + 3)
        n_views = View.STRONGEST_RULE
        shares = np.repeat(
            [_VIEW_WEIGHT**2 / n_views, 1 / (len(centre) - n_views)],
            [n_views, len(centre) - n_views],
        )
        return cls(
            n_numeric, levels, centre, spread, np.sqrt(shares * relevance / relevance.mean())
        )

    def points(self, sight: Sight) -> Floats:
        points = _coordinates(sight, self.n_numeric, self.levels)
        points -= self.centre
        points /= self.spread
        return np.asarray(points.clip(-_FEATURE_LIMIT, _FEATURE_LIMIT) * (self.weights / _REACH))

    def check_against(self, n_lines: int) -> None:
        require(0 <= self.n_numeric <= n_lines and self.levels.shape[1:] == (2,), "the feedback")
        require(((self.levels >= 0) & (self.levels < [n_lines, 1 << 31])).all(), "its categories")
        size = View.STRONGEST_RULE + self.n_numeric + len(self.levels)
        for part in (self.centre, self.spread, self.weights):
            require(part.shape == (size,) and np.abs(part).max() < 1e30, "the feedback's scales")
        require(self.spread.min() >= 0.1, "the feedback's scales")


@dataclass(frozen=True)
class Feedback:
    """Each of `landmarks` adds its `pull` to the scores of rows like it.

    The marked rows, known by their sorted `prints`, always fall on their own side of `threshold`.
    """

    likeness: Likeness
    landmarks: Floats
    pulls: Floats
    prints: Ints
    is_anomaly: Bools
    threshold: float

    @classmethod
    def fit(
        cls,
        table: Sight,
        marked: Sight,
        scores: Floats,
        is_anomaly: Bools,
        n_numeric: int,
        threshold: float,
    ) -> Self:
        """Learn from the `marked` rows and their present `scores`; a later verdict prevails."""
        prints, latest = np.unique(marked.prints[::-1], return_index=True)
        rows = len(scores) - 1 - latest
        # Fingerprints are in random order, so the first so many are a fair sample.
        fitted = rows[:_MAX_FITTED]
        marked, verdicts = marked.take(fitted), is_anomaly[fitted]
        likeness = Likeness.fit(table, marked, verdicts, n_numeric)
        unmarked = np.flatnonzero(~np.isin(table.prints, prints))
        unmarked = np.random.default_rng(0).permutation(unmarked)
        anchors = likeness.points(table.take(unmarked[: min(_ANCHORS, len(unmarked) // 4)]))
        points = likeness.points(marked)
        # A row is then flagged where the verdicts around it are about evenly split.
        targets = np.where(verdicts, 2 * threshold, 0) - np.minimum(scores[fitted], _BROAD)
        rarer = verdicts == (verdicts.mean() < 0.5)
        turns = np.where(rarer, np.cumsum(rarer), np.cumsum(~rarer))
        landmarks = np.vstack([points[np.argsort(turns, kind="stable")[:_MAX_LANDMARKS]], anchors])
        near, far = _similarities(points, landmarks), _similarities(anchors, landmarks)
        gram = near.T @ near / _VERDICT_NOISE + far.T @ far / _ANCHOR_NOISE
        gram += _similarities(landmarks, landmarks) + 1e-5 * np.eye(len(landmarks))
        pulls = np.linalg.solve(gram, near.T @ targets / _VERDICT_NOISE)
        return cls(likeness, landmarks, pulls, prints, is_anomaly[rows], threshold)

    def corrected(self, scores: Floats, sight: Sight) -> Floats:
        corrections = _similarities(self.likeness.points(sight), self.landmarks) @ self.pulls
        broad = np.minimum(scores, _BROAD)
        kept = np.clip(2 + 2 * corrections / _BROAD, 0, 1)
        scores = broad + corrections + kept * (scores - broad)
        nearest = np.minimum(np.searchsorted(self.prints, sight.prints), len(self.prints) - 1)
        own = np.flatnonzero(self.prints[nearest] == sight.prints)
        raised, lowered = np.maximum(scores[own], 2 * self.threshold), np.minimum(scores[own], 0)
        scores[own] = np.where(self.is_anomaly[nearest[own]], raised, lowered)
        return np.asarray(scores)

    def check_against(self, n_lines: int) -> None:
        self.likeness.check_against(n_lines)
        shape = (self.pulls.size, len(self.likeness.centre))
        require(self.pulls.ndim == 1 and self.landmarks.shape == shape, "the verdicts' rows")
        require(
            self.prints.shape == self.is_anomaly.shape == (max(self.prints.size, 1),), "verdicts"
        )
        numbers = np.concatenate([self.landmarks.ravel(), self.pulls, [self.threshold]])
        require(np.abs(numbers).max() < 1e30, "the verdicts' weights")


def _coordinates(sight: Sight, n_numeric: int, levels: Ints) -> Floats:
    indicators = sight.soft[levels[:, 0]] == levels[:, 1:]
    return np.vstack([sight.views[: View.STRONGEST_RULE], sight.soft[:n_numeric], indicators]).T


def _similarities(points: Floats, landmarks: Floats) -> Floats:
    """Return 1 / (1 + distance / 2)^2 for each pair: much like exp(-distance), but quicker."""
    values = points @ (-landmarks.T / 2)
    values += (points * points).sum(axis=1, keepdims=True) / 4
    # The constant rounds off the root's cusp, which would magnify rounding errors.
    values += (landmarks * landmarks).sum(axis=1) / 4 + 1e-5
    np.sqrt(values, out=values)
    values += 1
    values *= values
    return np.asarray(np.reciprocal(values, out=values))
