"""The default detector's accuracy: on ADBench, with feedback, on planted tables and on noise."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.harness import Bench
from benchmarks.inputs import Labelled, adbench, at_most
from benchmarks.planted import NOISES, TRADES, Planted
from rarebird.detectors.auto import AutoDetector

# These sets had no part in choosing the views or the feedback's settings.
HELD_OUT = ("Pima", "WPBC", "annthyroid", "cardio", "http", "mammography", "satellite", "vertebral")
_SEEDS = (101, 102, 103)
_NOISE_SHAPES = [(500, 5), (1_000, 1), (1_000, 2), (2_000, 10), (3_000, 30), (10_000, 5)]


def run(bench: Bench) -> None:
    figures = {data.name: _measure(at_most(data)) for data in adbench(bench.data)}
    held_out = [values for name, values in figures.items() if name in HELD_OUT]
    for case, rows in {"all sets": list(figures.values()), "held-out sets": held_out}.items():
        for measure in rows[0] if rows else ():
            bench.row(measure, case, f"{np.mean([row[measure] for row in rows]):.3f}")
    for n_rows in (1_000, 3_000):
        for name, trade in TRADES.items():
            runs = [_find(trade(np.random.default_rng(seed), n_rows)) for seed in _SEEDS]
            means = ", ".join(f"{value:.2f}" for value in np.mean(runs, axis=0))
            bench.row("in top 20, named, recall, precision", f"{name}, {n_rows:,} rows", means)
    for name in NOISES:
        counts = np.sum([_false_flags(name, shape) for shape in _NOISE_SHAPES], axis=0)
        total = sum(n_rows for n_rows, _ in _NOISE_SHAPES)
        bench.row("flagged: training, fresh", f"{name} noise", f"{counts} of {total:,} each")


def _measure(data: Labelled) -> dict[str, float]:
    _, X, y = data
    detector = AutoDetector(random_state=0).fit(X)
    normal = np.random.default_rng(0).permutation(np.flatnonzero(y == 0))
    train = normal[: len(normal) // 2]
    test = np.setdiff1d(np.arange(len(X)), train)
    clean = AutoDetector(clean=True, random_state=0).fit(X[train]).anomaly_scores(X[test])
    return {
        "contaminated AUROC": roc_auc_score(y, -detector.training_scores_),
        "contaminated average precision": average_precision_score(y, -detector.training_scores_),
        "clean AUROC": roc_auc_score(y[test], clean),
        "clean average precision": average_precision_score(y[test], clean),
        "found in reviews": _review(detector, X, y),
    }


def _review(detector: AutoDetector, X: np.ndarray, y: np.ndarray) -> float:
    """Mark the top ten unmarked rows at a time; return the share found of the most possible."""
    budget, marked = min(100, len(X) // 4), np.zeros(0, dtype=int)
    while len(marked) < budget:
        order = detector.refine(X[marked], y[marked]).training_scores_.argsort()
        marked = np.concatenate([marked, order[~np.isin(order, marked)][:10]])[:budget]
    return y[marked].sum() / min(budget, y.sum())


def _find(planted: Planted) -> tuple[float, ...]:
    detector, rows = AutoDetector(random_state=0).fit(planted.frame), list(planted.truth)
    flagged = detector.training_scores_ < detector.offset_
    lines = detector.explain(planted.frame[rows])
    named = {
        row for row, name in lines["row", "column"].rows() if name in planted.truth[rows[row]][1]
    }
    return (
        np.isin(detector.training_scores_.argsort()[:20], rows).sum(),
        len(named) / len(rows),
        flagged[rows].mean(),
        flagged[rows].sum() / max(flagged.sum(), 1),
    )


def _false_flags(noise: str, shape: tuple[int, int]) -> list[int]:
    tables = NOISES[noise](np.random.default_rng(shape), (2, *shape))
    detector = AutoDetector(random_state=0).fit(tables[0])
    return [int((detector.predict(table) == -1).sum()) for table in tables]
