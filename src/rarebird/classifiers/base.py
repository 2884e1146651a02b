"""The interface that every classifier shares."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rarebird.core.arrays import Floats, Ints
from rarebird.core.method import Method
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import as_rows


class Classifier(Method):
    """A classifier supplies `_fit` and `_predict_proba`, on matrices as `Encoder` describes."""

    encoder_: Encoder
    classes_: NDArray[Any]

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        """Learn from `matrix`. `codes` index `classes_`, and some classes may have no rows."""
        raise NotImplementedError

    def _predict_proba(self, matrix: Floats) -> Floats:
        """Return one probability per row and class."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `y` from `X`: a frame, which may hold text and blanks, or an array."""
        rows = as_rows(self._check_input(X, fitting=True))
        classes, codes = np.unique(np.asarray(y), return_inverse=True)
        encoder = Encoder.fit(rows)
        return self.fit_encoded(encoder.transform(rows), encoder, codes, classes, sample_weight)

    def fit_encoded(
        self,
        matrix: Floats,
        encoder: Encoder,
        codes: Ints,
        classes: NDArray[Any],
        weights: Floats | None = None,
    ) -> Self:
        """Fit on a matrix that `encoder` made, so that folds and methods share one encoding."""
        self.encoder_ = encoder
        self.classes_ = classes
        self._fit(matrix, codes, np.ones(len(codes)) if weights is None else weights)
        return self

    def predict_encoded(self, matrix: Floats) -> Floats:
        """Return class probabilities for a matrix that `encoder_` made."""
        return self._predict_proba(matrix)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`."""
        self._check_fitted()
        rows = as_rows(self._check_input(X, fitting=False))
        return self._predict_proba(self.encoder_.transform(rows))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class; a tie goes to the first of `classes_`."""
        best = self.predict_proba(X).argmax(axis=1)
        predicted: NDArray[Any] = self.classes_[best]
        return predicted
