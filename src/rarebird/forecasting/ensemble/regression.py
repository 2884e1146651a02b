"""Distributional regressions, which model both the location and the scale of a count."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma

from rarebird.core.arrays import Floats
from rarebird.forecasting.ensemble.ridge import Matrix, NormalEquations, PeriodFolds, product, ridge
from rarebird.forecasting.quantiles import GRID, HIGHEST, negative_binomial

# The logistic distribution with a mean absolute value of 1: errors have heavier tails than normal.
LOGISTIC_ERRORS = np.log(GRID / (1 - GRID)) / np.log(4)
_SCALE_PENALTY = 5.0
_LOG_DISPERSIONS = (-7.0, 1.5)
_PRIOR_ERROR = 0.4
_MAX_ITERATIONS = 10
_TOLERANCE = 0.2
# In standard deviations of each volatility feature.
_CLIP_DEVIATIONS = 2.0
_SIZE_FEATURES = 6


class DesignMatrix(NamedTuple):
    """`features` and `volatility` are (feature, row). `level` is the trend's log(1 + count)."""

    features: Matrix
    volatility: Matrix
    level: Floats

    def only(self, chosen: list[bool]) -> "DesignMatrix":
        return self._replace(features=self.features[chosen])

    def scale_features(self, centre: Floats) -> Matrix:
        """Return `volatility`, the sizes of the recent and predicted log count, and a constant."""
        centre = np.maximum(centre, 0)
        rarity = np.exp(-centre / 2)
        sizes = [np.exp(-self.level / 2), self.level / 2, rarity, np.square(rarity**2), centre / 2]
        return np.vstack(
            [self.volatility, *sizes, np.ones(len(centre))], dtype=self.volatility.dtype
        )


class TrainingCounts(NamedTuple):
    """Rows with their outcomes, and a ridge penalty for each feature."""

    rows: DesignMatrix
    counts: Floats
    weights: Floats
    periods: PeriodFolds
    penalties: Floats

    def equations(self, target: Floats, weights: Floats) -> NormalEquations:
        return NormalEquations.of(self.rows.features, target, weights, self.periods, self.penalties)


class HeldOut(NamedTuple):
    """Median log counts after the first fold: as `fitted`, and `predicted` from earlier folds."""

    fitted: Floats
    predicted: Floats


@dataclass(frozen=True)
class ScaleRegression:
    """A log-link regression of a scale, with its features clipped to their training range."""

    coefficients: Floats
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, coefficients: Floats, features: Matrix) -> Self:
        if not features.size:
            return cls(coefficients, np.zeros(len(features)), np.ones(len(features)))
        mean, reach = features.mean(axis=1), _CLIP_DEVIATIONS * features.std(axis=1)
        lowest, highest = np.array([mean - reach, mean + reach], np.float64)
        # Size features keep their whole range, because large counts really do vary less.
        sizes = features[-_SIZE_FEATURES:]
        lowest[-_SIZE_FEATURES:], highest[-_SIZE_FEATURES:] = sizes.min(axis=1), sizes.max(axis=1)
        return cls(coefficients, lowest, highest)

    def logs(self, rows: DesignMatrix, centre: Floats) -> Floats:
        features = np.clip(rows.scale_features(centre), self.lowest[:, None], self.highest[:, None])
        return product(self.coefficients, features)


