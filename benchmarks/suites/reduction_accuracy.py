"""Mean AUROC on tables padded with columns of noise, with and without each reduction."""

import numpy as np

import rarebird as rb
from benchmarks.inputs import adbench, at_most, clusters
from benchmarks.suites.classic_accuracy import auroc
from rarebird.detectors.reduced import REDUCTIONS

NOISE_COLUMNS = 200
DETECTORS = {
    "iforest": rb.IsolationForest(random_state=0),
    "gaussian": rb.GaussianDetector(),
    "knn": rb.NeighborDistance(),
}


def padded(labelled):
    noise = np.random.default_rng(1).normal(size=(len(labelled.X), NOISE_COLUMNS))
    return labelled._replace(X=np.hstack([labelled.X, noise]))


def run(bench):
    narrow = [one for one in adbench(bench.data) if one.X.shape[1] <= 40]
    sets = [at_most(one, 5_000) for one in narrow or [clusters(5_000, 10)]]
    sets = [one for one in sets if one.y.sum() >= 5]
    wide = [padded(one) for one in sets]
    for name, detector in DETECTORS.items():
        trials = {"as they are": (detector, sets), "padded": (detector, wide)}
        for how in REDUCTIONS:
            trials[f"padded, {how}"] = (rb.ReducedDetector(detector, how=how), wide)
        for case, (tried, inputs) in trials.items():
            mean = np.mean([auroc(tried, one) for one in inputs])
            bench.row(f"AUROC, {name}", f"{len(inputs)} sets, {case}", f"{mean:.3f}")
