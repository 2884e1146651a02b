"""Which columns hold the time: guessed where evident, else asked for."""

import re
from collections.abc import Sequence

import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.forecasting.geography.names import quoted_list
from rarebird.forecasting.reading.layout import usable_columns
from rarebird.forecasting.reading.periods import as_typed, reads_as_periods
from rarebird.forecasting.reading.seasons import holds_seasons
from rarebird.tables import vocabulary
from rarebird.tables.periods import ANY_YEAR, parse_part
from rarebird.tables.table import Table
from rarebird.tables.vocabulary import heading_words, is_named, is_only

_DAYS = ("day", "dia", "jour", "tag", "giorno", "ngay")
_PARTS = {
    "week": (*vocabulary.WEEKS, *vocabulary.WEEK_INITIALS),
    "month": vocabulary.MONTHS,
    "quarter": vocabulary.QUARTERS,
}


def find_time(table: Table, given: Sequence[str] | None, advice: str) -> tuple[str, ...]:
    names = usable_columns(table)
    years = year_columns(table)
    if given:
        given = [p for i in given for p in ([i] if i in table.rows.columns else i.split(","))]
        chosen = [table.find(name.strip()) for name in given]
        chosen.sort(key=lambda name: name not in years)
        if len(chosen) == 1 and years and _part_of_year(table, chosen[0], years[0], given=True):
            return (years[0], chosen[0])
        return tuple(chosen)
    dated = [n for n in names if n not in years and reads_as_periods(table.values[n])]
    varied = [name for name in dated if table.values[name].n_unique() > 1]
    if varied:
        return (_preferred_date(table, varied, advice),)
    parts = {n: _part_of_year(table, n, years[0]) for n in names if years and n not in years}
    _refuse_weeks_of_months(table, parts)
    for unit in _PARTS:
        if found := [name for name in parts if parts[name] == unit]:
            found.sort(key=lambda name: not is_only(name, _PARTS[unit]))
            days = [name for name in parts if unit == "month" and is_only(name, _DAYS)]
            return (years[0], found[0], *days[:1])
    if dated:
        return (_preferred_date(table, dated, advice),)
    named = [name for name in names if is_only(name, vocabulary.TIME)]
    named = named or [name for name in names if _holds_compact_periods(table.rows[name])]
    named = named or [name for name in years if is_only(name, vocabulary.YEARS)] or years
    if len(named) != 1:
        raise InputError(
            f"{table.name} has no evident time column among {quoted_list(names)}. {advice}"
        )
    return (named[0],)


def _refuse_weeks_of_months(table: Table, parts: dict[str, str | None]) -> None:
    week, month = (next((n for n in parts if parts[n] == u), None) for u in ("week", "month"))
    if not (week and month and table.values[month].n_unique() > 2):
        return
    numbers = as_typed(table.rows[week].unique()).str.extract(r"(\d+)").cast(pl.Int64)
    if (numbers <= 6).all():
        raise InputError(
            f'{table.name}: "{week}" counts weeks within each month, which does not date them. '
            f"Add a column of dates, or sum them by month with {option('time', month)}."
        )


def year_columns(table: Table) -> list[str]:
    """Return the columns headed as years, else those that hold a run of years; then seasons."""
    names = usable_columns(table)
    years = [name for name in names if is_only(name, vocabulary.YEARS)]
    years = years or [name for name in names if _holds_years(table.rows[name])]
    return years + [n for n in names if n not in years and holds_seasons(table.rows[n])]


def _holds_years(cells: pl.Series) -> bool:
    if not _all_match(cells, ANY_YEAR):
        return False
    years = as_typed(cells).drop_nulls().unique().cast(pl.Int64).sort()
    return len(years) > 1 and bool((years.diff().drop_nulls() == 1).all())


def _holds_compact_periods(cells: pl.Series) -> bool:
    """Tell whether six digits run as months or weeks do, from the end of one year into the next."""
    if not _all_match(cells, f"{ANY_YEAR}[0-5][0-9]"):
        return False
    steps = set(as_typed(cells).drop_nulls().unique().cast(pl.Int64).sort().diff().drop_nulls())
    return {1} < steps <= {1, 48, 49, 89}


def _all_match(cells: pl.Series, pattern: str) -> bool:
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return False
    # One cell settles most columns, at a fraction of the cost.
    first = cells[0] if len(cells) else None
    if isinstance(first, int | float) and first == first and not re.match(pattern, str(first)):
        return False
    samples = (as_typed(sample).drop_nulls() for sample in (cells.head(20), cells))
    return all(len(text) and text.str.contains(f"^{pattern}$").all() for text in samples)


def _part_of_year(table: Table, name: str, year: str, *, given: bool = False) -> str | None:
    """Say whether a column holds weeks, months or quarters: by its cells, then by its heading."""
    cells = table.rows[name]
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return None
    labels = as_typed(cells.unique()).drop_nulls()
    if not 0 < len(labels) <= 110 or labels.str.contains(r"\d{4}").any():
        return None
    headed = is_named if given else is_only
    named = next((unit for unit, words in _PARTS.items() if headed(name, words)), None)
    if named and not is_only(name, vocabulary.WEEK_INITIALS):
        return named
    parts = [part for label in labels if (part := parse_part(label))]
    if len(parts) < len(labels) or is_named(name, (*vocabulary.AREA, *vocabulary.AGE)):
        return None
    highest, units = max(number for number, _ in parts), {unit for _, unit in parts}
    if named:
        return named if highest <= 53 else None
    # Sites may be called S1 to S20, so one letter is no better evidence than a bare number.
    if len(units) == 1 and len(parts) > 3 and labels.str.contains(r"\p{L}[\p{L}\p{M}.]").all():
        return units.pop()
    pairs = pl.DataFrame({"year": table.rows[year], "part": cells}).drop_nulls()
    sizes = pairs.group_by(pl.all()).len()["len"]
    if sizes.is_empty() or (sizes == sizes.mode().max()).sum() < 0.8 * len(sizes):
        return None
    # With one row for each year and number, the numbers may as well be areas.
    several = given or sizes.mode().max() != 1
    if highest in (52, 53) and len(parts) > 26 and (len(parts) == highest or units == {"week"}):
        return "week" if several or units == {"week"} else None
    if highest == len(parts) == 12 and several:
        return "month"
    return "quarter" if units == {"quarter"} and highest == len(parts) == 4 else None


def _preferred_date(table: Table, dated: list[str], advice: str) -> str:
    for terms in ((), ("onset",), vocabulary.START):
        found = [name for name in dated if not terms or is_named(name, terms)]
        if len(found) == 1:
            return found[0]
    plain = [name for name in dated if heading_words(name) in (["date"], ["period"])]
    if len(plain) != 1:
        raise InputError(f"{table.name} could be timed by {quoted_list(dated)}. {advice}")
    return plain[0]
