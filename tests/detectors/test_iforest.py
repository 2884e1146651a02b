import tracemalloc

import numpy as np
import polars as pl
import pytest
import sklearn.ensemble
from sklearn.metrics import roc_auc_score

import rarebird as rb
from benchmarks.inputs import adbench, at_most, clusters
from rarebird.core.checks import DamagedState
from rarebird.detectors.extended_iforest import ExtendedIsolationForest
from rarebird.detectors.iforest import IsolationForest
from tests.support import shared, stored_and_restored

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
both = pytest.mark.parametrize("forest", [IsolationForest, ExtendedIsolationForest])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scores(X, forest=IsolationForest, **params):
    return forest(random_state=0, **params).fit(X).anomaly_scores(X)


@pytest.mark.parametrize("max_samples", [8, 256])
def test_scores_converge_on_scikit_learns(rng, max_samples):
    """The two draw different trees, so they agree only within the noise of 500 of them."""
    X = clusters(600, 4).X
    X[:, 1], X[:, 2] = rng.poisson(0.2, 600), rng.lognormal(0, 2, 600)
    peer = sklearn.ensemble.IsolationForest(
        n_estimators=500, max_samples=max_samples, random_state=0
    )
    gaps = scores(X, n_estimators=10_000, max_samples=max_samples) + peer.fit(X).score_samples(X)
    assert abs(gaps.mean()) < 0.003 and np.abs(gaps).max() < 0.025


def test_three_rows_score_as_worked_out_by_hand():
    # The first cut falls below 1 a quarter of the time; c(3) is 2 (ln 2 + 0.5772) - 4/3.
    depths = np.array([1 / 4 + 2 * 3 / 4, 2, 3 / 4 + 2 / 4])
    found = scores(np.array([[0.0], [1.0], [4.0]]), n_estimators=20_000)
    assert found == pytest.approx(2 ** (-depths / 1.2074), abs=0.002)


@both
def test_identical_rows_score_one_half(forest):
    assert set(scores(np.full((300, 2), 3.7), forest)) == {0.5}


def test_mean_auroc_is_level_with_scikit_learns():
    expected = pl.read_csv(shared("expected/detectors.csv"))
    peer = expected.filter(protocol="contaminated", peer="sklearn-iforest")["auroc"].mean()
    found = [
        roc_auc_score(y, IsolationForest(random_state=seed).fit(X).anomaly_scores(X))
        for _, X, y in map(at_most, adbench(shared("data")))
        for seed in range(4)
    ]
    assert np.mean(found) >= peer - 0.005


@both
def test_threads_layouts_and_batches_change_nothing(forest):
    X = clusters(9_001, 6).X
    expected = scores(X, forest, n_jobs=1)
    padded = np.repeat(X, 2, axis=1)[:, ::2]
    backwards = X[::-1].copy()[::-1]
    for same in (X, np.asfortranarray(X), padded, backwards, pl.DataFrame(X)):
        assert np.array_equal(scores(same, forest, n_jobs=-1), expected)
    fitted = forest(random_state=0).fit(X)
    assert np.array_equal(fitted.anomaly_scores(X[4_000:4_003]), expected[4_000:4_003])


@pytest.mark.parametrize(("order", "dtype"), [("C", "f8"), ("F", "f8"), ("C", "f4")])
def test_the_input_is_not_copied(rng, order, dtype):
    X = np.asarray(rng.random((200_000, 30)), dtype, order)
    scores(X[:9])
    tracemalloc.start()
    found = rb.IsolationForest(random_state=0).fit(X).score_samples(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert np.array_equal(-found, scores(X.astype(np.float64)))


@pytest.mark.parametrize(
    ("asked", "taken"), [("auto", 256), (0.5, 2_500), (1.0, 5_000), (10**9, 5_000)]
)
def test_sample_sizes(rng, asked, taken):
    X = rng.normal(size=(5_000, 3))
    X[7] = 7
    forest = IsolationForest(20, max_samples=asked, random_state=0).fit(X)
    assert forest.max_samples_ == taken
    assert forest.anomaly_scores(X).argmax() == 7


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"max_samples": 1},
        {"max_samples": 1.5},
        {"max_samples": "all"},
        {"n_jobs": "two"},
        {"n_estimators": 50_000, "max_samples": 1.0},
    ],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(rb.InputError, match=next(iter(params))):
        IsolationForest(**params).fit(np.zeros((3_000, 1)))


