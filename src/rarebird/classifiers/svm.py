"""A support vector machine, fitted by scikit-learn and kept as plain arrays."""

from collections.abc import Callable

import numpy as np

from rarebird.classifiers.base import Classifier
from rarebird.classifiers.lazy_import import lazy_import
from rarebird.classifiers.preprocessing.one_hot import InputEncoder
from rarebird.classifiers.preprocessing.repeats import divide_repeats, merge_repeats, merged_groups
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import check_number, require
from rarebird.core.method import Seed, make_rng
from rarebird.core.notes import Note
from rarebird.core.threads import map_ranges
from rarebird.evaluation.calibration import fit_sigmoid, sigmoid
from rarebird.evaluation.splits import stratified_folds, stratified_subsample

_CALIBRATION_FOLDS = 3
_TASK_ROWS = 1024
_ABSENT = -700.0

# Fits one class against the rest on the marked rows; returns a weight per column and an offset.
Solver = Callable[[Floats, Bools, Floats, Bools, float], tuple[Floats, float]]


class SVMClassifier(Classifier):
    """A support vector machine with a Gaussian kernel, one for each class against the rest.

    Platt scaling (1999), fitted on held-out rows, turns its margin into a probability. It scales
    and encodes its input as the network does. The model holds training rows.

    Parameters
    ----------
    C : float, default=1.0
        The penalty for a margin error. Higher fits the training rows more closely.
    gamma : float or None, default=None
        How quickly a row's influence fades; None is one over the points' total variance.
    exact_rows : int, default=2_000
        Past this many distinct rows it uses the Nyström approximation (Williams and Seeger 2001).
    n_landmarks : int, default=200
        The rows that the approximation is built on.
    max_rows : int, default=10_000
        Past this, it learns from a sample that keeps rare classes whole.
    random_state : int, RandomState or None, default=None
    n_jobs : int or None, default=None
        Threads for predicting; None uses every core.

    Examples
    --------
    >>> X, y = [[x] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> SVMClassifier(random_state=0).fit(X, y).predict([[3], [36]]).tolist()
    ['low', 'high']
    """

    title = "The SVM"
    role_in_auto = "challenger"
    imputes_blanks = True

    inputs_: InputEncoder
    gamma_: float
    support_vectors_: Floats
    dual_coef_: Floats
    intercepts_: Floats
    n_rows_: int

    def __init__(
        self,
        *,
        C: float = 1.0,
        gamma: float | None = None,
        exact_rows: int = 2_000,
        n_landmarks: int = 200,
        max_rows: int = 10_000,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.exact_rows = exact_rows
        self.n_landmarks = n_landmarks
        self.max_rows = max_rows
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_grouped(self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints) -> None:
        self._fit(matrix, codes, weights, groups)

    def _fit(
        self, matrix: Floats, codes: Ints, weights: Floats, groups: Ints | None = None
    ) -> None:
        check_number("C", self.C, 1e-6, 10**6)
        check_number("gamma", 1 if self.gamma is None else self.gamma, 1e-12, 10**6)
        check_number("exact_rows", self.exact_rows, 0, 20_000, whole=True)
        check_number("n_landmarks", self.n_landmarks, 1, 20_000, whole=True)
        check_number("max_rows", self.max_rows, 10, whole=True)
        rng, given = make_rng(self.random_state), matrix
        matrix, codes, weights = divide_repeats(
            *merge_repeats(matrix, codes, weights), self.max_rows // 2
        )
        self.n_rows_ = len(codes)
        rows, factors = stratified_subsample(codes, self.max_rows, rng)
        matrix, codes, weights = matrix[rows], codes[rows], weights[rows] * factors
        # Weight beyond this would act as a huge C, with which the solvers crawl.
        weights *= min(1, self.max_rows / weights.sum())
        self.inputs_ = InputEncoder.fit(matrix, self.encoder_.n_categories, weights)
        points = self.inputs_.dense(matrix).astype(np.float64)
        mean = np.average(points, axis=0, weights=weights)
        variance = np.average(np.square(points - mean).sum(axis=1), weights=weights)
        self.gamma_ = float(1 / max(variance, 1e-6) if self.gamma is None else self.gamma)
        groups = merged_groups(matrix, given, groups)
        if len(points) <= self.exact_rows or not points.shape[1]:
            self._fit_exact(points, codes, weights, rng, groups)
        else:
            self._fit_approximate(points, codes, weights, rng, groups)

    def _fit_exact(
        self,
        points: Floats,
        codes: Ints,
        weights: Floats,
        rng: np.random.Generator,
        groups: Ints | None,
    ) -> None:
        kernel = gaussian_kernel(points, points, self.gamma_)
        folds = stratified_folds(codes, _CALIBRATION_FOLDS, rng, groups)
        held_out = [folds == fold for fold in range(_CALIBRATION_FOLDS)]
        coefficients = self._calibrated(solve_exact, kernel, codes, weights, held_out)
        support = coefficients.any(axis=1)
        self.support_vectors_, self.dual_coef_ = points[support], coefficients[support]

    def _fit_approximate(
        self,
        points: Floats,
        codes: Ints,
        weights: Floats,
        rng: np.random.Generator,
        groups: Ints | None,
    ) -> None:
        # Every class gets its landmarks, however rare it is.
        landmarks = points[stratified_subsample(codes, self.n_landmarks, rng)[0]]
        mapping = lazy_import("sklearn.kernel_approximation").Nystroem(
            gamma=self.gamma_, n_components=len(landmarks), random_state=0
        )
        mapping.fit(landmarks)
        self.support_vectors_, to_features = mapping.components_, mapping.normalization_.T
        features = gaussian_kernel(points, self.support_vectors_, self.gamma_) @ to_features
        held_out = [stratified_folds(codes, _CALIBRATION_FOLDS, rng, groups) == 0]
        linear = self._calibrated(solve_linear, features, codes, weights, held_out)
        self.dual_coef_ = to_features @ linear

    def _calibrated(
        self, solve: Solver, inputs: Floats, codes: Ints, weights: Floats, held_out: list[Bools]
    ) -> Floats:
        """Set `intercepts_` and return the weights that, with them, give each class's log odds."""
        n_classes = len(self.classes_)
        coefficients = np.zeros((inputs.shape[1], n_classes))
        self.intercepts_ = np.full(n_classes, _ABSENT)
        present = np.unique(codes).tolist()
        for code in present[-1:] if len(present) == 2 else present:
            positive = codes == code
            margins = np.full(len(codes), np.nan)
            for held in held_out:
                if 0 < positive[~held].sum() < (~held).sum():
                    coef, offset = solve(inputs, positive, weights, ~held, self.C)
                    margins[held] = (inputs @ coef + offset)[held]
            known = ~np.isnan(margins)
            slope, shift = fit_sigmoid(margins[known], positive[known], weights[known])
            if slope > 0 and 0 < positive[known].sum() < known.sum():
                coef, offset = solve(inputs, positive, weights, np.ones_like(known), self.C)
                coefficients[:, code], self.intercepts_[code] = slope * coef, slope * offset + shift
            else:
                # The margins say nothing about new rows, which leaves only the class's share.
                flat = np.zeros(len(codes))
                self.intercepts_[code] = fit_sigmoid(flat, positive, weights)[1]
        if len(present) == 2:
            coefficients[:, present[0]] = -coefficients[:, present[1]]
            self.intercepts_[present[0]] = -self.intercepts_[present[1]]
        return coefficients

    def _predict_proba(self, matrix: Floats) -> Floats:
        log_odds = np.empty((len(matrix), len(self.classes_)))

        def fill(start: int, stop: int) -> None:
            points = self.inputs_.dense(matrix[start:stop]).astype(np.float64)
            kernel = gaussian_kernel(points, self.support_vectors_, self.gamma_)
            log_odds[start:stop] = kernel @ self.dual_coef_ + self.intercepts_

        map_ranges(fill, len(matrix), _TASK_ROWS, self.n_jobs)
        probabilities = sigmoid(log_odds)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def notes(self) -> list[Note]:
        if min(self.n_rows_, self.max_rows) <= self.exact_rows:
            return []
        sample = f", and learned from a sample of {self.max_rows:,} (max_rows)"
        text = (
            f"With over {self.exact_rows:,} rows, the SVM approximated its kernel (its parameter "
            f"exact_rows){sample if self.n_rows_ > self.max_rows else ''}."
        )
        return [Note("kernel-approximated", text, options=["params"])]

    def holds_training_rows(self) -> bool:
        return True

    def check(self) -> None:
        super().check()
        self.inputs_.check_against(self.encoder_.n_categories)
        n_centres, n_classes = len(self.support_vectors_), len(self.classes_)
        arrays = self.support_vectors_, self.dual_coef_, self.intercepts_
        shapes = [(n_centres, self.inputs_.width), (n_centres, n_classes), (n_classes,)]
        require([array.shape for array in arrays] == shapes, "the SVM's shapes")
        finite = all(np.isfinite(array).all() for array in arrays)
        require(finite and 0 < self.gamma_ < np.inf, "the SVM's values")


def gaussian_kernel(points: Floats, centres: Floats, gamma: float) -> Floats:
    """Return exp(-gamma * squared distance) from each point to each centre."""
    exponents: Floats = points @ (2 * gamma * centres.T)
    exponents -= gamma * np.einsum("ij,ij->i", points, points)[:, None]
    exponents -= gamma * np.einsum("ij,ij->i", centres, centres)
    return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)


def solve_exact(
    kernel: Floats, positive: Bools, weights: Floats, rows: Bools, C: float
) -> tuple[Floats, float]:
    """A `Solver` on the kernel between every pair of rows."""
    machine = lazy_import("sklearn.svm").SVC(C=C, kernel="precomputed")
    machine.fit(kernel[rows].compress(rows, axis=1), positive[rows], weights[rows])
    coef = np.zeros(len(kernel))
    coef[np.flatnonzero(rows)[machine.support_]] = machine.dual_coef_[0]
    return coef, float(machine.intercept_[0])


def solve_linear(
    features: Floats, positive: Bools, weights: Floats, rows: Bools, C: float
) -> tuple[Floats, float]:
    """A `Solver` on explicit features. Unlike the dual one, the primal draws no random numbers."""
    machine = lazy_import("sklearn.svm").LinearSVC(C=C, dual=False, tol=1e-3)
    machine.fit(features[rows], positive[rows], weights[rows])
    return machine.coef_[0], float(machine.intercept_[0])