@dataclass(frozen=True)
class LogGrowthRegression:
    """A Huber-weighted ridge regression of log growth, and a regression of its errors' scale."""

    coefficients: Floats
    scale: ScaleRegression
    mean_error: float

    @classmethod
    def fit(cls, training: TrainingCounts) -> Self:
        """Two steps of iteratively reweighted least squares."""
        rows, counts, weights, *_ = training
        logs = np.log1p(counts)
        first = training.equations(logs - rows.level, weights / _PRIOR_ERROR**2).solve()
        estimate = rows.level + product(first, rows.features)
        errors = np.abs(logs - estimate)
        # Runs of zeros are easy to predict, and say little about growth.
        weights = weights * np.clip(np.maximum(estimate, rows.level), 0.05, 2)
        features = rows.scale_features(estimate)
        usual = float(((weights * errors).sum() + 5 * _PRIOR_ERROR) / (weights.sum() + 5))
        spread = _error_steps(features, errors / usual, weights, np.zeros(len(features)), 2)
        sizes = usual * np.exp(product(spread, features))
        huber = np.maximum(1, errors / sizes / 1.5)
        precision = weights / np.maximum(sizes, usual / 2) ** 2 / huber
        coefficients = training.equations(logs - rows.level, precision).solve()
        centre = rows.level + product(coefficients, rows.features)
        features = rows.scale_features(centre)
        spread = _error_steps(features, np.abs(logs - centre) / usual, weights, spread, 1)
        return cls(coefficients, ScaleRegression.of(spread, features), usual)

    def centre(self, rows: DesignMatrix) -> Floats:
        return rows.level + product(self.coefficients, rows.features)

    def curves(self, rows: DesignMatrix) -> Floats:
        centre = self.centre(rows)
        sizes = self.mean_error * np.minimum(np.exp(self.scale.logs(rows, centre)), 2)
        curves: Floats = centre[:, None] + sizes[:, None] * LOGISTIC_ERRORS
        return curves


@dataclass(frozen=True)
class NegativeBinomialRegression:
    """Penalised regressions of a negative binomial's log mean and log dispersion."""

    coefficients: Floats
    scale: ScaleRegression
    held_out: HeldOut

    @classmethod
    def fit(cls, training: TrainingCounts, centre: Floats, mean_error: float) -> Self:
        """Alternate Newton steps for the two, starting from the log-growth regression's fit."""
        rows, counts, weights, *_ = training
        offset = _offset(rows)
        means = np.maximum(np.expm1(np.minimum(centre, HIGHEST)), 0.05) * 1.1
        prior = float(np.clip(np.log(1.3 * mean_error**2), *_LOG_DISPERSIONS))
        dispersions = np.full(len(counts), np.exp(prior))
        for _ in range(_MAX_ITERATIONS):
            move, information = _mean_step(counts, means, dispersions)
            information *= weights
            before = np.log(means)
            equations = training.equations(before - offset + move, information)
            coefficients = equations.solve()
            means = _means(offset + product(coefficients, rows.features))
            moved = (information * (np.log(means) - before) ** 2).sum() / (information.sum() + 1)

            features = rows.scale_features(np.log1p(means))
            move, information = _dispersion_step(counts, means, dispersions)
            before = np.log(dispersions)
            information *= weights
            spread = ridge(features, before - prior + move, information, _SCALE_PENALTY)
            spread[-1] += prior
            dispersions = _dispersions(product(spread, features))
            shifts = np.log(dispersions) - before
            moved += 0.1 * (information * shifts**2).sum() / (information.sum() + 1)
            if moved < _TOLERANCE**2:
                break
        later = slice(training.periods.fold_rows()[0].stop, None)
        unseen = _means(offset[later] + equations.held_out(rows.features))
        to_median = 1 - np.minimum(dispersions[later], 2) / 3
        held_out = HeldOut(np.log1p(to_median * means[later]), np.log1p(to_median * unseen))
        return cls(coefficients, ScaleRegression.of(spread, features), held_out)

    def curves(self, rows: DesignMatrix) -> Floats:
        means = _means(_offset(rows) + product(self.coefficients, rows.features))
        return negative_binomial(means, _dispersions(self.scale.logs(rows, np.log1p(means))))


def _offset(rows: DesignMatrix) -> Floats:
    """With no coefficients the mean is the trend's, and a little for a run of zeros."""
    return np.log(np.expm1(rows.level) + 0.3)


def _means(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, -9, HIGHEST))


def _dispersions(logs: Floats) -> Floats:
    return np.exp(np.clip(logs, *_LOG_DISPERSIONS))


def _error_steps(
    features: Matrix, errors: Floats, weights: Floats, spread: Floats, steps: int
) -> Floats:
    """Improve a log-link regression of the errors' absolute size."""
    for _ in range(steps):
        fitted = product(spread, features)
        working = fitted + np.minimum(errors / np.exp(fitted), 8) - 1
        spread = ridge(features, working, weights, _SCALE_PENALTY)
    return spread


def _mean_step(counts: Floats, means: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
    """Return each row's Newton step for the log mean, and its information."""
    inflation = 1 + dispersions * means
    # Winsorising keeps one mistyped count from steering the fit.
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
