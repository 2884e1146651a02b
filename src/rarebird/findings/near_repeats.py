"""The same amount paid to the same party again: under the same invoice, or within a few days."""

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.findings.chance import strengths_of_matches
from rarebird.findings.repeats import is_repeated

NEAR_DAYS = 7
# An amount that recurs more often under one document is a standing order.
_MOST_OF_A_DOCUMENT = 3
_RARELY, _SAMPLE_ROWS = 0.01, 100_000
_SAME = ["party", "amount"]


def same_invoice(payments: pl.DataFrame) -> pl.DataFrame:
    """Return rows that share a document, spelt in another way or dated otherwise, as `group`s."""
    bare = pl.col("document").str.to_uppercase().str.replace_all(r"^[\W_0]+|[\W_]", "")
    repeated = payments.filter(is_repeated(payments[_SAME].hash_rows()))
    # A long number is the same one without its prefix, or with a letter added to get it accepted.
    parts = bare.str.extract_groups(
        r"^(?<prefix>[A-Z]+)?0*(?<number>[1-9]\d{4,})(?<suffix>[A-Z])?$"
    )
    repeated = repeated.with_columns(bare=bare, parts=parts).unnest("parts")
    repeated = repeated.with_columns(bare=pl.coalesce("number", "bare"))
    group = pl.struct(*_SAME, "bare").hash()
    matched = repeated.filter(is_repeated(repeated.select(group).to_series()))
    matched = matched.filter(pl.col("bare").str.contains(r"\d"))
    matched = matched.with_columns(group=group, uses=pl.len().over("party", "bare"))
    is_respelt = pl.col("document").n_unique() > 1
    # An account's number serves for every month's bill, whatever its amount.
    is_redated = (pl.col("day").floor().n_unique() == 2) & (pl.col("uses").first() == pl.len())
    # Where an invoice has several lines, two may well have the same amount.
    is_entered_again = (pl.col("uses").first() == pl.len()) & _has_one_line_each(payments)
    is_few = pl.col("content").n_unique() <= _MOST_OF_A_DOCUMENT
    is_one = pl.all_horizontal(pl.col("prefix", "suffix").drop_nulls().n_unique() <= 1)
    # Bills that come together are lettered to tell them apart.
    is_one &= (pl.col("suffix").n_unique() == 1) | (pl.col("day").floor().n_unique() > 1)
    verdicts = matched.group_by("group").agg(
        respelt=is_respelt, keep=is_few & is_one & (is_respelt | is_redated | is_entered_again)
    )
    kept = verdicts.filter("keep").select("group", strength=4.0 + 4 * pl.col("respelt"))
    return matched.join(kept, "group", maintain_order="left").select(
        *payments.columns, "group", "strength"
    )


def _has_one_line_each(payments: pl.DataFrame) -> bool:
    some = payments.head(_SAMPLE_ROWS).select("party", "document").drop_nulls()
    n_distinct = some.hash_rows().n_unique()
    return some.height - n_distinct <= max(_RARELY * n_distinct, _MOST_OF_A_DOCUMENT - 1)


def close_in_time(payments: pl.DataFrame) -> pl.DataFrame:
    """Return rows of one party and amount within `NEAR_DAYS`, where that is rare, as `group`s."""
    dated = payments.drop_nulls("day")
    if dated.is_empty():
        return dated.with_columns(group=pl.lit(0, pl.UInt64), strength=0.0)
    ordered = dated.select(*_SAME, "day").with_row_index("at").sort(*_SAME, "day")
    party, amount, day = (ordered[name].to_numpy() for name in (*_SAME, "day"))
    new_party = np.append(True, party[1:] != party[:-1])
    new_amount = new_party | np.append(True, amount[1:] != amount[:-1])
    follows = ~new_amount & np.append(False, np.diff(day) <= NEAR_DAYS)
    starts = np.flatnonzero(~follows & np.append(follows[1:], False))
    rates = np.zeros(0)
    if len(starts):
        rates = _chance_rates(new_party, new_amount, amount, day)
    run = np.cumsum(~follows) - 1
    strengths = np.zeros(run[-1] + 1)
    strengths[run[starts]] = strengths_of_matches(rates[starts], rates)
    kept = np.flatnonzero(strengths[run])
    found = dated[ordered["at"].gather(kept)]
    found = found.with_columns(group=pl.Series(run[kept]), strength=strengths[run[kept]])
    return found.with_columns(group=pl.struct("party", "group").hash()).sort("row")


def _chance_rates(
    new_party: np.ndarray, new_amount: np.ndarray, amount: Floats, day: Floats
) -> Floats:
    """Return how many of its party's rows nearby in time would have each row's amount by chance."""
    party, price = np.cumsum(new_party) - 1, np.cumsum(new_amount) - 1
    firsts = np.flatnonzero(new_party)
    n_own, n_same = np.bincount(party), np.bincount(price)
    prices, owner = amount[new_amount], party[new_amount]
    span = np.maximum.reduceat(day, firsts) - np.minimum.reduceat(day, firsts)
    # A party with few rows says little about how long it was active.
    span = np.maximum(span, np.ptp(day) / n_own * 2)
    neighbours = (n_own - 1) * np.minimum((2 * NEAR_DAYS + 1) / (span + 1), 1)

    # A pair itself is no evidence that its amount is usual, so two rows are left out of each share.
    others, pairs = np.maximum(n_own[owner] - 2, 1), n_same * (n_same - 1.0)
    of_amount = np.maximum(n_same - 2, 0) / others
    # A party with a price list repeats its other amounts too.
    of_party = (np.bincount(owner, pairs)[owner] - pairs) / others**2
    distinct, where, counts = np.unique(prices, return_inverse=True, return_counts=True)
    n_with = np.bincount(where, n_same)[where]
    of_table = (n_with - n_same) / len(amount)
    nearby = (
        _density(distinct, np.zeros(len(distinct), np.int64))[where] * counts.mean() / len(prices)
    )
    nearby = np.maximum(nearby, _density(prices, owner) / n_own[owner])
    share = np.max([of_amount, of_party, of_table, nearby], axis=0)
    return np.asarray(neighbours[party] * share[price])


def _density(prices: Floats, owner: np.ndarray) -> Floats:
    """Return how many prices there are for each possible one as round, around each sorted price."""
    cents = np.round(prices * 100)
    whole = np.flatnonzero(np.round(cents / 100) * 100 == cents)
    step = np.full(len(prices), 0.01)
    step[whole] = np.select([cents[whole] % 10**n == 0 for n in (5, 4, 3)], [1_000, 100, 10], 1)
    sizes = np.bincount(owner)
    ends = np.cumsum(sizes)
    places = np.arange(len(prices))
    low = np.maximum(places - 3, (ends - sizes)[owner])
    high = np.minimum(places + 3, ends[owner] - 1)
    width = np.maximum(prices[high] - prices[low], np.where(high > low, 0, prices))
    return np.asarray(np.maximum(high - low, 1) / (width / step + 1))
