from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

import rarebird as rb
from rarebird.classifiers.logistic import AdditiveClassifier, LogisticClassifier
from rarebird.core.checks import DamagedState
from rarebird.core.method import Method
from rarebird.evaluation.calibration import sigmoid
from tests.support import stored_and_restored


def patients(n_rows=6000):
    """Ten years double the odds, smoking triples them, and the north halves them."""
    rng = np.random.default_rng(0)
    age, smokes = rng.integers(20, 80, n_rows), rng.random(n_rows) < 0.3
    region = rng.choice(["south", "north", "east"], n_rows, p=[0.5, 0.3, 0.2])
    logs = np.log(2) * ((age - 70) / 10 - (region == "north")) + np.log(3) * smokes
    ill = np.where(rng.random(n_rows) < sigmoid(logs), "ill", "well")
    frame = {"age": age, "smokes": smokes, "region": region, "noise": rng.normal(size=n_rows)}
    return pl.DataFrame(frame | {"state": ill})


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_categories", [3, 260])
def test_it_repeats_scikit_learns_ridge_regression(n_classes, n_categories):
    X, y = make_classification(1500, 6, n_informative=4, n_classes=n_classes, random_state=0)
    kinds = (np.arange(1500) + y) % n_categories
    frame = pl.DataFrame(X).with_columns(kind=pl.Series(kinds).cast(pl.String))
    inputs = np.hstack([X / X.std(axis=0) / np.sqrt(2), np.eye(n_categories)[kinds]])
    inputs = csr_array(inputs)
    peer = LogisticRegression(C=0.5, solver="newton-cg", tol=1e-7).fit(inputs, y)
    ours = LogisticClassifier(alpha=2).fit(frame, y)
    np.testing.assert_allclose(ours.predict_proba(frame), peer.predict_proba(inputs), atol=3e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_columns", [60, 400])
def test_its_penalty_is_as_good_as_one_from_cross_validation(n_columns):
    X, y = make_classification(2200, n_columns, n_clusters_per_class=1, flip_y=0.2, random_state=0)
    peer = LogisticRegressionCV(cv=3, scoring="neg_log_loss")
    with threadpool_limits(1):
        loss, peer_loss = (
            log_loss(y[200:], each.fit(X[:200], y[:200]).predict_proba(X[200:]))
            for each in (LogisticClassifier(), peer)
        )
    assert loss < 1.03 * peer_loss


def test_blanks_are_learned_and_new_categories_count_as_average():
    frame = patients(2000)
    ill = frame["state"] == "ill"
    X = frame.drop("state").with_columns(pl.when(~ill | (pl.col("noise") < 0)).then("age"))
    fitted = LogisticClassifier().fit(X, ill)
    rows = {"age": [None, 50, 50, 50], "region": ["south", "south", "new", "north"]}
    blank, south, new, north = fitted.predict_proba(
        pl.DataFrame(rows).with_columns(smokes=False, noise=0.0)
    )[:, 1]
    assert blank > 0.9 > south > new > north


def test_the_additive_model_follows_a_curve():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (4000, 1))
    chances = sigmoid(1 - x[:, 0] ** 2)
    fitted = AdditiveClassifier().fit(x, rng.random(4000) < chances)
    assert np.abs(fitted.predict_proba(x)[:, 1] - chances).mean() < 0.025


def test_odds_ratios_are_in_the_tables_words_and_units(tmp_path):
    report = tmp_path / "report.html"
    result = rb.classify(patients(), target="state", method="logistic", folds=3, report=report)
    assert set(result.odds_ratios["class"]) == {"ill"}
    found = {(c, change): ratio for _, c, change, ratio in result.odds_ratios.iter_rows()}
    assert next(iter(found)) == ("age", "10 more")
    assert list(found.values())[:3] == pytest.approx([2, 3, 0.5], rel=0.12)
    assert found["region", '"north", not "south"'] < 0.6
    assert found["noise", "1 more"] == pytest.approx(1, abs=0.08)
    assert "Odds ratios" in report.read_text()
    pair = rb.apply(result.model, patients()[[0, 0]].with_columns(age=pl.Series([50, 60]))).rows
    odds = pair["probability_ill"] / pair["probability_well"]
    assert odds[1] / odds[0] == pytest.approx(found["age", "10 more"], rel=0.01)


def test_odds_ratios_of_binned_and_selected_columns():
    options = {"method": "logistic", "folds": 2, "bins": {"age": [39, 59]}, "select": 1}
    ratios = rb.classify(patients(1500), target="state", **options).odds_ratios
    assert set(ratios["column"]) == {"age"} and len(ratios) == 2
    assert ratios["change"].str.contains("up to 39|over 59").all()


@pytest.mark.parametrize(
    "damage",
    [
        lambda fitted: {"coef_": fitted.coef_[1:]},
        lambda fitted: {"blank_": fitted.blank_ * np.nan},
        lambda fitted: {"terms_": replace(fitted.terms_, high=fitted.terms_.low)},
        lambda fitted: {"terms_": replace(fitted.terms_, feature=fitted.terms_.feature + 9)},
    ],
)
def test_damaged_coefficients_are_refused(damage):
    frame = patients(100)
    fitted = LogisticClassifier().fit(frame.drop("state"), frame["state"])
    vars(fitted).update(damage(fitted))
    with pytest.raises(DamagedState):
        stored_and_restored(fitted, Method)
