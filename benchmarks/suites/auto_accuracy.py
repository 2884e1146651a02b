"""The default detector's accuracy: on labelled sets, with feedback, on planted tables and noise."""

import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl
import polars.selectors as cs
from sklearn.covariance import MinCovDet
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from benchmarks.harness import Bench
from benchmarks.inputs import Labelled, adbench, at_most
from benchmarks.planted import NOISES, TRADES, Planted
from benchmarks.rare_classes import Task, rare_classes
from rarebird.detectors.auto import AutoDetector

_SEEDS = (101, 102, 103)
_NOISE_SHAPES = [(500, 5), (1_000, 1), (1_000, 2), (2_000, 10), (3_000, 30), (10_000, 5)]


def run(bench: Bench) -> None:
    for seed in range(3):
        rows = [_measure(at_most(data), seed) for data in adbench(bench.data)]
        for measure in rows[0] if rows else ():
            values = [row[measure] for row in rows]
            means = (f"{np.mean(part):.3f}" for part in (values, values[1::2], values[::2]))
            bench.row(measure, f"ADBench, seed {seed}: all, held out, tuning", ", ".join(means))
    _compare_on_rare_classes(bench)
    for n_rows in (1_000, 3_000):
        for name, trade in TRADES.items():
            runs = [_find(trade(np.random.default_rng(seed), n_rows)) for seed in _SEEDS]
            means = ", ".join(f"{value:.2f}" for value in np.mean(runs, axis=0))
            bench.row("in top 20, named, recall, precision", f"{name}, {n_rows:,} rows", means)
    for name in NOISES:
        counts = np.sum([_false_flags(name, shape) for shape in _NOISE_SHAPES], axis=0)
        total = sum(n_rows for n_rows, _ in _NOISE_SHAPES)
        bench.row("flagged: training, fresh", f"{name} noise", f"{counts} of {total:,} each")


def _compare_on_rare_classes(bench: Bench) -> None:
    """Average over seeds, then over a table's tasks, so that each table counts once."""
    lines = [
        (
            method,
            task.source,
            roc_auc_score(task.y, scores),
            average_precision_score(task.y, scores),
        )
        for task in rare_classes(bench.data)
        for method, scores in _rival_scores(task)
    ]
    frame = pl.DataFrame(lines, ["method", "source", "auroc", "precision"], orient="row")
    tables = frame.group_by("method", "source", maintain_order=True).mean().drop("source")
    for method, auroc, precision in tables.group_by("method", maintain_order=True).mean().rows():
        bench.row(
            "AUROC, average precision", f"rare classes, {method}", f"{auroc:.3f}, {precision:.3f}"
        )


def _rival_scores(task: Task) -> Iterator[tuple[str, np.ndarray]]:
    """The peers get standardised columns, with a column per category and medians for blanks."""
    numbers = task.frame.to_dummies(~cs.numeric()).cast(pl.Float64)
    X = scale(numbers.select(pl.all().fill_null(pl.all().median())).fill_null(0).to_numpy())
    for seed in range(3):
        yield "auto", -AutoDetector(random_state=seed).fit(task.frame).training_scores_
        yield "forest", -IsolationForest(random_state=seed).fit(X).score_samples(X)
    yield "5th neighbour", NearestNeighbors().fit(X).kneighbors()[0][:, -1]
    # Columns that repeat each other make the covariance singular, and its search very slow.
    X = PCA(0.999).fit_transform(X)
    with warnings.catch_warnings(action="ignore"):
        robust = MinCovDet(random_state=0).fit(X[:: len(X) // 500 + 1])
    yield "robust covariance", robust.mahalanobis(X)


def _measure(data: Labelled, seed: int) -> dict[str, float]:
    _, X, y = data
    detector = AutoDetector(random_state=seed).fit(X)
    normal = np.random.default_rng(0).permutation(np.flatnonzero(y == 0))
    train = normal[: len(normal) // 2]
    test = np.setdiff1d(np.arange(len(X)), train)
    clean = AutoDetector(clean=True, random_state=seed).fit(X[train]).anomaly_scores(X[test])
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
    return float(y[marked].sum() / min(budget, y.sum()))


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
