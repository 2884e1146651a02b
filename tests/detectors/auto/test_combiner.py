import numpy as np

from rarebird.detectors.auto import AutoDetector
from rarebird.detectors.auto.combiner import ComponentPool
from rarebird.detectors.auto.components import Component


def test_a_total_never_falls_when_a_component_rises():
    components = np.random.default_rng(0).standard_t(2, size=(len(Component), 2_000))
    pool = ComponentPool.fit(components, clean=False)
    for step in np.eye(len(Component)):
        assert (pool.totals(components + step[:, None]) >= pool.totals(components) - 1e-9).all()


def test_one_high_component_outweighs_an_equal_low_one():
    pool = ComponentPool(np.array([0.5, 0.5]), np.zeros(2), np.ones(2))
    np.testing.assert_allclose(pool.totals(np.array([[1.0, 2], [1, -2]])), [1, np.sqrt(2)])


def test_a_little_cluster_with_no_extreme_cell_is_flagged():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(3_000, 6))
    X[:, 1] += X[:, 0]
    X[:5] = rng.normal([2.5, 2.5, -2.6, 2.6, 2.4, -2.5], 0.02, size=(5, 6))
    assert np.flatnonzero(AutoDetector(random_state=0).fit_predict(X) == -1).tolist() == [*range(5)]
