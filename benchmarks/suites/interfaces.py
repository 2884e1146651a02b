"""Each job through each way in, on each shape of table, and again at ten times the rows."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import httpx
import polars as pl

import rarebird as rb
from benchmarks.harness import Bench, measure_process, one_time, seconds, times_x
from benchmarks.shapes import COMMAND, FOREST_SCRIPT, SHAPES
from benchmarks.suites.workbench import finished_run, upload, workbench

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


class Feature(NamedTuple):
    job: str
    options: dict
    estimator: str | None
    baseline_name: str
    baseline: str


FOREST, TREE = ("forest script", FOREST_SCRIPT), ("tree script", TREE_SCRIPT)
FEATURES = {
    "detect": Feature("detect", {"label": "target"}, "AutoDetector", *FOREST),
    "detect, iforest": Feature(
        "detect", {"label": "target", "method": "iforest"}, "IsolationForest", *FOREST
    ),
    "classify, c45, 3 folds": Feature(
        "classify", {"target": "target", "method": "c45", "folds": 3}, "C45Classifier", *TREE
    ),
    "inspect": Feature("inspect", {}, None, "pandas describe", DESCRIBE_SCRIPT),
}


def run(bench: Bench) -> None:
    warnings.simplefilter("ignore")
    path = bench.scratch / "table.csv"
    with workbench(bench.scratch / "workspace") as client:
        for (shape, (usual_rows, make)), scale in product(SHAPES.items(), (1, 10)):
            table = make(usual_rows * scale)
            table.write_csv(path, float_precision=4)
            case = f"{shape}, {table.height:,} x {table.width}"
            baseline = cache(lambda script: measure_process("-c", script, path))
            for name, feature in FEATURES.items():
                ways = _ways_in(feature, table, path, client)
                if not bench.ratios[name]:
                    for task in ways.values():
                        task()
                times = [f"{way} {seconds(one_time(task))}" for way, task in ways.items()]
                own = measure_process(*COMMAND, feature.job, path, *as_flags(feature.options))
                other = baseline(feature.baseline)
                bench.ratios[name].append(ratio := other.seconds / own.seconds)
                ours = "; ".join([*times, f"command {own}"])
                bench.row(name, case, ours, f"{feature.baseline_name}: {other}", times_x(ratio))


def as_flags(options: dict) -> list[object]:
    pairs = ((f"--{key.replace('_', '-')}", value) for key, value in options.items())
    return [word for pair in pairs for word in pair if word is not True]


def _ways_in(
    feature: Feature, table: pl.DataFrame, path: Path, client: httpx.Client
) -> dict[str, Callable[[], object]]:
    job = partial(getattr(rb, feature.job), path, **feature.options)
    if feature.estimator is None:
        return {"job": job, "workbench": lambda: upload(client, path)}
    form = {"file": upload(client, path)} | {k: str(v) for k, v in feature.options.items()}
    return {
        "estimator": lambda: _fit_and_score(feature.estimator, table),
        "job": job,
        "workbench": lambda: finished_run(client, feature.job, form),
    }


def _fit_and_score(name: str, table: pl.DataFrame) -> None:
    features = table.drop("target", "id", "note", strict=False)
    fitted = getattr(rb, name)().fit(features, table["target"])
    (fitted.score_samples if hasattr(fitted, "score_samples") else fitted.predict)(features)
