"""The interface that every detector shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number, require
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.method import Method, deferred
from rarebird.core.sampling import jittered_sample, strided_sample
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.reasons.repair import UsualScores
from rarebird.detectors.reasons.texts import CellTexts, ReasonLine
from rarebird.detectors.reasons.wording import reasons_frame, repair_reasons
from rarebird.evaluation.thresholds import share_threshold, tail_threshold
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import Rows, as_rows, take_rows
from rarebird.tables.schema import DurationForm, Schema

MIN_ROWS = 3
_CHUNK_CELLS = 1 << 20
_SAMPLE_CELLS = 300_000
_SAMPLE_ROWS = (5_000, 10_000)
_USUAL_ROWS = 2_000


class Assessment(NamedTuple):
    """Some rows' anomaly scores, and what else a job asks about the same rows.

    `explain` takes distinct, rising positions, and `suspect_cells` the scores to go by.
    """

    scores: Floats
    explain: Callable[[Ints], pl.DataFrame]
    suspect_cells: Callable[[Floats], pl.DataFrame]


class Detector(Method):
    """A detector supplies `_fit` and `_score`, on matrices as `Encoder` describes them."""

    # What a detector can do beyond scoring. Jobs ask these, and never look at its name.
    # It implements `refine`.
    learns_from_verdicts: ClassVar[bool] = False
    # It has the parameter `clean`, which says that the training rows are normal.
    takes_clean: ClassVar[bool] = False
    # It has the parameters `n_estimators` and `max_samples`, and implements `staged_scores`.
    is_forest: ClassVar[bool] = False
    # Its `fit_table` takes columns of codes, names and free text too.
    reads_names: ClassVar[bool] = False

    # "any" spares a copy for a detector whose kernels take matrices of any layout.
    _order: ClassVar[Literal["C", "any"]] = "C"

    contamination: float | str
    encoder_: Encoder

    def _fit(self, matrix: Floats) -> None:
        """Check the parameters and learn from `matrix`, which must not be changed."""
        raise NotImplementedError

    def _score(self, matrix: Floats) -> Floats:
        """Return a finite score for each row, whatever its batch. Higher is stranger."""
        raise NotImplementedError

    @property
    def judges_cells(self) -> bool:
        """Whether it has `suspect_cells`. Otherwise a job takes them from flagged rows' reasons."""
        return False

    @property
    def job_fit_rows(self) -> int | None:
        """The most rows that a job lets this detector learn from, if it has a limit."""
        return None

    def known_scores(self) -> Floats | None:
        """Return the training rows' anomaly scores, if fitting has already done that work."""
        return None

    def threshold_metrics(self, threshold: float) -> dict[str, float]:
        """Restate a threshold in the method's own terms, for a job's metrics."""
        return {}

    def staged_scores(self, matrix: Floats, n_trees: Sequence[int]) -> Floats:
        """Score an encoded matrix by the first so many trees, for each of the rising `n_trees`."""
        raise NotImplementedError

    def refine(self, X: Any, is_anomaly: Any, row_numbers: Any = None) -> Self:
        """Re-rank by verdicts on the rows `X`, if the detector `learns_from_verdicts`."""
        raise InputError(f"Only {option('method', 'auto')} learns from verdicts.")

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn what is usual in `X`: a frame, which may hold text and blanks, or an array."""
        rows = self._training_rows(X)
        encoder = Encoder.fit(rows)
        return self.fit_encoded(encoder.transform(rows, self._order), encoder)

    def fit_table(self, rows: pl.DataFrame, schema: Schema) -> Self:
        """Fit on a job's rows, which `schema` describes."""
        return self.fit(rows)

    @property
    def optional_columns(self) -> tuple[str, ...]:
        """The columns that are read if a table has them, besides the encoder's."""
        return ()

    def fit_encoded(self, matrix: Floats, encoder: Encoder) -> Self:
        """Fit on a matrix that `encoder` made."""
        if self.contamination != "auto":
            check_number("contamination", self.contamination, 0, 0.5)
        self.encoder_ = encoder
        self._deferred: dict[str, Any] = {}
        # The threshold and the reasons are worked out from this sample, if they are asked for.
        self._sample = jittered_sample(matrix, self._sample_size(matrix.shape[1]))
        self._is_sampled = len(self._sample) < len(matrix)
        self._fit(matrix)
        if self.contamination == 0 and self._is_sampled and self.known_scores() is None:
            # The highest score may belong to a row outside the sample.
            self.offset_ = -self.threshold(self._score(matrix))
        return self

    def anomaly_scores(self, X: Any) -> Floats:
        """Return each row's score, higher for stranger rows: minus `score_samples`."""
        rows = self._rows(X)
        # Encoding a chunk at a time keeps the copy small, where one is needed at all.
        step = max(len(rows) if self._reads_in_place(rows) else _CHUNK_CELLS // rows.shape[1], 1)
        scores = [
            self._score(self.encoder_.transform(rows[start : start + step], self._order))
            for start in range(0, len(rows), step)
        ]
        return scores[0] if len(scores) == 1 else np.concatenate([np.empty(0), *scores])

    def score_samples(self, X: Any) -> Floats:
        """Return each row's score, lower for stranger rows, as in scikit-learn."""
        scores = self.anomaly_scores(X)
        return np.negative(scores, out=scores)

    def decision_function(self, X: Any) -> Floats:
        """Return `score_samples` less `offset_`: negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """Return -1 for an anomaly and 1 for an ordinary row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Any, y: object = None) -> Ints:
        """Fit on `X`, and predict its rows."""
        return self.fit(X).predict(X)

    def threshold(self, scores: Floats) -> float:
        """Return the anomaly score above which to flag, given those of training rows."""
        if isinstance(self.contamination, str):
            return tail_threshold(scores)
        return share_threshold(scores, self.contamination)

    @deferred
    def offset_(self) -> float:
        """The value of `score_samples` below which a row is an anomaly."""
        known = self.known_scores()
        return -self.threshold(self._score(self._sample) if known is None else known)

    @deferred
    def expectations_(self) -> Expectations:
        """What each cell is expected to hold, from which reasons are worded."""
        rng = np.random.default_rng(0)
        with one_blas_thread():
            times = [at for at, feature in enumerate(self.encoder_.features) if feature.part]
            fitted = Expectations.fit(self._sample, self.encoder_.n_categories, rng, times)
        return replace(fitted, sampled=self._is_sampled)

    @deferred
    def usual_scores_(self) -> UsualScores:
        """The scores down to which `explain` accounts for a row."""
        rows = np.ascontiguousarray(strided_sample(self._sample, _USUAL_ROWS))
        return UsualScores.of(self._score(rows), -self.offset_)

    def explain(
        self, X: Any, *, durations: Mapping[str, DurationForm] | None = None
    ) -> pl.DataFrame:
        """Return the cells that drive each row's score, one reason per line, strongest first.

        Columns: `row` (position in `X`), `column`, `kind`, `value` and `expected` (both as text),
        `weight` (how much the cell counts in the score) and `reason` (a sentence).
        `durations` names columns of seconds to show as "h:mm:ss", "h:mm" or "m:ss".
        """
        texts = CellTexts(self._rows(X), self.encoder_, self.expectations_, durations or {})
        return reasons_frame(self._reasons(texts), len(texts.matrix))

    def suspect_cells(
        self,
        X: Any,
        scores: Floats | None = None,
        *,
        durations: Mapping[str, DurationForm] | None = None,
    ) -> pl.DataFrame:
        """Return a line for each cell of `X` that looks wrong, if the detector `judges_cells`.

        Columns: `row` (position in `X`), `column`, `kind`, `value` and `suggestion` (as text; null
        if there is none), `reason`, `strength` (about the log odds that the cell is wrong), `cause`
        and `secondary`. The rows' anomaly `scores`, if known, save working them out again.
        """
        raise InputError(f"Only {option('method', 'auto')} judges the cells of every row.")

    def assess(
        self, rows: pl.DataFrame, scores: Floats | None, durations: Mapping[str, DurationForm]
    ) -> Assessment:
        """Score a job's rows, unless their `scores` are known. Its answers may share their work."""
        return Assessment(
            self.anomaly_scores(rows) if scores is None else scores,
            lambda at: self.explain(take_rows(rows, at), durations=durations),
            lambda scores: self.suspect_cells(rows, scores, durations=durations),
        )

    def _reasons(self, texts: CellTexts) -> dict[int, list[ReasonLine]]:
        return repair_reasons(texts, np.arange(len(texts.matrix)), self._score, self.usual_scores_)

    def check(self) -> None:
        sizes, encoded = self.expectations_.scales.n_categories, self.encoder_.n_categories
        require(np.array_equal(sizes, encoded[: self._n_measured]), "the expected columns")
        require(not np.isnan(self.offset_), "the threshold")

    @property
    def _n_measured(self) -> int:
        """Count the features that are not codes, which come last."""
        return len(self.encoder_.features)

    def _sample_size(self, n_columns: int) -> int:
        return int(np.clip(_SAMPLE_CELLS // n_columns, *_SAMPLE_ROWS))

    def _training_rows(self, X: Any) -> Rows:
        rows = as_rows(self._check_input(X, fitting=True))
        if len(rows) < MIN_ROWS:
            raise InputError(
                f"Finding unusual rows takes at least {MIN_ROWS} rows (n_samples = {len(rows)})."
            )
        return rows

    def _rows(self, X: Any) -> Rows:
        self._check_fitted()
        return as_rows(self._check_input(X, fitting=False))

    def _reads_in_place(self, rows: Rows) -> bool:
        if not isinstance(rows, np.ndarray):
            return False
        if self._order == "any":
            return rows.dtype in (np.float64, np.float32)
        return bool(rows.dtype == np.float64 and rows.flags.carray)

    def _encoded(self, X: Any) -> Floats:
        rows = self._rows(X)
        return self.encoder_.transform(rows, self._order)


def check_threads(n_jobs: int | None) -> None:
    if n_jobs is not None:
        check_number("n_jobs", n_jobs, whole=True)
