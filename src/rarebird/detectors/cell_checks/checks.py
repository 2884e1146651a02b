"""All the cell checks of one table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from rarebird.core.checks import require
from rarebird.detectors.cell_checks.dates import DateOrdering, DateRange, Dates, find_orderings
from rarebird.detectors.cell_checks.dependencies import find_dependencies
from rarebird.detectors.cell_checks.suspect import Suspect, as_lines
from rarebird.detectors.cell_checks.text import CodedText, TextCheck
from rarebird.tables.dates import parse_dates
from rarebird.tables.schema import Schema
from rarebird.tables.text import as_text, match_names

_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_DATE_TYPES = (pl.Date, pl.Datetime)


@dataclass(frozen=True)
class CellChecks:
    """What was learned of a table's text and dates. With no arguments, it checks nothing.

    It keeps the values that recur in each column of text, names included.

    >>> towns = pl.DataFrame({"town": ["Leeds", "London"] * 50 + ["Lodnon"]})
    >>> CellChecks.fit(towns).suspects(towns)["reason"].to_list()
    ['town is "Lodnon"; 50 rows have "London" (a typo?)']
    """

    texts: tuple[TextCheck, ...] = ()
    ranges: tuple[DateRange, ...] = ()
    orderings: tuple[DateOrdering, ...] = ()

    @classmethod
    def fit(cls, frame: pl.DataFrame, schema: Schema | None = None) -> Self:
        """Learn from the columns of text and dates, but for those that `schema` ignores."""
        described = schema.columns if schema else ()
        ignored = {column.name for column in described if column.ignored}
        types = {name: kind for name, kind in frame.schema.items() if name not in ignored}
        text = {name: as_text(frame[name]) for name, kind in types.items() if kind in _TEXT_TYPES}
        texts = [TextCheck.fit(name, cells) for name, cells in text.items() if cells.count()]
        keys = find_dependencies(
            {c.column: CodedText.of(text[c.column], c.lexicon).codes for c in texts}
        )
        texts = [replace(check, keys=keys.get(check.column, ())) for check in texts]
        dates = {name: Dates.of(frame[name]) for name, kind in types.items() if kind in _DATE_TYPES}
        ranges = tuple(filter(None, (DateRange.fit(*column) for column in dates.items())))
        orderings = find_orderings(dates, {r.column: r.outside(dates[r.column]) for r in ranges})
        return cls(tuple(texts), ranges, tuple(orderings))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that are read, where a table has them."""
        return (*(text.column for text in self.texts), *(dates.column for dates in self.ranges))

    def suspects(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return a line for each cell that may be wrong, whatever other rows come with it.

        A cell is more likely wrong than right where `strength` is above 0.
        """
        present = match_names(self.columns, frame.columns)
        cells = {name: frame[found].alias("") for name, found in present.items()}
        return as_lines([*self._in_text(cells), *self._in_dates(cells)])

    def check(self) -> None:
        sizes = {text.column: len(text.lexicon.values) for text in self.texts}
        keys = [key for text in self.texts for key in text.keys]
        require(all(sizes.get(key.key) == len(key.fixed) for key in keys), "a dependency")
        dated = {dates.column for dates in self.ranges}
        require(all({o.earlier, o.later} <= dated for o in self.orderings), "an order of dates")

    def _in_text(self, cells: dict[str, pl.Series]) -> Iterator[Suspect]:
        checks = [check for check in self.texts if check.column in cells]
        coded = {c.column: CodedText.of(as_text(cells[c.column]), c.lexicon) for c in checks}
        for check in checks:
            yield from check.suspects(coded)

    def _in_dates(self, cells: dict[str, pl.Series]) -> Iterator[Suspect]:
        ranges = {dates.column: dates for dates in self.ranges if dates.column in cells}
        dates = {name: Dates.of(_as_dates(cells[name])) for name in ranges}
        for name, usual in ranges.items():
            yield from usual.suspects(dates[name])
        for order in self.orderings:
            if order.earlier in dates and order.later in dates:
                first, second = (ranges[n].outside(dates[n]) for n in (order.earlier, order.later))
                yield from order.suspects(dates, first | second)


def _as_dates(cells: pl.Series) -> pl.Series:
    return cells if cells.dtype in _DATE_TYPES else parse_dates(as_text(cells), None)
