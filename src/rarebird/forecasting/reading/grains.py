"""Tables that mix yearly, monthly and weekly rows, of which only one kind can be forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.forecasting.calendar import STEPS, YEAR_DAYS
from rarebird.forecasting.geography.names import quoted_list
from rarebird.forecasting.reading.periods import as_typed, is_period
from rarebird.forecasting.schedule import MIN_HISTORY
from rarebird.tables import vocabulary
from rarebird.tables.dates import parse_dates
from rarebird.tables.periods import parse_period
from rarebird.tables.table import Table

_DAYS = {noun: YEAR_DAYS / step.per_year for noun, step in STEPS.items()}
# A finer series that stops this much before a coarser one is still the one to forecast.
_SLACK_DAYS = 62


def keep_one_grain(
    table: Table, time: Sequence[str], period: str | None, notes: list[Note]
) -> Table:
    """Keep the rows of `period`, or else of the shortest period that is still being reported."""
    if len(time) > 1:
        _refuse_numbered_grains(table, time[1])
        return table
    rows = _grains(table, time[0])
    if rows is None:
        return table
    kinds = (
        rows.drop_nulls()
        .group_by("grain")
        .agg(last=pl.col("day").max(), periods=pl.col("day").n_unique(), size=pl.len())
    )
    found = sorted(kinds.rows(), key=lambda kind: _DAYS[kind[0]])
    if len(found) < 2:
        return table
    latest = max(last for _, last, _, _ in found)
    grain = max(
        found,
        key=lambda kind: (
            kind[0] == period,
            kind[2] > MIN_HISTORY,
            latest - kind[1] <= _DAYS[kind[0]] + _SLACK_DAYS,
        ),
    )[0]
    others = [f"{counted(size, 'row')} by {noun}" for noun, _, _, size in found if noun != grain]
    kept = (rows["grain"] == grain).fill_null(True)
    text = (
        f"The rows cover periods of different lengths. Those by {grain} are used. Left out: "
        f"{listed(others)}{_lost_names(table, time[0], kept)}. {option('period')} chooses."
    )
    notes.append(Note("mixed-periods", text, "warning", options=["period"]))
    return replace(table, rows=table.rows.filter(kept), values=table.values.filter(kept))


def _lost_names(table: Table, time: str, kept: pl.Series) -> str:
    """Name what has no row left, such as an area that reports only by month."""
    skipped, found = {time, *(grains.name for grains in _grain_columns(table))}, []
    for cells in table.values:
        if cells.dtype == pl.String and cells.name not in skipped:
            names = set(cells.drop_nulls().unique())
            lost = names - set(cells.filter(kept).unique())
            if lost and 4 * len(names) < len(cells):
                found.append(f'{quoted_list(sorted(lost))} in "{cells.name}"')
    return f", and so all rows of {found[0]}" if found else ""


def _refuse_numbered_grains(table: Table, part: str) -> None:
    """One column of numbers cannot be weeks in some rows and months in others."""
    numbers = as_typed(table.rows[part]).cast(pl.Int64, strict=False)
    for grains in _grain_columns(table):
        found = grains.filter(table.rows[part].is_not_null()).drop_nulls().unique()
        coarse = numbers.filter(grains.is_in(["month", "quarter", "year"]))
        if len(found) > 1 and "week" in found and (coarse <= 12).all():
            weekly = table.rows[grains.name].filter(grains == "week")[0]
            raise InputError(
                f'{table.name}: "{grains.name}" says that the rows cover periods of different '
                f"lengths. Choose one, as with {option('where', f'{grains.name}={weekly}')}."
            )


def _grains(table: Table, time: str) -> pl.DataFrame | None:
    """Return each row's `grain` and its `day` since 1970, if there is more than one grain."""
    if table.rows[time].dtype == pl.String:
        labelled = _by_labels(as_typed(table.rows[time]))
        if labelled["grain"].drop_nulls().n_unique() > 1:
            return labelled
    if table.values[time].dtype not in (pl.Date, pl.Datetime):
        return None
    days = table.values[time].cast(pl.Date)
    for find in (_by_date_pairs, _by_column, _by_spacing):
        grains = find(table, days)
        if grains is not None and grains.drop_nulls().n_unique() > 1:
            return pl.DataFrame({"grain": grains, "day": days.to_physical()})
    return None


