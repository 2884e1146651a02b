"""Whether a column holds durations, which may be written just as times of day are."""

import re

import polars as pl

from rarebird.core.sampling import strided_sample
from rarebird.tables.durations import duration_fields, seconds_of
from rarebird.tables.inference.context import InferenceContext
from rarebird.tables.schema import Column, DurationForm, Role
from rarebird.tables.text import as_text, spells_missing, without_nulls
from rarebird.tables.vocabulary import CLOCK_TIME, DURATION, HOURS, is_named

_PROBE_CELLS, _SAMPLE_CELLS = 11, 5_000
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
    if known:
        return known if known.duration else None
    form = _form(name, cells, measured)
    if not form:
        return None
    text = f"Durations in {{}} are read as {form}, and modelled in seconds."
    context.note(name, "durations", text)
    return Column(name, Role.NUMBER, as_typed=True, duration=form)


def _form(name: str, cells: pl.Series, measured: bool) -> DurationForm:
    if cells.dtype == pl.Duration:
        return "h:mm:ss"
    if cells.dtype not in (pl.String, pl.Time):
        return ""
    filled = without_nulls(cells)
    probes = range(0, len(filled), max(len(filled) // _PROBE_CELLS, 1))
    if not any(_LIKELY.match(str(filled[at])) for at in probes):
        return ""
    text = as_text(strided_sample(filled, _SAMPLE_CELLS))
    text = text.filter(~spells_missing(text))
    fields = duration_fields(text)
    hours = seconds_of(fields, "h:mm").drop_nulls() / _HOUR
    if len(hours) < max(0.9 * len(text), 1):
        return ""
    units = [unit for unit in _UNITS if fields[unit].count()]
    if text.str.contains("[0-9][:h][0-9]{2}").sum() < len(text) / 10 or not fields["a"].count():
        return "h:mm:ss" if _are_spelled(text, fields, units) else ""
    has_hours, has_fractions = fields["c"].count(), fields["part"].count()
    if not (measured or units or (has_fractions and not has_hours) or _are_lengths(name, hours)):
        return ""
    if has_hours == fields["a"].count():
        return "h:mm:ss"
    in_hours = is_named(name, HOURS) or (fields["mark"] == "h").any() or _are_round(fields["b"])
    return "h:mm" if in_hours and not (has_hours or has_fractions) else "m:ss"


def _are_spelled(text: pl.Series, fields: pl.DataFrame, units: list[str]) -> bool:
    """Tell 1h 20m from "5 m" and "12 m", which may be metres, and "6m" and "30d", months."""
    if text.str.contains("^-?P").any():
        return len(units) > 1 or bool(units and text.str.contains("T").any())
    if len(units) < 2:
        return False
    is_compound = fields.select((pl.sum_horizontal(pl.col(units).is_not_null()) > 1).any()).item()
    is_varied = "days" not in units and text.n_unique() >= 10 and text.str.contains("[hms]").any()
    return bool(is_compound or is_varied or text.str.contains(r"\p{L}{2}").any())


def _are_lengths(name: str, hours: pl.Series) -> bool:
    """Tell durations from times of day: they pass 24 hours, or crowd toward zero."""
    n_beyond = int(((hours < 0) | (hours >= 25)).sum())
    if n_beyond > max(len(hours) // 20, 1) or is_named(name, DURATION):
        return True
    steps = hours.unique().sort().diff().drop_nulls().round(6)
    # A logger's clock ticks evenly, even if it ran only in the small hours.
    ticks = steps.n_unique() == 1 and hours.unique_counts().n_unique() <= 2
    if is_named(name, CLOCK_TIME) or len(steps) < 4 or ticks:
        return False
    # A clock that passes midnight starts again, and a stopwatch runs on.
    if int((hours > 24).sum()) > 1 and not (hours < 7).any():
        return True
    if (is_named(name, HOURS) and n_beyond) or int((hours < 7).sum()) >= 0.9 * len(hours):
        return True
    # A night shift also crowds the small hours, but it starts in the evening.
    quarters = [int(hours.is_between(at, at + 6, "left").sum()) for at in (0, 6, 12, 18)]
    thins_out = quarters == sorted(quarters, reverse=True)
    return thins_out and quarters[0] >= max(20, 1.7 * quarters[1]) and quarters[2] > 0


def _are_round(last_fields: pl.Series) -> bool:
    """People round to five minutes, and hardly ever to five seconds."""
    return bool((last_fields.drop_nulls() % 5 == 0).all())
