"""Finding a table's key, entities, time and amount."""

from collections.abc import Collection, Mapping
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.tables import headings, vocabulary
from rarebird.tables.headings import Naming, is_id, mentions, naming
from rarebird.tables.inference.codes import has_attributes
from rarebird.tables.sample import TableSample
from rarebird.tables.schema import Column, Role
from rarebird.tables.times import date_part
from rarebird.tables.vocabulary import is_only

Columns = Mapping[str, Column]

_MOST_ENTITIES, _MOST_CANDIDATES, _COLUMNS_TESTED = 3, 30, 100
_NAMES = (Role.CATEGORY, Role.CODE)
_MANY_NAMES = 20
_NEARLY_ALL = 0.95
_UNIX = ("time", "timestamp", "ts", "epoch", "unixtime")
_CLOCK = (*vocabulary.CALENDAR, *_UNIX, "step", "t", "zeit", "temps", "tiempo")


def find_key(columns: Columns, sample: TableSample) -> str | None:
    """Choose among the identifiers that nearly every row has to itself."""
    shares = {
        name: sample[name].n_distinct / sample.n_rows
        for name, column in columns.items()
        if column.role == Role.IDENTIFIER
    }
    keys = [name for name, share in shares.items() if share >= 0.9]
    return max(keys, key=lambda name: (is_id(name), round(shares[name], 1)), default=None)


def find_time(columns: Columns, sample: TableSample) -> tuple[str, ...]:
    """Choose the column of dates that says when a row happened, or else a year and its parts."""
    dates = {
        name: sample.some(name)
        for name, column in columns.items()
        if column.role == Role.DATE and column.kind != "time" and not mentions(name, headings.BIRTH)
    }
    filled = {name: 1 - cells.null_count() / len(cells) for name, cells in dates.items()}

    def merit(name: str) -> tuple[bool, bool, float]:
        varies = dates[name].min() != dates[name].max()
        return varies, not mentions(name, headings.SIDE_DATES), round(filled[name], 1)

    if usable := [name for name in dates if filled[name] >= 0.5]:
        return (max(usable, key=merit),)

    def part(words: Collection[str], low: int, high: int) -> tuple[str, ...]:
        named = (name for name in columns if is_only(name, words))
        return next(((n,) for n in named if _is_within(sample[n].filled, low, high)), ())

    if not (year := part(vocabulary.YEARS, 1000, 2700)):
        return part(_UNIX, 9 * 10**8, 2 * 10**12) or _unnamed_year(columns, sample)
    month = part(vocabulary.MONTHS, 1, 12)
    day = month and part(("day", "tag", "jour", "dia", "ngay"), 1, 31)
    finer = (*month, *day) if day else part(vocabulary.WEEKS, 1, 53) or month
    finer = finer or part(vocabulary.QUARTERS, 1, 4)
    return (*year, *finer) if finer or len(sample[year[0]].counts) > 1 else ()


def _unnamed_year(columns: Columns, sample: TableSample) -> tuple[str, ...]:
    """Find years by their values. Unlike years of birth, each has one row of each entity."""
    names = [name for name, column in columns.items() if column.role in _NAMES][:_MOST_CANDIDATES]
    for name, column in islice(columns.items(), _MOST_CANDIDATES if names else 0):
        if column.role == Role.NUMBER and column.kind == "whole":
            few = sample.few(name)
            are_years = len(few) and few.min() >= 1800 and few.max() <= 2100
            if are_years and any(_is_panel(sample, entity, (name,)) for entity in names):
                return (name,)
    return ()


def _is_within(cells: pl.Series, low: int, high: int) -> bool:
    numbers = date_part(cells)
    return len(numbers) > 0 and numbers.is_between(low, high).sum() >= _NEARLY_ALL * len(numbers)


def find_elapsed_time(columns: Columns, sample: TableSample, entity: str) -> tuple[str, ...]:
    """Find a number such as "day" that orders an entity's rows. Alone it may be a duration."""
    for name, column in columns.items():
        is_clock = column.role == Role.NUMBER and is_only(name, _CLOCK)
        if is_clock and sample.combined([entity, name]).distinct_share >= _NEARLY_ALL:
            return (name,)
    return ()


def find_entities(columns: Columns, sample: TableSample, time: tuple[str, ...]) -> tuple[str, ...]:
    """Rank the columns that name who or what a row is about, leaving out second names for one."""
    names = [
        name
        for name, column in columns.items()
        if column.role in _NAMES
        and name not in time
        and len(sample[name].counts) > 1
        and len(sample[name].filled) >= sample.height / 2
    ]
    names.sort(key=lambda name: -len(sample[name].counts))
    evidence = {n: _entity_evidence(n, columns, sample, time) for n in names[:_MOST_CANDIDATES]}
    chosen: list[str] = []
    for name in sorted(filter(evidence.get, evidence), key=lambda name: -evidence[name]):
        is_minor = columns[name].role != Role.CODE or evidence[name] < 2
        if chosen and evidence[name] < 3 and is_minor:
            continue
        # What an entity determines is its attribute, unless it is a larger entity: a school.
        is_party = mentions(name, headings.PARTIES)
        if len(chosen) < _MOST_ENTITIES and not any(
            _determines(sample, other, name) and (not is_party or _determines(sample, name, other))
            for other in chosen
        ):
            chosen.append(name)
    return tuple(chosen)


