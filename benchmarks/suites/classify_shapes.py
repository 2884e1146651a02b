"""The whole `classify` job on wide, many-class and long tables, beside one default CatBoost fit.

Times are CPU seconds. CatBoost is timed on a share of its 1,000 rounds, which all take as long.
"""

import time

import numpy as np
import polars as pl
from catboost import CatBoostClassifier
from sklearn.datasets import make_classification

import rarebird as rb
from benchmarks.harness import Bench, seconds, times_x

_ROUNDS, _FEW, _MORE = 1000, 2, 12
SHAPES = {
    "50 classes": {"n_samples": 5_000, "n_informative": 12, "n_classes": 50},
    "wide": {"n_samples": 2_000, "n_features": 5_000, "n_informative": 10},
    "long": {"n_samples": 285_000, "n_features": 30, "n_informative": 10, "weights": [0.998]},
}


def table(shape: str) -> pl.DataFrame:
    clusters = 1 if shape == "50 classes" else 2
    X, y = make_classification(
        **SHAPES[shape], n_clusters_per_class=clusters, flip_y=0.0005, random_state=0
    )
    return pl.DataFrame(X).with_columns(label=y)


def run(bench: Bench) -> None:
    rb.classify(table("50 classes")[:500], target="label", folds=2)
    for shape in SHAPES:
        compare(bench, shape)


def compare(bench: Bench, shape: str) -> None:
    frame = table(shape)
    start = time.process_time()
    rb.classify(frame, target="label")
    own = time.process_time() - start
    peer = catboost_seconds(frame.drop("label").to_numpy(), frame["label"].to_numpy())
    case = f"{shape}, {len(frame):,} x {frame.width - 1:,}"
    bench.row(
        "classify auto", case, seconds(own), f"CatBoost: {seconds(peer)}", times_x(peer / own)
    )


def catboost_seconds(X: np.ndarray, y: np.ndarray) -> float:
    """Extend the line through two short fits to the default number of rounds."""
    taken = []
    for rounds in (_FEW, _MORE):
        peer = CatBoostClassifier(rounds, 0.05, verbose=False, allow_writing_files=False)
        peer.set_params(thread_count=1)
        start = time.process_time()
        peer.fit(X, y)
        taken.append(time.process_time() - start)
    return taken[0] + (taken[1] - taken[0]) * (_ROUNDS - _FEW) / (_MORE - _FEW)
