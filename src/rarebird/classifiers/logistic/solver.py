"""Ridge-penalised logistic regression whose penalties maximise the evidence (MacKay 1992)."""

from collections.abc import Callable

import numpy as np

from rarebird.classifiers.logistic.terms import Design
from rarebird.compute.minimise import minimise
from rarebird.core.arrays import Floats, Ints
from rarebird.evaluation.calibration import sigmoid

_FIRST_PENALTY = 4.0
_PENALTY_RANGE = (0.02, 1e5)
_PENALTY_UPDATES = 4
# Each column's penalty is drawn toward the common one as if by this many more coefficients.
_POOLING = 1.0
# With more inputs, the Hessian is taken to be diagonal.
_FULL_HESSIAN_INPUTS = 250
_HESSIAN_ROWS = 4_000
# In log likelihood: while the penalties still move, and at the end.
_ROUGH, _FINE = 0.05, 1e-4


def solve(
    design: Design, codes: Ints, weights: Floats, penalty: float | None
) -> tuple[Floats, Floats]:
    """Return coefficients [output, input] and intercepts. Every class up to the last has rows.

    Two classes have one output, the log odds of the second. With no `penalty`, each of the
    design's groups gets its own.
    """
    likelihood = _Likelihood(design, codes, weights)
    penalties = np.full(len(design.penalty_groups), penalty or _FIRST_PENALTY)
    point = np.column_stack([np.zeros((len(likelihood.prior), len(penalties))), likelihood.prior])
    likelihood.evaluate(point, penalties)
    for _ in range(_PENALTY_UPDATES if penalty is None and len(penalties) else 0):
        hessian = _Hessian(design, likelihood, penalties)
        point = minimise(likelihood.objective(penalties), point, hessian.solve, _ROUGH)
        penalties = _updated(design.penalty_groups, point[:, :-1], hessian.determined())
    hessian = _Hessian(design, likelihood, penalties)
    point = minimise(likelihood.objective(penalties), point, hessian.solve, _FINE)
    return point[:, :-1], point[:, -1]


def _updated(groups: Ints, coef: Floats, determined: Floats) -> Floats:
    """MacKay's update: the number of well-determined coefficients over their sum of squares."""
    counts, squares = np.bincount(groups, determined), np.bincount(groups, (coef**2).sum(axis=0))
    variance = (squares.sum() + 1e-9) / (counts.sum() + 1e-9)
    penalties: Floats = (counts + _POOLING) / (squares + _POOLING * variance)
    return penalties.clip(*_PENALTY_RANGE)[groups]


class _Likelihood:
    """The penalised log loss. A point is [output, input], with the intercepts as a last input."""

    def __init__(self, design: Design, codes: Ints, weights: Floats) -> None:
        self._design, self._weights = design, weights
        logs = np.log(np.bincount(codes, weights))
        outputs = np.arange(len(logs))[len(logs) == 2 :]
        self.prior = logs[outputs] - logs[0]
        self._observed = (codes == outputs[:, None]) * weights

    def objective(self, penalties: Floats) -> Callable[[Floats], tuple[float, Floats]]:
        return lambda point: self.evaluate(point, penalties)

    def evaluate(self, point: Floats, penalties: Floats) -> tuple[float, Floats]:
        coef = point[:, :-1]
        scores = self._design.times(coef) + point[:, -1:]
        if len(scores) == 1:
            self._fitted = sigmoid(scores)
            normaliser = np.maximum(scores, 0) - np.log(np.maximum(self._fitted, 1 - self._fitted))
        else:
            scores -= scores.max(axis=0)
            self._fitted = np.exp(scores)
            totals = self._fitted.sum(axis=0)
            self._fitted /= totals
            normaliser = np.log(totals)
        loss = np.vdot(normaliser, self._weights) - np.vdot(self._observed, scores)
        residuals, pull = self._fitted * self._weights - self._observed, coef * penalties
        gradient = np.column_stack([self._design.summed(residuals) + pull, residuals.sum(axis=1)])
        return float(loss + np.vdot(coef, pull) / 2), gradient

    def curvatures(self) -> Floats:
        """Return the loss's second derivative in each score, at the last point evaluated."""
        return (self._fitted * (1 - self._fitted) + 1e-9) * self._weights

    def coupling(self) -> Floats:
        """Return the second derivatives in each pair of outputs, summed over the rows."""
        pairs: Floats = -(self._fitted * self._weights) @ self._fitted.T
        np.fill_diagonal(pairs, self.curvatures().sum(axis=1))
        return pairs


class _Hessian:
    """A Kronecker approximation: the coupling of the outputs times a covariance of the inputs."""

    def __init__(self, design: Design, likelihood: _Likelihood, penalties: Floats) -> None:
        curvatures = likelihood.curvatures()
        totals, self._root = curvatures.sum(axis=1, keepdims=True), np.sqrt(penalties)
        self._axes, self._centre = None, np.zeros(len(penalties))
        shares = curvatures.sum(axis=0) / curvatures.sum()
        if len(penalties) <= _FULL_HESSIAN_INPUTS:
            rows = np.arange(len(shares))
            if len(rows) > _HESSIAN_ROWS:
                steps = (np.arange(_HESSIAN_ROWS) + 0.5) / _HESSIAN_ROWS
                rows, times = np.unique(np.searchsorted(shares.cumsum(), steps), return_counts=True)
                shares = times / _HESSIAN_ROWS
            inputs = design.rows(rows)
            self._centre = shares @ inputs
            inputs -= self._centre
            inputs *= np.sqrt(shares)[:, None]
            spectrum, self._axes = np.linalg.eigh(inputs.T @ inputs / np.outer(*[self._root] * 2))
            self._most = np.inf
        else:
            spectrum = design.variances() / penalties
            self._most = len(shares) / 2 * len(curvatures)
        self._shrinkage = 1 / (1 + totals * np.maximum(spectrum, 0))
        # Classes that are mistaken for one another move together, so steps go along contrasts.
        strengths, self._contrasts = np.linalg.eigh(likelihood.coupling())
        if len(strengths) > 1:
            # Raising all classes alike changes nothing, so any gradient there is rounding error.
            strengths[0] = strengths[1]
        self._strengths = np.maximum(strengths, 1e-9)[:, None]
        self._damping = 1 / (1 + self._strengths * np.maximum(spectrum, 0))

    def solve(self, gradient: Floats) -> Floats:
        """Return the Newton step for `gradient`."""
        gradient = self._contrasts.T @ gradient
        step = (gradient[:, :-1] - gradient[:, -1:] * self._centre) / self._root
        if self._axes is None:
            step *= self._damping
        else:
            step = (step @ self._axes * self._damping) @ self._axes.T
        step /= self._root
        intercepts = gradient[:, -1] / self._strengths[:, 0] - step @ self._centre
        whole: Floats = self._contrasts @ np.column_stack([step, intercepts])
        return whole

    def determined(self) -> Floats:
        """Return, for each input, how many of its coefficients the data decide, not the penalty."""
        along_axes = (1 - self._shrinkage).sum(axis=0)
        counts: Floats = along_axes if self._axes is None else self._axes**2 @ along_axes
        # A diagonal overlooks that few rows cannot determine many coefficients.
        counts /= 1 + counts.sum() / self._most
        return counts
