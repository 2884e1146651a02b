"""Lengths of time as people write them: 1:05:30, 65:30, 1h 20m, 2 days 03:00:00 and PT1H5M."""

import polars as pl

from rarebird.core.words import cell_text
from rarebird.tables.schema import DurationForm
from rarebird.tables.text import as_text

_UNITS = {
    "days": "d|days?|j|jours?|tage?|d[ií]as?|ngày|дн?|天|日",
    "hours": "h|hrs?|hours?|std|stunden?|heures?|horas?|ore|uur|jam|giờ|ч|час|小时|時間",
    "minutes": "m|mn|mins?|minut[a-z]{0,2}|menit|phút|м|мин|分钟?",
    "seconds": "s|se[ckg]s?|se[ckg][ou]nd[a-z]{0,2}|detik|giây|с|сек|秒",
}
_SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_WORDS = "".join(
    rf"(?:(?<{name}>[0-9]+(?:[.,][0-9]+)?) ?(?:{spellings})\.?,? ?(?:(?:and|und|et|y|e|и) )?)?"
    for name, spellings in _UNITS.items()
)
_CLOCK = r"(?<a>[0-9]{1,5})(?<mark>[:h])(?<b>[0-5][0-9])(?::(?<c>[0-5][0-9]))?(?<part>[.,][0-9]+)?"
_FORMS = (
    rf"^(?<minus>-)?(?:(?<days>[0-9]+)(?: ?(?:{_UNITS['days']}),? |\.))?{_CLOCK}$",
    rf"^(?<minus>-)?{_WORDS}$",
)
# In ISO 8601, an M before the T is a month, which has no fixed length.
_ISO = r"^(-?)p([0-9.,]+d)?(?:t([0-9.,hms]+))?$"


def duration_fields(text: pl.Series) -> pl.DataFrame:
    """Split nameless text into the fields of a clock, `a:b:c`, or into amounts of each unit."""
    cells = text.str.strip_chars().str.to_lowercase().str.replace(_ISO, "${1}${2}${3}")
    # A lap under a minute has no colon: 59.87.
    cells = cells.str.replace(r"^([0-5][0-9]\.[0-9]+)$", "0:${1}")
    clock, spelled = (cells.str.extract_groups(form).struct.unnest() for form in _FORMS)
    shared = ("minus", "days")
    fields = clock.drop(shared).hstack(spelled.drop(shared))
    fields = fields.with_columns(clock[name].fill_null(spelled[name]) for name in shared)
    amounts = pl.exclude("minus", "mark").str.replace(",", ".", literal=True).cast(pl.Float64)
    return fields.with_columns(amounts)


def seconds_of(fields: pl.DataFrame, form: DurationForm) -> pl.Series:
    """Add up `duration_fields`. `form` says whether 8:30 is hours and minutes, or the next two."""
    a, b, c, part = (pl.col(name) for name in ("a", "b", "c", "part"))
    has_hours = c.is_not_null() | (pl.col("mark") == "h") | pl.lit(form == "h:mm")
    clock = pl.when(has_hours).then(a * 3_600 + b * 60 + c.fill_null(0)).otherwise(a * 60 + b)
    terms = [clock, part, *(pl.col(name) * size for name, size in _SECONDS.items())]
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    total = pl.when(pl.coalesce(terms).is_not_null()).then(pl.sum_horizontal(terms) * sign)
    return fields.select(total.alias("")).to_series()


def parse_durations(cells: pl.Series, form: DurationForm) -> pl.Series:
    """Read nameless cells of any type as seconds, with null for what is no duration."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_seconds(fractional=True)
    if cells.dtype == pl.Time:
        return (cells.to_physical() / 1e9).round(6)
    text = as_text(cells)
    distinct = text.unique().drop_nulls()
    seconds = seconds_of(duration_fields(distinct), form)
    if distinct.is_empty():
        return text.cast(pl.Float64)
    return text.replace_strict(distinct, seconds, default=None, return_dtype=pl.Float64)


def quantity_text(value: object, form: DurationForm) -> str:
    """Show a cell, as a duration if its column has such a `form`."""
    return (
        duration_text(value, form) if form and isinstance(value, float | int) else cell_text(value)
    )


def duration_text(seconds: float, form: DurationForm) -> str:
    """Show seconds as a column of this form would.

    >>> duration_text(3400, "h:mm:ss"), duration_text(112200, "h:mm"), duration_text(83.25, "m:ss")
    ('0:56:40', '31:10', '1:23.25')
    """
    size = round(abs(seconds), 2 if abs(seconds) < 600 else 0)
    if size == float("inf") or size != size:
        return str(seconds)
    minutes, rest = divmod(size, 60)
    hours, minutes = divmod(int(minutes), 60)
    sign, last = "-" * (seconds < 0), f"{rest:05.2f}".removesuffix(".00")
    if form == "h:mm" and not rest:
        return f"{sign}{hours}:{minutes:02}"
    if form == "m:ss" and not hours:
        return f"{sign}{minutes}:{last}"
    return f"{sign}{hours}:{minutes:02}:{last}"
