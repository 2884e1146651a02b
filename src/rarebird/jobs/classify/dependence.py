"""Which rows are not independent: copies, the rows of one entity, and the rows of one period."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Ints
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.evaluation.splits import UNTESTED, linked_groups
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.tables.table import Table
from rarebird.tables.text import quoted
from rarebird.tables.times import date_part, row_times

# An entity matters with this many values and this intraclass correlation, or with these.
_MANY_VALUES, _SOME_CORRELATION = 20, 0.03
_FEW_VALUES, _STRONG_CORRELATION = 6, 0.5
_SIGNIFICANT_Z = 3
_LARGEST_GROUP_SHARE = 0.25
_FEWEST_DISTINCT_ROWS = 20
# Timestamps over fewer days than this are divided into hours, or else taken one by one.
_FEWEST_DAYS = 3
_CALENDAR_PARTS = ("day", "ordinal_day", "week", "month", "quarter")
_UNIX_SECONDS, _UNIX_MILLISECONDS = 9e8, 9e11


@dataclass(frozen=True)
class Dependence:
    """For each row, its `groups` (rows that must share a fold) and the rank of its period.

    `groups` joins `n_copies` repeated rows to their first, and the rows of each of `entities`.
    It is None if every row stands alone. A row with no time has the period `UNTESTED`.
    `markers` are the columns that only say which entity or period a row belongs to.
    """

    groups: Ints | None
    n_copies: int
    entities: tuple[str, ...]
    periods: Ints | None
    time: tuple[str, ...]
    markers: tuple[str, ...]

    def __getitem__(self, rows: Ints | Bools) -> Self:
        groups, periods = (None if a is None else a[rows] for a in (self.groups, self.periods))
        return replace(self, groups=groups, periods=periods)

    def with_entity(self, cells: pl.Series) -> Self:
        """Keep the rows of each value together. Copies are equal in `cells`, unless it is blank."""
        groups = _first_rows(cells)
        if self.groups is not None:
            groups = linked_groups(groups, self.groups)
        return replace(self, groups=groups, entities=(cells.name,))

    def design_effect(self, codes: Ints) -> float:
        """Return how many of these rows tell as much as one independent row (Kish 1965)."""
        if self.groups is None:
            return 1.0
        size = len(codes) / len(np.unique(self.groups))
        return 1 + (size - 1) * intraclass_correlation(self.groups, codes)


def find_dependence(
    table: Table, target: str, rows: Ints, codes: Ints, options: ClassifyOptions, notes: list[Note]
) -> Dependence:
    """Describe the table's labelled `rows`, whose classes are `codes`."""
    values = table.values if len(rows) == table.values.height else table.values[rows]
    features, structure = (
        replace(table, values=values).features(without=target),
        table.schema.structure,
    )
    copies = _copies(features)
    names = [name for name in structure.entities if name != target]
    entities, groups = _entities(values, names, codes, copies, bool(options.entity), notes)
    times = None if target in structure.time else row_times(values, structure)
    periods = None if times is None else _periods(times)
    markers = [name for name in features.columns if name in entities]
    markers += _second_names(features, values, entities)
    if times is not None and periods is not None:
        markers += _calendar_positions(features, times)
    return Dependence(
        groups=groups,
        n_copies=0 if copies is None else len(copies) - len(np.unique(copies)),
        entities=entities,
        periods=periods,
        time=() if periods is None else structure.time,
        markers=tuple(dict.fromkeys(markers)) if len(set(markers)) < features.width else (),
    )


def _first_rows(cells: pl.Series) -> Ints:
    """Return for each row the first with the same value. Each blank stands alone."""
    row = pl.col("index")
    first = pl.when(pl.col("v").is_null()).then(row).otherwise(row.min().over("v")).cast(pl.Int64)
    return cells.to_frame("v").with_row_index().select(first).to_series().to_numpy()


