import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarebird.compute.neighbours import NeighbourIndex, RowTable, distinct_rows, index
from tests.naive.neighbours import distances


def far_tight_clusters(rng, shape):
    """Sixteen bits cannot tell the rows of one cluster apart."""
    return rng.integers(3, size=(shape[0], 1)) * 1e3 + rng.normal(scale=1e-6, size=shape)


KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "wild": lambda rng, shape: np.clip(rng.standard_cauchy(shape) ** 5, -1e15, 1e15),
    "tiny": lambda rng, shape: rng.normal(scale=1e-30, size=shape),
    "far tight clusters": far_tight_clusters,
}


def assert_nearest(found, rows, points):
    every = distances(rows, points)
    k = found.distances.shape[1]
    np.testing.assert_allclose(found.distances, np.sort(every)[:, :k], rtol=1e-9)
    np.testing.assert_allclose(
        np.take_along_axis(every, found.positions, axis=1), found.distances, rtol=1e-9
    )
    assert (np.diff(np.sort(found.positions)) > 0).all()


@pytest.mark.parametrize("kind", KINDS)
@given(
    count=st.sampled_from([1, 2, 23, 63, 64, 65, 129, 400]),
    n_columns=st.sampled_from([1, 2, 3, 8, 31]),
    k=st.sampled_from([1, 4, 21, 61, 64, 100]),
    seed=st.integers(0, 99),
)
def test_search_matches_naive(kind, count, n_columns, k, seed):
    rng = np.random.default_rng(seed)
    points, rows = KINDS[kind](rng, (count, n_columns)), KINDS[kind](rng, (37, n_columns))
    built, k = NeighbourIndex(points), min(k, count)
    assert_nearest(built.query_self(k), points, points)
    assert_nearest(built.query(rows, k), rows, points)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_columns", [3, 40])
def test_both_orders_of_search_agree_exactly_with_any_threads(kind, n_columns, monkeypatch):
    points = KINDS[kind](np.random.default_rng(0), (3_001, n_columns))
    built = NeighbourIndex(points)
    expected = built.query(points, 9, n_jobs=1)
    assert_nearest(built.query(points[::30], 9), points[::30], points)
    np.testing.assert_array_equal(built.query(points[::30], 9).positions, expected.positions[::30])
    monkeypatch.setattr(index, "_GROUP_LEAVES", 5)
    for tree_share in (0, 2):
        monkeypatch.setattr(index, "_TREE_SHARE", tree_share)
        np.testing.assert_array_equal(built.query_self(9), expected)


def test_more_neighbours_than_points_are_refused():
    with pytest.raises(ValueError, match="4 neighbours among 3"):
        NeighbourIndex(np.eye(3)).query(np.eye(3), 4)


def test_distinct_rows_match_numpy():
    rows = np.random.default_rng(0).choice([-1.0, -0.0, 0.0, 1.0], size=(2_000, 5))
    points, which = distinct_rows(rows)
    assert len(points) == len(np.unique(rows + 0.0, axis=0))
    np.testing.assert_array_equal(points[which], rows)
    np.testing.assert_array_equal(RowTable(points).find(rows), which)
    assert (RowTable(points).find(rows + 0.5) == -1).all()
