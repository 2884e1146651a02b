"""Tables that say when each count was known: by its versions, or by patients' report dates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.forecasting.calendar import Dates
from rarebird.forecasting.reading.layout import area_candidates, measurements, usable_columns
from rarebird.tables.table import Table
from rarebird.tables.vocabulary import heading_words, is_named

NEVER = np.datetime64("9999-12-31")

# In order of preference: a sample's date is only the earliest that a case could have been known.
_REPORTED = (("report", "reported", "reporting", "notification", "notified"), ("sample",))


@dataclass(frozen=True)
class RowDates:
    """Each row holds from the day `since`, until the day on which a later version replaces it."""

    column: str
    since: Dates
    until: Dates

    @classmethod
    def of_patients(cls, table: Table, column: str) -> Self:
        days = _days(table, column).to_numpy()
        return cls(column, days, np.full(len(days), NEVER))

    @classmethod
    def of_versions(cls, table: Table, column: str, keys: Sequence[str]) -> Self:
        """`keys` tell one count from another. A version may repeat them all, or only changes."""
        days = _days(table, column)
        if days.has_nulls():
            raise InputError(
                f'{table.name}, column "{column}" is blank in {days.null_count():,} of its rows. '
                "Every version of a count needs its date."
            )
        names = [str(at) for at in range(len(keys))]
        rows = pl.DataFrame([table.values[key].alias(str(at)) for at, key in enumerate(keys)])
        rows = rows.with_columns(since=days)
        spans = (
            rows.unique().sort("since").with_columns(until=pl.col("since").shift(-1).over(names))
        )
        joined = rows.join(spans, rows.columns, "left", nulls_equal=True, maintain_order="left")
        return cls(column, days.to_numpy(), joined["until"].fill_null(NEVER.item()).to_numpy())

    @property
    def latest(self) -> Bools:
        return np.asarray(self.until == NEVER)

    def current(self, day: np.datetime64) -> Bools:
        return (self.since <= day) & (day < self.until)

    def only(self, kept: Bools) -> "RowDates":
        return RowDates(self.column, self.since[kept], self.until[kept])


def as_of_column(table: Table) -> str | None:
    named = (name for name in usable_columns(table) if "".join(heading_words(name)) == "asof")
    return next((name for name in named if _holds_days(table, name)), None)


def report_column(table: Table, time: Sequence[str]) -> str | None:
    """Return the date on which a patient was reported, in a line list timed by onset."""
    if not any(is_named(name, ("onset",)) for name in time):
        return None
    dated = [name for name in usable_columns(table, time) if _holds_days(table, name)]
    return next((name for terms in _REPORTED for name in dated if is_named(name, terms)), None)


def count_keys(table: Table, column: str, time: Sequence[str], given: Sequence[str]) -> list[str]:
    """Return the columns that identify a count: its time, its area, and any that divide it further.

    A column that no version needs to tell its rows apart, such as "provisional", is none of them.
    """
    areas = area_candidates(table, [column, *time])
    numbers = set(measurements(table, areas))
    fixed = list(dict.fromkeys([*time, *given, *areas[:1]]))
    others = [name for name in usable_columns(table, [column, *fixed]) if name not in numbers]

    def n_counts(names: list[str]) -> int:
        return table.values.select(pl.selectors.by_name(column, *fixed, *names)).n_unique()

    most = n_counts(others) if others else 0
    for name in others[::-1]:
        if n_counts(fewer := [other for other in others if other != name]) == most:
            others = fewer
    return [*fixed, *others]


def _holds_days(table: Table, name: str) -> bool:
    return table.values[name].dtype in (pl.Date, pl.Datetime)


def _days(table: Table, name: str) -> pl.Series:
    if not _holds_days(table, name):
        raise InputError(
            f'{table.name}, column "{name}" does not hold dates. {option("as_of")} takes the day '
            "on which each row was published or reported."
        )
    return table.values[name].dt.date()
