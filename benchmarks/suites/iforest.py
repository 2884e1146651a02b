"""Isolation Forest, fit plus score: 100 trees of 256 rows, float64, everyone on all cores."""

import os
import tracemalloc
from functools import partial

import coniferest.isoforest
import isotree
import joblib
import numpy as np
import sklearn.ensemble

import rarebird as rb
from benchmarks.inputs import adbench, clusters, noise

CORES = os.cpu_count()


def ours(X, **params):
    return rb.IsolationForest(random_state=0, **params).fit(X).score_samples(X)


def isotree_scores(X, ndim=1, max_samples=256, seed=0):
    forest = isotree.IsolationForest(
        ntrees=100,
        sample_size=min(max_samples, len(X)),
        ndim=ndim,
        missing_action="fail",
        random_seed=seed,
        nthreads=CORES,
    )
    return forest.fit(X).predict(X)


def scikit_learn(X, max_samples=256):
    return sklearn.ensemble.IsolationForest(max_samples=max_samples, n_jobs=-1).fit(X)


def peers(X, max_samples=256):
    def scikit_learn_scores():
        # Its scoring uses threads only when joblib is told to.
        with joblib.parallel_backend("threading", n_jobs=-1):
            return scikit_learn(X, max_samples).score_samples(X)

    def coniferest_scores():
        forest = coniferest.isoforest.IsolationForest(100, n_subsamples=max_samples, n_jobs=CORES)
        return forest.fit(X).score_samples(X)

    return {
        "scikit-learn": scikit_learn_scores,
        "coniferest": coniferest_scores,
        "isotree": lambda: isotree_scores(X, 1, max_samples),
    }


def compare(bench, feature, inputs, max_samples=256):
    ours(noise(9_000, 3).X, max_samples=max_samples)
    for one in inputs:
        X = one.X
        task = partial(ours, X, max_samples=max_samples)
        bench.compare(feature, one.case, task, peers(X, max_samples))


def extra_megabytes(X):
    tracemalloc.start()
    ours(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def large_inputs(bench):
    generated = [
        noise(100_000, 3),
        clusters(100_000, 10),
        noise(100_000, 30),
        clusters(100_000, 60),
    ]
    return [*generated, *adbench(bench.data, ["cover", "http"])]


def run(bench):
    compare(bench, "Forest, large", large_inputs(bench))
    small = [noise(1_000, 5), clusters(1_000, 30), *adbench(bench.data, ["Pima", "letter"])]
    compare(bench, "Forest, small", small)
    compare(bench, "Forest of 4,096-row trees", [clusters(50_000, 10)], max_samples=4_096)

    X = small[1].X
    own, peer, row = rb.IsolationForest().fit(X), scikit_learn(X), X[:1]
    others = {"scikit-learn": lambda: peer.score_samples(row)}
    bench.compare("Forest, scoring one row", "30 columns", lambda: own.score_samples(row), others)

    X = noise(1_000_000, 30).X
    for name, matrix in (("C order", X), ("Fortran order", np.asfortranarray(X))):
        case = f"1,000,000 x 30, {name}, {matrix.nbytes / 1e6:.0f} MB"
        bench.row("Forest, extra memory", case, f"{extra_megabytes(matrix):.0f} MB")
