import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import rarebird as rb
from rarebird.compute.reduction import PrincipalComponents, excess_kurtosis
from rarebird.core.method import Method
from rarebird.detectors.reduced import REDUCTIONS, ReducedDetector
from rarebird.model.registry import DETECTORS, make_method
from tests.support import stored_and_restored


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def padded(rng):
    """The first 15 rows are far out in six related columns, which 200 of noise follow."""
    factor = rng.normal(size=(1_000, 1))
    factor[:15] = rng.choice([-6, 6], size=(15, 1)) + rng.normal(scale=0.5, size=(15, 1))
    related = factor + 0.5 * rng.normal(size=(1_000, 6))
    return np.hstack([related, rng.normal(size=(1_000, 200))]), np.arange(1_000) < 15


def test_kurtosis_equals_scipys(rng):
    X = rng.standard_t(5, size=(300, 4)) * [1, 1e5, 1e-5, 1]
    X[::7, 3] = np.nan
    np.testing.assert_allclose(excess_kurtosis(X), stats.kurtosis(X, nan_policy="omit"))


@pytest.mark.parametrize("shape", [(200, 8), (20, 50)])
def test_components_equal_scikit_learns(rng, shape):
    X = rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1]))
    found, scaled = PrincipalComponents.fit(X, 3).transform(X), stats.zscore(X)
    peer = PCA(3, svd_solver="full").fit(scaled)
    expected = peer.transform(scaled)
    np.testing.assert_allclose(np.abs(found[:, :3]), np.abs(expected), atol=1e-8)
    residuals = np.linalg.norm(scaled - peer.inverse_transform(expected), axis=1)
    np.testing.assert_allclose(found[:, 3], residuals, atol=1e-8)


@pytest.mark.parametrize("how", REDUCTIONS)
def test_reduction_finds_what_noise_columns_drown(padded, how):
    X, y = padded
    alone = roc_auc_score(y, -rb.IsolationForest(random_state=0).fit(X).score_samples(X))
    reduced = roc_auc_score(y, -ReducedDetector(how=how).fit(X).score_samples(X))
    assert reduced > max(alone + 0.02, 0.98)


def test_the_kept_columns_are_named(padded):
    X = padded[0][:, 4:]
    (note,) = ReducedDetector(rb.GaussianDetector(), n_columns=2).fit(X).notes()
    assert note.startswith("Kept 2 of 202 columns")
    assert "x0" in note and "x1" in note


def test_weights_favour_the_heavier_tail(rng):
    X = rng.normal(size=(1_000, 3))
    X[0, 1], X[1, 2] = 7, 20
    kept = ReducedDetector(how="kurtosis-weights").fit(X).kept_
    assert np.bincount(kept).tolist() == [0, 1, 4]


@pytest.mark.parametrize("how", REDUCTIONS)
@pytest.mark.parametrize("name", DETECTORS)
def test_any_detector_takes_blanks_and_categories_and_is_stored(name, how, rng):
    X = rng.standard_t(4, size=(300, 6))
    X[rng.random(X.shape) < 0.03] = np.nan
    X[5] = [40, 40, -40, 40, 40, 40]
    frame = pl.DataFrame(X).with_columns(shop=pl.Series(rng.choice(["a", "b"], 300)))
    detector = ReducedDetector(make_method(name, DETECTORS, 0), how=how, n_columns=3).fit(frame)
    expected = detector.score_samples(frame)
    assert 5 in np.argsort(expected)[:3]
    restored = stored_and_restored(detector, Method)
    np.testing.assert_allclose(restored.score_samples(frame[4:7]), expected[4:7], rtol=1e-9)
    np.testing.assert_array_equal(restored.predict(frame), detector.predict(frame))


@pytest.mark.parametrize("params", [{"how": "ica"}, {"n_columns": 0}, {"detector": "lof"}])
def test_bad_options_are_refused(params):
    with pytest.raises(rb.InputError):
        ReducedDetector(**params).fit(np.eye(5))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("how", ["kurtosis-weights", "pca"])
def test_passes_scikit_learns_checks(how):
    check_estimator(rb.ReducedDetector(rb.GaussianDetector(), how=how, contamination=0.1))
