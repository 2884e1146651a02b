import numpy as np
import pytest

from rarebird.compute.binning import quantile_cuts, sorted_quantile_edges

VALUES = np.random.default_rng(0).normal(size=203)


@pytest.mark.parametrize("n_bins", [2, 4, 16])
def test_edges_are_numpys_quantiles(n_bins):
    shares = np.arange(1, n_bins + 1) / n_bins
    below, above = quantile_cuts(VALUES, n_bins)
    assert below.tolist() == np.quantile(VALUES, shares[:-1], method="inverted_cdf").tolist()
    assert above.tolist() == [VALUES[edge < VALUES].min() for edge in below]
    edges = sorted_quantile_edges(np.sort(VALUES), n_bins)
    assert edges.tolist() == np.quantile(VALUES, shares, method="lower").tolist()


def test_a_weight_counts_as_that_many_copies():
    copies = np.random.default_rng(1).integers(1, 5, len(VALUES))
    weighted = quantile_cuts(VALUES, 8, copies.astype(float))
    np.testing.assert_array_equal(weighted, quantile_cuts(VALUES.repeat(copies), 8))
