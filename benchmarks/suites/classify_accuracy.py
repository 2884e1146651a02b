"""Held-out F1 of the rare class: `classify` at its defaults, beside tuned scikit-learn models."""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split

import rarebird as rb
from benchmarks.harness import Bench
from rarebird.tables.encode import Encoder

# Each file's target, what makes a row rare, and how many 70/30 splits are averaged.
SETS = {
    "arff/unbalanced.arff": ("Outcome", pl.col("Outcome") == "Active", 4),
    "mixed/student-por.csv": ("G3", pl.col("G3") < 10, 4),
    "mixed/thyroid_sick.csv": ("Class", pl.col("Class") == "sick", 2),
    "mixed/bank-additional.csv": ("y", pl.col("y") == "yes", 2),
    "mixed/adult.csv": ("income", pl.col("income") == ">50K", 1),
    "fraud/creditcard_sample.csv.gz": ("Class", pl.col("Class") == 1, 1),
}
FIRST_SEED = 100


def run(bench: Bench) -> None:
    if bench.data is None:
        bench.row("rare-class F1", "needs --data", "")
        return
    means = []
    for name, (target, is_rare, n_splits) in SETS.items():
        frame = rb.read_table(bench.data / name).with_columns(is_rare.alias(target))
        frame = frame[[column.name for column in frame if column.drop_nulls().n_unique() > 1]]
        scores = [f1_scores(frame, target, FIRST_SEED + split) for split in range(n_splits)]
        means.append(np.mean(scores, axis=0))
        show(bench, name, *means[-1])
    ours, forest, boosting = np.transpose(means)
    show(bench, "mean", ours.mean(), forest.mean(), boosting.mean())
    best = np.maximum(forest, boosting).mean()
    peer = f"each set's better: {best:.3f}"
    bench.row("rare-class F1", "mean", f"{ours.mean():.3f}", peer, f"{ours.mean() - best:+.3f}")


def f1_scores(frame: pl.DataFrame, target: str, seed: int) -> list[float]:
    """Return the F1 of rarebird, the forest and histogram boosting on one split."""
    y, features = frame[target].to_numpy(), frame.drop(target)
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    predictions = [rb.classify(frame[train], target=target, test=frame[test]).rows["predicted"]]
    X = Encoder.fit(features).transform(features)
    for peer in (RandomForestClassifier(n_jobs=-1), HistGradientBoostingClassifier()):
        tuned = TunedThresholdClassifierCV(peer.set_params(random_state=0), scoring="f1")
        predictions.append(tuned.fit(X[train], y[train]).predict(X[test]))
    return [f1_score(y[test], predicted) for predicted in predictions]


def show(bench: Bench, case: str, ours: float, forest: float, boosting: float) -> None:
    peers = f"forest {forest:.3f}, boosting {boosting:.3f}"
    bench.row("rare-class F1", case, f"{ours:.3f}", peers, f"{ours - max(forest, boosting):+.3f}")
