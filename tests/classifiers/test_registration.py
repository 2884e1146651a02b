import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.model.registry import CLASSIFIERS
from tests.classifiers.centroid import NearestCentroid

CODES = np.arange(90) % 2
NOISE = np.random.default_rng(0).normal(size=(2, 90))
TABLE = pl.DataFrame({"a": NOISE[0] + 3 * CODES, "b": NOISE[1] + 3 * CODES, "kind": CODES})


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(CLASSIFIERS, "centroid", "tests.classifiers.centroid:NearestCentroid")


def classify(method, **options):
    return rb.classify(TABLE, target="kind", method=method, folds=2, **options)


def test_a_new_classifier_takes_its_parameters():
    result = classify("centroid", params={"sharpness": 3})
    assert isinstance(result.model.estimator, NearestCentroid)
    assert result.model.estimator.sharpness == 3
    assert result.metrics["accuracy"] > 0.9
    assert result.summary.startswith("The centroid predicts")


def test_auto_compares_it():
    assert "centroid" in classify("auto", params={"n_estimators": 5}).comparison["method"]


def test_it_votes_by_default_and_when_named():
    assert "centroid" in rb.VoteClassifier().member_names()
    vote = rb.VoteClassifier(methods=("centroid",)).fit(TABLE["a", "b"], CODES)
    alone = NearestCentroid().fit(TABLE["a", "b"], CODES)
    np.testing.assert_allclose(*(each.predict_proba(TABLE["a", "b"]) for each in (vote, alone)))


@pytest.mark.parametrize(
    ("method", "params"), [("centroid", {}), ("vote", {"methods": ("centroid", "c45")})]
)
def test_a_model_file_holds_it(method, params, tmp_path):
    result = classify(method, params=params, save=tmp_path / "model.rbm")
    stored = rb.apply(tmp_path / "model.rbm", TABLE).rows
    assert_frame_equal(stored, rb.apply(result.model, TABLE).rows)
    assert (stored["predicted"] == TABLE["kind"]).mean() > 0.9


def test_a_new_kind_of_tree_needs_no_companion(monkeypatch, tmp_path):
    monkeypatch.setitem(CLASSIFIERS, "other", "tests.classifiers.centroid:OtherTree")
    result = classify("other", save=tmp_path / "model.rbm")
    assert result.rows["rule"].str.starts_with("IF ").all()
    assert not rb.export(tmp_path / "model.rbm").metrics["companion"]
