"""Regressions that predict both a count and how uncertain it is."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma

from rarebird.core.arrays import Floats
from rarebird.forecasting.quantiles import GRID, HIGHEST, negative_binomial

# The logistic distribution with a mean absolute value of 1: errors have heavier tails than normal.
_ERRORS = np.log(GRID / (1 - GRID)) / np.log(4)
_PENALTY = 100.0
_SPREAD_PENALTY = 5.0
_LOG_DISPERSIONS = (-7.0, 1.5)
_PRIOR_SPREAD = 0.4


class Rows(NamedTuple):
    """`signals` end with a constant. `level` is the recent log(1 + count) that they adjust."""

    signals: Floats
    unrest: Floats
    level: Floats

    def spread_signals(self, centre: Floats) -> Floats:
        """Add to `unrest` the size of the predicted log count, and a constant."""
        centre = np.maximum(centre, 0)
        sizes = [np.exp(-centre / 2), np.exp(-2 * centre), centre / 2, np.ones(len(centre))]
        return np.column_stack([self.unrest, *sizes])


@dataclass(frozen=True)
class LogGrowth:
    """A robust ridge regression of log growth, with a second regression for its errors' size."""

    coefficients: Floats
    spread: Floats
    widest: float

    @classmethod
    def fit(cls, rows: Rows, counts: Floats, weights: Floats) -> Self:
        logs = np.log1p(counts)
        growth = logs - rows.level
        centre = rows.level + rows.signals @ _ridge(rows.signals, growth, 4 * weights, _PENALTY)
        errors = np.abs(logs - centre)
        # Runs of zeros are easy to predict, and say little about growth.
        weights = weights * np.clip(np.maximum(centre, rows.level), 0.05, 2)
        signals = rows.spread_signals(centre)
        spread = np.zeros(signals.shape[1])
        spread[-1] = np.log((weights @ errors + 5 * _PRIOR_SPREAD) / (weights.sum() + 5))
        start = spread.copy()
        for _ in range(3):
            fitted = signals @ spread
            working = fitted - start[-1] + np.minimum(errors / np.exp(fitted), 8) - 1
            spread = start + _ridge(signals, working, weights, _SPREAD_PENALTY, constant=1)
        sizes = np.exp(signals @ spread)
        huber = np.maximum(1, errors / sizes / 1.5)
        precision = weights / np.maximum(sizes, np.exp(start[-1]) / 2) ** 2 / huber
        coefficients = _ridge(rows.signals, growth, precision, _PENALTY)
        return cls(coefficients, spread, 2 * float(np.exp(start[-1])))

    def centre(self, rows: Rows) -> Floats:
        return rows.level + rows.signals @ self.coefficients

    def curves(self, rows: Rows) -> Floats:
        centre = self.centre(rows)
        size = np.minimum(np.exp(rows.spread_signals(centre) @ self.spread), self.widest)
        return centre[:, None] + size[:, None] * _ERRORS


@dataclass(frozen=True)
class NegativeBinomial:
    """Penalised regressions of a negative binomial's log mean and log dispersion."""

    coefficients: Floats
    spread: Floats

    @classmethod
    def fit(cls, rows: Rows, counts: Floats, weights: Floats, start: LogGrowth) -> Self:
        """Alternate Fisher scoring steps for the two, from where the log regression got to."""
        offset = _offset(rows)
        means = np.maximum(np.expm1(np.minimum(start.centre(rows), HIGHEST)), 0.05) * 1.1
        prior = float(np.clip(np.log(0.4 * start.widest**2), *_LOG_DISPERSIONS))
        dispersions = np.full(len(counts), np.exp(prior))
        for step in range(4):
            information = means / (1 + dispersions * means)
            # Capping the surprise keeps one mistyped count from steering the fit.
            surprise = np.minimum(counts / means - 1, 6 / np.sqrt(information) + 3 / means)
            working = np.log(means) - offset + surprise
            coefficients = _ridge(rows.signals, working, weights * information, _PENALTY)
            means = _means(rows, coefficients)
            signals = rows.spread_signals(np.log1p(means))
            for _ in range(min(step, 2)):
                move, information = _dispersion_step(counts, means, dispersions)
                working = np.log(dispersions) - prior + move
                spread = _ridge(signals, working, weights * information, _SPREAD_PENALTY, 1)
                spread[-1] += prior
                dispersions = _dispersions(signals, spread)
        return cls(coefficients, spread)

    def curves(self, rows: Rows) -> Floats:
        means = _means(rows, self.coefficients)
        return negative_binomial(
            means, _dispersions(rows.spread_signals(np.log1p(means)), self.spread)
        )


def _offset(rows: Rows) -> Floats:
    """With no coefficients the mean is the recent count, and a little for a run of zeros."""
    return np.log(np.expm1(rows.level) + 0.3)


def _means(rows: Rows, coefficients: Floats) -> Floats:
    return np.exp(np.clip(_offset(rows) + rows.signals @ coefficients, -9, HIGHEST))


def _dispersions(signals: Floats, spread: Floats) -> Floats:
    return np.exp(np.clip(signals @ spread, *_LOG_DISPERSIONS))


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


def _ridge(
    signals: Floats, target: Floats, weights: Floats, penalty: float, constant: float = 0.1
) -> Floats:
    """Solve weighted least squares. The last column, a constant, bears a share of the penalty."""
    roots = np.sqrt(weights)
    scaled = signals * roots[:, None]
    penalties = np.append(np.full(signals.shape[1] - 1, penalty), penalty * constant)
    gram = scaled.T @ scaled + np.diag(penalties)
    return np.asarray(np.linalg.solve(gram, scaled.T @ (target * roots)), np.float64)