def _entity_evidence(
    name: str, columns: Columns, sample: TableSample, time: tuple[str, ...]
) -> int:
    n_names = len(sample[name].counts)
    is_panel = bool(time) and _is_panel(sample, name, time)
    terms = headings.terms_of(name)
    # "vendor" and "vendor name" name vendors; "vendor type" and "vendor zip" do not.
    about = [term for term in terms if term not in ("name", "code")]
    names_it = is_id(name) or len(about) == 1
    if n_names > 2 and names_it and mentions(name, headings.PARTIES):
        return 4 + is_panel
    if is_panel:
        return 4
    if is_id(name) and n_names > 2:
        return 1 if mentions(name, headings.DOCUMENTS) else 3
    # A kind of thing has attributes too, but is no one in particular.
    is_kind = any(term.endswith(headings.KINDS) for term in terms)
    if n_names < _MANY_NAMES or is_kind or naming(name) == Naming.QUANTITY:
        return 0
    if naming(name) == Naming.CERTAIN or (names_it and mentions(name, headings.PLACES)):
        return 1
    others = partial(sample.without, name)
    is_code = columns[name].role == Role.CODE or columns[name].kind == "whole"
    return 2 * (is_code or has_attributes(sample[name], others))


def _is_panel(sample: TableSample, name: str, time: tuple[str, ...]) -> bool:
    """Tell whether each name has one row for each time, where chance would give many more."""
    counts = sample[name].counts
    if sample[name].distinct_share > 0.5 or _pairs(counts) == 0:
        return False
    times = sample[time[0]] if len(time) == 1 else sample.combined(time)
    expected = _pairs(counts) * _pairs(times.counts) / _pairs(np.array([sample.height]))
    # Each time must have most names, or there would be nothing to compare.
    if expected < 5 or len(counts) * len(times.counts) < sample.height / 2:
        return False
    return _pairs(sample.combined([name, *time]).counts) <= expected / 20


def _pairs(counts: Ints) -> float:
    return float(counts @ (counts - 1.0)) / 2


def _determines(sample: TableSample, name: str, other: str) -> bool:
    n_names = sample[name].values.n_unique()
    # A few typing errors are allowed for.
    return len(sample.combined([name, other]).counts) - n_names <= 0.05 * (sample.height - n_names)


def find_amount(columns: Columns, sample: TableSample, priced: Collection[str]) -> str | None:
    """Choose the column of money that says what a row is worth. The `priced` show a currency."""
    merits = {}
    for position, (name, column) in enumerate(columns.items()):
        if column.role != Role.NUMBER or column.duration or mentions(name, headings.NOT_SUMS):
            continue
        said = 2 if mentions(name, headings.MONEY) else int(mentions(name, headings.PRICES))
        may_be_unnamed = column.kind != "whole" and position < _COLUMNS_TESTED
        if not (said or name in priced or (may_be_unnamed and _in_cents(sample.few(name)))):
            continue
        values = np.abs(sample.some(name).cast(pl.Float64).to_numpy())
        values = values[(values > 0) & (values < 1e15)]
        if len(values) and (name in priced or _is_money(values, is_named=said > 0)):
            is_main = not mentions(name, headings.SIDE_AMOUNTS)
            merits[name] = (is_main, said, name in priced, float(np.median(values)))
    # Beside a price, a column headed "Total" is the price times the quantity.
    totals = (n for n, c in columns.items() if c.role == Role.NUMBER and vocabulary.means_total(n))
    best = max(merits, key=merits.__getitem__, default=None)
    return best if best is None or merits[best][1] > 1 else next(totals, best)


def _in_cents(values: Floats) -> bool:
    cents = values[np.abs(values) < 1e15] * 100
    # The tolerance is for numbers that were stored in single precision.
    exact = np.abs(cents - np.round(cents)) < 1e-3 + 1e-7 * np.abs(cents)
    return bool(exact.sum() >= 0.8 * len(exact))


def _is_money(values: Floats, *, is_named: bool) -> bool:
    if not _in_cents(values):
        return False
    cents = np.round(values * 100)
    endings = np.bincount((cents % 100).astype(np.int64), minlength=100) / len(cents)
    if is_named:
        return bool(endings[::10].sum() < 0.9 or np.median(values) >= 20)
    # Sums of money span magnitudes, and end in any cents, but most often in none.
    low, high = np.quantile(values, [0.1, 0.9])
    any_cents = np.count_nonzero(endings) >= 80
    return bool(any_cents and endings[0] >= 0.05 and high >= max(10 * low, 50))
