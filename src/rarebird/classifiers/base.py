"""The interface that every classifier shares."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from rarebird.classifiers.preprocessing.targets import (
    BLANK,
    read_target,
    read_weights,
    weigh_classes,
)
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.errors import InputError
from rarebird.core.method import Method
from rarebird.core.notes import Note
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import as_rows

# Weights are counts, and beyond this a float cannot tell one count from the next.
MAX_TOTAL_WEIGHT = 1e15


class Classifier(Method):
    """A classifier supplies `_fit` and `_predict_proba`, on matrices as `Encoder` describes.

    If it has a `class_weight` parameter, that is already part of the weights that `_fit` gets.
    Jobs learn what sets a classifier apart from the class variables below.
    """

    # How a sentence about it starts; by default "The" and its registered name.
    title: ClassVar[str | None] = None
    # It substitutes values for blanks, so the `fill` option can offer others.
    imputes_blanks: ClassVar[bool] = False
    # It fits a model per class, so that each class costs as much time as more rows would.
    fits_per_class: ClassVar[bool] = False
    # Beside other methods it learns from a sample of this many rows, if fewer than the usual.
    compared_rows: ClassVar[int | None] = None
    # False for an ensemble of other registered classifiers.
    can_vote: ClassVar[bool] = True
    # `auto` always tries a member, a challenger where columns interact, and the rest on request.
    role_in_auto: ClassVar[Literal["member", "challenger"] | None] = "member"
    # False if it learns a rare class as well from the rows as they are, and so is not reweighted.
    gains_by_rebalancing: ClassVar[bool] = True

    encoder_: Encoder
    classes_: NDArray[Any]
    declared_: tuple[str, ...]

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        """Learn from `matrix`. `codes` index `classes_`, and some classes may have no rows.

        There is at least one row, and every weight is positive.
        """
        raise NotImplementedError

    def _fit_grouped(self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints) -> None:
        """As `_fit`. A method that holds rows out overrides this, to keep each group whole."""
        self._fit(matrix, codes, weights)

    def _predict_proba(self, matrix: Floats) -> Floats:
        """Return one probability per row and class."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn `y` from `X`: a frame, which may hold text and blanks, or an array.

        Rows with a blank label are left out. A weight counts as that many copies of its row;
        weights that add up to 1 or less are taken as shares, and scaled to average 1.
        """
        rows = as_rows(self._check_input(X, fitting=True))
        if 0 in rows.shape:
            raise InputError(f"X has shape {rows.shape}, but needs a row and a column at least.")
        classes, codes, declared = read_target(y, len(rows))
        weights = read_weights(sample_weight, len(rows))
        encoder = Encoder.fit(rows)
        return self.fit_encoded(encoder.transform(rows), encoder, codes, classes, weights, declared)

    def fit_encoded(
        self,
        matrix: Floats,
        encoder: Encoder,
        codes: Ints,
        classes: NDArray[Any],
        weights: Floats | None = None,
        declared: Sequence[str] = (),
        groups: Ints | None = None,
    ) -> Self:
        """Fit on a matrix that `encoder` made, so that folds and methods share one encoding.

        `declared` lists the categories of a `pl.Enum` target in their order, unused ones included.
        Rows with the same number in `groups` stay together in any holdout that the method makes.
        """
        weights = np.where(codes == BLANK, 0.0, 1.0 if weights is None else weights)
        class_weight = getattr(self, "class_weight", None)
        weights = weigh_classes(class_weight, classes, np.maximum(codes, 0), weights)
        used = weights > 0
        if not used.any():
            raise InputError("Every labelled row has a weight of zero. Give some rows weight.")
        if weights.sum() > MAX_TOTAL_WEIGHT:
            raise InputError(f"The weights add up to over {MAX_TOTAL_WEIGHT:g}. Scale them down.")
        if not used.all():
            matrix, codes, weights = matrix[used], codes[used], weights[used]
            groups = None if groups is None else groups[used]
        if weights.sum() < 1 + 1e-9:
            weights = weights / weights.mean()
        self.encoder_, self.classes_, self.declared_ = encoder, classes, tuple(declared)
        try:
            if groups is None:
                self._fit(matrix, codes, weights)
            else:
                self._fit_grouped(matrix, codes, weights, groups)
        except BaseException:
            # An earlier fit's arrays must never meet the new encoder in a kernel.
            del self.encoder_
            raise
        return self

    def predict_encoded(self, matrix: Floats) -> Floats:
        """Return class probabilities for a matrix that `encoder_` made."""
        return self._predict_proba(matrix)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`."""
        return self._predict_proba(self._encoded(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class; a tie goes to the first of `classes_`."""
        best = self.predict_proba(X).argmax(axis=1)
        predicted: NDArray[Any] = self.classes_[best]
        return predicted

    def parts(self) -> Sequence["Classifier"]:
        """Return the fitted classifiers that this one wraps or combines."""
        return ()

    def notes(self) -> list[Note]:
        return [note for part in self.parts() for note in part.notes()]

    def holds_training_rows(self) -> bool:
        return any(part.holds_training_rows() for part in self.parts())

    def check(self) -> None:
        """Check the classes. A subclass calls this, then checks its own arrays."""
        classes = self.classes_
        require(classes.ndim == 1 and 0 < len(classes) == len(np.unique(classes)), "the classes")
        for part in self.parts():
            self.require_same_encoding(part)

    def require_same_encoding(self, other: "Classifier") -> None:
        """Require that another stored classifier has the same features and classes."""
        same = self.encoder_ == other.encoder_ and np.array_equal(self.classes_, other.classes_)
        require(same, "a classifier's parts")

    def _encoded(self, X: Any) -> Floats:
        self._check_fitted()
        return self.encoder_.transform(as_rows(self._check_input(X, fitting=False)))