def _copies(features: pl.DataFrame) -> Ints | None:
    """Group equal rows, unless chance explains them, as it does in a table of a few categories."""
    hashes = features.hash_rows()
    if not _FEWEST_DISTINCT_ROWS <= hashes.n_unique() < len(hashes):
        return None
    first = _first_rows(hashes)
    distinct, sizes = np.unique(first, return_counts=True)
    # The log of how often each row would occur if the columns were independent.
    expected = np.full(len(distinct), math.log(len(first)))
    for cells in features:
        alike = cells.gather(distinct).to_frame("v").select(pl.len().over("v")).to_series()
        expected += np.log(alike.to_numpy() / len(distinct))
        if expected.max() < -math.log(4 * len(first)):
            break
    rare = (expected < -1) & (sizes <= len(first) * _LARGEST_GROUP_SHARE)
    copied = distinct[rare & (sizes > 1)]
    # Columns that go together make coincidences commoner, hence the margin.
    if len(copied) <= 2 * np.exp(expected[rare]).sum():
        return None
    return np.where(np.isin(first, copied), first, np.arange(len(first)))


def _entities(
    values: pl.DataFrame,
    names: list[str],
    codes: Ints,
    copies: Ints | None,
    declared: bool,
    notes: list[Note],
) -> tuple[tuple[str, ...], Ints | None]:
    """Return the entities that matter, and the groups that keep them and the copies whole."""
    members, strengths, sizes = {}, {}, {}
    for name in names:
        cells = _without_default(values[name])
        members[name], known = _first_rows(cells), cells.is_not_null().to_numpy()
        strength = intraclass_correlation(members[name][known], codes[known])
        strengths[name], sizes[name] = (
            strength * (known.mean() >= 0.5),
            cells.drop_nulls().n_unique(),
        )
    chosen: list[str] = []
    groups = None
    for name in sorted(names, key=lambda name: -strengths[name]):
        n_values = sizes[name]
        matters = (n_values >= _MANY_VALUES and strengths[name] >= _SOME_CORRELATION) or (
            n_values >= _FEW_VALUES and strengths[name] >= _STRONG_CORRELATION
        )
        if not (matters or declared):
            continue
        joined = members[name] if groups is None else linked_groups(groups, members[name])
        if joined.any() and (groups is None or _are_small(joined)):
            chosen.append(name)
            groups = joined
        elif groups is None:
            text = f"{quoted(name)} has one value, so nothing can be tested on another."
            notes.append(Note("entity-not-held-out", text, "warning"))
        else:
            text = (
                f"The folds cannot keep both {quoted(chosen[0])} and {quoted(name)} whole, so the "
                f"figures hold for known values of {quoted(name)}. {option('entity', name)} "
                "tests new ones instead."
            )
            notes.append(Note("entity-not-held-out", text, "warning" if declared else "info"))
    if groups is None or copies is None:
        return tuple(chosen), copies if groups is None else groups
    joined = linked_groups(groups, copies)
    return tuple(chosen), joined if _are_small(joined) else groups


def _without_default(cells: pl.Series) -> pl.Series:
    """Blank a value such as "none" that, among many, most rows have. No fold could hold it."""
    counts = cells.alias("v").drop_nulls().value_counts(sort=True)
    if len(counts) < _MANY_VALUES or counts[0, "count"] <= len(cells) / 2:
        return cells
    return pl.select(pl.when(cells != counts[0, "v"]).then(cells)).to_series()


def _are_small(groups: Ints) -> bool:
    return bool(np.bincount(groups).max() <= _LARGEST_GROUP_SHARE * len(groups))


