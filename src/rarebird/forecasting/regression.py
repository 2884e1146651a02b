"""Regressions that predict both a count and how uncertain it is."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from rarebird.core.arrays import Floats
from rarebird.forecasting.quantiles import GRID, HIGHEST, negative_binomial

# The logistic distribution with a mean absolute value of 1: errors have heavier tails than normal.
_ERRORS = np.log(GRID / (1 - GRID)) / np.log(4)
_SPREAD_PENALTY = 5.0
_LOG_DISPERSIONS = (-7.0, 1.5)
_PRIOR_ERROR = 0.4
_MOST_STEPS = 10
_SETTLED = 0.1
# In standard deviations of each sign of unrest.
_REACH = 2.0
_SIZE_SIGNALS = 6
# Rows are weighted a block at a time, which then stays in the processor's cache.
_BLOCK_CELLS = 200_000

Matrix = NDArray[np.floating[Any]]


class Rows(NamedTuple):
    """`signals` and `unrest` are (signal, row). `level` is the recent log(1 + count)."""

    signals: Matrix
    unrest: Matrix
    level: Floats

    def only(self, chosen: list[bool]) -> "Rows":
        return self._replace(signals=self.signals[chosen])

    def spread_signals(self, centre: Floats) -> Matrix:
        """Add to `unrest` the sizes of the recent and the predicted log count, and a constant."""
        centre = np.maximum(centre, 0)
        rarity = np.exp(-centre / 2)
        sizes = [np.exp(-self.level / 2), self.level / 2, rarity, np.square(rarity**2), centre / 2]
        return np.vstack([self.unrest, *sizes, np.ones(len(centre))], dtype=self.unrest.dtype)


class Examples(NamedTuple):
    """Rows with their outcomes, and a ridge penalty for each signal."""

    rows: Rows
    counts: Floats
    weights: Floats
    penalties: Floats


@dataclass(frozen=True)
class Spread:
    """A regression of the log of a spread, which is not trusted beyond the signals it has seen."""

    coefficients: Floats
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, coefficients: Floats, signals: Matrix) -> Self:
        if not signals.size:
            return cls(coefficients, np.zeros(len(signals)), np.ones(len(signals)))
        mean, reach = signals.mean(axis=1), _REACH * signals.std(axis=1)
        lowest, highest = np.array([mean - reach, mean + reach], np.float64)
        # The size of the count is no mere sign of unrest: large counts really are steadier.
        sizes = signals[-_SIZE_SIGNALS:]
        lowest[-_SIZE_SIGNALS:], highest[-_SIZE_SIGNALS:] = sizes.min(axis=1), sizes.max(axis=1)
        return cls(coefficients, lowest, highest)

    def logs(self, rows: Rows, centre: Floats) -> Floats:
        signals = np.clip(rows.spread_signals(centre), self.lowest[:, None], self.highest[:, None])
        return _product(self.coefficients, signals)


@dataclass(frozen=True)
class LogGrowth:
    """A robust ridge regression of log growth, with a second regression for its errors' size."""

    coefficients: Floats
    spread: Spread
    usual_error: float

    @classmethod
    def fit(cls, examples: Examples) -> Self:
        """Fit once, then again with each row weighted by how precise it turned out to be."""
        rows, counts, weights, penalties = examples
        logs = np.log1p(counts)
        first = _ridge(rows.signals, logs - rows.level, weights / _PRIOR_ERROR**2, penalties)
        guess = rows.level + _product(first, rows.signals)
        errors = np.abs(logs - guess)
        # Runs of zeros are easy to predict, and say little about growth.
        weights = weights * np.clip(np.maximum(guess, rows.level), 0.05, 2)
        signals = rows.spread_signals(guess)
        usual = float(((weights * errors).sum() + 5 * _PRIOR_ERROR) / (weights.sum() + 5))
        spread = _error_steps(signals, errors / usual, weights, np.zeros(len(signals)), 2)
        sizes = usual * np.exp(_product(spread, signals))
        huber = np.maximum(1, errors / sizes / 1.5)
        precision = weights / np.maximum(sizes, usual / 2) ** 2 / huber
        coefficients = _ridge(rows.signals, logs - rows.level, precision, penalties)
        centre = rows.level + _product(coefficients, rows.signals)
        signals = rows.spread_signals(centre)
        spread = _error_steps(signals, np.abs(logs - centre) / usual, weights, spread, 1)
        return cls(coefficients, Spread.of(spread, signals), usual)

    def centre(self, rows: Rows) -> Floats:
        return rows.level + _product(self.coefficients, rows.signals)

    def curves(self, rows: Rows) -> Floats:
        centre = self.centre(rows)
        sizes = self.usual_error * np.minimum(np.exp(self.spread.logs(rows, centre)), 2)
        curves: Floats = centre[:, None] + sizes[:, None] * _ERRORS
        return curves


