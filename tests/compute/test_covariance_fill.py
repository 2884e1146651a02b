import numpy as np
import pytest

from rarebird.compute.covariance import Covariance, fit_covariance


@pytest.mark.parametrize("exact", [False, True])
def test_fill_is_the_regression_on_the_known_cells_however_many(exact):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(130, 12)) @ rng.normal(size=(12, 12)) / 3 + 1
    if exact:
        rows[:, 0] = rows[:, 1] + rows[:, 2]
    centre, scatter = rows.mean(axis=0), np.cov(rows.T)
    expected = rows.copy()
    for number, row in enumerate(rows):
        blank = rng.permutation(12) < number % 13
        weights = np.linalg.pinv(scatter[np.ix_(~blank, ~blank)], 1e-12) @ (row - centre)[~blank]
        expected[number, blank] = centre[blank] + scatter[np.ix_(blank, ~blank)] @ weights
        row[blank] = np.nan
    filled = Covariance.of(centre, scatter).fill(rows)
    np.testing.assert_allclose(filled, expected, rtol=0, atol=1e-5 if exact else 1e-9)


def test_a_long_matrix_has_numpys_covariance():
    rows = np.random.default_rng(0).normal(size=(25_000, 3)) @ np.tri(3) + 2
    fitted = fit_covariance(rows, robust=False)
    np.testing.assert_allclose(fitted.scatter, np.cov(rows.T, bias=True), rtol=1e-12)
