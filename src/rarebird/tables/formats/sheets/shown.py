"""Cells as their author saw or typed them: padded codes, lengths of time, and swapped dates."""

from collections.abc import Callable

import polars as pl

from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.formats.sheets.markup import ELAPSED, Markup, address
from rarebird.tables.schema import Role, Schema
from rarebird.tables.text import fold

_TYPED_DATE = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)(?: |$)"
_DATE_CELL = r"^(\d{4})-(\d\d)-(\d\d) "
_ODS_TIME = r"^PT(\d+)H(\d\d)M(\d\d(?:\.\d+)?)S$"
# With fewer different dates, each kind may fall on its side of the 12th by chance.
_FEWEST_DATES, _MANY_DATES = 3, 10


def with_formats(
    grid: pl.DataFrame, markup: Markup, left: int, durations: Callable[[], pl.DataFrame]
) -> pl.DataFrame:
    """Apply the telling formats, and blank errors. The grid starts at the sheet's column `left`."""
    columns, lengths = grid.get_columns(), None
    for (column, telling), listed in markup.formatted.items():
        rows = [row for row in listed if row < grid.height]
        if not rows or not 0 <= (at := column - left) < grid.width:
            continue
        cells = columns[at].gather(rows)
        if telling == ELAPSED and markup.seconds:
            seconds = pl.Series(
                [markup.seconds.get((row, column)) for row in rows], dtype=pl.Float64
            )
            shown = _elapsed((seconds * 1000).round().cast(pl.Int64).cast(pl.Duration("ms")))
        elif telling == ELAPSED:
            lengths = durations() if lengths is None else lengths
            shown = _elapsed(lengths.to_series(at).gather(rows))
        else:
            shown = _masked(cells, telling)
        columns[at] = columns[at].scatter(rows, shown.fill_null(cells))
    errors = pl.DataFrame([e[:2] for e in markup.errors], {"r": int, "c": int}, orient="row")
    inside = errors.filter(
        pl.col("r") < grid.height, pl.col("c").is_between(left, left + grid.width - 1)
    )
    for column, rows in inside.group_by("c").agg("r").rows():
        columns[column - left] = columns[column - left].scatter(rows, None)
    return pl.DataFrame(columns)


def as_modelled(
    grid: pl.DataFrame, unformatted: dict[int, pl.Series], names: list[str], schema: Schema
) -> pl.DataFrame:
    """Leave formats off where a model learnt the cells without them: 501 for 00501."""
    columns = {fold(column.name): column for column in schema.columns if column.modelled}
    for at, stored in unformatted.items():
        column, shown = columns.get(fold(names[at])), grid.to_series(at)
        if column is None or column.duration:
            continue
        wanted = stored.is_not_null() & shown.is_not_null()
        if column.role not in (Role.NUMBER, Role.DATE):
            wanted &= stored.is_in(column.categories) & ~shown.is_in(column.categories)
        elif column.as_typed and column.role == Role.NUMBER:
            continue
        grid = grid.with_columns(stored.zip_with(wanted, shown))
    return grid


def with_clock_times(grid: pl.DataFrame) -> pl.DataFrame:
    """Write the times of an ods sheet, which stores 08:30 as PT08H30M00S, as a clock does."""
    return grid.select(pl.all().str.replace(_ODS_TIME, "${1}:${2}:${3}"))


def _masked(cells: pl.Series, mask: str) -> pl.Series:
    digits = cells.str.extract(r"^([0-9]+)$").str.zfill(mask.count("0"))
    if not mask.strip("0"):
        return digits
    template, size = mask.replace("0", "{}"), mask.count("0")
    shown = [template.format(*cell) if cell and len(cell) == size else None for cell in digits]
    return pl.Series(shown, dtype=pl.String)


def _elapsed(lengths: pl.Series) -> pl.Series:
    """Write 31:10:00, or PT7H10M where no cell is too long to pass for a time of day."""
    milliseconds = lengths.dt.total_milliseconds()
    if not (milliseconds.abs() >= 86_400_000).any():
        return lengths.dt.to_string("iso")

    def written(total: int) -> str:
        minutes, rest = divmod(abs(total), 60_000)
        seconds = f"{rest / 1000:06.3f}".removesuffix(".000")
        return f"{'-' * (total < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"

    return pl.Series([None if t is None else written(t) for t in milliseconds], dtype=pl.String)


def with_dates_unswapped(grid: pl.DataFrame, left: int) -> tuple[pl.DataFrame, list[Note]]:
    """Undo what a spreadsheet does to dates typed in the other order than its own.

    It takes 03/04 for the wrong day, and leaves 13/04 as text because it has no such month.
    """
    notes = []
    suspects = grid.select(pl.all().str.contains(_TYPED_DATE).any()).row(0)
    for at in (at for at, suspect in enumerate(suspects) if suspect):
        cells = grid.to_series(at)
        stored, typed = _dates(cells), _typed_dates(cells)
        if typed is None or stored.is_empty() or (stored.dt.day() > 12).any():
            continue
        repaired = cells.str.replace(_DATE_CELL, "${1}-${3}-${2} ")
        moved = (repaired != cells).fill_null(False)
        before, after = (_span(pl.concat([typed, dates])) for dates in (stored, _dates(repaired)))
        n_dates = min(len(stored), len(typed))
        # Over whole years both readings span much the same, and the split at the 12th must tell.
        firm = n_dates >= _MANY_DATES and stored.dt.day().n_unique() > 1 and after <= before + 31
        if not moved.any() or not (firm or after <= before):
            continue
        row = moved.arg_true()[0]
        place, old, new = address(row, at + left), cells[row][:10], repaired[row][:10]
        if firm or (n_dates >= _FEWEST_DATES and after < before):
            grid = grid.with_columns(repaired)
            text = (
                f"The spreadsheet had swapped day and month in {counted(int(moved.sum()), 'date')}"
                f", and left those after the 12th as text. They were swapped back: {place} is "
                f"{new}, not {old}."
            )
        else:
            text = (
                f"The spreadsheet may have swapped day and month, as only dates after the 12th "
                f"are text. {place} is read as {old}; if it is {new}, correct that column."
            )
        notes.append(Note("dates-swapped", text, "warning"))
    return grid, notes


def _dates(cells: pl.Series) -> pl.Series:
    days = cells.filter(cells.str.contains(_DATE_CELL)).str.head(10).unique()
    return days.str.to_date("%Y-%m-%d", strict=False).drop_nulls()


def _typed_dates(cells: pl.Series) -> pl.Series | None:
    """Return the distinct dates that are text, if each has a day after the 12th."""
    parts = cells.unique().str.extract_groups(_TYPED_DATE).struct.unnest().drop_nulls()
    first, second, year = (part.cast(pl.Int32, strict=False) for part in parts)
    year = (year + 2000 - 100 * (year >= 50).cast(pl.Int32)).zip_with(year < 100, year)
    for day, month in ((first, second), (second, first)):
        if (day > 12).all():
            text = year.cast(pl.String) + "-" + month.cast(pl.String) + "-" + day.cast(pl.String)
            return text.str.to_date("%Y-%m-%d", strict=False).drop_nulls().unique()
    return None


def _span(dates: pl.Series) -> int:
    """Count the days that the dates cover, but for a few strays at either end."""
    days, strays = dates.cast(pl.Int32).sort(), len(dates) // 50
    return int(days[-1 - strays] - days[strays])