@both
@pytest.mark.parametrize("typo", [1e12, 1e300, np.inf, -np.inf])
def test_a_typo_that_no_tree_sampled_is_on_top_of_a_wide_table(forest, rng, typo):
    X = rng.normal(size=(50_000, 20))
    X[123, 4] = typo
    fitted = forest(random_state=0).fit(X)
    assert fitted.anomaly_scores(X).argmax() == 123
    assert np.flatnonzero(fitted.predict(X) == -1).tolist() == [123]


@both
def test_the_score_leaves_the_range_smoothly_and_keeps_rising(forest, rng):
    X = rng.normal(size=(500, 3))
    new = np.zeros((8, 3))
    new[:, 0] = X[:, 0].max() + np.array([0, 0.01, 1, 100, 1e6, 1e100, 1e300, np.inf])
    found = forest(random_state=0).fit(X).anomaly_scores(new)
    assert (np.diff(found) > 0).all() and found[1] - found[0] < 1e-6 and found[-1] < 1


def test_clusters_far_apart_are_each_seen_in_detail(rng):
    X = rng.normal(size=(256, 1)) + 1.7e12 * (np.arange(256) % 2)[:, None]
    X[:2] += 30
    assert set(np.argsort(-scores(X))[:2]) == {0, 1}


@both
def test_a_changed_constant_is_flagged_however_long_the_tail(forest, rng):
    X = np.column_stack([rng.lognormal(size=500), np.full(500, 3.0)])
    flags = forest(random_state=0).fit(X).predict(np.array([[1, 3], [1, 3 + 4e-16], [1, 3.001]]))
    assert flags.tolist() == [1, 1, -1]


@both
def test_anomalies_that_shade_into_the_rest_are_flagged(forest, rng):
    X = rng.normal(size=(10_000, 20))
    X[:150] *= rng.uniform(1.5, 4, size=(150, 1))
    flagged = forest(random_state=0).fit_predict(X) == -1
    assert flagged[:150].sum() > 50 and flagged[150:].sum() <= 2


@both
def test_a_large_second_population_is_flagged_and_correlated_noise_is_not(forest, rng):
    X = rng.normal(size=(2_000, 3)) @ rng.normal(size=(3, 12)) + rng.normal(size=(2_000, 12)) / 2
    for noise in (X, np.exp(X / 3), np.where(rng.random(X.shape) < 0.1, np.nan, X.round())):
        assert np.mean(forest(random_state=0).fit_predict(noise) == -1) <= 0.002
    X[:160] = rng.normal(size=(160, 12)) * 2 * X.std(axis=0)
    flagged = forest(random_state=0).fit_predict(X) == -1
    assert flagged[:160].sum() > 40 and flagged[:160].sum() > flagged[160:].sum()


@both
def test_categories_count_by_rarity_and_not_by_spelling(forest, rng):
    names = rng.choice(list("abcdefgh"), 2_000)
    names[:4] = "z"
    found = scores(pl.DataFrame({"name": names, "x": rng.uniform(size=2_000)}), forest)
    means = [found[names == name].mean() for name in "abcdefgh"]
    assert found[:4].min() > np.quantile(found, 0.95) and np.ptp(means) < 0.1


def test_oblique_splits_find_a_row_off_the_diagonal(rng):
    X = rng.normal(size=(1_000, 1)) * [1, 1e4] + rng.normal(size=(1_000, 2)) * [0.07, 700]
    X[0] = 0.8, -8e3
    assert scores(X, ExtendedIsolationForest).argmax() == 0 != scores(X).argmax()


@both
def test_a_stored_forest_scores_the_same_and_is_checked(forest, rng):
    frame = pl.DataFrame({"x": rng.normal(size=200), "kind": rng.choice(list("abc"), 200)})
    fitted = forest(10, random_state=0).fit(frame)
    restored = stored_and_restored(fitted, forest)
    assert np.array_equal(restored.anomaly_scores(frame), fitted.anomaly_scores(frame))
    fitted.forest_.projections.column[-1] = 2
    with pytest.raises(DamagedState):
        stored_and_restored(fitted, forest)


def test_a_reason_quotes_the_range_of_the_whole_table(rng):
    X = rng.uniform(0, 100, size=(2_000, 3)).round()
    X[0, 0] = 900
    reason = IsolationForest(random_state=0).fit(X).explain(X[:1])["reason"][0]
    assert reason.endswith(
        "nearly all rows have {:.0f} to {:.0f}".format(*np.sort(X[:, 0])[[20, -21]])
    )
