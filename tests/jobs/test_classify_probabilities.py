"""Probabilities that mean what they say."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss, log_loss

import rarebird as rb
from rarebird.core.words import column_texts, figure_text, percent
from rarebird.evaluation.calibration import Calibrator, softmax
from rarebird.evaluation.decisions import alert_budgets
from rarebird.evaluation.reliability import reliability
from rarebird.jobs.forecast.methods import RegisteredLagClassifier

RELEASED = Path(__file__).parents[1] / "model" / "released"


def events(n_rows, seed, intercepts=(0, -3.6)):
    """Return the rows and their true probabilities."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    truth = softmax(
        np.array(intercepts) + 1.2 * X[:, : len(intercepts)] * [0, 1, 1][: len(intercepts)]
    )
    y = (rng.random((n_rows, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    return pl.DataFrame(X).with_columns(y=y), truth


@pytest.mark.parametrize(
    ("method", "balance", "intercepts"),
    [
        ("c45", "auto", (0, -3.6)),
        ("naive-bayes", "weights", (0, -3.6)),
        ("backprop", "smote", (0, -3.6)),
        ("svm", "under", (0, -3.6)),
        ("boosting", "auto", (0, -3.6)),
        ("forest", "over", (0, -3.6)),
        ("naive-bayes", "weights", (0, -3, -3.6)),
    ],
)
def test_the_mean_probability_on_new_rows_is_the_rate(method, balance, intercepts):
    frame, fresh = events(1500, 0, intercepts)[0], events(5000, 1, intercepts)[0]
    params = {"n_estimators": 30} if method == "forest" else None
    fitted = rb.classify(frame, target="y", method=method, balance=balance, folds=5, params=params)
    rows = rb.apply(fitted.model, fresh).rows
    for code in range(1, len(intercepts)):
        rate = (frame["y"] == code).mean()
        # Undersampling leaves the final model 120 rows, so it strays further from the folds'.
        tolerance = 0.25 if balance == "under" else 0.15
        assert rows[f"probability_{code}"].mean() == pytest.approx(rate, rel=tolerance)
        assert (rows["predicted"] == code).any()


def test_log_loss_and_brier_match_scikit_learn():
    fitted = rb.classify(events(600, 0)[0], target="y", method="naive-bayes", folds=3)
    y, probabilities = fitted.rows["y"], fitted.rows["probability_1"]
    assert fitted.metrics["log_loss"] == pytest.approx(log_loss(y, probabilities))
    assert fitted.metrics["brier"] == pytest.approx(brier_score_loss(y, probabilities))


@pytest.mark.parametrize("method", ["c45", "naive-bayes"])
@pytest.mark.parametrize("threshold", [0.1, "auto", "none"])
def test_the_threshold_is_on_the_calibrated_scale(method, threshold):
    fitted = rb.classify(
        events(1500, 0)[0], target="y", method=method, threshold=threshold, folds=3
    )
    rows = rb.apply(fitted.model, events(2000, 1)[0]).rows
    assert ((rows["probability_1"] > fitted.metrics["threshold"]) == (rows["predicted"] == 1)).all()


def test_costs_put_the_threshold_near_where_theory_does():
    fitted = rb.classify(events(6000, 0)[0], target="y", method="naive-bayes", cost=9, folds=3)
    assert fitted.metrics["threshold"] == pytest.approx(1 / (1 + 9), abs=0.04)


def test_the_calibrator_undoes_a_known_distortion():
    frame, truth = events(20_000, 0, (0, -1, -3))
    tilt = np.array([1.0, 2, 10])
    distorted = softmax(2 * np.log(truth * tilt))
    calibrator = Calibrator.fit(distorted, frame["y"].to_numpy(), tilt)
    assert calibrator.power == pytest.approx(0.5, abs=0.04)
    assert np.abs(calibrator.transform(distorted) - truth).mean() < 0.01


def test_on_few_rows_the_calibrator_does_little_harm():
    fresh, truth = events(5000, 99, (0, -1.5))
    losses = []
    for seed in range(30):
        frame, known = events(40, seed, (0, -1.5))
        calibrator = Calibrator.fit(known, frame["y"].to_numpy(), np.ones(2))
        losses.append(log_loss(fresh["y"], calibrator.transform(truth)))
    assert np.mean(losses) < 1.06 * log_loss(fresh["y"], truth)


def test_with_no_rows_the_calibrator_is_the_prior_correction():
    calibrator = Calibrator.fit(np.empty((0, 2)), np.empty(0, np.int64), np.array([1.0, 4]))
    assert calibrator.calibrated(0.5, 1) == pytest.approx(0.2)
    assert calibrator.uncalibrated(0.2, 1) == pytest.approx(0.5)


def test_forecast_classes_are_calibrated_and_still_favour_the_rare():
    frame, fresh = events(3000, 0)[0], events(3000, 1)[0]
    levels = frame["y"].to_numpy()
    forecaster = RegisteredLagClassifier(method="naive-bayes", balance="weights")
    found = forecaster.classify(frame.drop("y").to_numpy(), levels, fresh.drop("y").to_numpy())
    assert found[:, 1].mean() == pytest.approx(levels.mean(), rel=0.15)
    assert forecaster.choose(found, np.bincount(levels)).mean() > 0.15


def test_alert_budgets_share_out_ties():
    probabilities = np.repeat([0.9, 0.5, 0.1], [5, 10, 85])
    is_positive = np.isin(np.arange(100), [0, 1, 2, 5, 6, 99])
    found = [(b.alerts, b.threshold, b.caught) for b in alert_budgets(probabilities, is_positive)]
    assert found[:2] == [(5, 0.9, 3), (10, 0.5, 4)]


def test_true_probabilities_lie_on_the_diagonal():
    frame, truth = events(20_000, 0)
    bins = reliability(truth[:, 1], frame["y"].to_numpy() == 1)
    assert sum(each.rows for each in bins) == 20_000 and len(bins) == 10
    assert sum(each.low <= each.predicted <= each.high for each in bins) >= 9


def test_errors_never_round_to_perfect():
    assert [percent(share) for share in (0.99987, 1, 0.0002, 0)] == [
        "99.99%",
        "100.0%",
        "0.02%",
        "0.0%",
    ]
    assert figure_text(0.99996) == "0.99996" and column_texts([0.99996, 0.5])[0] == "0.99996"
    x = np.arange(5000) / 7
    frame = pl.DataFrame({"x": x, "y": (x > 650) ^ (np.arange(5000) == 100)})
    assert "100.0%" not in rb.classify(frame, target="y", method="c45", folds=3).summary


def test_a_tilted_format_1_model_says_so():
    path = RELEASED / "1-varied/boosting.rbm"
    with pytest.warns(UserWarning, match="train it again"):
        rb.load(path)
    for result in (rb.apply(path, path.with_name("rows.csv")), rb.export(path)):
        assert "tilted-probabilities" in {note.kind for note in result.warnings}
    with warnings.catch_warnings(action="error"):
        rb.load(RELEASED / "1-varied/c45.rbm")
        rb.load(RELEASED / "1/boosting.rbm")
