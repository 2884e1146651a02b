"""Imputation by the median or mode, or by a decision tree, ahead of a classifier."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.c45 import C45Classifier
from rarebird.classifiers.preprocessing.discretisation import find_edges
from rarebird.classifiers.svm import SVMClassifier
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.core.sampling import strided_sample
from rarebird.tables.encode import Encoder

_RANGES = 10
_MOST_CATEGORIES = 50
_MOST_ROWS = 10_000


@dataclass(frozen=True)
class TreeImputer:
    """A tree that predicts one feature from the others; its classes are the values to fill in."""

    feature: int
    tree: C45Classifier

    @classmethod
    def fit(cls, matrix: Floats, encoder: Encoder, weights: Floats, feature: int) -> Self:
        rows = np.flatnonzero(
            np.abs(matrix[:, feature]) < (encoder.n_categories[feature] or np.inf)
        )
        rows = strided_sample(rows, _MOST_ROWS)
        others, values = matrix[rows], matrix[rows, feature]
        others[:, feature] = np.nan
        n_ranges = int(encoder.n_categories[feature]) or _RANGES
        codes = np.searchsorted(find_edges(values, n_ranges), values)
        classes = np.array(
            [_median_or_mode(values[codes == code], 0) for code in range(codes.max() + 1)]
        )
        tree = C45Classifier().fit_encoded(others, encoder, codes, classes, weights[rows])
        return cls(feature, tree)


class ImputingClassifier(Classifier):
    """Fill the blanks, then classify. The class is never used to fill, since new rows have none.

    Parameters
    ----------
    estimator : classifier or None, default=None
        What learns from the filled rows; None is an SVM.
    likely : bool, default=True
        Fill with what a C4.5 tree expects from the row's other columns, in those that had blanks in
        training and at most 50 categories. Otherwise a blank takes the median or commonest value.
    """

    statistics_: Floats
    imputers_: tuple[TreeImputer, ...]
    estimator_: Classifier

    def __init__(self, *, estimator: Classifier | None = None, likely: bool = True) -> None:
        self.estimator = estimator
        self.likely = likely

    def _fit_grouped(self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints) -> None:
        self._fit(matrix, codes, weights, groups)

    def _fit(
        self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints | None = None
    ) -> None:
        self.statistics_ = np.array(
            list(map(_median_or_mode, matrix.T, self.encoder_.n_categories))
        )
        has_blanks = (
            np.isnan(matrix).any(axis=0) & np.isfinite(self.statistics_) & bool(self.likely)
        )
        features = np.flatnonzero(has_blanks & (self.encoder_.n_categories <= _MOST_CATEGORIES))
        self.imputers_ = tuple(
            TreeImputer.fit(matrix, self.encoder_, weights, feature)
            for feature in features.tolist()
        )
        examples = TrainingSet(matrix, self.encoder_, codes, self.classes_, weights, self.declared_)
        inner = SVMClassifier(random_state=0) if self.estimator is None else copy(self.estimator)
        self.estimator_ = replace(examples, matrix=self.fill(matrix), groups=groups).fit(inner)

    def fill(self, matrix: Floats) -> Floats:
        """Return a copy of an encoded matrix with its blanks and unseen categories filled."""
        sizes = self.encoder_.n_categories
        known = np.where(sizes > 0, matrix < sizes, ~np.isnan(matrix))
        filled = np.where(known, matrix, self.statistics_)
        for imputer in self.imputers_:
            rows = np.flatnonzero(~known[:, imputer.feature])
            if len(rows):
                likeliest = imputer.tree.predict_encoded(matrix[rows]).argmax(axis=1)
                filled[rows, imputer.feature] = imputer.tree.classes_[likeliest]
        return filled

    def _predict_proba(self, matrix: Floats) -> Floats:
        return self.estimator_.predict_encoded(self.fill(matrix))

    def parts(self) -> tuple[Classifier]:
        return (self.estimator_,)

    def check(self) -> None:
        super().check()
        sizes = self.encoder_.n_categories
        require(self.statistics_.shape == sizes.shape, "the commonest values")
        require(not (self.statistics_[sizes > 0] < 0).any(), "the commonest categories")
        for imputer in self.imputers_:
            values = imputer.tree.classes_
            require(0 <= imputer.feature < len(sizes), "the filled columns")
            require(
                imputer.tree.encoder_ == self.encoder_ and values.dtype.kind == "f", "the filling"
            )
            size = sizes[imputer.feature]
            require(not size or np.isin(values, np.arange(size)).all(), "the filled categories")


def _median_or_mode(values: Floats, n_categories: int) -> float:
    """Return the commonest category or the median number; NaN for a column of blanks."""
    known = values[values < n_categories if n_categories else np.isfinite(values)]
    if not len(known):
        return np.nan
    if n_categories:
        return float(np.bincount(known.astype(np.int64)).argmax())
    return float(np.sort(known)[len(known) // 2])
