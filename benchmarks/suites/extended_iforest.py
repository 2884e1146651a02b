"""Extended Isolation Forest, fit plus score, beside isotree with two columns per split."""

from functools import partial

import rarebird as rb
from benchmarks.inputs import clusters, noise
from benchmarks.suites.iforest import isotree_scores


def ours(X):
    return rb.ExtendedIsolationForest(random_state=0).fit(X).score_samples(X)


def run(bench):
    sizes = [(5_000, 3), (5_000, 100), (50_000, 30), (100_000, 100)]
    for one in [*(clusters(*size) for size in sizes), noise(300_000, 10)]:
        peers = {"isotree": partial(isotree_scores, one.X, ndim=2)}
        bench.compare("Extended forest", one.case, partial(ours, one.X), peers)
