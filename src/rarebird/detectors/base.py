"""The interface that every detector shares."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number
from rarebird.core.errors import InputError
from rarebird.core.method import Method, deferred
from rarebird.evaluation.thresholds import share_threshold, stand_apart
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import Rows, as_rows

MIN_ROWS = 3
_CHUNK_CELLS = 1 << 20


class Detector(Method):
    """A detector supplies `_fit` and `_score`, on matrices as `Encoder` describes them."""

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

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn what is usual in `X`: a frame, which may hold text and blanks, or an array."""
        rows = as_rows(self._check_input(X, fitting=True))
        if len(rows) < MIN_ROWS:
            raise InputError(
                f"Finding unusual rows takes at least {MIN_ROWS} rows (n_samples = {len(rows)})."
            )
        encoder = Encoder.fit(rows)
        return self.fit_encoded(encoder.transform(rows, self._order), encoder)

    def fit_encoded(self, matrix: Floats, encoder: Encoder) -> Self:
        """Fit on a matrix that `encoder` made."""
        if self.contamination != "auto":
            check_number("contamination", self.contamination, 0, 0.5)
        self.encoder_ = encoder
        self._deferred: dict[str, Any] = {}
        self._sample = _bounded_sample(matrix)
        self._fit(matrix)
        return self

    def anomaly_scores(self, X: Any) -> Floats:
        """Return each row's score, higher for stranger rows: minus `score_samples`."""
        rows = self._rows(X)
        # Encoding a chunk at a time keeps the copy small, where one is needed at all.
        in_place = isinstance(rows, np.ndarray) and rows.dtype == np.float64 and rows.flags.carray
        step = max(len(rows) if in_place else _CHUNK_CELLS // rows.shape[1], 1)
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
            return stand_apart(scores)
        return share_threshold(scores, self.contamination)

    @deferred
    def offset_(self) -> float:
        """The value of `score_samples` below which a row is an anomaly."""
        return -self.threshold(self._score(self._sample))

    def explain(self, X: Any) -> pl.DataFrame:
        """Return the cells that drive each row's score, one reason per line, strongest first.

        Columns: `row` (position in `X`), `column`, `kind`, `value` and `expected` (both as text),
        `weight` and `reason` (a sentence).
        """
        names = ["column", "kind", "value", "expected", "reason"]
        return pl.DataFrame(
            schema={"row": pl.Int64, "weight": pl.Float64} | dict.fromkeys(names, pl.String)
        )

    def _rows(self, X: Any) -> Rows:
        self._check_fitted()
        return as_rows(self._check_input(X, fitting=False))


def _bounded_sample(matrix: Floats) -> Floats:
    """Copy the rows from which the threshold and the reasons are worked out, if asked for."""
    size = int(np.clip(300_000 // matrix.shape[1], 5_000, 10_000))
    if len(matrix) <= size:
        return matrix.copy()
    picked = np.random.default_rng(0).choice(len(matrix), size, replace=False, shuffle=False)
    return np.ascontiguousarray(matrix[np.sort(picked)])
