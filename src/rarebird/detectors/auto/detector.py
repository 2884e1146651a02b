"""The default detector: an ensemble of several scores on one scale."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from rarebird.compute.blas import one_blas_thread
from rarebird.compute.isolation.forest import MAX_TREES
from rarebird.core.arrays import Floats
from rarebird.core.checks import check_number, require
from rarebird.core.errors import InputError
from rarebird.core.method import Seed, deferred, make_rng
from rarebird.core.notes import Note
from rarebird.core.threads import map_ranges
from rarebird.detectors.auto.combiner import ScoreCombiner
from rarebird.detectors.auto.components import ComponentModels, ComponentScores, density_forest
from rarebird.detectors.auto.feedback import Feedback
from rarebird.detectors.base import Detector
from rarebird.detectors.constants import FeedbackConstants
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.expectations.model import MAX_RELATED
from rarebird.detectors.reasons.repair import UsualScores
from rarebird.evaluation.tails import TailConstants
from rarebird.evaluation.thresholds import surprise_threshold

Value = TypeVar("Value")

_CHUNK_CELLS = 1 << 18
_CHUNK_ROWS = (2_048, 16_384)
_MAX_SAMPLES = 4_096


class AutoDetector(Detector):
    """Score rows by several components that fail differently; lower means more anomalous.

    They are an isolation forest, a robust Mahalanobis distance, distances to neighbours in small
    subsamples, and each cell's surprise, alone and given the rest of its row. Their consensus
    ranks most rows, and a row that only one finds very strange still reaches the top. Minus
    `score_samples` is a surprise: about 0 for the median row, and 2.3 more for each tenfold rarer.
    Order and time are not modelled, so a value that is only odd for its moment is missed.

    Parameters
    ----------
    clean : bool, default=False
        The training rows are known to be normal, so any of them may serve as a neighbour.
    n_estimators : int, default=200
        The number of trees in the isolation forest.
    max_samples : int, default=256
        Rows drawn for each of those trees.
    contamination : "auto" or float, default="auto"
        The share of training rows to flag; "auto" flags those that stand apart.
    random_state : int, RandomState or None, default=None
        A seed gives the same scores on any number of threads.

    Examples
    --------
    >>> X = [[a, a * a % 7, a + a * a % 7] for a in range(100)]
    >>> X[40][2] += 3
    >>> detector = AutoDetector(random_state=0).fit(X)
    >>> detector.explain([X[detector.training_scores_.argmin()]])["reason"][0]
    'x2 is 47; about 44 expected for x0 40 and x1 4'
    """

    learns_from_verdicts = True
    takes_clean = True

    components_: ComponentModels
    combiner_: ScoreCombiner
    sample_: ComponentScores
    feedback_: Feedback | None
    feedback_constants_: FeedbackConstants
    tail_constants_: TailConstants

    # All training rows, where they outnumber the sample. A model file holds the sample alone.
    _training: Floats | None = None

    def __init__(
        self,
        *,
        clean: bool = False,
        n_estimators: int = 200,
        max_samples: int = 256,
        contamination: float | str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.clean = clean
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.random_state = random_state

    @deferred
    def training_scores_(self) -> Floats:
        """Each training row's `score_samples`; the sample's, if refined after being loaded."""
        scored = self._training_components
        parts = self._in_chunks(lambda rows: self._combine(scored.take(rows)), len(scored.hashes))
        return -np.concatenate(parts)

    @deferred
    def usual_scores_(self) -> UsualScores:
        return UsualScores.of(self._combine(self.sample_), -self.offset_)

    @deferred
    def _training_components(self) -> ComponentScores:
        return self.sample_ if self._training is None else self._transform(self._training)

    def known_scores(self) -> Floats:
        return -self.training_scores_

    def threshold(self, scores: Floats) -> float:
        """Return the score above which to flag. Verdicts move rows, and leave it where it was."""
        if not isinstance(self.contamination, str):
            return super().threshold(scores)
        return self._tail_threshold(scores)

    def refine(self, X: Any, is_anomaly: Any) -> Self:
        """Re-rank by all verdicts so far: the rows `X`, each marked True (or 1) if an anomaly.

        Each call replaces the last, so a call with no rows undoes the refining.
        """
        self._check_fitted()
        marks = np.asarray(is_anomaly)
        if marks.shape != (len(X),):
            raise InputError(f"refine needs one verdict for each of the {len(X):,} rows given.")
        if not all(mark in (0, 1) for mark in marks.tolist()):
            raise InputError("Each verdict must be True (or 1) for an anomaly, or False (or 0).")
        verdicts, scored, feedback = marks.astype(np.bool_), self._training_components, None
        if len(verdicts):
            marked = self._transform(self._encoded(X))
            threshold = self._tail_threshold(self.combiner_.scores(scored.values))
            scores = self.combiner_.scores(marked.values)
            n_numeric, tuned = len(self.components_.space.numeric), self.feedback_constants_
            with one_blas_thread():
                feedback = Feedback.fit(
                    self.sample_, marked, scores, verdicts, n_numeric, threshold, tuned
                )
        self.feedback_ = feedback
        self._deferred = {"_training_components": scored, "expectations_": self.expectations_}
        return self

    def notes(self) -> list[Note]:
        if len(self.encoder_.features) <= MAX_RELATED:
            return []
        note = f"Relations between columns were sought among the {MAX_RELATED} most correlated."
        space = self.components_.space
        if (n_read := len(space.covariance.centre)) < len(space.numeric):
            note += f" The robust distance reads {n_read} columns, drawn at random."
        return [Note("columns-limited", note)]

    def holds_training_rows(self) -> bool:
        return True

    def check(self) -> None:
        super().check()
        self.components_.check_against(len(self.encoder_.features))
        n_columns = self.components_.space.n_columns
        require(len(self.sample_.compressed) == n_columns, "the sample's columns")
        scores = self.training_scores_
        require(scores.ndim == 1 and scores.size and np.isfinite(scores).all(), "the scores")
        if self.feedback_:
            self.feedback_.check_against(n_columns)

    def _fit(self, matrix: Floats) -> None:
        check_number("n_estimators", self.n_estimators, 1, MAX_TREES, whole=True)
        check_number("max_samples", self.max_samples, 2, _MAX_SAMPLES, whole=True)
        if self.clean not in (True, False):
            raise InputError(f"clean must be True or False, not {self.clean!r}.")
        sample, rng, clean = self._sample, make_rng(self.random_state), bool(self.clean)
        sizes, n_samples = self.encoder_.n_categories, min(self.max_samples, len(matrix))
        self._training = matrix.copy() if self._is_sampled else None
        self.feedback_, self.feedback_constants_ = None, FeedbackConstants()
        self.tail_constants_ = TailConstants()
        with one_blas_thread():
            self.expectations_ = expectations = Expectations.fit(matrix, sizes, rng)
            forest = density_forest(matrix, sizes, self.n_estimators, n_samples, rng)
            cells = expectations.cells(sample)
            self.components_ = ComponentModels.fit(forest, sample, cells, rng, clean=clean)
        self.sample_, n_rules = self._transform(sample), len(expectations.rules)
        self.combiner_ = ScoreCombiner.fit(self.sample_.values, n_rules, len(matrix), clean=clean)

    def _tail_threshold(self, scores: Floats) -> float:
        if self.feedback_:
            return self.feedback_.threshold
        return surprise_threshold(scores, self.tail_constants_)

    def _score(self, matrix: Floats) -> Floats:
        parts = self._in_chunks(lambda at: self._combine(self._components(matrix[at])), len(matrix))
        return np.concatenate(parts)

    def _transform(self, matrix: Floats) -> ComponentScores:
        parts = self._in_chunks(lambda at: self._components(matrix[at]), len(matrix))
        return ComponentScores(*map(np.hstack, zip(*parts, strict=True)))

    def _components(self, matrix: Floats) -> ComponentScores:
        return self.components_.transform(matrix, self.expectations_)

    def _combine(self, scored: ComponentScores) -> Floats:
        scores = self.combiner_.scores(scored.values)
        return self.feedback_.corrected(scores, scored) if self.feedback_ else scores

    def _in_chunks(self, function: Callable[[slice], Value], n_rows: int) -> list[Value]:
        step = int(np.clip(_CHUNK_CELLS // len(self.encoder_.features), *_CHUNK_ROWS))
        with one_blas_thread():
            return map_ranges(lambda start, stop: function(slice(start, stop)), n_rows, step)
