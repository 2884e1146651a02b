"""The default detector: an ensemble of several scores on one scale."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.compute.isolation.forest import MAX_TREES
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number, require
from rarebird.core.errors import InputError
from rarebird.core.method import Seed, deferred, make_rng
from rarebird.core.notes import Note
from rarebird.core.sampling import jittered_positions
from rarebird.detectors.auto.combiner import ScoreCombiner
from rarebird.detectors.auto.components import (
    Component,
    ComponentModels,
    ComponentScores,
    in_chunks,
)
from rarebird.detectors.auto.feedback import Feedback
from rarebird.detectors.auto.fitting import FittedParts
from rarebird.detectors.auto.reasons import NO_SUSPECTS, SlipReasons, verdict_reasons, with_verdict
from rarebird.detectors.auto.slips import SlipScorer
from rarebird.detectors.auto.table import TrainingTable
from rarebird.detectors.base import Assessment, Detector
from rarebird.detectors.constants import FeedbackConstants
from rarebird.detectors.expectations.related import MAX_RELATED
from rarebird.detectors.reasons.repair import UsualScores
from rarebird.detectors.reasons.texts import CellTexts, ReasonLine
from rarebird.detectors.reasons.wording import reasons_frame, repair_reasons
from rarebird.evaluation.tails import TailConstants
from rarebird.evaluation.thresholds import surprise_threshold
from rarebird.tables.frames import Rows
from rarebird.tables.schema import DurationForm, Schema

_SAMPLE_CELLS, _LEAST_SAMPLE = 1_000_000, 2_000
_MAX_SAMPLES = 4_096
_ENCODED_CELLS = 1 << 22


class AutoDetector(Detector):
    """Score rows by several components that fail differently; lower means more anomalous.

    A model of each column given the others finds mistyped cells, and checks find typos and odd
    dates. An isolation forest, a robust Mahalanobis distance, distances to neighbours in small
    subsamples and rules between columns find rows that are strange in other ways. Their consensus
    ranks most rows, and a row that only one finds very strange still reaches the top. Minus
    `score_samples` is a surprise: about 0 for the median row, and 2.3 more for each tenfold rarer.
    Training rows are also judged by the rows above and below them; new rows by their cells alone.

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
    reads_names = True

    components_: ComponentModels
    combiner_: ScoreCombiner
    # A format 1 model has none.
    slips_: SlipScorer | None
    sample_: ComponentScores
    feedback_: Feedback | None
    feedback_constants_: FeedbackConstants
    tail_constants_: TailConstants

    # Training rows that are yet to be scored. A model file holds the sample alone.
    _training: tuple[Floats, Floats | None] | None = None
    _table: TrainingTable | None = None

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
        return -self._combined(self._training_components)

    @deferred
    def usual_scores_(self) -> UsualScores:
        return UsualScores.of(self._combine(self.sample_), -self.offset_)

    @deferred
    def _usual_strangeness(self) -> UsualScores:
        return UsualScores.of(self.combiner_.scores(self.sample_.values), np.inf)

    @deferred
    def _training_components(self) -> ComponentScores:
        return self.sample_ if self._training is None else self._transform(*self._training)

    def known_scores(self) -> Floats:
        return -self.training_scores_

    def threshold(self, scores: Floats) -> float:
        """Return the score above which to flag. Verdicts move rows, and leave it where it was."""
        if not isinstance(self.contamination, str):
            return super().threshold(scores)
        return self._tail_threshold(scores)

    @property
    def judges_cells(self) -> bool:
        return self.slips_ is not None

    @property
    def optional_columns(self) -> tuple[str, ...]:
        return self.slips_.checks.columns if self.slips_ else ()

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn what is usual in `X`: a frame, which may hold text and blanks, or an array."""
        return self._fit_rows(self._training_rows(X), None)

    def fit_table(self, rows: pl.DataFrame, schema: Schema) -> Self:
        return self._fit_rows(self._training_rows(rows), schema)

    def anomaly_scores(self, X: Any) -> Floats:
        rows = self._rows(X)
        step = max(_ENCODED_CELLS // rows.shape[1], 1)
        starts = range(0, len(rows), step)
        chunks = (rows if len(starts) == 1 else rows[start : start + step] for start in starts)
        with one_blas_thread():
            scores = [self._score(self.encoder_.transform(c), self._checked(c)) for c in chunks]
        return np.concatenate([np.empty(0), *scores])

    def refine(self, X: Any, is_anomaly: Any, row_numbers: Any = None) -> Self:
        """Re-rank by all verdicts so far: the rows `X`, each marked True (or 1) if an anomaly.

        Each call replaces the last, so a call with no rows undoes the refining. Reasons call the
        marked rows by their `row_numbers`, or else count them from 1.
        """
        self._check_fitted()
        marks = np.asarray(is_anomaly)
        numbers = (
            np.arange(1, len(X) + 1) if row_numbers is None else np.array(row_numbers, np.int64)
        )
        if not marks.shape == numbers.shape == (len(X),):
            raise InputError(f"refine needs one verdict for each of the {len(X):,} rows given.")
        if not all(mark in (0, 1) for mark in marks.tolist()):
            raise InputError("Each verdict must be True (or 1) for an anomaly, or False (or 0).")
        verdicts, scored, feedback = marks.astype(np.bool_), self._training_components, None
        if len(verdicts):
            marked = self._transform(self._encoded(X), self._checked(self._rows(X)))
            threshold, scores = (
                self._tail_threshold(self._unrefined(scored)),
                self._unrefined(marked),
            )
            n_numeric, tuned = len(self.components_.space.numeric), self.feedback_constants_
            n_rows = self.slips_.cells.n_rows if self.slips_ else len(self.sample_.hashes)
            with one_blas_thread():
                feedback = Feedback.fit(
                    self.sample_, marked, scores, verdicts, numbers, n_numeric, threshold, tuned
                ).damped(self.sample_, self._unrefined(self.sample_), n_rows)
        self.feedback_ = feedback
        self._deferred = {"_training_components": scored, "expectations_": self.expectations_}
        return self

    def suspect_cells(
        self,
        X: Any,
        scores: Floats | None = None,
        *,
        durations: Mapping[str, DurationForm] | None = None,
    ) -> pl.DataFrame:
        self._check_fitted()
        if not self.slips_:
            raise InputError("A model from rarebird 0.1 has no cell model. Fit it again.")
        assessment = self.assess(X, scores, durations or {})
        return assessment.suspect_cells(assessment.scores)

    def assess(
        self, rows: Any, scores: Floats | None, durations: Mapping[str, DurationForm]
    ) -> Assessment:
        if not self.slips_:
            return super().assess(rows, scores, durations)
        rows = self._rows(rows)
        slips, matrix, scored = SlipReasons(self.slips_, rows), None, None
        if scores is None and 0 < len(rows) * rows.shape[1] <= _ENCODED_CELLS:
            matrix = self.encoder_.transform(rows)
            with one_blas_thread():
                scored = self._transform(matrix, slips.checked)
                scores = self._combined(scored)

        def texts(at: Ints) -> CellTexts:
            own = rows if len(at) == len(rows) else rows[at]
            encoded = None if matrix is None else matrix[at]
            return CellTexts(own, self.encoder_, self.expectations_, durations, encoded)

        def explain(at: Ints) -> pl.DataFrame:
            found = self._explained(slips, texts(at), at, scored and scored.take(at))
            return reasons_frame(found, len(at))

        def suspect_cells(scores: Floats) -> pl.DataFrame:
            at = self._suspect_rows(slips, scores, scored)
            return slips.suspects(texts(at), at) if len(at) else NO_SUSPECTS.clone()

        scores = self.anomaly_scores(rows) if scores is None else scores
        return Assessment(scores, explain, suspect_cells)

    def notes(self) -> list[Note]:
        if self._n_measured <= MAX_RELATED:
            return []
        n_related = len(self.slips_.cells.layout.related) if self.slips_ else MAX_RELATED
        note = f"Relations between columns were sought among the {n_related} most correlated."
        space = self.components_.space
        if (n_read := len(space.covariance.centre)) < len(space.numeric):
            note += f" The robust distance reads {n_read} columns, drawn at random."
        return [Note("columns-limited", note)]

    def holds_training_rows(self) -> bool:
        return True

    def check(self) -> None:
        super().check()
        self.components_.check_against(self._n_measured)
        if self.slips_:
            self.slips_.cells.check_against(self.encoder_.n_categories)
        n_columns = self.components_.space.n_columns
        require(len(self.sample_.compressed) == n_columns, "the sample's columns")
        scores = self.training_scores_
        require(scores.ndim == 1 and scores.size and np.isfinite(scores).all(), "the scores")
        if self.feedback_:
            self.feedback_.check_against(n_columns)

    @property
    def _n_measured(self) -> int:
        return self.slips_.cells.layout.n_measured if self.slips_ else len(self.encoder_.features)

    def _sample_size(self, n_columns: int) -> int:
        return min(super()._sample_size(n_columns), max(_SAMPLE_CELLS // n_columns, _LEAST_SAMPLE))

    def _fit_rows(self, rows: Rows, schema: Schema | None) -> Self:
        self._table = TrainingTable.of(rows, schema)
        try:
            return self.fit_encoded(self._table.matrix, self._table.encoder)
        finally:
            del self._table

    def _fit(self, matrix: Floats) -> None:
        check_number("n_estimators", self.n_estimators, 1, MAX_TREES, whole=True)
        check_number("max_samples", self.max_samples, 2, _MAX_SAMPLES, whole=True)
        if self.clean not in (True, False):
            raise InputError(f"clean must be True or False, not {self.clean!r}.")
        table = self._table or TrainingTable(matrix, self.encoder_)
        rng, clean = make_rng(self.random_state), bool(self.clean)
        self.feedback_, self.feedback_constants_ = None, FeedbackConstants()
        self.tail_constants_ = TailConstants()
        shape = self.n_estimators, min(self.max_samples, len(matrix))
        # A job goes on to score its training rows, which is best done beside the fitting.
        is_deferred = self._is_sampled and table.schema is None
        rows = self._sample if is_deferred else matrix
        parts = FittedParts.fit(table, self._sample, rows, shape, rng, clean=clean)
        self.expectations_, self.components_, self.slips_, checked, scored = parts
        self._training, sampled = None, jittered_positions(len(matrix), len(self._sample))
        if is_deferred:
            # A matrix that was not made from a frame may be the caller's own, to change.
            self._training = matrix.copy() if table.rows is None else matrix, checked
            checked = None if checked is None else checked[sampled]
        self.sample_ = scored = self._with_slips(scored, rows, checked)
        if len(rows) > len(sampled):
            self._training_components, self.sample_ = scored, scored.take(sampled)
        n_rules = len(parts.expectations.rules)
        self.slips_ = self.slips_.calibrated(self.sample_)
        self.combiner_ = ScoreCombiner.fit(self.sample_.values, n_rules, len(matrix), clean=clean)

    def _tail_threshold(self, scores: Floats) -> float:
        if self.feedback_:
            return self.feedback_.threshold
        least = self.slips_.least_threshold if self.slips_ else -np.inf
        return max(surprise_threshold(scores, self.tail_constants_), least)

    def _reasons(self, texts: CellTexts) -> dict[int, list[ReasonLine]]:
        if not self.slips_:
            return super()._reasons(texts)
        slips = SlipReasons(self.slips_, texts.rows)
        return self._explained(slips, texts, np.arange(len(texts.matrix)), None)

    def _explained(
        self, slips: SlipReasons, texts: CellTexts, at: Ints, scored: ComponentScores | None
    ) -> dict[int, list[ReasonLine]]:
        """Explain the rows `at` of `slips`. `texts` holds just those, as does `scored` if known."""
        found = slips.reasons(texts, at, scored)
        others, strangeness = np.delete(np.arange(len(at)), list(found)), None
        if scored and not slips.scorer.joins_consensus:
            strangeness = self.combiner_.scores(scored.values[:, others])
        usual = self._usual_strangeness.below(-self.offset_)
        found |= repair_reasons(texts, others, self._strangeness, usual, strangeness)
        if self.feedback_ and self.feedback_.numbers.size and len(at):
            scored = scored or self._transform(texts.matrix, self._checked(texts.rows))
            space, before = self.components_.space, self._unrefined(scored)
            for line in verdict_reasons(texts, self.feedback_, scored, before, space):
                found[line.row] = with_verdict(line, found.get(line.row, []))
        return found

    def _suspect_rows(
        self, slips: SlipReasons, scores: Floats, scored: ComponentScores | None
    ) -> Ints:
        scorer, is_suspect = slips.scorer, scores > slips.scorer.least_listed
        if scorer.screen and len(at := np.flatnonzero(is_suspect)):
            if scored:
                values = scored.values[:, at]
            else:
                matrix = self.encoder_.transform(slips.rows[at])
                values = self.components_.transform(matrix, self.expectations_).values
            is_suspect[at] = values[Component.STRONGEST_RULE] >= scorer.screen
        if slips.checked is not None:
            is_suspect |= slips.checked > scorer.constants.even_check
        return np.flatnonzero(is_suspect)

    def _strangeness(self, measured: Floats) -> Floats:
        """Score rows by the components alone, as if their codes were blank."""
        assert self.slips_ is not None
        scored = self.components_.transform(measured, self.expectations_)
        if self.slips_.joins_consensus:
            n_codes = len(self.encoder_.features) - measured.shape[1]
            matrix = np.pad(measured, ((0, 0), (0, n_codes)), constant_values=np.nan)
            scored = self.slips_.added_to(scored, matrix, None)
        return self.combiner_.scores(scored.values)

    def _checked(self, rows: Rows) -> Floats | None:
        return SlipReasons(self.slips_, rows).checked if self.slips_ else None

    def _score(self, matrix: Floats, checked: Floats | None = None) -> Floats:
        return self._combined(self._transform(matrix, checked))

    def _transform(self, matrix: Floats, checked: Floats | None) -> ComponentScores:
        scored = self.components_.transform(matrix, self.expectations_)
        return self._with_slips(scored, matrix, checked)

    def _with_slips(
        self, scored: ComponentScores, matrix: Floats, checked: Floats | None
    ) -> ComponentScores:
        if not self.slips_:
            return scored
        rescore = partial(self.components_.transform, expectations=self.expectations_)
        return self.slips_.added_to(self.slips_.excused(scored, matrix, rescore), matrix, checked)

    def _combined(self, scored: ComponentScores) -> Floats:
        parts = in_chunks(lambda at: self._combine(scored.take(at)), *scored.compressed.T.shape)
        return np.concatenate(parts)

    def _unrefined(self, scored: ComponentScores) -> Floats:
        scores = self.combiner_.scores(scored.values)
        return self.slips_.scores(scores, scored.evidence) if self.slips_ else scores

    def _combine(self, scored: ComponentScores) -> Floats:
        scores = self._unrefined(scored)
        return self.feedback_.corrected(scores, scored) if self.feedback_ else scores
