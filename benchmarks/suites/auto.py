"""The default detector: the whole command against a script, and its reasons and feedback."""

import numpy as np
import polars as pl

from benchmarks.harness import Bench, best_time, run_process, seconds
from benchmarks.inputs import clusters
from benchmarks.planted import shop
from rarebird.detectors.auto import AutoDetector

_SCRIPT = """
import sys
import pandas as pd
from sklearn.ensemble import IsolationForest
X = pd.read_csv(sys.argv[1]).to_numpy()
IsolationForest(n_jobs=-1, random_state=0).fit(X).score_samples(X)
"""


def run(bench: Bench) -> None:
    large = clusters(285_000, 30)
    path = bench.scratch / "large.csv"
    pl.DataFrame(large.X).write_csv(path, float_precision=15)
    AutoDetector().fit(large.X[:500])
    bench.compare(
        "auto, whole command",
        large.case,
        lambda: run_process("-m", "rarebird", "detect", path),
        {"pandas and scikit-learn's forest": lambda: run_process("-c", _SCRIPT, path)},
    )
    taken = best_time(lambda: AutoDetector(random_state=0).fit(large.X).training_scores_)
    bench.row("auto, fit and score", large.case, seconds(taken))
    _time_feedback(bench)
    orders = shop(np.random.default_rng(0), 3_000).frame
    detector = AutoDetector(random_state=0).fit(orders)
    for case, task in {
        "fit and score": lambda: AutoDetector(random_state=0).fit(orders).training_scores_,
        "explain 20 rows": lambda: detector.explain(orders[:20]),
        "explain every row": lambda: detector.explain(orders),
        "score one row": lambda: detector.score_samples(orders[:1]),
    }.items():
        bench.row(f"auto, {case}", "orders, 3,000 x 8", seconds(best_time(task, 0.3)))


def _time_feedback(bench: Bench) -> None:
    table = clusters(100_000, 30)
    detector = AutoDetector(random_state=0).fit(table.X)
    marked = detector.training_scores_.argsort()[:2_000:20]

    def refined() -> AutoDetector:
        return detector.refine(table.X[marked], table.y[marked])

    for case, task in {
        "re-rank on 100 verdicts": lambda: refined().training_scores_,
        "the same, scoring afresh": lambda: refined().score_samples(table.X),
    }.items():
        bench.row(f"auto, {case}", table.case, seconds(best_time(task)))
