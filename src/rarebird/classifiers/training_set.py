"""Encoded rows with their classes, as folds, resampling and methods pass them on."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from rarebird.classifiers.base import Classifier
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.evaluation.splits import stratified_subsample
from rarebird.tables.encode import Encoder

Fitted = TypeVar("Fitted", bound=Classifier)


@dataclass(frozen=True)
class TrainingSet:
    """The arguments of `Classifier.fit_encoded`, with no blank class."""

    matrix: Floats
    encoder: Encoder
    codes: Ints
    classes: NDArray[Any]
    weights: Floats
    declared: tuple[str, ...] = ()
    groups: Ints | None = None

    @classmethod
    def of(
        cls, rows: Any, codes: Ints, classes: NDArray[Any], declared: tuple[str, ...] = ()
    ) -> Self:
        """Encode a frame or a matrix, giving every row a weight of 1."""
        encoder = Encoder.fit(rows)
        return cls(encoder.transform(rows), encoder, codes, classes, np.ones(len(codes)), declared)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self,
            matrix=self.matrix[rows],
            codes=self.codes[rows],
            weights=self.weights[rows],
            groups=groups,
        )

    @property
    def counts(self) -> Ints:
        """The number of rows of each class."""
        return np.bincount(self.codes, minlength=len(self.classes))

    def reweighted(self, factors: Floats) -> Self:
        """Multiply each row's weight by its factor, and scale the weights to average 1."""
        weights = self.weights * factors
        return replace(self, weights=weights / weights.mean())

    def subsampled(self, limit: int, rng: np.random.Generator) -> Self:
        """Keep about `limit` rows, rare classes whole, weighted to keep each class's share."""
        if len(self) <= limit:
            return self
        rows, factors = stratified_subsample(self.codes, limit, rng)
        return self[rows].reweighted(factors)

    def fit(self, classifier: Fitted) -> Fitted:
        """Fit `classifier` on these rows."""
        return classifier.fit_encoded(
            self.matrix,
            self.encoder,
            self.codes,
            self.classes,
            self.weights,
            self.declared,
            self.groups,
        )
