"""The finder of `split`s: amounts that bunch under a limit, and payments divided to stay there."""

import math
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.limits import MAX_FINDINGS_OF_A_KIND, MAX_MATCHES
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import listed
from rarebird.findings.chance import binomial_strength
from rarebird.findings.finders import Context
from rarebird.findings.finding import Finding
from rarebird.findings.payments import (
    by_party,
    entity_column,
    money,
    party_text,
    payments_positive,
    select_payments,
)
from rarebird.tables import headings
from rarebird.tables.table import Table

_ROUND = (1, 1.5, 2, 2.5, 3, 4, 5, 7.5)
_LEAST_LIMIT = 50
# The bands on either side of a limit that are compared, as shares of it.
_WIDTHS = (0.02, 0.05, 0.1)
# Some hundred limits and bands are tried, so a cliff needs more evidence than a given limit does.
_EVIDENCE_TO_FIND, _EVIDENCE = 4.0, 2.0
_LINKED_DAYS, _LONGEST_DAYS = 3, 7
_SAMPLE_ROWS = 200_000


def select(table: Table, context: Context) -> pl.DataFrame | None:
    structure = context.schema.structure
    if context.limit and structure.amount is None:
        raise InputError(
            f"{option('limit')} needs a column of money, and {table.name} has no evident one. "
            f"Name it with {option('amount')}."
        )
    if structure.amount is None or context.n_rows < 2:
        return None
    return pl.DataFrame(select_payments(table, structure))


def find(rows: pl.LazyFrame, context: Context) -> Iterator[Finding]:
    paid = payments_positive(rows).filter(pl.col("amount") > 0)
    drawn = paid.filter(pl.col("row").hash() / 2.0**64 <= _SAMPLE_ROWS / context.n_rows)
    # A party's standing price counts once, however often it is paid.
    amounts = np.sort(
        drawn.select("party", "amount").unique().collect(engine="streaming")["amount"]
    )
    limits = [context.limit] if context.limit else _limits(amounts)
    for limit in limits:
        strength, width = _cliff(amounts, limit)
        if strength >= _EVIDENCE:
            yield _bunching(paid, limit, width, strength, context)
    is_traceable = paid.drop_nulls(["party", "day"]).head(1).collect().height > 0
    if context.limit and not is_traceable:
        text = (
            "Split payments were not looked for, as that needs to know whose each row is, and its "
            f"day. Name the columns with {option('entity')} and {option('time')}."
        )
        context.notes.append(Note("splits-unchecked", text, "warning"))
    if is_traceable:
        groups = [each for limit in limits for each in _groups(paid, limit, context)]
        yield from sorted(groups, key=lambda each: (-(each.amount or 0), each.rows[0]))


def _limits(amounts: Floats) -> list[float]:
    """Find the round numbers at which the amounts' distribution has a cliff."""
    # Among amounts that are much alike, such as one product's prices, any edge looks like one.
    if len(amounts) < 50 or np.quantile(amounts, 0.95) < 4 * np.quantile(amounts, 0.05):
        return []
    powers = range(1, min(math.ceil(math.log10(amounts[-1] * 1.2)), 15) + 1)
    candidates = [each * 10**power for power in powers for each in _ROUND]
    return [
        limit
        for limit in candidates
        if limit >= _LEAST_LIMIT and _cliff(amounts, limit)[0] >= _EVIDENCE_TO_FIND
    ]


def _cliff(amounts: Floats, limit: float) -> tuple[float, float]:
    """Return the evidence that amounts bunch just under `limit`, and the band that shows it best.

    The band must hold far more than the one over the limit, and more than the trend of the bands
    below it: a mere maximum, or a falling density, has only the first.
    """
    best = (0.0, _WIDTHS[0])
    around = amounts[slice(*np.searchsorted(amounts, [limit / 2, limit * 1.1]))]
    distinct, counts = np.unique(around, return_counts=True)
    # Many parties' 499.99 is a price, not an effort to stay under 500.
    weights = np.minimum(counts, 4 * np.median(counts)) if len(counts) else counts
    for width in _WIDTHS:
        edges = limit * (1 + width * np.array([-5, -3, -1, 0, 1]))
        # Round amounts are common for their own sake, so the limit itself is in no band.
        far, near, under, over = (
            int(weights[(distinct > low) & (distinct < high)].sum())
            for low, high in pairwise(edges)
        )
        trend = min(max(((near + 1) / (far + 1)) ** 0.75, 0.5), 2.0) / 2
        if under >= 2 * over and under >= 1.5 * near * trend:
            strength = min(
                binomial_strength(under, under + over, 0.5),
                binomial_strength(under, under + near, trend / (1 + trend)),
            )
            best = max(best, (strength, width))
    return best


