"""Naive Bayes over numbers and categories, estimated by scikit-learn and kept as plain arrays."""

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.lazy_import import lazy_import
from rarebird.classifiers.preprocessing.repeats import merge_repeats
from rarebird.compute.scaling import Scaling
from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import check_number, require
from rarebird.evaluation.calibration import softmax

# In robust spreads. One outlier must not inflate its class's variance.
_CLIP = 10.0
_ABSENT = -1e30


class NaiveBayesClassifier(Classifier):
    """Gaussian naive Bayes for numbers, and categorical naive Bayes for the other columns.

    A blank, or a category without training rows, gives no evidence. Columns that repeat each other
    are counted twice, so the probabilities are often overconfident.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to the count of every category in every class.
    var_smoothing : float, default=0.001
        Added to every variance, as a share of the column's own, for classes where it is constant.

    Examples
    --------
    >>> X, y = [[x] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> NaiveBayesClassifier().fit(X, y).predict([[3], [36]]).tolist()
    ['low', 'high']
    """

    title = "Naive Bayes"
    role_in_auto = None

    log_priors_: Floats
    scaling_: Scaling
    clip_: float
    means_: Floats
    variances_: Floats
    log_frequencies_: tuple[Floats, ...]

    def __init__(self, *, alpha: float = 1.0, var_smoothing: float = 0.001) -> None:
        self.alpha = alpha
        self.var_smoothing = var_smoothing

    def _fit(self, matrix: Floats, codes: Ints, weights: Floats) -> None:
        check_number("alpha", self.alpha, 1e-10, 1e10)
        check_number("var_smoothing", self.var_smoothing, 1e-12, 1e10)
        matrix, codes, weights = merge_repeats(matrix, codes, weights)
        totals = np.bincount(codes, weights, len(self.classes_))
        self.log_priors_ = np.log(totals, where=totals > 0, out=np.full(len(totals), _ABSENT))
        numeric = self.encoder_.n_categories == 0
        self.scaling_, self.clip_ = Scaling.fit(matrix[:, numeric]), _CLIP
        self._fit_numbers(self._numbers(matrix), codes, weights)
        self.log_frequencies_ = self._fit_categories(self._categories(matrix), codes, weights)

    def _fit_numbers(self, numbers: Floats, codes: Ints, weights: Floats) -> None:
        shape = len(self.classes_), numbers.shape[1]
        # A class with no value in a column keeps the curve of the whole column.
        self.means_, self.variances_ = np.zeros(shape), np.ones(shape)
        known = ~np.isnan(numbers)
        alike: dict[bytes, list[int]] = {}
        for column in np.flatnonzero(~self.scaling_.constant).tolist():
            alike.setdefault(known[:, column].tobytes(), []).append(column)
        for columns in map(np.array, alike.values()):
            rows = known[:, columns[0]]
            fitted = lazy_import("sklearn.naive_bayes").GaussianNB(var_smoothing=0)
            fitted.fit(numbers[np.ix_(rows, columns)], codes[rows], weights[rows])
            self.means_[np.ix_(fitted.classes_, columns)] = fitted.theta_
            self.variances_[np.ix_(fitted.classes_, columns)] = fitted.var_ + self.var_smoothing

    def _fit_categories(self, categories: Ints, codes: Ints, weights: Floats) -> tuple[Floats, ...]:
        """Return a table of category by class for each column, ending in zeros for a blank."""
        sizes = self._sizes()
        if not len(sizes):
            return ()
        fitted = lazy_import("sklearn.naive_bayes").CategoricalNB(min_categories=sizes + 1)
        fitted.fit(categories, codes, weights)
        tables = []
        for counted in fitted.category_count_:
            counts = np.zeros((counted.shape[1], len(self.classes_)))
            counts[:-1, fitted.classes_] = counted.T[:-1]
            seen = counts.any(axis=1)
            smoothed = counts[seen] + self.alpha
            counts[seen] = np.log(smoothed / smoothed.sum(axis=0))
            tables.append(counts)
        return tuple(tables)

    def _predict_proba(self, matrix: Floats) -> Floats:
        numbers = self._numbers(matrix)
        log_joint = np.tile(self.log_priors_, (len(matrix), 1))
        for position, means in enumerate(self.means_):
            variances = self.variances_[position]
            deviance = (numbers - means) ** 2 / variances + np.log(variances)
            log_joint[:, position] -= np.nansum(deviance, axis=1) / 2
        for table, column in zip(self.log_frequencies_, self._categories(matrix).T, strict=True):
            log_joint += table[column]
        return softmax(log_joint)

    def _numbers(self, matrix: Floats) -> Floats:
        return self.scaling_.transform(matrix[:, self.encoder_.n_categories == 0], self.clip_)

    def _sizes(self) -> Ints:
        return self.encoder_.n_categories[self.encoder_.n_categories > 0]

    def _categories(self, matrix: Floats) -> Ints:
        """Return the category codes, with a blank coded as an unseen category is."""
        return np.fmin(matrix[:, self.encoder_.n_categories > 0], self._sizes()).astype(np.int64)

    def check(self) -> None:
        super().check()
        n_classes, sizes = len(self.classes_), self._sizes()
        n_numbers = len(self.encoder_.features) - len(sizes)
        arrays = self.log_priors_, self.scaling_.centre, self.means_, self.variances_
        shapes = [(n_classes,), (n_numbers,), (n_classes, n_numbers), (n_classes, n_numbers)]
        arrays_and_tables = [*arrays, *self.log_frequencies_]
        shapes += [(size + 1, n_classes) for size in sizes]
        require([array.shape for array in arrays_and_tables] == shapes, "naive Bayes's shapes")
        finite = all(np.isfinite(array).all() for array in arrays_and_tables)
        require(
            finite and 0 < self.clip_ < np.inf and (self.variances_ > 0).all(),
            "naive Bayes's values",
        )
