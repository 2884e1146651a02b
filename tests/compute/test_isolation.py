import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarebird.compute.isolation.axes import plain_axes
from rarebird.compute.isolation.forest import Forest
from rarebird.compute.isolation.grow import grow_trees
from rarebird.compute.isolation.oblique import oblique_axes
from rarebird.compute.isolation.projections import fit_projections
from rarebird.compute.isolation.shuffle import MAX_LEAVES
from rarebird.compute.isolation.strided import finite_range
from rarebird.compute.isolation.trees import AXIS, NODE
from rarebird.core.checks import DamagedState
from tests.naive import isolation as naive
from tests.support import stored_and_restored

N_CATEGORIES = 5
COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "ties": lambda rng, n: rng.poisson(1, n) * 1.0,
    "sparse": lambda rng, n: (rng.random(n) < 0.05) * rng.normal(size=n),
    "constant": lambda rng, n: np.full(n, 7.0),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-300,
    "huge": lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308,
    "far clusters": lambda rng, n: rng.normal(size=n) + 1e11 * rng.integers(2, size=n),
    "holes": lambda rng, n: rng.choice([np.nan, np.nan, np.inf, -np.inf, *rng.random(9)], n),
    "blank": lambda rng, n: np.full(n, np.nan),
    "category": lambda rng, n: rng.choice([np.nan, 0, 0, 0, 1, 2, 4], n),
}
tables = st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4)


def make_matrix(kinds, n_rows, rng):
    return np.column_stack([COLUMNS[kind](rng, n_rows) for kind in kinds])


def grow(kinds, n_rows, rng, *, oblique=False, n_trees=4):
    """Grow trees on all rows of a new matrix, and give their nodes random values."""
    matrix = make_matrix(kinds, n_rows, rng)
    n_categories = np.array([N_CATEGORIES * (kind == "category") for kind in kinds])
    projections = fit_projections(matrix, n_categories, rng, 1)
    axes = oblique_axes(matrix, projections, 10, rng) if oblique else plain_axes(projections)
    grown = grow_trees(matrix, projections, axes, rng.integers(2**63, size=n_trees), n_rows, 1)
    forest = Forest.with_values(projections, axes, grown.trees, rng.random(len(grown.size)))
    return matrix, grown, forest


def assert_matches_naive(kinds, n_rows, seed, oblique):
    rng = np.random.default_rng(seed)
    matrix, _, forest = grow(kinds, n_rows, rng, oblique=oblique)
    new = make_matrix(kinds, 70, rng)
    new[0], new[1] = np.nan, N_CATEGORIES
    rows = np.vstack([matrix[:70], new])
    np.testing.assert_allclose(forest.mean_values(rows)[0], naive.mean_values(forest, rows), 1e-12)
    return forest


@given(tables, st.integers(2, 600), st.integers(0, 999), st.booleans())
def test_shuffles_match_the_naive_walk(kinds, n_rows, seed, oblique):
    assert_matches_naive(kinds, n_rows, seed, oblique)


@pytest.mark.parametrize("oblique", [False, True])
def test_large_trees_match_the_naive_walk(oblique):
    forest = assert_matches_naive(["normal", "normal", "holes", "category"], 4_000, 0, oblique)
    assert forest.trees.counts.max() >= MAX_LEAVES


def test_a_cpu_without_byte_shuffles_walks_to_the_same_values(monkeypatch):
    matrix, _, forest = grow(["heavy", "far clusters", "holes"], 500, np.random.default_rng(0))
    shuffled = forest.mean_values(matrix)
    monkeypatch.setattr("rarebird.compute.isolation.forest.HAS_SHUFFLE", False)
    assert np.array_equal(dataclasses.replace(forest).mean_values(matrix), shuffled)


@given(tables, st.integers(2, 60), st.integers(0, 999), st.booleans())
def test_trees_split_until_rows_are_alone_alike_or_at_the_height_limit(
    kinds, n_rows, seed, oblique
):
    matrix, grown, forest = grow(kinds, n_rows, np.random.default_rng(seed), oblique=oblique)
    projections, axes, limit = forest.projections, forest.axes, np.ceil(np.log2(n_rows))
    reached = np.array([list(naive.leaves(projections, axes, grown.trees, row)) for row in matrix])
    keys = [
        [naive.key(projections, axes, axis, row) for row in matrix] for axis in axes.groups[:-1]
    ]
    assert grown.depth.max() <= limit
    for leaf in np.flatnonzero(grown.trees.leaves()):
        rows = np.flatnonzero((reached == leaf).any(axis=1))
        assert len(rows) == grown.size[leaf] > 0
        alike = all(len({axis[row] for row in rows} - {None}) < 2 for axis in keys)
        assert alike or grown.depth[leaf] == limit


def test_stages_are_the_forests_of_the_first_trees():
    few = grow(["normal", "ties"], 100, np.random.default_rng(0), n_trees=3)[2]
    matrix, grown, _ = grow(["normal", "ties"], 100, np.random.default_rng(0), n_trees=9)
    values = np.resize(few.values, grown.trees.n_nodes)
    many = dataclasses.replace(few, trees=grown.trees, values=values)
    staged = many.mean_values(matrix, stages=[3, 9])
    assert staged.tolist() == [
        *few.mean_values(matrix).tolist(),
        *many.mean_values(matrix).tolist(),
    ]


@pytest.mark.parametrize("order", ["C", "F"])
def test_finite_range_skips_blanks_and_infinities(order):
    matrix = make_matrix(["normal", "holes", "blank"], 200_003, np.random.default_rng(0))
    matrix[-1, 0] = 9
    least, greatest = finite_range(np.asarray(matrix, order=order), None)
    finite = [column[np.isfinite(column)] for column in matrix.T[:2]]
    np.testing.assert_equal(least, [*map(np.min, finite), np.inf])
    np.testing.assert_equal(greatest, [*map(np.max, finite), -np.inf])


@pytest.mark.parametrize(
    ("part", "where", "value"),
    [
        (lambda forest: forest.trees.splits, (0, NODE), 1),
        (lambda forest: forest.trees.splits, (1, NODE), 0),
        (lambda forest: forest.trees.splits, (1, NODE), 2**63 - 1),
        (lambda forest: forest.trees.splits, (1, AXIS), 99),
        (lambda forest: forest.trees.counts, 0, 1_000),
        (lambda forest: forest.axes.terms, (0, 0), 1),
        (lambda forest: forest.axes.shift, 0, 64),
        (lambda forest: forest.projections.starts, 1, 500),
        (lambda forest: forest.projections.scale, 0, np.nan),
    ],
)
def test_damage_is_refused_before_a_kernel_sees_it(part, where, value):
    forest = grow(["normal", "category"], 50, np.random.default_rng(0))[2]
    stored_and_restored(forest, Forest)
    part(forest)[where] = value
    with pytest.raises(DamagedState):
        stored_and_restored(forest, Forest)
