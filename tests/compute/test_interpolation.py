import numpy as np
import pytest

from rarebird.compute.interpolation import PiecewiseLinear


@pytest.mark.parametrize("n_knots", [2, 3, 17, 70])
def test_it_matches_numpy(n_knots):
    rng = np.random.default_rng(n_knots)
    knots, heights = np.sort(rng.normal(size=n_knots)), rng.normal(size=n_knots)
    values = np.concatenate([2 * rng.normal(size=200), knots, [np.nan, np.inf, -np.inf]])[::-1]
    expected = np.interp(values, knots, heights)
    line = PiecewiseLinear([np.array([knots, heights])])
    np.testing.assert_allclose(line(values), expected, atol=1e-12)


def test_each_line_has_a_curve_of_its_own():
    rng = np.random.default_rng(0)
    curves = [np.sort(rng.normal(size=(2, n_knots))) for n_knots in (9, 1, 30, 2)]
    values = 2 * rng.normal(size=(4, 50))
    expected = [np.interp(line, *curve) for line, curve in zip(values, curves, strict=True)]
    np.testing.assert_allclose(PiecewiseLinear(curves)(values), expected, atol=1e-12)
