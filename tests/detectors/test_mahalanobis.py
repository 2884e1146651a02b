import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import mahalanobis
from sklearn.covariance import MinCovDet

import rarebird as rb
from rarebird.compute.covariance import fit_covariance
from rarebird.detectors import mahalanobis as module

COVARIANCE = 0.8 ** np.abs(np.subtract.outer(np.arange(4), np.arange(4)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return rng.multivariate_normal(np.zeros(4), COVARIANCE, 1_000)


def test_the_plain_estimate_equals_scipys(X):
    X = X * [1, 10, 100, 0.1] + 5
    detector = rb.MahalanobisDetector(robust=False).fit(X)
    mean, covariance = X.mean(axis=0), np.cov(X.T, bias=True)
    expected = stats.multivariate_normal(mean, covariance).logpdf(X)
    np.testing.assert_allclose(detector.score_samples(X), expected)
    np.testing.assert_allclose(detector.log_density(X), expected)
    distances = [mahalanobis(row, mean, np.linalg.inv(covariance)) for row in X]
    np.testing.assert_allclose(detector.distance(X), distances)


@pytest.mark.parametrize("known", [[0], [1, 3], [0, 1, 2]])
def test_blanks_are_marginalised(X, known):
    detector = rb.MahalanobisDetector(robust=False).fit(X)
    partial = np.full((20, 4), np.nan)
    partial[:, known] = X[:20, known]
    marginal = stats.multivariate_normal(X[:, known].mean(axis=0), np.cov(X[:, known].T, bias=True))
    np.testing.assert_allclose(detector.log_density(partial), marginal.logpdf(X[:20, known]))
    assert detector.distance([[np.nan] * 4]) == 0


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("blank_share", [0, 0.3])
def test_the_true_covariance_is_recovered(rng, robust, blank_share):
    X = rng.multivariate_normal(np.zeros(4), COVARIANCE, 20_000)
    X[rng.random(X.shape) < blank_share] = np.nan
    found = np.linalg.inv(fit_covariance(X, robust=robust).precision)
    np.testing.assert_allclose(found, COVARIANCE, atol=0.05)


@pytest.mark.parametrize(("share", "spread"), [(0.1, 0.1), (0.3, 1.0), (0.4, 1.0)])
def test_a_large_group_cannot_hide_from_the_robust_estimate(X, rng, share, spread):
    count = int(share * len(X))
    X[:count] = rng.normal([4, -4, 4, -4], spread, (count, 4))
    robust = rb.MahalanobisDetector().fit(X).distance(X)
    plain = rb.MahalanobisDetector(robust=False).fit(X).distance(X)
    assert robust[:count].min() > robust[count:].max()
    assert plain[:count].min() < plain[count:].max()
    peer = MinCovDet(random_state=0).fit(X).mahalanobis(X)
    assert stats.spearmanr(robust, peer).statistic > 0.97


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("blank_share", [0, 0.03, 0.15])
def test_a_broken_sum_is_first_among_blanks_and_constants(X, rng, robust, blank_share):
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.ones(len(X)), 2 * X[:, 2]])
    X[1:][rng.random(X[1:].shape) < blank_share] = np.nan
    X[0, 4] += 0.1
    detector = rb.MahalanobisDetector(robust=robust).fit(X)
    assert detector.score_samples(X).argmin() == 0
    assert detector.predict(X[:1]) == -1


def test_a_relation_that_held_in_training_is_enforced(X):
    X[:, 3] = X[:, 0] + X[:, 1]
    detector = rb.MahalanobisDetector().fit(X)
    assert detector.predict([[1, 1, 1, 2], [1, 1, 1, 2.01]]).tolist() == [1, -1]


def test_a_mostly_zero_column_does_not_condemn_its_other_rows(X, rng):
    X[:, 3] = rng.random(len(X)) < 0.1
    X[0, :3] = [9, -9, 9]
    detector = rb.MahalanobisDetector().fit(X)
    assert detector.score_samples(X).argmin() == 0
    assert np.mean(detector.predict(X) == -1) < 0.01


@pytest.mark.parametrize("robust", [False, True])
def test_a_wide_table_is_shrunk_and_accepts_ordinary_new_rows(rng, robust):
    X, new = rng.normal(size=(2, 30, 100)) + rng.normal(size=(2, 30, 1))
    detector = rb.MahalanobisDetector(robust=robust).fit(X)
    assert "shrunk" in detector.notes()[0]
    assert np.mean(detector.predict(new) == -1) <= 0.1


def test_too_many_columns_are_refused(monkeypatch):
    monkeypatch.setattr(module, "MAX_COLUMNS", 4)
    with pytest.raises(rb.InputError, match="up to 4 columns"):
        rb.MahalanobisDetector().fit(np.eye(5))
