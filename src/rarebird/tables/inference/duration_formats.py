"""Whether a column holds durations, which may be written just as times of day are."""

import re

import polars as pl

from rarebird.core.sampling import strided_sample
from rarebird.tables.durations import duration_fields, seconds_of
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.schema import Column, DurationForm, Role
from rarebird.tables.text import as_text, spells_missing
from rarebird.tables.vocabulary import CLOCK_TIME, DURATION, HOURS, is_named

_PROBE_CELLS, _SAMPLE_CELLS = 12, 5_000
_LIKELY = re.compile(
    r"\s*-?(?:(?:\d+\.)?\d+:\d\d|PT?\d"
    r"|\d+(?:[.,]\d+)? ?(?:[dhmsjtчмдс天日小時分秒]|gi|ph|ng|or|uu))",
    re.IGNORECASE,
)
_HOUR = 3_600
_UNITS = ("days", "hours", "minutes", "seconds")


def duration_column(
    name: str, cells: pl.Series, context: InferenceContext, known: Column | None, measured: bool
) -> Column | None:
    """Describe a column of durations, or return None. A `measured` one is no time of day."""
    if known and (known.duration or known.role != Role.NUMBER):
        return known if known.duration else None
    form = _form(name, cells, measured or known is not None)
    if not form:
        return None
    text = f"Durations in {{}} are read as {form}, and modelled in seconds."
    context.note(known.name if known else name, "durations", text)
    return Column(known.name if known else name, Role.NUMBER, as_typed=True, duration=form)


def _form(name: str, cells: pl.Series, measured: bool) -> DurationForm:
    if cells.dtype == pl.Duration:
        return "h:mm:ss"
    if cells.dtype not in (pl.String, pl.Time):
        return ""
    filled = cells.drop_nulls()
    probe = as_text(filled.head(_PROBE_CELLS)).to_list()
    # A column may well start with words for a blank, which have no digits.
    probe = [cell for cell in probe if not cell.isalpha() and len(cell) > 1 and cell != "N/A"]
    if not any(map(_LIKELY.match, probe)):
        return ""
    text = as_text(strided_sample(filled, _SAMPLE_CELLS))
    text = text.filter(~spells_missing(text))
    fields = duration_fields(text)
    hours = seconds_of(fields, "h:mm").drop_nulls() / _HOUR
    if len(hours) < max(0.9 * len(text), 1):
        return ""
    n_units = sum(fields[unit].count() > 0 for unit in _UNITS)
    if not fields["a"].count():
        # "5 m" and "12 m" are numbers with a unit, and "3S" and "4D" may be anything.
        is_iso = text.str.contains("^-?P").any()
        is_compound = (
            fields.select(pl.sum_horizontal(pl.col(_UNITS).is_not_null())).to_series() > 1
        ).any()
        is_spelled = n_units > 1 and (is_compound or text.str.contains(r"\p{Ll}").any())
        return (
            "h:mm:ss"
            if is_spelled or (is_iso and (n_units > 1 or text.str.contains("T").any()))
            else ""
        )
    if not (measured or n_units or _are_lengths(name, hours)):
        return ""
    if fields["c"].count() == fields["a"].count():
        return "h:mm:ss"
    has_seconds = fields["c"].count() or fields["part"].count()
    in_hours = is_named(name, HOURS) or (fields["mark"] == "h").any() or _are_round(fields["b"])
    return "h:mm" if in_hours and not has_seconds else "m:ss"


def _are_lengths(name: str, hours: pl.Series) -> bool:
    """Tell durations from times of day: they pass 24 hours, or crowd toward zero."""
    n_beyond = int(((hours < 0) | (hours >= 25)).sum())
    if n_beyond > max(len(hours) // 20, 1):
        return True
    if is_named(name, DURATION):
        return True
    # A logger's clock ticks evenly, even if it ran only in the small hours.
    steps = hours.unique().sort().diff().drop_nulls().round(6)
    if (
        is_named(name, CLOCK_TIME)
        or len(steps) < 4
        or (steps.n_unique() == 1 and hours.unique_counts().n_unique() <= 2)
    ):
        return False
    if is_named(name, HOURS) and n_beyond:
        return True
    return int((hours < 7).sum()) >= 0.9 * len(hours)


def _are_round(last_fields: pl.Series) -> bool:
    """People round to five minutes, and hardly ever to five seconds."""
    return bool((last_fields.drop_nulls() % 5 == 0).all())
