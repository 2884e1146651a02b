import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from rarebird.evaluation import forecast_scores as scores


def test_wis_matches_its_definition_by_intervals():
    rng = np.random.default_rng(0)
    quantiles, observed = np.sort(rng.poisson(20, (50, 7))).T * 1.0, rng.poisson(20, 50) * 1.0
    total = np.abs(observed - quantiles[3]) / 2
    for low, high, alpha in zip(quantiles, quantiles[::-1], (0.05, 0.2, 0.5), strict=False):
        outside = np.maximum(low - observed, 0) + np.maximum(observed - high, 0)
        total += alpha / 2 * (high - low + 2 / alpha * outside)
    rows = pl.DataFrame(
        dict(zip(scores.QUANTILE_COLUMNS, quantiles, strict=True), observed=observed)
    )
    np.testing.assert_allclose(rows.select(scores.interval_scores())["wis"], total / 3.5)


def test_point_scores_match_scikit_learn():
    observed = np.random.default_rng(0).poisson(20, 50) * 1.0
    predicted = observed / 2 + np.arange(50) % 3
    rows = pl.DataFrame({"observed": observed, "predicted": predicted})
    found = rows.select(scores.point_scores()).row(0, named=True)
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(observed, predicted))
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(observed, predicted))
    assert found["nse"] == pytest.approx(metrics.r2_score(observed, predicted))
    assert found["r2"] == pytest.approx(np.corrcoef(observed, predicted)[0, 1] ** 2)


def test_level_scores_match_scikit_learn_when_a_class_is_never_predicted():
    rng, classes = np.random.default_rng(0), ("none", "low", "high")
    seen, said = rng.choice(classes, 60), rng.choice(classes[:2], 60)
    certain = {f"probability_{name}": 1.0 * (said == name) for name in classes}
    rows = pl.DataFrame({"observed_level": seen, "level": said, **certain})
    # A certain prediction that is wrong is out by 1 in two of the three classes.
    mae = rows.select(scores.level_scores(classes))["mae"].item()
    assert mae == pytest.approx(np.mean(seen != said) * 2 / 3)
    found = rows.select(scores.level_scores(classes)).select("precision", "recall", "f1").row(0)
    expected = metrics.precision_recall_fscore_support(seen, said, average="macro", zero_division=0)
    assert found == pytest.approx(expected[:3])
