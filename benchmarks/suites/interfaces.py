"""Each job through each way in, on each shape of table, and again at ten times the rows."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path

import polars as pl

import rarebird as rb
from benchmarks.harness import Bench, measure_process, seconds, times_x
from benchmarks.shapes import COMMAND, FOREST_SCRIPT, SHAPES

TREE_SCRIPT = """
import sys
import pandas as pd
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier
table = pd.read_csv(sys.argv[1]).drop(columns=["id", "note"], errors="ignore")
y, X = table.pop("target"), pd.get_dummies(table)
tree = DecisionTreeClassifier(criterion="entropy")
cross_val_predict(tree, X, y, cv=3, n_jobs=-1 if X.size > 1e5 else 1, method="predict_proba")
tree.fit(X, y)
"""
DESCRIBE_SCRIPT = "import sys, pandas; print(pandas.read_csv(sys.argv[1]).describe(include='all'))"

# Feature: (job, its options, its estimator, the baseline's name, the baseline).
FEATURES = {
    "detect": ("detect", {"label": "target"}, "AutoDetector", "forest script", FOREST_SCRIPT),
    "detect, iforest": (
        "detect",
        {"label": "target", "method": "iforest"},
        "IsolationForest",
        "forest script",
        FOREST_SCRIPT,
    ),
    "classify, c45, 3 folds": (
        "classify",
        {"target": "target", "method": "c45", "folds": 3},
        "C45Classifier",
        "tree script",
        TREE_SCRIPT,
    ),
    "inspect": ("inspect", {}, None, "pandas describe", DESCRIBE_SCRIPT),
}


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore")
    path = bench.scratch / "table.csv"
    for shape, (usual_rows, make) in SHAPES.items():
        for scale in (1, 10):
            table = make(usual_rows * scale)
            table.write_csv(path, float_precision=4)
            case = f"{shape}, {table.height:,} x {table.width}"
            for feature in FEATURES:
                _time_ways_in(bench, feature, case, table, path, warm_up=scale == 1)


def _time_ways_in(
    bench: Bench, feature: str, case: str, table: pl.DataFrame, path: Path, *, warm_up: bool
) -> None:
    job, options, estimator, baseline_name, baseline = FEATURES[feature]
    ways: dict[str, Callable[[], object]] = {"job": lambda: getattr(rb, job)(path, **options)}
    if estimator is not None:
        ways = {"estimator": lambda: _fit_and_score(estimator, table)} | ways
    times = []
    for way, task in ways.items():
        if warm_up:
            task()
        start = time.perf_counter()
        task()
        times.append(f"{way} {seconds(time.perf_counter() - start)}")
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    own, other = measure_process(*COMMAND, job, path, *flags), measure_process("-c", baseline, path)
    ratio = other.seconds / own.seconds
    bench.ratios[feature].append(ratio)
    ours = "; ".join([*times, f"command {own}"])
    bench.row(feature, case, ours, f"{baseline_name}: {other}", times_x(ratio))


def _fit_and_score(name: str, table: pl.DataFrame) -> None:
    features = table.drop("target", "id", "note", strict=False)
    fitted = getattr(rb, name)().fit(features, table["target"])
    (fitted.score_samples if hasattr(fitted, "score_samples") else fitted.predict)(features)