def intraclass_correlation(groups: Ints, codes: Ints) -> float:
    """Return how far a group's rows share a class, from 0 to 1, by one-way analysis of variance.

    Each class is taken against the rest. This is the highest figure that chance does not explain.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    n_rows, n_groups, highest = len(codes), len(sizes), 0.0
    if not 1 < n_groups < n_rows:
        return highest
    typical_size = (n_rows - sizes @ sizes / n_rows) / (n_groups - 1)
    chance = _SIGNIFICANT_Z * math.sqrt(2 / (n_groups - 1) + 2 / (n_rows - n_groups))
    for code in np.unique(codes):
        hits = np.bincount(groups[codes == code], minlength=n_groups)
        explained = float((hits**2 / sizes).sum())
        between = (explained - hits.sum() ** 2 / n_rows) / (n_groups - 1)
        within = (hits.sum() - explained) / (n_rows - n_groups)
        if between > within * (1 + chance):
            highest = max(highest, (between - within) / (between + (typical_size - 1) * within))
    return highest


def _as_timestamps(times: pl.Series) -> pl.Series:
    """Read Unix times. Other numbers, such as years or days since enrolment, stay as they are."""
    if not times.dtype.is_numeric() or not (known := times.drop_nulls().to_numpy()).size:
        return times
    if (middle := np.median(known)) < _UNIX_SECONDS:
        return times
    milliseconds = times.cast(pl.Float64) * (1 if middle >= _UNIX_MILLISECONDS else 1000)
    return milliseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))


def _periods(times: pl.Series) -> Ints | None:
    """Rank each row's day, or its own period where that is longer. None if there is only one."""
    times = _as_timestamps(times)
    if times.dtype.is_float():
        times = times.fill_nan(None)
    if times.dtype == pl.Datetime:
        units = (times.dt.date(), times.dt.truncate("1h"))
        times = next((u for u in units if u.drop_nulls().n_unique() >= _FEWEST_DAYS), times)
    ranks = (times.rank("dense").cast(pl.Int64) - 1).fill_null(UNTESTED).to_numpy()
    return ranks if ranks.max(initial=0) > 0 else None


def _second_names(
    features: pl.DataFrame, values: pl.DataFrame, entities: tuple[str, ...]
) -> list[str]:
    """Find the categories that pair off with an entity, as a country's code does with its name."""
    found = []
    for entity in entities:
        n_values = values[entity].n_unique()
        for cells in features.select(
            pl.selectors.string(include_categorical=True) | pl.selectors.enum()
        ):
            if cells.n_unique() == n_values >= _MANY_VALUES:
                pairs = pl.DataFrame({"entity": values[entity], "other": cells})
                found += [cells.name] * (pairs.n_unique() == n_values)
    return found


def _calendar_positions(features: pl.DataFrame, times: pl.Series) -> list[str]:
    """Find columns such as the day of the month in a table of one month.

    Each value is seen in one stretch of time only, and will come round again meaning nothing.
    """
    times = _as_timestamps(times)
    if times.dtype not in (pl.Date, pl.Datetime):
        return []
    # Each day's row nearest noon, which has the same date in the time zone of the other columns.
    stamps = pl.col("time").cast(pl.Datetime) if times.dtype == pl.Date else pl.col("time")
    nearest = (stamps.dt.hour().cast(pl.Int64) - 12).abs().arg_min()
    by_day = times.to_frame("time").with_row_index().drop_nulls().group_by(day=stamps.dt.date())
    days, rows = by_day.agg(pl.col("index").get(nearest)).sort("day")
    parts = [getattr(days.dt, name)().cast(pl.Int64) for name in _CALENDAR_PARTS]
    found = []
    for cells in features:
        if not cells.dtype.is_temporal() and not cells.dtype.is_float():
            own = date_part(cells.gather(rows))
            never_recurs = own.is_sorted() and own.n_unique() > 1
            if never_recurs and any((own == part).sum() >= 0.9 * len(own) for part in parts):
                found.append(cells.name)
    return found


def dependence_notes(dependence: Dependence) -> list[Note]:
    notes = []
    if dependence.n_copies:
        text = (
            f"{counted(dependence.n_copies, 'row')} repeat{'s' * (dependence.n_copies == 1)} "
            "another in every column that is learned from. Copies are tested together, so that "
            "none is predicted from its twin."
        )
        notes.append(Note("copies-grouped", text))
    for name in dependence.markers:
        text = (
            f"{quoted(name)} is not learned from: it only says which entity or period a row is of."
        )
        notes.append(Note("marker-left-out", text, options=["entity", "time"]))
    return notes
