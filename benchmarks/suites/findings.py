"""What the findings of rows together add to `detect`, at a million rows."""

from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl

import rarebird as rb
from benchmarks.harness import Bench, best_time, one_time, seconds
from benchmarks.shapes import numbers
from rarebird.findings.finders import FINDERS, Context
from rarebird.jobs.findings import find_in_table
from rarebird.tables.read import load_table

_ROWS = 1_000_000


def run(bench: Bench) -> None:
    for case, frame in shapes(_ROWS):
        rb.detect(frame.head(5_000))
        # The finders run beside the fit, so what they add is less than they take alone.
        whole = min(one_time(partial(rb.detect, frame)) for _ in range(3))
        with patch("rarebird.jobs.detect.in_memory.find_in_table", return_value=[]):
            rest = min(one_time(partial(rb.detect, frame)) for _ in range(3))
        without, added = f"without findings: {seconds(rest)}", f"adds {whole / rest - 1:.0%}"
        bench.row("detect", case, seconds(whole), without, added)
    quarter, whole = (_finding_time(ledger(n_rows, 0.9)) for n_rows in (_ROWS // 4, _ROWS))
    case, peer = "one vendor has 90%: four times the rows", f"a quarter: {seconds(quarter)}"
    bench.row("findings", case, seconds(whole), peer, f"{whole / quarter:.1f}x its time")


def shapes(n_rows: int) -> Iterator[tuple[str, pl.DataFrame]]:
    yield f"numbers, {n_rows:,} x 11", numbers(n_rows, 10)
    yield f"ledger, {n_rows:,} x 6", ledger(n_rows, 0)
    yield "the same, and one vendor has 90%", ledger(n_rows, 0.9)


def ledger(n_rows: int, top_share: float) -> pl.DataFrame:
    """Payments to 5,000 vendors over two years, of which one in a thousand is entered twice."""
    rng = np.random.default_rng(0)
    vendors = np.where(rng.random(n_rows) < top_share, 0, rng.integers(5_000, size=n_rows))
    frame = pl.DataFrame(
        {
            "vendor": "V" + pl.Series(vendors).cast(pl.String),
            "date": np.datetime64("2025-01-01") + rng.integers(730, size=n_rows),
            "invoice": "INV-" + pl.Series(rng.integers(10**9, size=n_rows)).cast(pl.String),
            "department": rng.choice(["Roads", "Parks", "Water", "Schools"], n_rows),
            "amount": rng.lognormal(5, 1.2, n_rows).round(2),
        }
    )
    rows = np.arange(n_rows)
    rows[1::1_000] -= 1
    return frame[rows].with_columns(id="P" + pl.int_range(n_rows).cast(pl.String))


def _finding_time(frame: pl.DataFrame) -> float:
    table = load_table(frame)
    context = Context(finders=FINDERS, schema=table.schema, n_rows=frame.height)
    return best_time(lambda: find_in_table(table, context), budget=0)
