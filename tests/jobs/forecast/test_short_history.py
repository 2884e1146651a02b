"""A few months of counts, and the weeks around a peak."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.core.progress import silent
from rarebird.forecasting.ensemble.forecaster import EnsembleForecaster
from rarebird.forecasting.ensemble.kalman import filtered
from rarebird.forecasting.ensemble.ridge import NormalEquations, PeriodFolds
from rarebird.forecasting.quantiles import reported
from rarebird.forecasting.schedule import Refit
from tests.outbreaks import weeks
from tests.support import shared

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def counts(path, seed=0, n_areas=30):
    """Return weekly counts of areas that follow one `path`, each a little early or late."""
    rng, times = np.random.default_rng(seed), np.arange(len(path))
    logs = [np.interp(times + lead, times, np.log(path)) for lead in rng.normal(0, 0.5, n_areas)]
    logs = np.transpose(logs) + rng.normal(0, 0.7, n_areas)
    return rng.poisson(np.exp(logs + rng.normal(0, 0.1, logs.shape)))


def table(cases):
    periods, areas = np.indices(cases.shape).reshape(2, -1)
    names = [f"area {area:02}" for area in areas]
    return pl.DataFrame(
        {"period": weeks(len(cases))[periods], "area": names, "cases": cases.ravel()}
    )


@pytest.mark.parametrize("history", [12, 18, 26])
@pytest.mark.parametrize("weeks_to_peak", [0, 1, 3])
def test_medians_stay_near_a_wave_that_turns(history, weeks_to_peak):
    cases = counts(5 + 300 * np.exp(-(((np.arange(40) - 30) / 4) ** 2)))
    stop = 31 - weeks_to_peak
    rows = rb.forecast(table(cases[stop - history : stop]), backtest=0).rows
    medians = rows["q0.5"].to_numpy().reshape(-1, 3).sum(axis=0)
    ratios = medians / cases[stop : stop + 3].sum(axis=1)
    assert ratios.min() > 0.6 and ratios.max() < 3


@pytest.mark.parametrize("growth", [-0.15, 0.0, 0.15])
def test_twelve_weeks_are_enough_to_follow_a_steady_trend(growth):
    cases = counts(100 * np.exp(growth * (np.arange(17) - 12)))
    total = rb.forecast(table(cases[:12]), backtest=0).total
    observed = cases[12:15].sum(axis=1)
    np.testing.assert_allclose(total["q0.5"], observed, rtol=0.25)
    assert (total["q0.025"].to_numpy() < observed).all()
    assert (total["q0.975"].to_numpy() > observed).all()


def test_a_first_outbreak_after_quiet_years_is_no_blip():
    cases = counts(5 * np.exp(0.3 * np.maximum(np.arange(113) - 100, 0)))
    total = rb.forecast(table(cases[:110]), backtest=0).total
    assert (total["q0.5"] > cases[109].sum()).all()
    assert (total["q0.975"].to_numpy() > cases[110:].sum(axis=1)).all()


def test_a_small_area_follows_the_growth_of_the_map():
    medians = []
    for growth in (-0.25, 0.25):
        cases = counts(100 * np.exp(growth * (np.arange(16) - 14)))[:14]
        cases[:, 0] = 10
        medians.append(rb.forecast(table(cases), backtest=0).rows["q0.5"][2])
    assert medians[0] < medians[1]


def test_counts_that_may_be_revised_widen_the_range():
    settled = rb.forecast(table(counts(np.full(20, 200.0))), backtest=0).panel
    widths = []
    for variance in (0.0, 0.25):
        unsettled = np.zeros(settled.counts.shape)
        unsettled[-1] = variance
        model = EnsembleForecaster()
        model.prepare(replace(settled, revision_variance=unsettled), 1, silent)
        quantiles = reported(model.predict(Refit(19, np.array([19]), 1)).curves)
        widths.append(quantiles[:, -1] - quantiles[:, 0])
    assert (widths[1] > 2 * widths[0]).all()


@pytest.mark.parametrize("history", [12, 18, 26])
@pytest.mark.parametrize("origin", [date(2023, 12, 30), date(2024, 12, 28), date(2025, 12, 27)])
def test_influenza_medians_are_sane_before_a_peak(history, origin):
    path = shared("data/outbreak/flusight/target-hospital-admissions.csv")
    whole = pl.read_csv(path, null_values="NA", try_parse_dates=True, infer_schema_length=None)
    whole = whole.filter(pl.col("location") != "US").select("date", area="location", cases="value")
    known = whole.filter(
        (pl.lit(origin) - pl.col("date")).dt.total_days().is_between(0, 7 * history - 1)
    )
    total = rb.forecast(known, backtest=0).total
    came = whole.filter(date=total["period"][2])["cases"].sum()
    assert total["q0.5"].max() < 2.5 * known.filter(date=origin)["cases"].sum()
    assert total["q0.5"][2] < 5 * came


def test_the_filter_matches_kalmans_equations():
    rng = np.random.default_rng(0)
    values, noise = rng.normal(0, 0.1, (30, 1)).cumsum(axis=0), rng.uniform(0, 0.1, (30, 1))
    values[[7, 8, 20]] = np.nan
    step, slope, extra, damping = 0.01, 0.004, 0.02, 0.8
    found = filtered(values, noise, noise, np.array([[step, slope, extra]]), damping, 0.9, 1.0)
    move = np.array([[1, damping], [0, damping]])
    states = [np.array([values[0, 0], 0])]
    covariance = np.diag([noise[0, 0] + extra, slope / (1 - damping**2)])
    for value, variance in zip(values[1:, 0], noise[1:, 0] + extra, strict=True):
        state = move @ states[-1]
        covariance = move @ covariance @ move.T + slope + np.diag([step, 0])
        if np.isfinite(value):
            gain = covariance[0] / (covariance[0, 0] + variance)
            state += gain * (value - state[0])
            covariance -= np.outer(gain, covariance[0])
        states.append(state)
    np.testing.assert_allclose(np.hstack(found), states)


def test_shared_errors_match_generalised_least_squares():
    rng, starts = np.random.default_rng(0), np.array([0, 3, 4, 10, 15, 22])
    features, target, weights = rng.normal(size=(3, 22)), rng.normal(size=22), rng.uniform(1, 2, 22)
    period = np.repeat(np.arange(5), np.diff(starts))
    covariance = np.diag(1 / weights) + 0.4 * (period[:, None] == period)

    def naive(n):
        weighted = features[:, :n] @ np.linalg.inv(covariance[:n, :n])
        return np.linalg.solve(weighted @ features[:, :n].T + np.eye(3), weighted @ target[:n])

    periods = PeriodFolds(starts, np.array([0, 3, 4, 5]), 0.4)
    equations = NormalEquations.of(features, target, weights, periods, np.ones(3))
    np.testing.assert_allclose(equations.solve(), naive(22), atol=1e-4)
    expected = np.append(naive(10) @ features[:, 10:15], naive(15) @ features[:, 15:])
    np.testing.assert_allclose(equations.held_out(features), expected, atol=1e-4)
