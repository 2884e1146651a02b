import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rarebird.detectors.auto.subsamples import Subsamples
from tests.naive.subsamples import mean_nearest_distance


@given(
    n_rows=st.sampled_from([2, 9, 70, 300]),
    n_numeric=st.integers(1, 9),
    n_categorical=st.integers(0, 2),
    tied=st.booleans(),
    seed=st.integers(0, 99),
)
def test_distances_match_naive(n_rows, n_numeric, n_categorical, tied, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, n_numeric))
    codes = rng.integers(4, size=(n_rows, n_categorical))
    rows = np.hstack([numbers.round() if tied else numbers, codes]).astype(np.float32)
    subsamples = Subsamples.draw(rows.T, n_categorical, (2, 8), rng).made_local()
    naive = mean_nearest_distance(rows, subsamples.points, subsamples.weights, n_categorical)
    np.testing.assert_allclose(subsamples.distances(rows.T), naive, rtol=1e-5)
