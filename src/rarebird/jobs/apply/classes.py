"""What `apply` found with a classifier."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from rarebird.core.words import counted, listed
from rarebird.jobs.result import Result, detached, on_demand, with_added_columns
from rarebird.model.base import Model
from rarebird.tables.table import Table
from rarebird.tables.widen import stacked


@dataclass(frozen=True)
class ClassDigest:
    """How many rows were given each class, and the first `kept` rows."""

    counts: Counter[str]
    first_rows: pl.DataFrame
    kept: int

    def __add__(self, other: "ClassDigest") -> "ClassDigest":
        is_full = self.first_rows.height == self.kept
        rows = self.first_rows if is_full else stacked([self.first_rows, other.first_rows])
        return ClassDigest(self.counts + other.counts, rows.head(self.kept), self.kept)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ApplyResult(Result):
    """`rows` is the input plus `predicted` and `probability_<class>`."""

    job = "apply"

    model: Model
    first_rows: pl.DataFrame

    def preview(self) -> pl.DataFrame:
        return self.first_rows


def classify_chunk(
    model: Model, top: int, table: Table, *_place: object
) -> tuple[pl.DataFrame, ClassDigest]:
    """Score one chunk with a classifier, to which its place in the file makes no difference."""
    added = model.score(table)
    counts = Counter(dict(added["predicted"].cast(pl.String).value_counts().iter_rows()))
    first = np.arange(min(top, added.height))
    first_rows = with_added_columns(table.rows[first], added[first], [])
    return added, ClassDigest(counts, detached(first_rows), top)


def class_result(
    source_name: str,
    model: Model,
    digest: ClassDigest,
    notes: list[str],
    rows: pl.DataFrame | Callable[[], pl.DataFrame],
) -> ApplyResult:
    """Sum up a digest."""
    counts = dict(sorted(digest.counts.items(), key=lambda item: (-item[1], item[0])))
    n_rows = sum(counts.values())
    shares = listed([f'{count:,} "{name}"' for name, count in counts.items()])
    return ApplyResult(
        source_name=source_name,
        summary=f"Classified {counted(n_rows, 'row')}{': ' if shares else ''}{shares}.",
        rows=on_demand(rows) if callable(rows) else rows,
        metrics={"method": model.method, "rows": n_rows, "predicted": counts},
        notes=notes,
        model=model,
        first_rows=digest.first_rows,
    )
