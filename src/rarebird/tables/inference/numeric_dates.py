"""Numbers that are dates: 20240131, and a spreadsheet's day numbers such as 45321."""

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.mentions import option
from rarebird.tables.dates import parse_dates
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.inference.date_formats import date_column
from rarebird.tables.schema import Column, Role
from rarebird.tables.text import as_text, words
from rarebird.tables.vocabulary import DATE_WORDS, names_a_date

# Day numbers from 1954 to 2064.
_FIRST_DAY, _LAST_DAY = 20_000, 60_000
_CALENDAR_STEPS = (1, 7, 28, 29, 30, 31)


def numeric_dates(name: str, values: pl.Series, context: InferenceContext) -> Column | None:
    """Describe numbers as dates, if their heading says so and their values bear it out."""
    if DATE_WORDS.isdisjoint(words(name)):
        return None
    floats = values.cast(pl.Float64)
    distinct = floats.unique().sort()
    if not (_spell_days(distinct) or _count_days(name, distinct.to_numpy())):
        return None
    text = f"The numbers in {{}} are read as dates. Pass {option('numeric')} if they are not."
    context.note(name, "numbers-as-dates", text, "warning")
    return date_column(name, as_text(floats), context, Column(name, Role.DATE))


def _spell_days(distinct: pl.Series) -> bool:
    """Of other numbers of this size, only one in 27 would be a day of the calendar."""
    if not 19e6 <= distinct[0] <= distinct[-1] <= 21e6:
        return False
    return parse_dates(as_text(distinct)).null_count() <= len(distinct) // 20


def _count_days(name: str, days: Floats) -> bool:
    if not _FIRST_DAY <= days[0] <= days[-1] <= _LAST_DAY:
        return False
    # Times of day fill many decimal places, or are quarters of a day. Cents are neither.
    if np.allclose(days, days.round(2), rtol=0, atol=1e-7) and (days * 4 % 1).any():
        return False
    if names_a_date(name):
        return True
    # "visit_day" may be a date and "steps_day" not: the cells must run as a calendar does.
    steps = np.diff(np.unique(np.floor(days)))
    return len(steps) >= 5 and np.isin(steps, _CALENDAR_STEPS).mean() >= 0.7
