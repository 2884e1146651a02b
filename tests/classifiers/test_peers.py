"""The methods that predict through plain arrays, against the scikit-learn models they come from."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from rarebird.classifiers.boosting import BoostingClassifier
from rarebird.classifiers.forest import ForestClassifier, as_numbers, flatten
from rarebird.classifiers.naive_bayes import NaiveBayesClassifier
from rarebird.classifiers.preprocessing.binning import BinMapper
from rarebird.classifiers.svm import SVMClassifier, gaussian_kernel, solve_exact
from rarebird.compute.decision_trees import BLANK_BIN
from rarebird.core.checks import DamagedState
from rarebird.core.method import Method
from rarebird.model.vote import VoteClassifier
from tests.support import stored_and_restored

METHODS = [
    NaiveBayesClassifier,
    lambda: SVMClassifier(random_state=0),
    lambda: ForestClassifier(n_estimators=20, random_state=0),
    lambda: BoostingClassifier(n_estimators=40, random_state=0),
]


def halves(n_rows=1200, n_classes=2):
    X, y = make_classification(n_rows, 8, n_informative=5, n_classes=n_classes, random_state=0)
    return X[::2], y[::2], X[1::2], y[1::2]


@pytest.mark.parametrize("blanks_in_training", [True, False])
def test_flat_forest_repeats_the_original(blanks_in_training):
    rng = np.random.default_rng(0)
    binned = rng.integers(BLANK_BIN, size=(600, 4), dtype=np.uint8)
    binned[0 if blanks_in_training else 300 :][
        rng.random((600 if blanks_in_training else 300, 4)) < 0.2
    ] = BLANK_BIN
    codes = np.where(binned[:, 0] > 200, 0, rng.choice([1, 3], 600))
    original = RandomForestClassifier(15, random_state=0).fit(as_numbers(binned[:300]), codes[:300])
    votes = np.zeros((600, 4))
    flatten(original, 4).add_scores(binned, votes)
    expected = original.predict_proba(as_numbers(binned))
    np.testing.assert_allclose(votes[:, [0, 1, 3]] / 15, expected, atol=1e-6)
    assert not votes[:, 2].any()


def test_levels_count_the_edges_below_and_order_categories_by_class():
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.normal(size=1000), rng.integers(4, size=1000)])
    codes = (rng.random(1000) < np.array([0.5, 0.9, 0.1, 0.3])[matrix[:, 1].astype(int)]).astype(
        int
    )
    bin_mapper = BinMapper.fit(matrix, np.array([0, 5]), codes, np.ones(1000))
    binned = bin_mapper.transform(matrix)
    assert binned[:, 0].tolist() == [(bin_mapper.edges[0] < value).sum() for value in matrix[:, 0]]
    odd = bin_mapper.transform(np.column_stack([[np.nan, -np.inf, np.inf, 0, 0, 0], range(6)]))
    assert odd[:3, 0].tolist() == [BLANK_BIN, 0, binned[:, 0].max()]
    assert odd[:4, 1].tolist() in ([2, 3, 0, 1], [1, 0, 3, 2])
    assert odd[4:, 1].tolist() == [BLANK_BIN] * 2


def test_naive_bayes_is_the_product_of_scikit_learns_two():
    X, y = load_wine(return_X_y=True)
    numbers, kinds = X[:, :3], (X[:, 3:6] > np.median(X[:, 3:6], axis=0)).astype(int)
    frame = pl.DataFrame(numbers, schema=list("abc")).hstack(pl.DataFrame(kinds).cast(pl.String))
    gaussian = GaussianNB(var_smoothing=0).fit(numbers, y)
    joint = gaussian.predict_proba(numbers) * CategoricalNB().fit(kinds, y).predict_proba(kinds)
    joint /= gaussian.class_prior_
    fitted = NaiveBayesClassifier(var_smoothing=1e-12).fit(frame, y)
    np.testing.assert_allclose(
        fitted.predict_proba(frame), joint / joint.sum(axis=1)[:, None], atol=1e-8
    )
    unknown = frame.with_columns(pl.selectors.string().replace({"0": "new", "1": None}))
    np.testing.assert_allclose(
        fitted.predict_proba(unknown), gaussian.predict_proba(numbers), atol=1e-8
    )


def test_svm_arrays_give_the_originals_margins():
    X, y, fresh, _ = halves(400)
    rows = np.arange(200) % 4 > 0
    line, offset = solve_exact(gaussian_kernel(X, X, 0.1), y == 1, np.ones(200), rows, 1.0)
    expected = SVC(gamma=0.1).fit(X[rows], y[rows]).decision_function(fresh)
    np.testing.assert_allclose(gaussian_kernel(fresh, X, 0.1) @ line + offset, expected, atol=1e-6)


@pytest.mark.parametrize("exact_rows", [2000, 100])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_svm_is_as_well_calibrated_as_scikit_learns(exact_rows, n_classes):
    X, y, fresh, truth = halves(n_classes=n_classes)
    ours = SVMClassifier(exact_rows=exact_rows, random_state=0).fit(X, y)
    peer = CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y)
    loss, peer_loss = (log_loss(truth, each.predict_proba(fresh)) for each in (ours, peer))
    assert loss < peer_loss * 1.15
    assert bool(ours.notes()) == (exact_rows == 100)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_boosting_is_as_accurate_as_scikit_learns(n_classes):
    X, y, fresh, truth = halves(n_classes=n_classes)
    for matrix in (X, fresh):
        matrix[np.random.default_rng(0).random(matrix.shape) < 0.1] = np.nan
    ours, peer = BoostingClassifier(random_state=0), HistGradientBoostingClassifier(max_iter=40)
    # OpenMP's threads spin for many seconds when other tests hold the cores.
    with threadpool_limits(1):
        loss, peer_loss = (
            log_loss(truth, each.fit(X, y).predict_proba(fresh)) for each in (ours, peer)
        )
    assert loss < peer_loss * 1.08


def test_boosting_learns_from_a_blank_itself():
    y = np.arange(200) % 4 == 0
    X = np.where(y, np.nan, np.arange(200.0))[:, None]
    assert BoostingClassifier(random_state=0).fit(X, y).predict(X).tolist() == y.tolist()


def test_vote_is_the_mean_of_its_members():
    X, y, fresh, _ = halves(200, 3)
    vote = VoteClassifier(methods=("c45", "naive-bayes"), random_state=0).fit(X, y)
    tree = vote.members_["c45"].predict_proba(fresh)
    expected = (tree + NaiveBayesClassifier().fit(X, y).predict_proba(fresh)) / 2
    np.testing.assert_allclose(vote.predict_proba(fresh), expected)


@pytest.mark.parametrize("make", METHODS)
def test_size_of_numbers_does_not_matter(make):
    X, y, fresh, truth = halves(600)
    plain = (make().fit(X, y).predict(fresh) == truth).mean()
    X[0, 0], fresh[0, 0] = np.inf, -np.inf
    scales = np.array([1e-300, 1e300, 1e-9, 1, 1, 1, 1e5, 1])
    shift = np.array([0, 0, 0, 1.7e12, 0, 0, 0, 0])
    fitted = make().fit(X * scales + shift, y)
    assert (fitted.predict(fresh * scales + shift) == truth).mean() > plain - 0.04


@pytest.mark.parametrize("make", METHODS[1:])
def test_a_table_of_repeats_gives_each_cells_own_share(make):
    rng = np.random.default_rng(0)
    cell, shares = rng.integers(4, size=4000), np.array([0.1, 0.8, 0.7, 0.2])
    frame = pl.DataFrame({"a": cell // 2, "b": cell % 2}).cast(pl.String)
    found = make().fit(frame, rng.random(4000) < shares[cell]).predict_proba(frame)[:, 1]
    np.testing.assert_allclose(found, shares[cell], atol=0.09)


@pytest.mark.parametrize(
    "damage",
    [
        lambda trees: replace(trees, children=np.zeros_like(trees.children)),
        lambda trees: replace(trees, children=trees.children + 1),
        lambda trees: replace(trees, feature=trees.feature + 8),
        lambda trees: replace(trees, first_output=trees.first_output + 1),
        lambda trees: replace(trees, roots=trees.roots - 1),
        lambda trees: replace(trees, cut=trees.cut[1:]),
        lambda trees: replace(trees, values=trees.values * np.nan),
    ],
)
def test_damaged_trees_are_refused(damage):
    fitted = BoostingClassifier(n_estimators=3).fit(*halves(200)[:2])
    fitted.trees_ = damage(fitted.trees_)
    with pytest.raises(DamagedState):
        stored_and_restored(fitted, Method)
