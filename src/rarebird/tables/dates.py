"""Dates and times as people write them."""

import re
from datetime import datetime
from typing import Literal

import polars as pl

from rarebird.tables.periods import (
    BUDDHIST_OFFSET,
    BUDDHIST_YEAR,
    ISO_WEEK,
    MONTH_FORMS,
    MONTH_WORD,
    THAI_MONTHS,
    YEAR,
)
from rarebird.tables.vocabulary import MONTH_NAMES, MONTH_NUMBERS

DateOrder = Literal["dmy", "mdy", "ymd"]

_CLOCK = (
    r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:[.,](?<part>[0-9]+))?)?"
    r" ?(?:(?<half>[ap])\.? ?m\.?)?"
)
_TIME_LIKE = re.compile(r"(?i):|[0-9]h[0-9]|[0-9]\s?[ap]\.?\s?m\b")
_ZONE = r"(?:z|[a-z]{2,3}t|(?:utc|gmt)?[-+][0-9]{1,2}(?::?[0-9]{2})?|utc)"
_DATE = (
    rf"^(?<a>[0-9]{{1,4}}|{MONTH_WORD})(?:[-/., ] ?|\., )"
    rf"(?<b>[0-9]{{1,2}}|{MONTH_WORD})(?:[-/., ] ?|\., )"
    rf"(?<c>[0-9]{{1,4}})\.?(?:(?:t|:|,? +){_CLOCK} ?{_ZONE}?)?$"
)
# Other ways to write a day, each with how to rewrite it for `_DATE`.
_DAY_FORMS = {
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ": "",
    r"([0-9])(?:st|nd|rd|th| de| ?г\.?)( |,|$)(?:de )?": "${1}${2}",
    r" de ": " ",
    r" ([0-9]{1,2}) ?([ap]\.? ?m\.?)$": " ${1}:00 ${2}",
    r" ([0-9]{1,2})h([0-9]{2})$": " ${1}:${2}",
    r" ([0-9]{1,2})\.([0-9]{2} ?[ap]\.? ?m\.?)$": " ${1}:${2}",
    rf"^(?:ngày )?([0-9]+) tháng ([0-9]+)(?:,| năm)? {YEAR}": "${3}-${2}-${1}",
    rf"^{YEAR} ?[年년] ?([0-9]+) ?[月월] ?([0-9]+) ?[日일]": "${1}-${2}-${3}",
    rf"^{YEAR}([0-9]{{2}})([0-9]{{2}})$": "${1}-${2}-${3}",
    r"^([0-9]{2})([a-z]{3})([0-9]{2})": "${1} ${2} ${3}",
    rf"^([a-z]{{3}}) +([0-9]{{1,2}}) ([0-9:]{{8}}) {YEAR}$": "${1} ${2} ${4} ${3}",
}
# Spreadsheets count days from here. Five digits reach from 1927 to 2173.
_SERIAL_ZERO, _SERIAL = datetime(1899, 12, 30), r"^[0-9]{5}(?:\.[0-9]+)?$"
# Shorter numbers with points, such as 1.2.10, are versions or section numbers.
_NOT_A_DATE = r"^(?:[0-9]\.[0-9]{1,2}|[0-9]{2}\.[0-9])\.[0-9]{1,2}$|^[0-9]+ [0-9]+ [0-9]+$"
_MONTH_DIGITS = {name: str(number) for name, number in MONTH_NUMBERS.items()}
_BUDDHIST = rf"\b(?<year>{BUDDHIST_YEAR})\b"
_ISO_SHAPES = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}
_ISO_LONGER = re.compile(r"[-0-9]{10}([ T])[0-9:]{8}(?:\.[0-9]+)?(Z|[-+][0-9]{2}:?[0-9]{2}|)")


def is_temporal(dtype: pl.DataType) -> bool:
    """Tell whether a dtype holds dates, dates with times, or times of day."""
    return isinstance(dtype, pl.Date | pl.Datetime | pl.Time)


