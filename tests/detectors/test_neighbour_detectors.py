from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn import neighbors

import rarebird as rb
from rarebird.core.checks import DamagedState
from rarebird.core.method import Method
from rarebird.detectors.neighbours.base import NeighbourDetector
from tests.naive.neighbours import distances, local_outlier_factors
from tests.support import stored_and_restored

both = pytest.mark.parametrize("name", ["LocalOutlierFactor", "NeighborDistance"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.filterwarnings("ignore:n_neighbors")
@pytest.mark.parametrize("shape", [(12, 2), (900, 3), (700, 40)])
@pytest.mark.parametrize("k", [1, 20, 70])
def test_lof_equals_scikit_learns(shape, k, rng):
    X, new = rng.lognormal(size=(2, *shape)) * rng.uniform(1, 50, shape[1]) + 100
    ours = rb.LocalOutlierFactor(k, scale=False).fit(X)
    theirs = neighbors.LocalOutlierFactor(k, novelty=True).fit(X)
    np.testing.assert_allclose(ours.training_scores_, theirs.negative_outlier_factor_, rtol=1e-7)
    np.testing.assert_allclose(ours.score_samples(new), theirs.score_samples(new), rtol=1e-7)


def test_lof_with_copies_matches_naive(rng):
    X = np.repeat(rng.normal(size=(150, 3)), rng.geometric(0.3, 150), axis=0)
    found = rb.LocalOutlierFactor(10, scale=False).fit(X).training_scores_
    np.testing.assert_allclose(-found, local_outlier_factors(X, 10), rtol=1e-9)


def test_distance_counts_copies_and_skips_one_match(rng):
    X = np.repeat(rng.normal(size=(100, 3)), rng.geometric(0.3, 100), axis=0)
    new = rng.normal(size=(50, 3))
    detector = rb.NeighborDistance(5, scale=False).fit(X)
    np.testing.assert_allclose(-detector.score_samples(X), np.sort(distances(X, X))[:, 5])
    np.testing.assert_allclose(-detector.score_samples(new), np.sort(distances(new, X))[:, 4])


@both
def test_scaling_is_by_standard_deviation(name, rng):
    X = rng.gamma(2, size=(400, 3)) * [1, 1e3, 1e-3]
    expected = getattr(rb, name)(scale=False).fit(X / X.std(axis=0)).training_scores_
    np.testing.assert_allclose(getattr(rb, name)().fit(X).training_scores_, expected, rtol=1e-8)


@both
def test_training_scores_equal_later_scores_with_blanks_and_categories(name, rng):
    frame = pl.DataFrame(
        {
            "amount": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300).round(1)),
            "shop": [None if code == 3 else f"s{code}" for code in rng.geometric(0.1, 300)],
        }
    )
    detector = getattr(rb, name)().fit(frame)
    np.testing.assert_array_equal(detector.score_samples(frame), detector.training_scores_)
    np.testing.assert_array_equal(
        detector.score_samples(frame[5:9]), detector.training_scores_[5:9]
    )


@both
def test_a_blank_between_two_clusters_is_not_lonely(name, rng):
    X = rng.normal(size=(400, 3)) + 30 * rng.integers(2, size=(400, 1))
    detector = getattr(rb, name)().fit(X)
    assert (detector.predict([[0, np.nan, 0], [np.nan, 30, np.nan]]) == 1).all()


@both
def test_a_short_table_gets_fewer_neighbours_and_a_note(name, rng):
    detector = getattr(rb, name)().fit(rng.normal(size=(9, 2)))
    assert detector.n_neighbors_ == 6
    assert "6 neighbours" in detector.notes()[0]


@pytest.mark.parametrize("k", [0, 2.5, "5"])
def test_a_bad_number_of_neighbours_is_refused(k):
    with pytest.raises(rb.InputError, match="n_neighbors"):
        rb.LocalOutlierFactor(k).fit(np.eye(5))


def test_a_long_job_takes_neighbours_from_a_sample_and_says_so(rng, monkeypatch):
    monkeypatch.setattr(NeighbourDetector, "job_fit_rows", 300)
    X = rng.normal(size=(1_000, 3))
    X[990] = 9
    found = rb.detect(X, method="lof")
    assert found.rows["anomaly_rank"][990] == 1
    assert any("sample of 300" in note for note in found.notes)


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("n_neighbors_", lambda k: 1_000),
        ("radii_", lambda radii: radii[1:]),
        ("point_scores_", lambda scores: scores[1:]),
        ("distinct_", lambda distinct: replace(distinct, points=distinct.points * np.nan)),
        ("distinct_", lambda distinct: replace(distinct, points=distinct.points[:, 1:])),
        ("space_", lambda space: replace(space, imputer=replace(space.imputer, k=0))),
    ],
)
def test_damaged_state_is_refused(field, damage, rng):
    detector = stored_and_restored(rb.LocalOutlierFactor().fit(rng.normal(size=(50, 3))), Method)
    setattr(detector, field, damage(getattr(detector, field)))
    with pytest.raises(DamagedState):
        stored_and_restored(detector, Method)
