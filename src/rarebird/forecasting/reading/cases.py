"""A table of cases, long, wide or a line list, as a panel."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.calendar import DAY, Step
from rarebird.forecasting.geography.names import as_names, is_code, quoted
from rarebird.forecasting.panel import Panel, fill_nan, nan_mean
from rarebird.forecasting.reading.counts import check_strata, read_counts
from rarebird.forecasting.reading.index import PanelIndex, in_periods, is_summed, measured
from rarebird.forecasting.reading.layout import CaseColumns, measurements, usable_columns
from rarebird.forecasting.reading.periods import Periods
from rarebird.forecasting.reading.regroup import regrouped
from rarebird.forecasting.reading.totals import new_cases, without_double_counts, without_total_area
from rarebird.forecasting.smoothing import last_known
from rarebird.tables import vocabulary
from rarebird.tables.table import Table
from rarebird.tables.text import unaccented

MAX_PANEL_CELLS = 10_000_000


@dataclass(frozen=True)
class CaseCounts:
    """`patients` is the number of cases in each row of a line list, and None for other tables."""

    panel: Panel
    patients: Floats | None


def read_cases(
    table: Table, layout: CaseColumns, periods: Periods, step: Step | None, notes: list[Note]
) -> CaseCounts:
    """Build the panel, in periods of `step` or else the table's own; days are summed into weeks."""
    cells = PanelIndex.of(table, periods, layout.area)
    if cells.shape[0] == 1:
        raise InputError(f"{table.name} has one period only, too short a history to forecast from.")
    if unplaced := int((cells.flat < 0).sum()):
        text = f"{counted(unplaced, 'row')} with no period or no area left out."
        notes.append(Note("rows-unplaced", text, "warning"))
    patients = _patients(table, layout, cells)
    if patients is None:
        cells = without_total_area(cells, notes)
        cells = without_double_counts(table, layout, cells, notes)
        check_strata(table, layout, cells, notes)
    if layout.wide:
        areas, counts = _wide_counts(table, layout, cells, notes)
    else:
        weights = read_counts(table, layout.count or "") if patients is None else patients
        areas, counts = cells.places, cells.total(weights)
    listed = np.broadcast_to(cells.total() > 0, counts.shape)
    if patients is None and layout.count:
        counts = np.where(
            listed, new_cases(np.where(listed, counts, np.nan), layout.count, notes), 0
        )
    # A line list, or a table of only the days with cases, omits its zeros.
    sparse = patients is not None or (cells.calendar.step == DAY and listed.mean() < 0.5)
    calendar, counts, listed_periods = regrouped(
        cells.calendar, counts, listed.astype(np.float64), step, sparse, notes
    )
    present = np.logical_or.accumulate(listed_periods > 0) if sparse else listed_periods > 0
    counts = np.where(present, counts, np.nan)
    known = np.flatnonzero(np.isfinite(counts).any(axis=1))
    if not len(known):
        raise InputError(f"{table.name} has no count for any whole {calendar.step.noun}.")
    span = slice(known[0], known[-1] + 1)
    names = as_names(areas).to_list()
    _note_near_duplicates(names, notes)
    panel = Panel(
        calendar=calendar.since(known[0]),
        areas=areas,
        names=names,
        labels=_labels(table, layout, cells) or names,
        counts=counts[span],
        unlisted=~present[span] & sparse,
    )
    _check_size(table, panel, notes)
    if patients is None and not layout.wide:
        panel = _with_covariates(panel, table, layout, cells, notes)
    return CaseCounts(panel, patients)


def with_empty_areas(panel: Panel, names: list[str]) -> Panel:
    """Add, to a line list's panel, areas that have had no patient yet."""
    added = pl.Series(names, dtype=pl.String)
    widths = (0, 0), (0, len(names))
    return replace(
        panel,
        areas=pl.concat([as_names(panel.areas), added]),
        names=panel.names + names,
        labels=panel.labels + names,
        counts=np.pad(panel.counts, widths, constant_values=np.nan),
        unlisted=np.pad(panel.unlisted, widths, constant_values=True),
    )


def _patients(table: Table, layout: CaseColumns, cells: PanelIndex) -> Floats | None:
    """A line list may have a count too, if it is 1 in nearly every row."""
    if layout.wide:
        return None
    if layout.count is None:
        return np.ones(table.values.height)
    if cells.calendar.step != DAY:
        return None
    counts = read_counts(table, layout.count)
    return fill_nan(counts, 1) if (counts == 1).mean() > 0.9 else None


