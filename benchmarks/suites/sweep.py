"""A whole sweep, from the file, beside the same grid looped in scikit-learn."""

import time
from itertools import product

import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import rarebird as rb
from benchmarks.harness import best_time, seconds, times_x
from benchmarks.inputs import clusters
from rarebird.jobs.sweep.options import SweepOptions

REPEATS = 10


def one_looped_run(path):
    """Time one of the ten runs, which all cost the same. Threads only slow forests this small."""
    X = pd.read_csv(path)
    y, X = X.pop("class"), X.to_numpy()
    start = time.perf_counter()
    for trees, size in product(SweepOptions.trees, SweepOptions.sample_size):
        forest = IsolationForest(n_estimators=trees, max_samples=size, random_state=0)
        roc_auc_score(y, -forest.fit(X).score_samples(X))
    return time.perf_counter() - start


def run(bench):
    path = bench.data and bench.data / "thesis" / "spambase.csv"
    if not (path and path.exists()):
        generated, path = clusters(4_601, 57), bench.scratch / "clusters.csv"
        pd.DataFrame(generated.X).add_prefix("x").assign(**{"class": generated.y}).to_csv(
            path, index=False
        )
    own = best_time(lambda: rb.sweep(path, label="class", repeats=REPEATS))
    peer = REPEATS * one_looped_run(path)
    case = f"{path.name}, 84 pairs x {REPEATS} runs"
    baseline = f"scikit-learn: {seconds(peer)} (one run, times {REPEATS})"
    bench.row("Sweep", case, seconds(own), baseline, times_x(peer / own))
