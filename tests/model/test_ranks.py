import numpy as np
from scipy.stats import rankdata

from rarebird.model.ranks import Ranks


def test_places_match_scipy_whatever_the_last_digits():
    scores = np.random.default_rng(0).normal(size=1_000).round(2)
    expected = rankdata(-scores, method="min").tolist()
    for wobble in (1, 1 + 1e-14, 1 - 1e-14):
        assert Ranks.of(scores).place(scores * wobble).tolist() == expected
    assert Ranks.of(*np.unique(scores, return_counts=True)).place(scores).tolist() == expected


def test_thinned_ranks_are_exact_at_the_top_and_close_below():
    scores = np.random.default_rng(0).normal(size=10_000)
    exact = Ranks.of(scores).place(scores)
    estimated = Ranks.of(scores).thinned(1_000).place(scores)
    assert (estimated == exact)[exact <= 500].all()
    assert np.abs(estimated - exact).max() <= 20


def test_p_values_count_the_row_itself():
    held_out = Ranks.of(np.array([1.0, 2, 3]))
    assert held_out.p_values(np.array([0.0, 2, 2.5, 9])).tolist() == [1, 0.75, 0.5, 0.25]
