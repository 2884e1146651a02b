"""LOF of the training rows with 20 neighbours, on standardised columns and all cores.

faiss is timed for its exact search alone, on float32, without working out any factor.
"""

import faiss
import numpy as np
import sklearn.neighbors

import rarebird as rb
from benchmarks.inputs import adbench, at_most, clusters, noise

BOTH = ("scikit-learn", "faiss")


def compare(bench, feature, labelled, names=BOTH):
    """`names` may leave out a peer that is many times slower than the other on this input."""
    X = (labelled.X - labelled.X.mean(axis=0)) / labelled.X.std(axis=0)
    single = X.astype(np.float32)
    peers = {
        "scikit-learn": lambda: sklearn.neighbors.LocalOutlierFactor(n_jobs=-1).fit(X),
        "faiss": lambda: faiss.knn(single, single, 21),
    }
    chosen = {name: peers[name] for name in names}
    bench.compare(feature, labelled.case, lambda: rb.LocalOutlierFactor().fit(X), chosen)


def compile_kernels():
    rb.LocalOutlierFactor().fit(noise(500, 30).X)


def run(bench):
    compile_kernels()
    for labelled in (noise(5_000, 3), noise(5_000, 30), noise(5_000, 100), clusters(10_000, 10)):
        compare(bench, "LOF", labelled)
    for labelled in adbench(bench.data, ["annthyroid", "satellite", "shuttle", "campaign"]):
        compare(bench, "LOF", at_most(labelled, 20_000))
    compare(bench, "LOF", noise(20_000, 100), ["faiss"])
    compare(bench, "LOF", noise(300_000, 3), ["scikit-learn"])
