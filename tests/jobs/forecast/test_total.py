"""The forecast for all areas together, and quantiles at any level."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import rarebird as rb
from rarebird.evaluation.forecast_scores import LEVELS
from rarebird.forecasting.quantiles import NORMAL, negative_binomial, reported
from rarebird.forecasting.total import error_correlation, total_curve
from tests.outbreaks import QUANTILES, months, panel

TABLE = panel(months(60))


@pytest.mark.parametrize("correlation", [0.05, 0.5, 0.95])
def test_the_total_matches_a_simulation(correlation):
    rng = np.random.default_rng(0)
    centres, spreads = rng.uniform(0.5, 6, 20), rng.uniform(0.2, 0.7, 20)
    shared, own = rng.normal(size=(50_000, 1)), rng.normal(size=(50_000, 20))
    scores = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    sums = np.rint(np.expm1(np.maximum(centres + spreads * scores, 0))).sum(axis=1)
    curve = total_curve(centres[:, None] + spreads[:, None] * NORMAL, correlation)
    np.testing.assert_allclose(reported(curve), np.quantile(sums, LEVELS), rtol=0.03)


def test_areas_that_move_together_are_told_from_those_that_do_not():
    rng = np.random.default_rng(0)
    wave = np.exp(rng.normal(0, 0.3, (150, 1)))
    apart, together = (rng.poisson(100 * each, (150, 20)).astype(float) for each in (1, wave))
    assert error_correlation(apart, 1) < 0.4 and error_correlation(together, 1) > 0.85


def test_the_total_is_narrower_than_the_areas_ranges_added_up():
    outlook = rb.forecast(TABLE, backtest=0)
    total, added = (
        outlook.total,
        outlook.rows.group_by("horizon").agg(pl.sum(*QUANTILES)).sort("horizon"),
    )
    assert total.columns == ["origin", "horizon", "period", *QUANTILES]
    np.testing.assert_allclose(total["q0.5"], added["q0.5"], rtol=0.15)
    assert (total["q0.025"] > added["q0.025"]).all() and (total["q0.975"] < added["q0.975"]).all()


def test_the_total_of_one_area_is_its_forecast():
    outlook = rb.forecast(TABLE.filter(area="a"), backtest=0)
    assert outlook.total.equals(outlook.rows.select(outlook.total.columns))


@pytest.mark.parametrize("mean", [2.0, 50.0, 3000.0])
def test_levels_between_those_held_are_interpolated(mean):
    levels = [0.01, *np.arange(1, 20) / 20, 0.99]
    found = reported(negative_binomial(np.array([mean]), np.array([0.2])), levels)[0]
    exact = stats.nbinom(5, 5 / (5 + mean)).ppf(levels)
    np.testing.assert_allclose(found, exact, atol=1, rtol=0.01)


@pytest.mark.parametrize("by", [None, "disease"])
def test_an_outlook_gives_any_quantiles(by):
    table = pl.concat(TABLE.with_columns(disease=pl.lit(name)) for name in "xy") if by else TABLE
    outlook = rb.forecast(table, backtest=4, by=by)
    assert len(outlook.total) == (6 if by else 3)
    for rows in (outlook.rows, outlook.backtest):
        finer = outlook.quantiles([0.01, 0.3, *LEVELS], rows)
        assert finer.select(rows.columns).equals(rows)
        assert finer.select(pl.col("q0.3").is_between("q0.25", "q0.5").all()).item()
    with pytest.raises(rb.InputError, match="between 0 and 1"):
        outlook.quantiles([95])
