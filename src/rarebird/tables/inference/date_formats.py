"""Whether a column holds dates, and in which order it writes day, month and year."""

from typing import cast

import polars as pl

from rarebird.core.mentions import option
from rarebird.tables import dates
from rarebird.tables.dates import DateOrder
from rarebird.tables.inference.context import AmbiguousCell, InferenceContext
from rarebird.tables.schema import Column, Kind, Role
from rarebird.tables.text import quoted
from rarebird.tables.vocabulary import MONTH_NAMES

_PROBE_CELLS = 1_000
# No month has so short a name.
_SERIAL_NUMBER = r"^[A-Za-z]{1,2}-?[0-9]+$"
_DATE_LIKE = r"(?i)[0-9][-/.wm]w?[0-9]|[0-9]{4}|^[0-9]{2}[-a-z ]|^[a-z]{3}[- ][0-9]"
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_PASS_ORDER = f"Pass {option('date_order', 'dmy')} or {option('date_order', 'mdy')}."


def date_column(
    name: str, filled: pl.Series, context: InferenceContext, known: Column | None
) -> Column | None:
    """Describe a column of dates or times, or return None if it is not one."""
    distinct = filled.unique(maintain_order=True)
    if known.kind == "time" if known else dates.are_times(distinct):
        return Column(name, Role.DATE, kind="time")
    buddhist = known.buddhist if known else dates.are_buddhist(distinct)
    if buddhist:
        distinct, filled = dates.in_common_era(distinct), dates.in_common_era(filled)
    if not known and not (_likely_dates(distinct) and _numbers_fit_in(distinct)):
        return None
    order = cast(DateOrder | None, context.options.date_order)
    timestamps = dates.parse_dates(distinct)
    if timestamps.null_count():
        unread = distinct.filter(timestamps.is_null())
        order = order or _infer_order(unread, len(distinct), context, known)
        timestamps = dates.parse_dates(distinct, order)
        strays = filled.is_in(distinct.filter(timestamps.is_null()).implode()).sum()
        if not known and strays > max(0.2 * len(filled), len(filled) > 2):
            return None
        if order:
            text = f"Dates in {{}} are read {_ORDER_NAMES[order]}."
            context.note(name, "date-order", text, options=["date_order"])
    if buddhist:
        context.note(name, "buddhist-years", "Years in {} are Buddhist, so 543 is taken off each.")
    timed = (known and known.kind == "datetime") or dates.has_time(timestamps)
    kind: Kind = "datetime" if timed else "date"
    return Column(
        name,
        Role.DATE,
        kind=kind,
        as_typed=dates.loses_detail(distinct),
        date_order=order,
        buddhist=buddhist,
    )


def _likely_dates(text: pl.Series) -> bool:
    """Rule out, more quickly than parsing it all would, text that is mostly not dates."""
    start = text.head(200)
    if int(start.str.contains(_DATE_LIKE).sum()) < len(start) / 4:
        return False
    if len(text) <= _PROBE_CELLS:
        return dates.may_hold_dates(text)
    text = text.head(_PROBE_CELLS)
    if text.str.contains(_SERIAL_NUMBER).all() or not dates.may_hold_dates(text):
        return False
    timestamps = dates.parse_dates(text, "dmy")
    for order in ("mdy", "ymd"):
        if 2 * timestamps.count() < len(text):
            timestamps = dates.parse_dates(text, order)
    return 2 * timestamps.count() >= len(text)


def _numbers_fit_in(text: pl.Series) -> bool:
    """Bare numbers, which may be ZIP codes or prices, are dates only near dates written out."""
    text = text.head(_PROBE_CELLS)
    is_bare = text.str.contains(r"^[0-9]{5,}(?:\.[0-9]+)?$")
    if not is_bare.any():
        return True
    bare, written = (
        dates.parse_dates(cells, "dmy").fill_null(dates.parse_dates(cells, "mdy")).drop_nulls()
        for cells in (text.filter(is_bare), text.filter(~is_bare))
    )
    if len(written) > len(bare) or written.is_empty():
        return not written.is_empty()
    years = written.dt.year().sort()
    return int(bare.dt.year().is_between(years[0] - 10, years[-1] + 10).sum()) > len(bare) / 2


def _infer_order(
    cells: pl.Series, n_distinct: int, context: InferenceContext, known: Column | None
) -> DateOrder | None:
    """Choose the order of day and month for the `cells` that can't be read without one."""
    remembered = known.date_order if known else None
    day, month, year = dates.parse_in_orders(cells, "dmy", "mdy", "ymd")
    either = day.fill_null(month)
    if year.count() and (
        year.count() > either.count() or (remembered == "ymd" and year.count() == either.count())
    ):
        return "ymd"
    if not either.count() or (not known and either.null_count() > max(n_distinct / 2, 1)):
        return remembered
    if not remembered and year.count() == either.count() and 2 * _span(year) < _span(either):
        message = f"{quoted(cells[0])} could start or end with its year."
        raise AmbiguousCell(f"{message} Pass {option('date_order', 'ymd')}, dmy or mdy.", cells[0])
    day_first = cells.filter(day.is_not_null() & month.is_null())
    month_first = cells.filter(month.is_not_null() & day.is_null())
    if len(day_first) and len(month_first):
        one, other = quoted(day_first[0]), quoted(month_first[0])
        message = f"{one} has the day first, but {other} the month. Correct the wrong ones."
        raise AmbiguousCell(f"{message} Or: {_PASS_ORDER}", day_first[0])
    if len(day_first) or len(month_first):
        return "dmy" if len(day_first) else "mdy"
    differing = (day != month).arg_true()
    if remembered or not len(differing):
        context.provisional = True
        return remembered or "dmy"
    at = differing[0]
    one, other = (f"{d.day} {MONTH_NAMES[d.month - 1]}" for d in (day[at], month[at]))
    message = f"{quoted(cells[at])} could be {one} or {other}, and no other row settles it."
    raise AmbiguousCell(f"{message} {_PASS_ORDER}", cells[at])


def _span(timestamps: pl.Series) -> int:
    ticks = timestamps.to_physical().drop_nulls().sort()
    return int(ticks[-1] - ticks[0])