def parse_dates(text: pl.Series, order: DateOrder | None = None) -> pl.Series:
    """Read nameless text as Datetime, with null for what is no date.

    Times are those on the writer's clock: a zone is not applied. A date such as 03/04/2024 is read
    only if there is an `order`.
    """
    timestamps = _parse_iso(text)
    if timestamps.null_count() > text.null_count():
        unread = text.filter(timestamps.is_null()).drop_nulls().unique()
        parsed = parse_in_orders(unread, order)[0]
        others = text.replace_strict(unread, parsed, default=None, return_dtype=pl.Datetime("us"))
        return timestamps.fill_null(others)
    return timestamps


def may_hold_dates(text: pl.Series) -> bool:
    """Tell whether any cell has the shape of a date in any order, more quickly than by parsing."""
    if _parse_iso(text).count():
        return True
    cell, rewritten = pl.col("cell").str, pl.col("rewritten").str
    shaped = rewritten.contains(_DATE) | cell.contains(ISO_WEEK) | cell.contains(_SERIAL)
    return bool(_cleaned(text).select(shaped.any()).item())


def are_buddhist(text: pl.Series) -> bool:
    """Tell whether distinct dates have Buddhist years. A lone 2500-01-01 is a placeholder."""
    start = text.head(200)
    return int(start.str.contains(_BUDDHIST).sum()) > max(0.8 * len(start), 1)


def in_common_era(text: pl.Series) -> pl.Series:
    """Rewrite Buddhist years as text, since 29/02/2567 is a date only once it is in 2024."""
    cell = pl.first().str.replace_many(THAI_MONTHS.split(), list(MONTH_NAMES))
    parts = cell.str.extract_groups(f"^(?<before>.*?){_BUDDHIST}(?<after>.*)$").struct
    year = parts.field("year").cast(pl.Int32) - BUDDHIST_OFFSET
    rewritten = pl.concat_str(parts.field("before"), year, parts.field("after"))
    return text.to_frame().select(rewritten.fill_null(cell).alias("")).to_series()


def parse_times(text: pl.Series) -> pl.Series:
    """Read nameless text such as "14:05" or "2:05 PM" as Time."""
    return parse_dates("2000-01-01 " + text).dt.time()


def has_time(timestamps: pl.Series) -> bool:
    """Tell whether any of these Datetimes is not at midnight."""
    return not timestamps.cast(pl.Date).cast(timestamps.dtype).equals(timestamps)


