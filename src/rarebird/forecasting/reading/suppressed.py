"""Small counts that a publisher hides behind a range, such as "<5"."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import gammaincc, gammainccinv

from rarebird.core.arrays import Floats
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.reading.columns import divides_people
from rarebird.forecasting.reading.index import group_numbers, numbers
from rarebird.forecasting.reading.layout import CaseColumns, usable_columns
from rarebird.forecasting.reading.periods import Periods
from rarebird.tables import vocabulary
from rarebird.tables.frames import frame_of
from rarebird.tables.notes import StrayNote
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table
from rarebird.tables.schema import Column, Role, Schema
from rarebird.tables.table import Table

_SUPPRESSED = re.compile(r"(?:(<=|<|≤)|([01]) ?[-–] ?) ?([1-9][0-9]?)")
_MOST_MARKS = 3
_HALF_LIFE = 8
_COUNTS = Schema((Column("cases", Role.NUMBER),))


def with_ranges_as_numbers(table: Table, notes: list[Note]) -> Table:
    """Make numbers of columns that have ranges among them, so that one can be the count."""
    columns = {}
    for shown in table.rows:
        text = shown.alias("")
        bounds = _bounds(text)
        if bounds and not vocabulary.is_named(shown.name, vocabulary.AGE):
            middles = {label: str(sum(ends) // 2) for label, ends in bounds.items()}
            text = text.str.strip_chars().replace(middles)
            counts = load_table(
                pl.DataFrame({"cases": text}), ReadOptions(keep_totals=True), schema=_COUNTS
            ).values["cases"]
            if text.filter(counts.is_null()).drop_nulls().n_unique() <= _MOST_MARKS:
                columns[shown.name] = counts
                # The reader's warning that the ranges count as blank no longer holds.
                notes[:] = [note for note in notes if not _is_about(note, shown.name, bounds)]
    return _with_values(table, columns)


def with_suppressed_counts(
    table: Table, layout: CaseColumns, periods: Periods, by: str | None, notes: list[Note]
) -> Table:
    """Give each hidden count the likely value in its range.

    Where most of a series is hidden, its counts lie low in the range, and where little is, high.
    Only the series up to that period is used, so that a backtest sees nothing of its future.
    """
    columns, n_hidden, example = {}, 0, ""
    for name in layout.wide or filter(None, [layout.count]):
        if not table.values[name].dtype.is_numeric() or not (bounds := _bounds(table.rows[name])):
            continue
        strata = [n for n in usable_columns(table, layout.taken) if divides_people(table, n)]
        keys = [table.rows[key] for key in (layout.area, by, *strata) if key]
        text = table.rows[name].alias("").str.strip_chars()
        is_hidden = text.is_in(list(bounds)).fill_null(False)
        series = group_numbers(keys) if keys else np.zeros(len(text))
        frame = pl.DataFrame({"hidden": is_hidden, "series": series, "period": periods.index})
        recent = pl.col("hidden").cast(pl.Float64).ewm_mean(half_life=_HALF_LIFE)
        share = frame.select(recent.over("series", order_by="period")).to_series().to_numpy()
        counts = numbers(table, name).copy()
        for label, (low, high) in bounds.items():
            rows = (text == label).fill_null(False).to_numpy()
            counts[rows] = _likely_count(share[rows], low, high)
            example = example or f'"{label}" is {low} to {high}'
        columns[name], n_hidden = (
            pl.Series(counts, nan_to_null=True),
            n_hidden + int(is_hidden.sum()),
        )
    if columns:
        told = f"{counted(n_hidden, 'suppressed count')} estimated: {example}."
        is_common = n_hidden > 0.25 * table.rows.height * max(1, len(layout.wide))
        notes.append(Note("suppressed-counts", told, "warning" if is_common else "info"))
    return _with_values(table, columns)


def _likely_count(share: Floats, low: int, high: int) -> Floats:
    """Return the mean, within the range, of a Poisson count that is this often at most `high`."""
    rate = gammainccinv(high + 1, share.clip(0.05, 0.95))

    def chance(first: int, last: int) -> Floats:
        within: Floats = gammaincc(last + 1, rate) - (gammaincc(first, rate) if first > 0 else 0)
        return within

    if high <= low:
        return np.full(len(share), float(low))
    means: Floats = rate * chance(low - 1, high - 1) / chance(low, high)
    return means.round()


def _is_about(note: Note, name: str, labels: Collection[str]) -> bool:
    if not isinstance(note, StrayNote) or not note.place.endswith(f'"{name}"'):
        return False
    return all(any(label in example for label in labels) for example in note.examples)


def _with_values(table: Table, columns: dict[str, pl.Series]) -> Table:
    changed = (columns.get(column.name, column) for column in table.values)
    return replace(table, values=frame_of(table.values.columns, changed))


def _bounds(text: pl.Series) -> dict[str, tuple[int, int]]:
    """Return the range of each label such as "<5", "≤10" or "1-4", if the rest may be numbers."""
    if text.dtype != pl.String:
        return {}
    labels = text.alias("").unique().drop_nulls().str.strip_chars().sort()
    found = {}
    for label in labels.filter(labels.str.contains(f"^(?:{_SUPPRESSED.pattern})$")):
        sign, low, high = _SUPPRESSED.findall(label)[0]
        found[label] = int(low or 0), int(high) - (sign == "<")
    has_numbers = labels.str.contains(r"^\d+(?:\.0)?$").any()
    return found if len(found) <= _MOST_MARKS and (has_numbers or len(labels) == 1) else {}