def _by_labels(cells: pl.Series) -> pl.DataFrame:
    labels = cells.drop_nulls().unique()
    # Periods have short labels, and few of them.
    labels = labels.filter(labels.str.len_chars() <= 24).head(20_000)
    parsed = {label: parse_period(label) for label in labels}
    open_numbers = [each.number for each in parsed.values() if each and each.unit is None]
    usual = "week" if sum(number > 12 for number in open_numbers) > 2 else "month"
    grains, days = {}, {}
    for label, each in parsed.items():
        if each:
            grains[label] = grain = each.unit or usual
            days[label] = int((each.year - 1970) * YEAR_DAYS + (each.number - 1) * _DAYS[grain])
    dated = [label for label in labels if grains and label not in grains and is_period(label)]
    if len(dated) > MIN_HISTORY:
        ordinals = parse_dates(pl.Series(dated), "dmy").cast(pl.Date).to_physical()
        grain = "day" if (ordinals.sort().diff() == 1).sum() > len(dated) / 2 else "week"
        grains |= dict.fromkeys(dated, grain)
        days |= dict(zip(dated, ordinals, strict=True))
    return pl.DataFrame(
        {
            "grain": cells.replace_strict(grains, default=None, return_dtype=pl.String),
            "day": cells.replace_strict(days, default=None, return_dtype=pl.Int64),
        }
    )


def _by_date_pairs(table: Table, days: pl.Series) -> pl.Series | None:
    """Measure each row from its first to its last day. A patient's two dates keep no such rule."""
    for other in (column for column in table.values if column.dtype in (pl.Date, pl.Datetime)):
        ends = pl.DataFrame({"one": days, "other": other.cast(pl.Date)})
        first, last = pl.min_horizontal("one", "other"), pl.max_horizontal("one", "other")
        length = (pl.col("one") - pl.col("other")).dt.total_days().abs()
        whole = (first.dt.day() == 1) & ((last == last.dt.month_end()) | (last.dt.day() == 1))
        grains = ends.select(
            pl.when(length.is_between(363, 371))
            .then(pl.lit("year"))
            .when(whole & length.is_between(89, 92))
            .then(pl.lit("quarter"))
            .when(whole & length.is_between(27, 31))
            .then(pl.lit("month"))
            .when(length.is_between(6, 7))
            .then(pl.lit("week"))
        ).to_series()
        if grains.null_count() <= 0.05 * len(grains):
            return grains
    return None


def _by_column(table: Table, days: pl.Series) -> pl.Series | None:
    """Find a column that says "Week" or "monthly", and whose dates are at least that far apart."""
    for grains in _grain_columns(table):
        gaps = {
            grain: np.diff(days.filter(grains == grain).drop_nulls().unique().sort().to_physical())
            for grain in grains.drop_nulls().unique()
        }
        if all(np.median(gap) > 0.8 * _DAYS[grain] for grain, gap in gaps.items() if len(gap)):
            return grains
    return None


def _grain_columns(table: Table) -> Iterator[pl.Series]:
    for column in (column for column in table.values if column.dtype == pl.String):
        if _grain_named("".join(column.drop_nulls().head(1))):
            names = {label: _grain_named(label) for label in column.drop_nulls().unique()}
            if all(names.values()):
                yield column.replace_strict(names, default=None, return_dtype=pl.String)


def _grain_named(label: str) -> str | None:
    named = (
        grain for grain, words in vocabulary.GRAINS.items() if vocabulary.is_only(label, words)
    )
    return next(named, None)


def _by_spacing(table: Table, days: pl.Series) -> pl.Series | None:
    """Find a series that changed its step: runs of dates a year, a month or a week apart."""
    ordered = days.drop_nulls().unique().sort()
    gaps = np.diff(ordered.to_physical().to_numpy())
    place = ordered.dt.day().set(ordered == ordered.dt.month_end(), 0).to_numpy()
    aligned = (np.diff(place) == 0) | (np.diff(ordered.dt.day().to_numpy()) == 0)
    steps = {
        "week": (gaps == 7, 8),
        "month": (aligned & (gaps >= 28) & (gaps <= 31), 5),
        "year": (aligned & (gaps >= 365) & (gaps <= 366), 2),
    }
    grains = np.full(len(ordered), "", object)
    for grain, (matches, fewest) in reversed(steps.items()):
        edges = np.flatnonzero(np.diff(matches, prepend=False, append=False)).reshape(-1, 2)
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= fewest]:
            grains[start : stop + 1] = grain
    if (grains == "").mean() > 0.2:
        return None
    known = pl.Series(grains.tolist(), dtype=pl.String).replace("", None)
    return days.replace_strict(ordered, known, default=None)
