"""New rows that were loaded more than once, which is told as `drift` of the whole table."""

import math
from collections import Counter
from collections.abc import Iterator

import polars as pl

from rarebird.findings.drift import FEWEST_ROWS, MANY_NEW, share_text
from rarebird.findings.finders import Context
from rarebird.findings.finding import Finding
from rarebird.findings.repeats import repeats_in_parts
from rarebird.tables.baseline import Baseline, row_hashes
from rarebird.tables.table import Table


def select(table: Table, context: Context) -> pl.DataFrame | None:
    if context.model.baseline is None or context.n_rows < FEWEST_ROWS:
        return None
    return row_hashes(table.values[list(context.model.baseline.columns)]).to_frame("hash")


def find(rows: pl.LazyFrame, context: Context) -> Iterator[Finding]:
    """Report rows that were loaded more than once, unless this table's rows repeat anyway."""
    baseline: Baseline = context.model.baseline
    n_rows = context.n_rows
    n_distinct = Counter[int]()
    for repeated in repeats_in_parts(rows, pl.col("hash"), n_rows):
        n_distinct.update(dict(repeated["len"].value_counts().iter_rows()))
    if n_single := n_rows - sum(times * count for times, count in n_distinct.items()):
        n_distinct[1] = n_single
    distinct, always = sum(n_distinct.values()), math.gcd(*n_distinct)
    share = 1 - distinct / n_rows
    # Chance repeats grow with the number of rows.
    expected = baseline.copied * max(n_rows / baseline.n_rows, 1)
    if always > 1 and distinct >= FEWEST_ROWS and baseline.copied < 0.99:
        often = "twice" if always == 2 else f"{always:,} times"
        text = f"Every row is there {often}: was the data loaded {often}?"
    elif share >= 3 * expected + MANY_NEW and n_rows - distinct >= FEWEST_ROWS:
        text = (
            f"{share_text(share).capitalize()} repeat an earlier row, against "
            f"{share_text(baseline.copied)} in training: was some of the data loaded twice?"
        )
    else:
        return
    strength = (n_rows - distinct) * math.log10(2)
    yield Finding(kind="drift", columns=(), rows=(), summary=text, strength=strength)
