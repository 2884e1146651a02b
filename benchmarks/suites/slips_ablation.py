"""What each part of `auto` is worth: the held-out real tables and the planted ones, without it."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.harness import Bench
from benchmarks.planted import TRADES
from benchmarks.slips import slipped_tables
from rarebird.detectors.auto import AutoDetector
from rarebird.tables.read import load_table

# What to replace, below `rarebird.detectors`, and what it then returns.
_PARTS = {
    "nothing": None,
    "checks of text and dates": ("auto.slips.SlipScorer.checked", lambda *_: None),
    "cell model": ("cells.model.likelihood_ratios", lambda judge, *_: judge.blank * 0.0),
    "trees": ("cells.boosting._grow", lambda *_: (np.zeros(1), None)),
    "formulas": ("cells.formulas.FormulaSearch.formulas", lambda *_: []),
    "lookups": ("cells.lookups.LookupSearch.lookups", lambda *_: ()),
    "the rows above and below": ("cells.column.seems_ordered", lambda *_: False),
    "unique keys": ("cells.repeats._unique_keys", lambda *_: ()),
    "entities' histories": ("cells.model._entity_columns", lambda *_: []),
    "relation rules": ("expectations.search.RelationSearch.relations", lambda *_: []),
    "pair rules": ("expectations.model.find_pairings", lambda *_: []),
}


def run(bench: Bench) -> None:
    tables = []
    for name, planted in slipped_tables(bench.data / "real", held_out=True) if bench.data else ():
        planted.frame.write_csv(path := bench.scratch / f"{name}.csv")
        truth = np.isin(np.arange(planted.frame.height), list(planted.truth))
        tables.append((load_table(path), truth))
    trades = [trade(np.random.default_rng(101), 2_000) for trade in TRADES.values()]
    for part, change in _PARTS.items() if tables else ():
        with patch(f"rarebird.detectors.{change[0]}", change[1]) if change else nullcontext():
            fits = [
                (AutoDetector(random_state=0).fit_table(t.values, t.schema), y) for t, y in tables
            ]
            precision = np.mean([average_precision_score(y, -d.training_scores_) for d, y in fits])
            tops = [
                AutoDetector(random_state=0).fit(t.frame).training_scores_.argsort()[:20]
                for t in trades
            ]
        found = np.mean(
            [np.isin(top, list(t.truth)).sum() for top, t in zip(tops, trades, strict=True)]
        )
        bench.row(
            "average precision; planted in top 20",
            f"without {part}",
            f"{precision:.3f}; {found:.1f}",
        )
