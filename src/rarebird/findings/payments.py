"""A ledger's rows as payments: whose each is, when, and how much."""

from collections.abc import Iterator

import polars as pl

from rarebird.core.limits import COMPARED_ROWS
from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.findings.finders import Context
from rarebird.tables.schema import Structure
from rarebird.tables.table import Table
from rarebird.tables.text import as_text
from rarebird.tables.times import row_times

_DAY_MICROSECONDS = 86_400e6


def select_payments(table: Table, structure: Structure) -> dict[str, pl.Series]:
    """Return `amount`, `day` since 1970, each entity's name, and `party`, the hash of those names.

    What the table lacks is null.
    """
    values = table.values
    blank = pl.repeat(None, values.height, dtype=pl.Float64, eager=True)
    amount, day, times = blank, blank, row_times(values, structure)
    if structure.amount is not None:
        amount = values.get_column(structure.amount).alias("").cast(pl.Float64, strict=False)
    if times is not None and times.dtype in (pl.Date, pl.Datetime) and len(structure.time) != 2:
        day = (
            times.cast(pl.Datetime("us")).dt.replace_time_zone(None).dt.epoch("us")
            / _DAY_MICROSECONDS
        )
    names = {
        entity_column(at): as_text(values.get_column(name))
        for at, name in enumerate(structure.entities)
    }
    party = blank.cast(pl.UInt64)
    if names:
        party = pl.DataFrame(names).hash_rows().set(names[entity_column(0)].is_null(), None)
    amount = amount.set(~amount.is_finite().fill_null(True), None)
    return {"amount": amount, "day": day, "party": party, **names}


def payments_positive(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Turn the signs over where most amounts are negative, as a bank statement's payments are."""
    balance = rows.select(pl.col("amount").sign().sum()).collect(engine="streaming").item()
    return rows.with_columns(-pl.col("amount")) if balance < 0 else rows


def entity_column(position: int) -> str:
    return f"entity_{position}"


def party_text(structure: Structure) -> pl.Expr:
    """Name a row's entities, as in "vendor 17 and card 4021"."""
    names = [
        pl.lit(f"{name} ") + pl.col(entity_column(at)) for at, name in enumerate(structure.entities)
    ]
    return pl.concat_str(names, separator=" and ", ignore_nulls=True) if names else pl.lit("")


def by_party(rows: pl.LazyFrame, context: Context, party: str = "party") -> Iterator[pl.DataFrame]:
    """Yield all of some parties' rows at a time, to bound memory."""
    n_parts = -(-2 * context.n_rows // COMPARED_ROWS)
    for part in range(n_parts):
        own = rows.filter(pl.col(party).hash() % n_parts == part) if n_parts > 1 else rows
        frame = own.head(COMPARED_ROWS + 1).collect(engine="streaming")
        if frame.height > COMPARED_ROWS:
            text = (
                f"Too many rows have the same {listed(context.schema.structure.entities)}: near "
                f"repeats and splits were looked for in the first {COMPARED_ROWS:,} of them."
            )
            context.notes.append(Note("findings-bounded", text, "warning"))
        if frame.height:
            yield frame


def money(amount: float) -> str:
    return f"{amount:,.2f}".removesuffix(".00") if abs(amount) < 1e15 else f"{amount:.4g}"


def days_apart(days: float) -> str:
    whole = round(days)
    return "on the same day" if not whole else f"{whole:,} day{'s' * (whole > 1)} apart"