def are_times(text: pl.Series) -> bool:
    """Tell whether nearly all of nameless text gives a time of day."""
    is_likely = _TIME_LIKE.search(text[len(text) // 2]) is not None
    # Dates with times are ruled out by their first tenth.
    most = len(text) // 10
    return is_likely and all(parse_times(t).null_count() <= most for t in (text[: most + 1], text))


def loses_detail(text: pl.Series) -> bool:
    """Tell whether a typed date would say less, or more, than these cells: zones and periods."""
    pattern = "|".join([rf":[0-9.,]+ ?{_ZONE}$", ISO_WEEK, *MONTH_FORMS])
    return bool(text.str.contains(f"(?i){pattern}").any())


def _parse_iso(text: pl.Series) -> pl.Series:
    """Read the commonest forms at Polars' own speed."""
    first, cell = str(text.drop_nulls().first()), pl.first()
    if first[4:5] == "-" and len(first) in _ISO_SHAPES:
        shape, last_year = _ISO_SHAPES[len(first)].replace(" ", first[10:11]), 2**31 - 1
    elif longer := _ISO_LONGER.fullmatch(first):
        shape, last_year = f"%Y-%m-%d{longer[1]}%H:%M:%S%.f{longer[2]}", 2999
    else:
        return pl.Series(dtype=pl.Datetime("us")).extend_constant(None, len(text))
    timestamp = cell.str.to_datetime(shape, time_unit="us", strict=False)
    # Polars would take 03-04-05 for a day in the year 3.
    is_read = timestamp.dt.year().is_between(1000, last_year)
    return text.to_frame().select(pl.when(is_read).then(timestamp)).to_series()


def _cleaned(text: pl.Series) -> pl.DataFrame:
    """Return `cell` in lower case, and `rewritten` for `_DATE`."""
    cells = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    forms, rewritten = {_NOT_A_DATE: "", **_DAY_FORMS, **MONTH_FORMS}, cells.clone()
    # One search for all the forms is many times quicker than trying each on every cell.
    if len(places := cells.str.contains("|".join(forms)).arg_true()):
        cell = pl.first()
        for pattern, replacement in forms.items():
            cell = cell.str.replace(pattern, replacement)
        rewritten.scatter(places, cells.gather(places).to_frame().select(cell).to_series())
    return pl.DataFrame({"cell": cells, "rewritten": rewritten})


def parse_in_orders(text: pl.Series, *orders: DateOrder | None) -> list[pl.Series]:
    """Read dates of any form, once for each of the `orders`."""
    cell = pl.col("cell")
    week = pl.when(cell.str.contains(ISO_WEEK)).then(cell.str.replace(ISO_WEEK, "${1}-${2}-1"))
    days = pl.when(cell.str.contains(_SERIAL)).then(cell.cast(pl.Float64, strict=False))
    others = pl.coalesce(
        week.str.to_date("%G-%V-%u", strict=False).cast(pl.Datetime("us")),
        _SERIAL_ZERO + pl.duration(seconds=(days * 86_400).round().cast(pl.Int64)),
    )
    fields = (
        _cleaned(text)
        .with_columns(pl.col("rewritten").str.extract_groups(_DATE).alias("fields"))
        .unnest("fields")
        .select("a", "b", "c", clock=_clock(), ends_day=_ends_day().cast(pl.Int32), others=others)
    )

    def timestamps(order: DateOrder | None) -> pl.Series:
        stamp = pl.concat_str(_day(order), pl.lit(" "), "clock").str
        read = stamp.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        read += pl.duration(days="ends_day")
        return fields.select(pl.coalesce(read, "others").alias("")).to_series()

    return list(map(timestamps, orders))


def _day(order: DateOrder | None) -> pl.Expr:
    """Spell the fields `a`, `b` and `c` as year-month-day."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    spelled = {"ymd": _iso(a, b, c), "dmy": _iso(c, b, a), "mdy": _iso(c, a, b)}
    day_before_name = b.str.contains("^[^0-9]") & pl.lit(order != "ymd").or_(c.str.len_bytes() == 4)
    return (
        pl.when(a.str.contains("^[0-9]{4}"))
        .then(spelled["ymd"])
        .when(a.str.contains("^[^0-9]"))
        .then(spelled["mdy"])
        .when(day_before_name)
        .then(spelled["dmy"])
        .otherwise(spelled[order] if order else None)
    )


def _iso(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    # As in spreadsheets on today's Windows, two digits mean a year from 1950 to 2049.
    full = year.str.replace("^([0-4][0-9])$", "20${1}").str.replace("^([5-9][0-9])$", "19${1}")
    parts = [full.str.extract("^([12][0-9]{3})$"), month.replace(_MONTH_DIGITS), day]
    return pl.concat_str(parts, separator="-")


def _ends_day() -> pl.Expr:
    """24:00 is the midnight with which the next day starts."""
    return ((pl.col("hour") == "24") & (pl.col("minute") == "00")).fill_null(False)


def _clock() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Int32).fill_null(0), pl.col("half")
    hour = pl.when(_ends_day()).then(0).otherwise(hour)
    afternoon = (half == "p").cast(pl.Int32) * 12
    hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + afternoon)
    minute, second, part = (pl.col(name).fill_null("00") for name in ("minute", "second", "part"))
    return pl.format("{}:{}:{}.{}", hour, minute, second, part.str.head(6))
