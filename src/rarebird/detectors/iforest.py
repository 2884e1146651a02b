"""Isolation Forest (Liu, Ting and Zhou 2008). See docs/isolation-forest.md."""

from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from rarebird.compute.isolation.axes import Axes, plain_axes
from rarebird.compute.isolation.forest import MAX_TREES, Forest
from rarebird.compute.isolation.grow import grow_trees
from rarebird.compute.isolation.projections import Projections, fit_projections
from rarebird.core.arrays import Floats
from rarebird.core.checks import check_number, require
from rarebird.core.errors import InputError
from rarebird.core.method import Seed, deferred, make_rng
from rarebird.core.sampling import strided_sample
from rarebird.detectors.base import Detector, check_threads
from rarebird.detectors.copula import copula_threshold
from rarebird.evaluation.thresholds import body_threshold

_DEFAULT_SAMPLES = 256
# What storing path lengths in 16 bits can add to a score, at the most.
_ROUNDING = 1e-4
# Trees times rows per tree; a forest of this size can take a few gigabytes to grow.
MAX_SAMPLED_ROWS = 100_000_000
_CORRELATED_ROWS, _CORRELATED_COLUMNS, _MOST_POWER = 500, 100, 4.0
# A share of the median path. Even the strangest row of a wide table of noise has a longer one.
_LONGEST_FLAGGED = 0.6
_COPULA_ROWS = 2_501