def _wide_counts(
    table: Table, layout: CaseColumns, cells: PanelIndex, notes: list[Note]
) -> tuple[pl.Series, Floats]:
    totals = [name for name in layout.wide if vocabulary.is_total_heading(name)]
    if totals:
        text = f"{quoted(totals)} is left out, as a total of the other columns."
        notes.append(Note("total-column", text))
    terms = (*vocabulary.POPULATION, *vocabulary.WEATHER)
    if others := [name for name in layout.wide if vocabulary.is_only(name, terms)]:
        text = f"{quoted(others)} is not an area: left out. Give weather with {option('climate')}."
        notes.append(Note("non-area-column", text))
    names = sorted(set(layout.wide) - {*totals, *others})
    if not names:
        raise InputError(
            f"{table.name} has no evident column of counts. Name it with {option('count')}."
        )
    return as_names(pl.Series(names)), np.hstack(
        [cells.total(read_counts(table, name)) for name in names]
    )


def _check_size(table: Table, panel: Panel, notes: list[Note]) -> None:
    noun = panel.calendar.step.noun
    if panel.counts.size > MAX_PANEL_CELLS:
        raise InputError(
            f"{table.name} has {panel.n_areas:,} areas by {counted(panel.n_periods, noun)}; the "
            f"limit is {MAX_PANEL_CELLS:,} counts. Use fewer years, or larger areas or periods."
        )
    if unknown := int((np.isnan(panel.counts) & ~panel.unlisted).sum()):
        text = f"{counted(unknown, 'blank or absent count')} taken as unknown, not as zero."
        # Old gaps hardly matter, but the forecast starts from the latest counts.
        if (reported := int(np.isfinite(panel.observed()[-1]).sum())) < panel.n_areas:
            latest = panel.calendar.label(panel.n_periods - 1)
            text = f"Only {reported:,} of {panel.n_areas:,} areas reported for {latest}. {text}"
        text = text
        notes.append(
            Note("unknown-counts", text, "warning" if reported < panel.n_areas else "info")
        )
    empty = [panel.labels[area] for area in np.flatnonzero(np.isnan(panel.observed()).all(axis=0))]
    if empty:
        text = f"With no counts of its own, {quoted(empty)} is forecast from other areas."
        notes.append(Note("area-without-counts", text, "warning"))


def _note_near_duplicates(names: list[str], notes: list[Note]) -> None:
    """A name without accents may be a misspelling or another place: only the user can tell."""
    plain = {name.casefold(): name for name in names if name.isascii()}
    for name in names:
        if not name.isascii() and (twin := plain.get(unaccented(name).casefold())):
            text = f'"{twin}" and "{name}" are two areas. If they are one, spell them alike.'
            notes.append(Note("similar-area-names", text, "warning"))


def _labels(table: Table, layout: CaseColumns, cells: PanelIndex) -> list[str]:
    """Return the areas' names, if `area` holds codes and another column has one name for each."""
    if layout.area is None or 2 * sum(map(is_code, cells.names)) <= len(cells.names):
        return []
    for name in usable_columns(table, [layout.area]):
        if table.values[name].dtype == pl.String and vocabulary.is_named(
            name, ("name", *vocabulary.AREA)
        ):
            pairs = pl.DataFrame({"area": cells.flat % cells.shape[1], "label": table.values[name]})
            labels = pairs.filter(cells.flat >= 0).unique().sort("area")["label"]
            if len(labels) == cells.shape[1] and not labels.has_nulls():
                return [
                    f"{label} ({code})" if shared else label
                    for label, code, shared in zip(
                        labels, cells.names, labels.is_duplicated(), strict=True
                    )
                ]
    return []


def _with_covariates(
    panel: Panel, table: Table, layout: CaseColumns, cells: PanelIndex, notes: list[Note]
) -> Panel:
    def by_period(values: Floats, *, summed: bool = False) -> Floats:
        return in_periods(values, cells.calendar, panel.calendar, panel.n_periods, summed=summed)

    names = measurements(table, [*layout.time, layout.area, layout.count])
    people = [name for name in names if vocabulary.is_named(name, vocabulary.POPULATION)]
    people = sorted((n for n in people if not vocabulary.is_named(n, ("density",))), key=len)
    climate = {}
    for name in (name for name in names if name not in people):
        values = cells.mean(measured(table, name, notes))
        if (np.abs(values - nan_mean(values, axis=0)) > 1e-12 * np.abs(values)).any():
            climate[name] = by_period(values, summed=is_summed(name))
    if not people:
        return replace(panel, climate=climate)
    each = measured(table, people[0], notes)
    mean = cells.mean(each)
    # Strata carry either their own populations, or each the whole area's.
    own = cells.mean(each**2) > mean**2 * (1 + 1e-9)
    population = by_period(np.where(own, cells.total(each), mean))
    population = last_known(np.where(population > 0, population, np.nan))[0]
    return replace(panel, climate=climate, population=population)
