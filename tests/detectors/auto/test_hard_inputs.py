import numpy as np
import polars as pl
import pytest

from benchmarks.planted import NOISES
from rarebird.core.checks import DamagedState
from rarebird.core.errors import InputError
from rarebird.core.threads import thread_limit
from rarebird.detectors.auto import AutoDetector

pytestmark = pytest.mark.filterwarnings("error")


def fitted(X, **params):
    return AutoDetector(random_state=0, **params).fit(X)


def with_outlier(n_columns=5, seed=0):
    X = np.random.default_rng(seed).normal(size=(500, n_columns))
    X[0] = 4.5
    return X


def strangest(X):
    scores = fitted(X).training_scores_
    assert np.isfinite(scores).all()
    return scores.argmin()


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("n_columns", [1, 6])
def test_noise_is_not_flagged(noise, n_columns):
    rng = np.random.default_rng(1)
    X, fresh = NOISES[noise](rng, (2, 2_000, n_columns))
    detector = fitted(X)
    assert (detector.predict(X) == 1).all()
    assert (detector.predict(fresh) == -1).mean() <= 0.001


@pytest.mark.parametrize("n_copies", [30, 300])
def test_copies_of_one_row(n_copies):
    X = with_outlier()
    assert strangest(np.vstack([X, np.repeat(X[1:2], n_copies, axis=0)])) == 0


@pytest.mark.parametrize("value", [0.0, 7.0, np.nan])
def test_identical_rows(value):
    X = np.full((50, 3), value)
    detector = fitted(X)
    assert (detector.predict(X) == 1).all()
    assert detector.explain(X[:2])["kind"].to_list() == ["none", "none"]


def test_further_out_is_stranger():
    detector = fitted(with_outlier())
    new = np.zeros((5, 5))
    new[:, 2] = [1e3, 1e6, 1e9, 1e12, np.inf]
    scores = detector.score_samples(new)
    assert (np.diff(scores) < 0).all()
    assert scores[1] < detector.training_scores_.min()


@pytest.mark.parametrize("typo", [1e12, 1e300, np.inf, -np.inf])
def test_a_typo_leaves_its_column_useful(typo):
    X = np.random.default_rng(0).normal(size=(500, 5))
    X[0, 1], X[1, 1] = typo, 8
    assert fitted(X).training_scores_.argsort()[:2].tolist() == [0, 1]


@pytest.mark.parametrize(("constant", "changed"), [(5.0, 5.001), (0.0, 1.0)])
def test_a_constant_column_changes(constant, changed):
    X = with_outlier()
    X[:, 3] = constant
    detector, new = fitted(X), np.array([[0, 0, 0, changed, 0]])
    assert detector.predict(new) == [-1]
    assert detector.explain(new).row(0)[1:3] == ("x3", "changed")


@pytest.mark.parametrize("n_parts", [2, 8])
def test_a_broken_total(n_parts):
    X = np.random.default_rng(0).normal(size=(500, n_parts + 2))
    X[:, -1] = X[:, :n_parts].sum(axis=1)
    X[7, -1] += 0.05
    assert strangest(X) == 7


@pytest.mark.parametrize(
    ("scale", "shift"),
    [(1e-300, 0), (1e-9, 0), (1e300, 0), (1e6, 1.7e12), ([1, 1e9, 1e-9, 1, 5], 0)],
)
def test_units_do_not_matter(scale, shift):
    X = with_outlier()
    plain, scaled = fitted(X), fitted(X * scale + shift)
    np.testing.assert_allclose(
        scaled.training_scores_, plain.training_scores_, rtol=0.01, atol=0.02
    )
    assert scaled.explain(X[:1] * scale + shift)["kind"][0] == "high"


def test_common_blanks_are_ordinary():
    rng = np.random.default_rng(0)
    X = with_outlier()
    X[1:, 1] = X[1:, 0] * 3 + rng.normal(size=499) / 10
    X[1:][rng.random((499, 5)) < 0.03] = np.nan
    order = fitted(X).training_scores_.argsort()
    assert order[0] == 0
    assert np.isnan(X[order[:40]]).any(axis=1).mean() < 0.3


def test_a_new_category_matters_only_in_a_closed_list():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "x": rng.normal(size=500),
            "colour": rng.choice(["red", "green", "blue"], 500),
            "code": [f"c{number}" for number in range(500)],
        }
    )
    new = pl.DataFrame({"code": ["n1", "n2"], "colour": ["red", "mauve"], "x": [0.0, 0.0]})
    detector = fitted(frame)
    assert detector.predict(new).tolist() == [1, -1]
    assert detector.explain(new[1:])["reason"][0] == 'colour "mauve" never occurs in 500 other rows'


def test_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(30, 100))
    X[:, 50:] = X[:, :50] * 2
    X[0] += 3
    assert strangest(X) == 0


def test_a_local_outlier_beside_a_dense_cluster():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(0, 0.05, (600, 3)), rng.normal(10, 2, (400, 3))])
    X[0] = 0.6
    assert strangest(X) == 0


@pytest.mark.parametrize("n_rows", [3, 4, 7, 21])
def test_the_shortest_tables(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    X[1] = 1e3
    assert strangest(X) == 1


def test_too_few_rows():
    with pytest.raises(InputError, match="at least 3 rows"):
        fitted(np.ones((2, 3)))


def test_batches_and_threads_change_nothing():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(20_000, 3))
    X[:, 2] = X[:, 0] * X[:, 1]
    X[rng.random(X.shape) < 0.02] = np.nan
    detector = fitted(X)
    with thread_limit(1):
        np.testing.assert_allclose(fitted(X).score_samples(X), detector.training_scores_, atol=1e-9)
    alone = [detector.score_samples(row[None])[0] for row in X[:30]]
    np.testing.assert_allclose(alone, detector.training_scores_[:30], atol=1e-9)


@pytest.mark.parametrize("part", ["centre", "spread"])
def test_a_stored_scaling_may_not_move_category_codes(part):
    frame = pl.DataFrame({"kind": ["a", "b"] * 50, "size": np.arange(100.0)})
    scales = fitted(frame).expectations_.scales
    scales.check()
    getattr(scales.scaling, part)[0] = 1e-9
    with pytest.raises(DamagedState):
        scales.check()
