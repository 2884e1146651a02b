"""Settling how a column writes its numbers or dates, from evidence and never by a silent guess."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.options import ReadOptions
from rarebird.core.words import listed
from rarebird.tables import dates, numbers
from rarebird.tables.dates import Order
from rarebird.tables.numbers import Mark
from rarebird.tables.schema import Column, Kind, Role
from rarebird.tables.text import quoted

_MARK_SAMPLE_CELLS = 20_000
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_PASS_ORDER = "Pass --date-order dmy or --date-order mdy."


class Ambiguous(InputError):
    """A `cell` can be read in two ways. Rows further down may yet settle it."""

    def __init__(self, message: str, cell: str = "") -> None:
        super().__init__(message)
        self.cell = cell


@dataclass
class Context:
    """What lies beyond one column: the options, the file's first rows, and the notes so far."""

    options: ReadOptions
    head: pl.DataFrame
    delimiter: str
    _remarks: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))

    @cached_property
    def mark(self) -> Mark | None:
        """The decimal mark that the file's columns prove between them."""
        rows = self.head.head(max(5, _MARK_SAMPLE_CELLS // self.head.width))
        text = [column.alias("") for column in rows.get_columns() if column.dtype == pl.String]
        return numbers.decimal_mark(numbers.bare(pl.concat(text, rechunk=True))) if text else None

    def remark(self, sentence: str, column: str) -> None:
        """Record a decision. Columns that share a `sentence` share a note, in place of its {}."""
        self._remarks[sentence][column] = None

    def notes(self) -> list[str]:
        return [
            sentence.replace("{}", listed([quoted(name) for name in names]), 1)
            for sentence, names in self._remarks.items()
        ]


def settle_decimal(filled: pl.Series, context: Context, known: Column | None) -> Mark | None:
    """Choose the decimal mark of a column. None means that nothing so far depends on it."""
    if chosen := context.options.get("decimal"):
        return cast(Mark, chosen)
    elsewhere = context.mark or (known.decimal if known else None)
    if filled.cast(pl.Int64, strict=False).null_count() == 0:
        return elsewhere
    points_in_doubt = context.delimiter == ";" or (bool(context.delimiter) and elsewhere == ",")
    if not points_in_doubt and filled.cast(pl.Float64, strict=False).null_count() == 0:
        return "."
    bare = numbers.bare(filled, known.unit if known else numbers.common_unit(filled))
    if proven := numbers.decimal_mark(bare):
        return proven
    position = numbers.first_doubtful(bare)
    if position is None:
        return elsewhere
    cell = filled[position]
    # Prices in dong, euros and leva have points for thousands in files of any kind.
    signed = cell != bare[position] and not set(cell) & set("$£%")
    if "." in cell and not points_in_doubt and not signed:
        return "."
    if elsewhere and not (signed and "." in cell and elsewhere == "." and not known):
        return elsewhere
    if "," in bare[position] and (context.delimiter == "," or set(cell) & set("$£")):
        return "."
    whole = bare[position].replace(".", "").replace(",", "")
    raise Ambiguous(
        f"{quoted(cell)} could be {whole} or {bare[position].replace(',', '.')}, and no other row "
        'settles it. Pass --decimal "." or --decimal "," to name the decimal mark.',
        cell,
    )


def date_column(
    name: str, filled: pl.Series, context: Context, known: Column | None
) -> Column | None:
    """Describe a column of dates or times, or return None if it is not one."""
    distinct = filled.unique(maintain_order=True)
    if known.kind == "time" if known else dates.are_times(distinct):
        return Column(name, Role.DATE, kind="time")
    if not known and not dates.might_be_dates(distinct):
        return None
    order = cast(Order | None, context.options.get("date_order"))
    moments = dates.parse_dates(distinct)
    if moments.null_count():
        order = order or _settle_order(distinct.filter(moments.is_null()), len(distinct), known)
        moments = dates.parse_dates(distinct, order)
        strays = filled.is_in(distinct.filter(moments.is_null()).implode()).sum()
        if not known and strays > max(0.2 * len(filled), len(filled) > 2):
            return None
        if order:
            context.remark(f"Dates in {{}} are read {_ORDER_NAMES[order]}.", name)
    has_clock = (known and known.kind == "datetime") or dates.has_clock(moments)
    kind: Kind = "datetime" if has_clock else "date"
    return Column(
        name, Role.DATE, kind=kind, as_typed=dates.loses_detail(distinct), date_order=order
    )


def _settle_order(cells: pl.Series, n_distinct: int, known: Column | None) -> Order | None:
    """Choose the order of day and month for the `cells` that can't be read without one."""
    remembered = known.date_order if known else None
    day, month, year = (dates.parse_dates(cells, order) for order in ("dmy", "mdy", "ymd"))
    either = day.fill_null(month)
    if year.count() and (
        year.count() > either.count() or (remembered == "ymd" and year.count() == either.count())
    ):
        return "ymd"
    if not either.count() or (not known and either.null_count() > max(n_distinct / 2, 1)):
        return remembered
    if not remembered and year.count() == either.count() and 2 * _span(year) < _span(either):
        message = f"{quoted(cells[0])} could start or end with its year."
        raise Ambiguous(f"{message} Pass --date-order ymd, dmy or mdy.", cells[0])
    day_first = cells.filter(day.is_not_null() & month.is_null())
    month_first = cells.filter(month.is_not_null() & day.is_null())
    if len(day_first) and len(month_first):
        message = (
            f"{quoted(day_first[0])} has the day first, but {quoted(month_first[0])} the month."
        )
        raise Ambiguous(f"{message} Correct the wrong ones. Or: {_PASS_ORDER}", day_first[0])
    if len(day_first) or len(month_first):
        return "dmy" if len(day_first) else "mdy"
    differing = (day != month).arg_true()
    if remembered or not len(differing):
        return remembered or "dmy"
    at = differing[0]
    one, other = (f"{d.day} {dates.MONTHS[d.month - 1]}" for d in (day[at], month[at]))
    message = f"{quoted(cells[at])} could be {one} or {other}, and no other row settles it."
    raise Ambiguous(f"{message} {_PASS_ORDER}", cells[at])


def _span(moments: pl.Series) -> int:
    ticks = moments.to_physical().drop_nulls().sort()
    return int(ticks[-1] - ticks[0])
