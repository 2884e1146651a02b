"""Rows that are the same apart from their key, where chance would not make them so.

Chance is judged for each row from its cells' frequencies, corrected for how far the columns go
together, and from its near misses: a fee paid on many days may well be paid twice on one.
"""

from itertools import permutations

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.limits import MAX_MATCHES
from rarebird.core.notes import Note
from rarebird.findings.chance import strengths_of_matches
from rarebird.findings.finders import Context
from rarebird.findings.repeats import repeats_in_parts
from rarebird.tables.baseline import row_hashes
from rarebird.tables.table import Table

# A wider table's columns are dealt into this many parts, each of which is hashed as one.
_MOST_PARTS = 8
_SAMPLE_ROWS = 10_000
# Where repeats are the rule, the few that look unlikely are more often a flaw in that judgement.
_AMONG_COINCIDENCES = 0.02
_PARTS = pl.selectors.starts_with("part_")


def compared_columns(context: Context) -> list[str]:
    left_out = (context.schema.structure.key, context.label)
    return sorted(
        c.name for c in context.schema.columns if not c.ignored and c.name not in left_out
    )


def select_content(table: Table, context: Context) -> dict[str, pl.Series]:
    """Return the hash of each row's `content`, and short hashes of its parts, the time first."""
    names = compared_columns(context)
    time = [name for name in context.schema.structure.time if name in names]
    rest = [name for name in names if name not in time]
    n_dealt = _MOST_PARTS - bool(time)
    parts = filter(None, [time, *(rest[at::n_dealt] for at in range(n_dealt))])
    hashes = pl.DataFrame({f"part_{at}": row_hashes(table.values[p]) for at, p in enumerate(parts)})
    short = hashes.cast(pl.UInt64).select(pl.all().cast(pl.UInt32, wrap_numerical=True))
    return {"content": hashes.hash_rows(), **short.to_dict()}


def find_copies(rows: pl.LazyFrame, context: Context, *, trusts_key: bool) -> pl.DataFrame:
    """Return the rows that have copies, each with its `strength`, which is 0 for a coincidence."""
    repeated = repeated_values(rows, "content", context)
    copies = rows_with(rows, repeated)
    if copies.is_empty():
        return copies.with_columns(strength=0.0)
    groups = copies.group_by("content", maintain_order=True).agg(_PARTS.first())
    share = min(_SAMPLE_ROWS / context.n_rows, 1)
    drawn = rows.filter(pl.col("row").hash() / 2.0**64 <= share).select("content", _PARTS)
    sample = drawn.collect(engine="streaming")
    rates = _chance_rates(rows, pl.concat([groups[sample.columns], sample]), sample, context.n_rows)
    strengths = strengths_of_matches(rates[: groups.height], rates[groups.height :], 1 / share)
    if np.count_nonzero(strengths) < _AMONG_COINCIDENCES * groups.height:
        strengths[:] = 0
    copies = copies.join(
        groups.select("content", strength=strengths), "content", maintain_order="left"
    )
    if not trusts_key:
        return copies
    # Two rows with one key say nothing of the others that happen to be like them.
    same_key = pl.col("key").is_not_null() & (pl.len().over("content", "key") > 1)
    return copies.with_columns(strength=pl.when(same_key).then(np.inf).otherwise("strength"))


def repeated_values(rows: pl.LazyFrame, name: str, context: Context) -> pl.DataFrame:
    """Return the values of a column that occur more than once, up to a limit of rows."""
    filled, hashed = rows.select(name).drop_nulls(), pl.col(name).hash()
    found = [filled.clear().group_by(name).len().collect()]
    for repeated in repeats_in_parts(filled, hashed, context.n_rows):
        if repeated.height:
            own = filled.filter(hashed.is_in(repeated["hash"].implode()))
            counts = own.group_by(name).len().filter(pl.col("len") > 1)
            # The rarest first: a value with thousands of rows is a default, not a double entry.
            found.append(counts.sort("len", name).head(MAX_MATCHES).collect(engine="streaming"))
    counts_of_all = pl.concat(found).sort("len", name)
    kept = counts_of_all.filter(pl.col("len").cum_sum() <= MAX_MATCHES)
    if kept.height < counts_of_all.height:
        text = f"Very many rows repeat others, so only {MAX_MATCHES:,} of them were examined."
        context.notes.append(Note("findings-bounded", text))
    return kept.select(name)


def rows_with(rows: pl.LazyFrame, values: pl.DataFrame) -> pl.DataFrame:
    """Collect the rows that have one of the `values` in the column of that name."""
    wanted = rows.join(values.lazy(), values.columns, "semi") if values.height else rows.clear()
    return wanted.collect(engine="streaming").sort("row")


def _chance_rates(
    rows: pl.LazyFrame, judged: pl.DataFrame, sample: pl.DataFrame, n_rows: int
) -> Floats:
    """Return how many of the table's rows would equal each of the `judged` by chance."""
    names = _informative(sample.select(_PARTS))
    shares, nearby = [], np.zeros(judged.height)
    copies = _counts(sample.lazy(), judged, ["content"])
    for name in names:
        others = _counts(sample.lazy(), judged, [name]) - copies
        shares.append((others + 0.5) / (sample.height - copies + 1))
    independent = np.prod(shares, axis=0)
    if len(names) > 1:
        exact = _counts(rows, judged, names)
        for name, share in zip(names, shares, strict=True):
            misses = _counts(rows, judged, [other for other in names if other != name]) - exact
            nearby = np.maximum(nearby, misses * share / (1 - share))
    # Columns that go together give more near misses than independent ones, and as many more copies.
    own = slice(judged.height - sample.height, None)
    dependence = max(nearby[own].sum() / (n_rows * independent[own].sum()), 1)
    return np.asarray(np.maximum(nearby, n_rows * independent * dependence))


def _counts(rows: pl.LazyFrame, judged: pl.DataFrame, names: list[str]) -> Floats:
    """Count the rows that agree with each of the `judged` in the columns `names`."""
    joint = pl.struct(names).hash().alias("joint")
    wanted = judged.lazy().select(joint)
    counts = rows.select(joint).join(wanted, "joint", "semi").group_by("joint").len()
    found = wanted.join(counts, "joint", "left", maintain_order="left").collect(engine="streaming")
    return found["len"].fill_null(0).to_numpy().astype(np.float64)


def _informative(parts: pl.DataFrame) -> list[str]:
    """Leave out each part that another settles, as a code does its description."""
    distinct = parts.unique()
    n_values = {name: distinct[name].n_unique() for name in distinct.columns}
    kept = set(distinct.columns)
    for name, other in permutations(distinct.columns, 2):
        repeats = distinct.height - n_values[other]
        may_settle = {name, other} <= kept and n_values[name] <= n_values[other] <= repeats
        if may_settle and distinct.n_unique([name, other]) - n_values[other] <= repeats / 100:
            kept.remove(name)
    return sorted(kept)
