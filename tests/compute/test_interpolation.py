import numpy as np
import pytest

from rarebird.compute.interpolation import PiecewiseLinear


@pytest.mark.parametrize("n_knots", [2, 3, 17, 70])
def test_it_matches_numpy(n_knots):
    rng = np.random.default_rng(n_knots)
    knots, heights = np.sort(rng.normal(size=n_knots)), rng.normal(size=n_knots)
    values = np.concatenate([2 * rng.normal(size=200), knots, [np.nan, np.inf, -np.inf]])[::-1]
    expected = np.interp(values, knots, heights)
    np.testing.assert_allclose(PiecewiseLinear(knots, heights)(values), expected, atol=1e-12)
