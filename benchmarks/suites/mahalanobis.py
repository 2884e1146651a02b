"""The two Gaussian detectors, fit plus score."""

from functools import partial

from scipy import stats
from sklearn.covariance import EmpiricalCovariance, MinCovDet

import rarebird as rb
from benchmarks.inputs import clusters, noise


def ours(detector, X):
    return detector.fit(X).score_samples(X)


def peer(estimator, X):
    return estimator.fit(X).mahalanobis(X)


def run(bench):
    for one in (noise(50_000, 10), clusters(50_000, 10), clusters(5_000, 60)):
        task = partial(ours, rb.MahalanobisDetector(), one.X)
        peers = {"MinCovDet": partial(peer, MinCovDet(random_state=0), one.X)}
        bench.compare("Robust Mahalanobis", one.case, task, peers)
    long = clusters(300_000, 30)
    X = long.X
    task = partial(ours, rb.MahalanobisDetector(robust=False), X)
    peers = {"EmpiricalCovariance": partial(peer, EmpiricalCovariance(), X)}
    bench.compare("Plain Mahalanobis", long.case, task, peers)
    peers = {"SciPy": lambda: stats.norm.logpdf(X, X.mean(axis=0), X.std(axis=0)).sum(axis=1)}
    bench.compare("Gaussian", long.case, partial(ours, rb.GaussianDetector(), X), peers)