@dataclass(frozen=True)
class NegativeBinomial:
    """Penalised regressions of a negative binomial's log mean and log dispersion."""

    coefficients: Floats
    spread: Spread

    @classmethod
    def fit(cls, examples: Examples, centre: Floats, usual_error: float) -> Self:
        """Alternate Newton steps for the two, from a log regression's outcome."""
        rows, counts, weights, penalties = examples
        offset = _offset(rows)
        means = np.maximum(np.expm1(np.minimum(centre, HIGHEST)), 0.05) * 1.1
        prior = float(np.clip(np.log(1.3 * usual_error**2), *_LOG_DISPERSIONS))
        dispersions = np.full(len(counts), np.exp(prior))
        for _ in range(_MOST_STEPS):
            move, information = _mean_step(counts, means, dispersions)
            information *= weights
            before = np.log(means)
            coefficients = _ridge(rows.signals, before - offset + move, information, penalties)
            means = _means(offset + _product(coefficients, rows.signals))
            moved = (information * (np.log(means) - before) ** 2).sum() / (information.sum() + 1)

            signals = rows.spread_signals(np.log1p(means))
            move, information = _dispersion_step(counts, means, dispersions)
            before = np.log(dispersions)
            information *= weights
            spread = _ridge(signals, before - prior + move, information, _SPREAD_PENALTY)
            spread[-1] += prior
            dispersions = _dispersions(_product(spread, signals))
            shifts = np.log(dispersions) - before
            moved += 0.1 * (information * shifts**2).sum() / (information.sum() + 1)
            if moved < _SETTLED**2:
                break
        return cls(coefficients, Spread.of(spread, signals))

    def curves(self, rows: Rows) -> Floats:
        means = _means(_offset(rows) + _product(self.coefficients, rows.signals))
        return negative_binomial(means, _dispersions(self.spread.logs(rows, np.log1p(means))))


def _offset(rows: Rows) -> Floats:
    """With no coefficients the mean is the recent count, and a little for a run of zeros."""
    return np.log(np.expm1(rows.level) + 0.3)


def _means(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, -9, HIGHEST))


def _dispersions(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, *_LOG_DISPERSIONS))


def _error_steps(
    signals: Matrix, errors: Floats, weights: Floats, spread: Floats, steps: int
) -> Floats:
    """Improve a log-link regression of the errors' absolute size."""
    for _ in range(steps):
        fitted = _product(spread, signals)
        working = fitted + np.minimum(errors / np.exp(fitted), 8) - 1
        spread = _ridge(signals, working, weights, _SPREAD_PENALTY)
    return spread


def _mean_step(counts: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
    """Return each row's Newton step for the log mean, and its information."""
    inflation = 1 + dispersions * means
    # Capping the surprise keeps one mistyped count from steering the fit.
    counts = np.minimum(counts, means + 6 * np.sqrt(means * inflation) + 3)
    # The larger of the expected and the observed information keeps a step from overshooting.
    steeper = np.maximum((1 + dispersions * counts) / inflation, 1)
    return (counts / means - 1) / steeper, means / inflation * steeper


def _dispersion_step(counts: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
    """Return each row's Newton step for the log dispersion, and roughly its information."""
    sizes = 1 / dispersions
    score = sizes * (
        digamma(sizes)
        - digamma(counts + sizes)
        + np.log1p(means / sizes)
        + (counts - means) / (sizes + means)
    )
    beyond_poisson = means / (means + sizes)
    information = 0.5 * beyond_poisson * np.maximum(beyond_poisson, 0.15)
    return np.minimum(score, 8) / information, information


def _product(coefficients: Floats, signals: Matrix) -> Floats:
    return np.asarray(coefficients.astype(signals.dtype) @ signals, np.float64)


def _ridge(signals: Matrix, target: Floats, weights: Floats, penalty: Floats | float) -> Floats:
    """Solve weighted least squares, from one symmetric product of the signals and the target."""
    roots = np.sqrt(weights).astype(signals.dtype)
    step = _BLOCK_CELLS // len(signals)
    block = np.empty((len(signals) + 1, min(step, len(target))), signals.dtype)
    products = np.zeros((len(block), len(block)))
    for start in range(0, len(target), step):
        rows = slice(start, start + step)
        scaled = block[:, : len(roots[rows])]
        np.multiply(signals[:, rows], roots[rows], out=scaled[:-1])
        scaled[-1] = target[rows] * roots[rows]
        products += scaled @ scaled.T
    gram = products[:-1, :-1]
    # The share of the diagonal outweighs the rounding errors of single precision.
    gram += np.diag(penalty + 1e-5 * np.diag(gram))
    return np.asarray(np.linalg.solve(gram, products[:-1, -1]), np.float64)
