"""Multinomial logistic regression, stored in the columns' own units."""

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.logistic.solver import solve
from rarebird.classifiers.logistic.terms import Design, Terms
from rarebird.classifiers.preprocessing.repeats import merge_repeats
from rarebird.compute.blas import one_blas_thread
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number, require
from rarebird.core.threads import map_ranges
from rarebird.evaluation.calibration import softmax

# The log odds of a class that has no training rows.
_ABSENT = -50.0
_CELLS_PER_TASK = 1 << 18


class LogisticClassifier(Classifier):
    """Add up log odds: a straight line in each number, and an amount for each category or blank.

    It is hard to beat on small or noisy tables, and its odds ratios can be read. It misses curves
    and interactions. A number counts as no further out than the training rows went, nor than ten
    robust standard deviations from their median.

    Parameters
    ----------
    alpha : float or None, default=None
        The ridge penalty. None gives each column the penalty that the data make most likely.

    Examples
    --------
    >>> X, y = [[x] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> LogisticClassifier().fit(X, y).predict([[3], [36]]).tolist()
    ['low', 'high']
    """

    title = "Logistic regression"
    gains_by_rebalancing = False
    fits_per_class = True
    compared_rows = 40_000

    # Log odds, with a column for each class: by term, by feature when blank, and to start from.
    terms_: Terms
    coef_: Floats
    blank_: Floats
    intercepts_: Floats

    def __init__(self, *, alpha: float | None = None) -> None:
        self.alpha = alpha

    def _count_pieces(self) -> int:
        return 1

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        if self.alpha is not None:
            check_number("alpha", self.alpha, 1e-9, 1e12)
        matrix, codes, weights = merge_repeats(matrix, codes, weights)
        present, codes = np.unique(codes, return_inverse=True)
        # Half the knots follow the classes equally, so that a rare class's range is finely cut.
        importance = weights / weights.sum()
        importance += weights / np.bincount(codes, weights)[codes] / len(present)
        terms = Terms.fit(matrix, self.encoder_.n_categories, self._count_pieces(), importance)
        n_classes = len(self.classes_)
        self.terms_, self.coef_ = terms, np.zeros((len(terms), n_classes))
        self.blank_ = np.zeros((matrix.shape[1], n_classes))
        self.intercepts_ = np.full(n_classes, _ABSENT)
        self.intercepts_[present] = 0
        if len(present) == 1:
            return
        with one_blas_thread():
            design = Design(terms, matrix, weights)
            coef, intercepts = solve(design, codes, weights, self.alpha)
        outputs = present[-len(coef) :]
        self.coef_[:, outputs], self.blank_[:, outputs], offset = design.unscaled(coef)
        self.intercepts_[outputs] = intercepts + offset

    def _predict_proba(self, matrix: Floats) -> Floats:
        scores = np.empty((len(matrix), len(self.classes_)))

        def fill(start: int, stop: int) -> None:
            scores[start:stop] = self._scores(matrix[start:stop])

        step = max(_CELLS_PER_TASK // (len(self.terms_.feature) + matrix.shape[1]), 1)
        with one_blas_thread():
            map_ranges(fill, len(matrix), step)
        return softmax(scores)

    def _scores(self, matrix: Floats) -> Floats:
        terms, blank = self.terms_, np.isnan(matrix)
        ramps, sizes = terms.ramps(matrix), np.diff(terms.starts)
        np.fmax(ramps, 0, out=ramps)
        scores: Floats = self.intercepts_ + ramps @ self.coef_[: len(terms.feature)]
        for feature in np.flatnonzero(sizes):
            codes = matrix[:, feature]
            known = (codes >= 0) & (codes < sizes[feature])
            first = len(terms.feature) + terms.starts[feature]
            scores += self.coef_[first + np.where(known, codes, 0).astype(int)] * known[:, None]
            blank[:, feature] = ~known
        if blank.any():
            scores += blank @ self.blank_
        return scores

    def check(self) -> None:
        super().check()
        self.terms_.check_against(self.encoder_.n_categories)
        n_classes, arrays = len(self.classes_), (self.coef_, self.blank_, self.intercepts_)
        shapes = [(len(self.terms_), n_classes), (len(self.encoder_.features), n_classes)]
        require(
            [each.shape for each in arrays] == [*shapes, (n_classes,)], "the coefficients' shape"
        )
        require(all((np.abs(each) < 1e100).all() for each in arrays), "the coefficients")


class AdditiveClassifier(LogisticClassifier):
    """Logistic regression with a curve for each number: a generalised additive model.

    Each curve is a linear spline with knots at quantiles. It misses interactions.

    Parameters
    ----------
    n_pieces : int, default=8
        The most straight pieces in one curve.
    alpha : float or None, default=None
        The ridge penalty. None gives each column the penalty that the data make most likely.

    Examples
    --------
    >>> X, y = [[x] for x in range(60)], ["out"] * 20 + ["in"] * 20 + ["out"] * 20
    >>> AdditiveClassifier().fit(X, y).predict([[3], [30], [56]]).tolist()
    ['out', 'in', 'out']
    """

    title = "The additive model"

    def __init__(self, *, n_pieces: int = 8, alpha: float | None = None) -> None:
        self.n_pieces = n_pieces
        self.alpha = alpha

    def _count_pieces(self) -> int:
        check_number("n_pieces", self.n_pieces, 1, 100, whole=True)
        return int(self.n_pieces)
