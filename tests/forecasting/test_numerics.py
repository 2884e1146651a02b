"""Kernels and fits against pandas, SciPy and scikit-learn, and against known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from rarebird.evaluation.forecast_scores import LEVELS
from rarebird.forecasting.calendar import MONTH, Calendar
from rarebird.forecasting.ensemble.drivers import describe_drivers
from rarebird.forecasting.ensemble.regression import (
    DesignMatrix,
    NegativeBinomialRegression,
    TrainingCounts,
)
from rarebird.forecasting.ensemble.ridge import PeriodFolds
from rarebird.forecasting.lags.features import correlations
from rarebird.forecasting.lags.regression import LagRegression
from rarebird.forecasting.quantiles import (
    GRID,
    exceedance,
    negative_binomial,
    reported,
    sample_quantiles,
)
from rarebird.forecasting.smoothing import seasonal, smoothed
from tests.outbreaks import months


def with_blanks(shape):
    rng = np.random.default_rng(0)
    return np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape))


def test_smoothing_matches_pandas():
    values = with_blanks((50, 6))
    np.testing.assert_allclose(smoothed(values, 3), pd.DataFrame(values).ewm(halflife=3).mean())


def test_seasonal_means_match_a_plain_loop():
    values = with_blanks((40, 3))
    means, _ = seasonal(values, Calendar.regular(months(40), MONTH), 0, ahead=2)
    for period, area in np.ndindex(42, 3):
        past = np.ma.masked_invalid([values[t, area] for t in range(period - 12, -1, -12)])
        weights = 0.85 ** np.arange(len(past))
        expected = np.ma.average(past, weights=weights) if past.count() else np.nan
        np.testing.assert_allclose(means[period, area], expected)


@pytest.mark.parametrize("mean", [0.01, 0.7, 12, 399, 401, 1e6])
@pytest.mark.parametrize("dispersion", [0.001, 0.3, 2])
def test_negative_binomial_matches_scipy(mean, dispersion):
    truth = stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean))
    curves = negative_binomial(np.array([float(mean)]), np.array([float(dispersion)]))
    slack = 0 if mean < 400 else 1
    np.testing.assert_allclose(reported(curves)[0], truth.ppf(LEVELS), atol=slack, rtol=slack / 500)
    threshold = truth.ppf([0.7])
    assert exceedance(curves, threshold) == pytest.approx(truth.sf(threshold), abs=0.04)


def test_sample_quantiles_match_numpy():
    values = with_blanks((5, 30))
    np.testing.assert_allclose(sample_quantiles(values), np.nanquantile(values, GRID, axis=1).T)


def test_the_count_regression_recovers_a_known_mean_and_dispersion():
    rng, size = np.random.default_rng(0), 20_000
    features = np.vstack([rng.normal(size=size), np.ones(size)])
    means = 20.3 * np.exp(0.4 * features[0] - 0.2)
    counts = rng.negative_binomial(4, 4 / (4 + means)).astype(float)
    rows = DesignMatrix(features, np.zeros((0, size)), np.full(size, np.log(21)))
    folds = PeriodFolds(np.arange(0, size + 1, 20), np.arange(0, 1001, 250), 0.006)
    fit = NegativeBinomialRegression.fit(
        TrainingCounts(rows, counts, np.ones(size), folds, np.ones(2)), rows.level, 0.6
    )
    assert fit.coefficients == pytest.approx([0.4, -0.2], abs=0.02)
    assert np.exp(fit.scale.logs(rows, np.log1p(means))).mean() == pytest.approx(0.25, abs=0.03)


def test_least_squares_and_its_left_out_errors_match_scikit_learn():
    rng = np.random.default_rng(0)
    known, new = rng.normal(size=(30, 3)), rng.normal(size=(4, 3))
    target = known @ [1, 2, 0] + rng.normal(size=30)
    fit = LagRegression().regress(known, target, new)
    np.testing.assert_allclose(fit.predicted, LinearRegression().fit(known, target).predict(new))
    left_out = cross_val_predict(LinearRegression(), known, target, cv=LeaveOneOut())
    np.testing.assert_allclose(fit.errors, target - left_out)


def test_correlations_and_p_values_match_scipy():
    values = with_blanks((40, 4))
    for column, found in zip(
        values.T[1:], np.transpose(correlations(values[:, 1:], values[:, 0])), strict=True
    ):
        both = np.isfinite(column + values[:, 0])
        assert found == pytest.approx(tuple(stats.pearsonr(column[both], values[both, 0])))


def test_drivers_are_summed_by_name_and_small_ones_go_unsaid():
    effects = np.array([[0.1, 0.2, -0.2, 9], [0.3, -0.29, 0.01, 9]])
    said = describe_drivers(effects, ["rain", "rain", "the season", ""])
    assert said.tolist() == [
        "Raised by rain; lowered by the season",
        "Little beyond its recent level",
    ]
