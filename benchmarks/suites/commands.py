"""Whole commands, from starting Python to the last line printed, and the steps easy to forget."""

import pickle
import warnings
from functools import partial

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest

import rarebird as rb
from benchmarks.harness import Bench, best_time, measure_process, seconds, times_x
from benchmarks.shapes import COMMAND, FOREST_SCRIPT, numbers

SCRIPT = "pandas and scikit-learn's forest"


def run(bench: Bench) -> None:
    small, large = bench.scratch / "small.csv", bench.scratch / "large.csv"
    numbers(3_000, 9).write_csv(small, float_precision=3)
    numbers(285_000, 29).write_csv(large, float_precision=15)
    importing = ["-c", "import sklearn.ensemble"]
    bench.compare_processes("`--help`", "", [*COMMAND, "--help"], importing, "import scikit-learn")
    size = f"285,000 x 30, {large.stat().st_size / 1e6:.0f} MB"
    for method in ("iforest", "auto"):
        feature, detect = f"`detect --method {method}`", [*COMMAND, "detect", "--method", method]
        for case, path in (("3,000 x 10", small), (size, large)):
            bench.compare_processes(
                feature, case, [*detect, path], ["-c", FOREST_SCRIPT, path], SCRIPT
            )
        first = measure_process(
            *detect, small, env={"NUMBA_CACHE_DIR": str(bench.scratch / method)}
        )
        script = measure_process("-c", FOREST_SCRIPT, small)
        ratio = times_x(script.seconds / first.seconds)
        bench.row(feature, "3,000 x 10, first run ever", str(first), f"{SCRIPT}: {script}", ratio)
    _steps(bench)
    _mostly_blank(bench)


def _mostly_blank(bench: Bench) -> None:
    full, rng = numbers(10_000, 150).drop("target"), np.random.default_rng(0)
    blank = full.select(each.set(pl.Series(rng.random(len(each)) < 0.9), None) for each in full)
    peers = {"the full table": partial(rb.detect, full)}
    bench.compare("`rb.detect`, 90% blank", "10,000 x 150", partial(rb.detect, blank), peers)


def _steps(bench: Bench) -> None:
    warnings.simplefilter("ignore")
    model_path = bench.scratch / "model.rbm"
    for n_rows in (10_000, 100_000):
        table, case = numbers(n_rows, 10).drop("target"), f"{n_rows:,} x 10"
        found = rb.detect(table)
        steps = {
            "reasons for a tenth of the rows": lambda found=found, table=table: (
                found.model.estimator.explain(table[::10])
            ),
            "report": lambda found=found: rb.write_report(found, bench.scratch / "report.html"),
            "save the default model": lambda found=found: rb.save(found.model, model_path),
            "load it": lambda: rb.load(model_path),
        }
        for feature, step in steps.items():
            bench.row(feature, case, seconds(best_time(step, budget=0.3)))
    row, forest = table[0], IsolationForest().fit(table.to_numpy())
    peers = {"scikit-learn's forest": partial(forest.score_samples, row.to_numpy())}
    scores = found.rows["anomaly_score"].arg_sort()
    for kind, at in (("the median", scores[n_rows // 2]), ("the strangest", scores[-1])):
        applied = partial(rb.apply, found.model, table[at])
        bench.compare(f"`rb.apply` on {kind} row alone", case, applied, peers)
    score = partial(found.model.estimator.score_samples, row)
    bench.compare("its score alone", case, score, peers)
    rb.detect(table, method="iforest", save=model_path)
    pickled = pickle.dumps(IsolationForest().fit(table.to_numpy()))
    peers = {"unpickle scikit-learn's": lambda: pickle.loads(pickled)}
    bench.compare("load a forest", case, lambda: rb.load(model_path), peers)