def _bunching(
    paid: pl.LazyFrame, limit: float, width: float, strength: float, context: Context
) -> Finding:
    name, low, high = context.schema.structure.amount, limit * (1 - width), limit * (1 + width)
    under = paid.filter(pl.col("amount").is_between(low, limit, "none"))
    over = paid.filter(pl.col("amount").is_between(limit, high, "none")).select(pl.len())
    n_under, total = under.select(pl.len(), pl.col("amount").sum()).collect().row(0)
    rows = under.sort("amount", "row", descending=[True, False]).head(MAX_MATCHES).select("row")
    return Finding(
        kind="split",
        columns=(str(name),),
        rows=rows.collect(engine="streaming")["row"].to_list(),
        summary=f"{name} bunches just under {money(limit)}: {n_under:,} rows are within "
        f"{money(limit - low)} below it, and {over.collect().item():,} as near above",
        strength=strength,
        amount=total,
    )


def _groups(paid: pl.LazyFrame, limit: float, context: Context) -> Iterator[Finding]:
    """Look among the rows that share all their entities, and then among each entity's own."""
    structure = context.schema.structure
    under = paid.filter(pl.col("amount") <= limit).drop_nulls("day")
    views = [("party", party_text(structure), False)]
    if len(structure.entities) > 1:
        views += [
            (
                entity_column(at),
                pl.lit(f"{name} ") + pl.col(entity_column(at)),
                not headings.mentions(name, headings.SPENDERS),
            )
            for at, name in enumerate(structure.entities)
        ]
    told: set[int] = set()
    for party, who, is_loose in views:
        # A shop's sales to different cards are a split only if each is close to the limit.
        own = under.filter(pl.col("amount") >= 0.8 * limit) if is_loose else under
        own = own.drop_nulls(party).select("row", "amount", "day", party=party, who=who)
        found = [_sessions(each, limit) for each in by_party(own, context)]
        if not found:
            continue
        sessions = pl.concat(found).sort("total", pl.col("row").list.first(), descending=True)
        if is_loose or not context.limit:
            sessions = sessions.filter(pl.col("n_large") >= 2)
        for session in sessions.head(MAX_FINDINGS_OF_A_KIND).iter_rows(named=True):
            if told.isdisjoint(session["row"]):
                told.update(session["row"])
                first, last = (
                    date(1970, 1, 1) + timedelta(session[end]) for end in ("first", "last")
                )
                when = f"on {first}" if first == last else f"from {first} to {last}"
                amounts = listed(list(map(money, session["amount"])), 4)
                yield Finding(
                    kind="split",
                    columns=(str(structure.amount), *structure.entities),
                    rows=session["row"],
                    summary=f"{session['who']} has {amounts} {when}: each within {money(limit)}, "
                    f"but {money(session['total'])} together",
                    strength=2.0 + 2 * session["n_large"],
                    amount=session["total"],
                )


def _sessions(payments: pl.DataFrame, limit: float) -> pl.DataFrame:
    """Return each party's runs of payments that together pass the limit, unless that is routine.

    A run is one day, or up to a week of days that each have a payment of half the limit.
    """
    payments = payments.with_columns(pl.col("day").floor())
    is_large = pl.col("amount") >= limit / 2
    large_days = payments.filter(is_large).select("party", "day").unique().sort("party", "day")
    is_start = (pl.col("party") != pl.col("party").shift()) | (pl.col("day").diff() > _LINKED_DAYS)
    runs = large_days.with_columns(run=is_start.fill_null(True).cum_sum())
    runs = runs.with_columns(start=pl.col("day").min().over("run"))
    runs = runs.filter(pl.col("day").max().over("run") - pl.col("start") < _LONGEST_DAYS)
    started = payments.join(runs, ["party", "day"], "left", maintain_order="left")
    started = started.with_columns(pl.col("start").fill_null(pl.col("day")))
    totals = started.group_by("party", "start").agg(total=pl.col("amount").sum().round(6))
    passes = pl.col("total") > limit
    # A party that passes the limit on most of its many days is just a busy one.
    is_routine = ((passes.mean() > 0.5) & (passes.sum() >= 10)).over("party")
    chosen = started.join(
        totals.filter(passes & ~is_routine), ["party", "start"], maintain_order="left"
    )
    return chosen.group_by("party", "start", maintain_order=True).agg(
        "row",
        pl.col("amount").sort(descending=True),
        pl.col("who", "total").first(),
        first=pl.col("day").min(),
        last=pl.col("day").max(),
        n_large=is_large.sum(),
    )
