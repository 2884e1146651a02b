import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.classifiers.c45 import decide
from rarebird.reports.classify.brief import tree_caption
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table


def claims(n_rows, seed, n_noise=3):
    """Fraud is a large amount claimed by post."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(rng.normal(size=(n_rows, n_noise)).round(2)).with_columns(
        size=rng.uniform(0, 100, n_rows).round(1),
        channel=rng.choice(["shop", "post"], n_rows, p=[0.7, 0.3]),
    )
    is_fraud = (pl.col("size") > 70) & (pl.col("channel") == "post")
    return frame.with_columns(fraud=pl.when(is_fraud).then(pl.lit("yes")).otherwise(pl.lit("no")))


@pytest.mark.parametrize(
    ("method", "n_noise"), [("c45", 3), ("logistic", 3), ("naive-bayes", 3), ("boosting", 130)]
)
def test_importance_and_reasons_name_the_planted_cause(method, n_noise):
    fitted = rb.classify(claims(600, 0, n_noise), target="fraud", method=method, folds=2)
    assert set(fitted.importance["column"][:2]) == {"size", "channel"}
    assert fitted.importance["importance"].sum() == pytest.approx(1)
    new = claims(200, 1, n_noise)
    applied = rb.apply(fitted.model, new, top=3)
    top = applied.likeliest
    assert top["probability_yes"].to_list() == sorted(applied.rows["probability_yes"])[:-4:-1]
    for row, reasons in top.select("row", "reasons").iter_rows():
        assert "channel is post (typically shop)" in reasons
        assert f"size is {new['size'][row - 1]:g} (" in reasons
    one = load_table(new[top["row"][0] - 1], ReadOptions(), schema=fitted.model.schema)
    assert fitted.model.reasons(one).to_list() == [top["reasons"][0]]


def test_the_companion_agrees_as_often_on_new_rows_as_it_says():
    fitted = rb.classify(claims(1500, 0), target="fraud", method="logistic", folds=3)
    tree, new = fitted.model.tree, claims(3000, 1)
    echoed = tree.estimator.classes_[decide(tree.estimator.predict_proba(new), tree.decision)]
    agreement = (echoed == rb.apply(fitted.model, new).rows["predicted"].to_numpy()).mean()
    assert fitted.metrics["companion"]["agreement"] == pytest.approx(agreement, abs=0.02)
    assert agreement > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_on_noise_the_companion_is_small_and_claims_no_more_than_it_has(seed):
    labels = np.random.default_rng(seed).choice(["no", "yes"], 1500, p=[0.9, 0.1])
    frame = claims(1500, seed + 10).with_columns(fraud=labels)
    fitted = rb.classify(frame, target="fraud", method="extra-trees", folds=2)
    rules = rb.export(fitted.model).rows
    rare = rules.filter(pl.col("then") == "yes")
    assert len(rules) <= 30
    assert rules["rows"].sum() == pytest.approx(1500)
    assert (rare["confidence"] > (labels == "yes").mean()).all()
    assert rare.is_empty() == ("has no rule" in tree_caption(fitted))


def test_the_companions_thresholds_are_short():
    X = np.random.default_rng(0).normal(50, 10, size=(400, 2))
    frame = pl.DataFrame(X).with_columns(y=X.sum(axis=1) > 105)
    model = rb.classify(frame, target="y", method="logistic", folds=2).model
    tree = model.tree.estimator.tree_
    thresholds = tree.threshold[tree.n_children > 0]
    assert len(thresholds) > 2 and (thresholds == thresholds.round(3)).all()
