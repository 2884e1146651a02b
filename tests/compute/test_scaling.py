import numpy as np
import pytest

from rarebird.compute.scaling import SCALED_LIMIT, Scaling
from rarebird.core.checks import DamagedState
from tests.support import stored_and_restored


def normal(n_rows=2_000, n_columns=3):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def test_normal_columns_get_their_mean_and_standard_deviation():
    scaling = Scaling.fit(normal(50_000) * [1, 10, 0.1] + [0, 5, -5])
    assert scaling.centre == pytest.approx([0, 5, -5], abs=0.3)
    assert scaling.spread == pytest.approx([1, 10, 0.1], rel=0.03)


@pytest.mark.parametrize(("factor", "shift"), [(1e-300, 0), (1e300, 0), (1e4, 1.7e12)])
def test_units_do_not_matter(factor, shift):
    X = normal()
    moved = X * factor + shift
    expected = Scaling.fit(X).transform(X)
    np.testing.assert_allclose(Scaling.fit(moved).transform(moved), expected, atol=1e-6)


def test_typos_blanks_and_infinities_leave_the_rest_alone():
    X = normal()
    X[0] = [1e12, np.nan, -np.inf]
    scaled = Scaling.fit(X).transform(X)
    assert scaled[1:].std(axis=0) == pytest.approx(1, rel=0.1)
    assert scaled[0, 0] > 1e11 and np.isnan(scaled[0, 1]) and scaled[0, 2] == -SCALED_LIMIT


def test_constant_and_nearly_constant_columns():
    X = np.zeros((200_000, 4))
    X[:, 1], X[:, 2], X[7, 3] = 7e-200, np.nan, 5
    scaling = Scaling.fit(X)
    assert scaling.constant.tolist() == [True, True, True, False]
    assert scaling.spread[:3].tolist() == [1, 7e-200, 1]
    assert scaling.spread[3] == pytest.approx(X[:, 3].std(), rel=0.5)


def test_a_zero_spread_is_refused_when_loading():
    scaling = Scaling.fit(normal())
    assert stored_and_restored(scaling, Scaling).spread.tolist() == scaling.spread.tolist()
    scaling.spread[0] = 0
    with pytest.raises(DamagedState):
        stored_and_restored(scaling, Scaling)
