import numpy as np
import polars as pl
import pytest
from scipy import stats

import rarebird as rb
from rarebird.compute.power_transform import PowerTransform, fit_power_transform
from rarebird.core.method import Method
from tests.support import stored_and_restored


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return rng.gamma(4, size=(2_000, 3)) * [1, 100, 0.01]


def cell_densities(X):
    return stats.norm.pdf(X, X.mean(axis=0), X.std(axis=0))


def test_scores_are_scipys_log_densities(X):
    expected = np.log(cell_densities(X)).sum(axis=1)
    np.testing.assert_allclose(rb.GaussianDetector().fit(X).score_samples(X), expected)


def test_a_heavy_tail_is_not_mistaken_for_typing_errors(rng):
    X = rng.lognormal(sigma=2, size=(5_000, 2))
    expected = stats.norm.logpdf(X, X.mean(axis=0), X.std(axis=0)).sum(axis=1)
    np.testing.assert_allclose(rb.GaussianDetector().fit(X).score_samples(X), expected)


def test_blanks_drop_out_of_the_density_and_categories_count_by_share():
    frame = pl.DataFrame({"x": [1.0, 3.0, None, 2.0], "c": ["a", "a", "b", None]})
    normal = stats.norm(2, np.std([1, 3, 2]))
    expected = np.log([normal.pdf(1) * 2 / 3, normal.pdf(3) * 2 / 3, 1 / 3, normal.pdf(2)])
    np.testing.assert_allclose(rb.GaussianDetector().fit(frame).log_density(frame), expected)


def test_epsilon_flags_rows_of_lower_density(X):
    expected = cell_densities(X).prod(axis=1) < 1e-4
    assert 0 < expected.mean() < 0.5
    np.testing.assert_array_equal(rb.GaussianDetector(epsilon=1e-4).fit_predict(X) == -1, expected)


def test_each_column_can_have_its_own_epsilon(X):
    epsilons = [1e-3, 1e-6, 1.0]
    detector = rb.GaussianDetector(per_column=True, epsilon=epsilons).fit(X)
    passed = cell_densities(X) < epsilons
    assert passed.any(axis=0).all()
    restored = stored_and_restored(detector, Method)
    np.testing.assert_array_equal(restored.predict(X) == -1, passed.any(axis=1))


def test_per_column_judges_a_row_by_its_worst_column(X):
    found = rb.GaussianDetector(per_column=True).fit(X).score_samples(X)
    np.testing.assert_allclose(-found, (stats.zscore(X) ** 2).max(axis=1) / 2, atol=1e-12)


@pytest.mark.parametrize("epsilon", [0, -1, "small", [0.1, 0.1, 0.1], np.nan])
def test_a_bad_epsilon_is_refused(X, epsilon):
    with pytest.raises(rb.InputError, match="epsilon"):
        rb.GaussianDetector(epsilon=epsilon).fit(X)


@pytest.mark.parametrize("unit", [1, 1e-300, 1e300])
def test_each_column_gets_the_transform_that_suits_it(rng, unit):
    z = rng.normal(size=3_000)
    frame = pl.DataFrame(
        {"plain": z, "cost": np.exp(z), "area": (z - z.min()) ** 2, "loss": 5 - np.exp(z / 2)}
    ).select(pl.all() * unit)
    detector = rb.GaussianDetector(reshape=True).fit(frame)
    (note,) = detector.notes()
    assert "plain" not in note
    assert "cost (log), area (square root) and loss (Yeo-Johnson, power" in note
    reshaped = detector.columns_.standardise(frame.to_numpy())
    assert np.abs(stats.skew(reshaped)).max() < 0.25
    restored = stored_and_restored(detector, Method)
    np.testing.assert_array_equal(restored.score_samples(frame), detector.score_samples(frame))


@pytest.mark.parametrize("power", [-1.5, 0.0, 0.5, 2.0, 3.0])
def test_yeo_johnson_equals_scipys(power):
    values = np.linspace(-4, 4, 33)
    found = PowerTransform("Yeo-Johnson", 0.0, 1.0, -4.0, 4.0, power).transform(values)
    np.testing.assert_allclose(found, stats.yeojohnson(values, power), atol=1e-12)


def test_a_reshaped_column_takes_any_new_value_and_does_not_tame_it(rng):
    detector = rb.GaussianDetector(reshape=True).fit(rng.lognormal(size=(1_000, 1)))
    new = np.array([[1.0], [-50.0], [1e6], [1e12], [np.inf]])
    assert (np.diff(detector.score_samples(new)) < 0).all()
    assert detector.predict(new).tolist() == [1, -1, -1, -1, -1]


@pytest.mark.parametrize("column", [[0, 0, 1, 0], [5, 5, 5], [np.nan] * 3, [0] * 9_999 + [1, 2]])
def test_a_column_of_few_values_is_not_reshaped(column):
    assert fit_power_transform(np.array(column, dtype=float)) is None
