"""Finding slips planted in real tables: the whole job, beside nearest neighbours and isotree."""

from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
from sklearn.metrics import average_precision_score, f1_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

import rarebird as rb
from benchmarks.harness import Bench
from benchmarks.planted import Planted
from benchmarks.slips import slipped_tables
from rarebird.tables.read import load_table

_TOP = 50
_SEEDS = (0, 1)
_NEIGHBOURS = (1, 5, 20)


def run(bench: Bench) -> None:
    for held_out in (True, False) if bench.data else ():
        figures = defaultdict(list)
        for seed in _SEEDS:
            for name, planted in slipped_tables(bench.data / "real", held_out=held_out, seed=seed):
                planted.frame.write_csv(path := bench.scratch / f"{name}.csv")
                for measure, value in (*measures(planted, path), *_peers(planted, path)):
                    figures[measure].append(value)
        half = "held-out" if held_out else "tuning"
        for measure, values in sorted(figures.items()):
            bench.row(measure, f"real tables, {half} half", f"{np.mean(values):.3f}")


def measures(planted: Planted, path) -> Iterator[tuple[str, float]]:
    """A slip is found if its row is in the top 50, and then its reasons are judged."""
    found = rb.detect(path, top=_TOP)
    truth, scores = _truth(planted), found.rows["anomaly_score"].to_numpy()
    yield "average precision, auto", average_precision_score(truth, scores)
    yield "F1 of the flags", f1_score(truth, found.rows["anomaly_flag"])
    top = np.argsort(-scores, kind="stable")[:_TOP]
    lines = found.model.explain(found.scored.features[top])
    for row, (kind, columns) in planted.truth.items():
        yield f"in the top {_TOP}: {kind}", row in top
        if row in top:
            blamed = set(lines.filter(row=top.tolist().index(row))["column"])
            yield "blames the wrong cell and no other", blamed <= set(columns)


def _peers(planted: Planted, path) -> Iterator[tuple[str, float]]:
    """Neighbours get standardised columns, with a column per category and medians for blanks."""
    frame, truth = load_table(path).features().drop(cs.temporal()), _truth(planted)
    numbers = frame.to_dummies(~cs.numeric()).cast(pl.Float64)
    X = scale(numbers.select(pl.all().fill_null(pl.all().median())).fill_null(0).to_numpy())
    distances = NearestNeighbors(n_neighbors=max(_NEIGHBOURS)).fit(X).kneighbors()[0]
    for k in _NEIGHBOURS:
        yield (
            f"average precision, neighbour {k}",
            average_precision_score(truth, distances[:, k - 1]),
        )
    if find_spec("isotree"):
        from isotree import IsolationForest

        # It takes categories as they are.
        cells = pd.DataFrame(
            frame.with_columns(cs.numeric().cast(pl.Float64)).to_dict(as_series=False)
        )
        cells = cells.astype(dict.fromkeys(frame.drop(cs.numeric()).columns, "category"))
        # Its defaults grow trees on all rows. Trees of 256 rows seldom see a slip, and find few.
        scores = IsolationForest(nthreads=1).fit(cells).predict(cells)
        yield "average precision, isotree", average_precision_score(truth, scores)


def _truth(planted: Planted) -> np.ndarray:
    return np.isin(np.arange(planted.frame.height), list(planted.truth))