class IsolationForest(Detector):
    """Score rows by how few random splits it takes to isolate them.

    A row inside the training range gets the textbook score, 2^(-E[h] / c(max_samples)): about 0.5
    or less if ordinary, near 1 if strange. Outside that range the score climbs on toward 1.
    Splits see one column at a time, so a broken relation between ordinary values is easily missed.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_samples : int, float or "auto", default=256
        Rows drawn for each tree, without replacement: a count, or a share of all. "auto" is 256.
    contamination : float or "auto", default="auto"
        The share of training rows to flag; "auto" flags only rows that stand apart.
    random_state : int, RandomState or None, default=None
        A seed gives the same forest on any number of threads.
    n_jobs : int or None, default=None
        Threads to use; None means all.

    Examples
    --------
    >>> X = [[1.0], [1.1], [1.2], [1.3], [9.0]]
    >>> int(IsolationForest(random_state=0).fit(X).score_samples(X).argmin())
    4
    """

    is_forest = True
    _order = "any"

    forest_: Forest
    max_samples_: int

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_samples: int | float | str = _DEFAULT_SAMPLES,
        contamination: float | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, matrix: Floats) -> None:
        self._check_parameters()
        self.max_samples_ = n_samples = self._rows_per_tree(len(matrix))
        rng = make_rng(self.random_state)
        projections = fit_projections(matrix, self.encoder_.n_categories, rng, self.n_jobs)
        axes = self._axes(matrix, projections, rng)
        seeds = rng.integers(2**63, size=self.n_estimators)
        grown = grow_trees(matrix, projections, axes, seeds, n_samples, self.n_jobs)
        usual = average_path_lengths(n_samples)
        lengths = (usual.take(grown.size) + grown.depth) / usual[-1]
        self.forest_ = Forest.with_values(projections, axes, grown.trees, lengths)

    def _axes(self, matrix: Floats, projections: Projections, rng: np.random.Generator) -> Axes:
        return plain_axes(projections)

    def _score(self, matrix: Floats) -> Floats:
        return np.asarray(self.staged_scores(matrix, ())[0])

    def staged_scores(self, matrix: Floats, n_trees: Sequence[int]) -> Floats:
        return self.forest_.mean_values(matrix, self.n_jobs, n_trees, as_scores=True)

    def threshold(self, scores: Floats) -> float:
        """Return the score above which to flag.

        Isolating a row takes at least one split, so a score that claims fewer comes from leaving
        the training range, and stands apart however long the tail of `scores` is.
        """
        found = super().threshold(scores)
        if self.contamination != "auto":
            return found
        one_split = 2 ** (-1 / average_path_lengths(self.max_samples_)[-1])
        found = min(found, float(one_split) + _ROUNDING)
        if power := self.flag_power_:
            lengths = np.maximum(-np.log2(scores), _ROUNDING)
            limit = body_threshold(lengths**-power) ** (-1 / power)
            found = min(found, float(2 ** -min(limit, _LONGEST_FLAGGED * np.median(lengths))))
            found = min(found, self.flag_ceiling_)
        return found

    @deferred
    def flag_ceiling_(self) -> float:
        """Flags start at this score at the latest, since noise can't explain the rows above it."""
        rows = np.ascontiguousarray(strided_sample(self._sample, _COPULA_ROWS))
        return min(copula_threshold(rows, self._score(rows)), 1.0)

    @deferred
    def flag_power_(self) -> float:
        """Flags are decided on path length to minus this power, or on the score alone if it is 0.

        The score levels off, and sooner the more independent columns the splits are spread over.
        """
        n_columns = _effective_columns(strided_sample(self._sample, _CORRELATED_ROWS))
        return min(0.5 + 1.4 * float(np.log(n_columns)), _MOST_POWER)

    def check(self) -> None:
        super().check()
        self._check_parameters()
        require(2 <= self.max_samples_ <= MAX_SAMPLED_ROWS, "the sample size")
        require(self.flag_power_ == 0 or 0.5 <= self.flag_power_ <= 20, "the scale of flags")
        require(0 < self.flag_ceiling_ <= 1, "the highest threshold")
        self.forest_.check_columns(len(self.encoder_.features))

    def _check_parameters(self) -> None:
        check_number("n_estimators", self.n_estimators, 1, MAX_TREES, whole=True)
        check_threads(self.n_jobs)

    def _rows_per_tree(self, n_rows: int) -> int:
        wanted: Any = _DEFAULT_SAMPLES if self.max_samples == "auto" else self.max_samples
        if isinstance(wanted, Real) and not isinstance(wanted, Integral) and 0 < float(wanted) <= 1:
            wanted = max(int(float(wanted) * n_rows), 2)
        if not isinstance(wanted, Integral) or int(wanted) < 2:
            raise InputError(
                "max_samples must be a whole number of at least 2, or a share above 0 and up to "
                f"1.0, not {self.max_samples!r}."
            )
        size = min(int(wanted), n_rows)
        if size * self.n_estimators > MAX_SAMPLED_ROWS:
            raise InputError(
                f"{self.n_estimators:,} trees of {size:,} rows exceed the limit of "
                f"{MAX_SAMPLED_ROWS:,} rows in all. Lower n_estimators or max_samples."
            )
        return size


def _effective_columns(rows: Floats) -> float:
    """Return the participation ratio of the rank correlations: 1 for copies of one column."""
    columns = rows.T[:: len(rows.T) // _CORRELATED_COLUMNS + 1]
    ranks = np.array(
        [
            ordered.searchsorted(column, "left") + ordered.searchsorted(column, "right")
            for column, ordered in zip(columns, np.sort(columns), strict=True)
        ]
    )
    varied = ranks[np.ptp(ranks, axis=1) > 0]
    if (n := len(varied)) < 2:
        return 1.0
    # Each pair of independent columns adds 1 / rows by chance.
    return n * n / max(float((np.corrcoef(varied) ** 2).sum()) - n * (n - 1) / len(rows), n)


@lru_cache(maxsize=8)
def average_path_lengths(n_samples: int) -> Floats:
    """Return c(n), the mean depth of a failed search among n keys, for n from 0 to `n_samples`."""
    sizes = np.arange(3, n_samples + 1)
    return np.concatenate([[0, 0, 1], 2 * (np.log(sizes - 1) + np.euler_gamma - 1 + 1 / sizes)])
