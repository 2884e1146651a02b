"""A table of cases, long, wide or a line list, as a panel."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.calendar import DAY, Calendar, Step
from rarebird.forecasting.geography.names import as_names, is_code, quoted_list
from rarebird.forecasting.panel import Panel, fill_nan
from rarebird.forecasting.reading.absences import blanks_are_absences, with_absences
from rarebird.forecasting.reading.counts import read_counts
from rarebird.forecasting.reading.covariates import with_covariates
from rarebird.forecasting.reading.cumulative import is_cumulative, new_cases
from rarebird.forecasting.reading.index import PanelIndex
from rarebird.forecasting.reading.layout import CaseColumns, measurements, usable_columns
from rarebird.forecasting.reading.periods import Periods
from rarebird.forecasting.reading.regroup import regrouped
from rarebird.forecasting.reading.strata import refuse_diseases, rows_to_sum
from rarebird.forecasting.reading.totals import total_areas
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


@dataclass(frozen=True)
class CaseRules:
    """What the user has said about the counts; None leaves it to the cells.

    `n_periods` is the length of the whole table, of which this may be one disease's rows.
    With `keep_totals`, areas that sum others are not looked for.
    """

    step: Step | None = None
    cumulative: bool | None = None
    absent: str | None = None
    sum_rows: bool = False
    n_periods: int = 0
    keep_totals: bool = False


def read_cases(
    table: Table, layout: CaseColumns, periods: Periods, rules: CaseRules, notes: list[Note]
) -> CaseCounts:
    """Build the panel, in the periods asked for or else the table's own; days go into weeks."""
    cells = PanelIndex.of(table, periods, layout.area, rules.n_periods)
    if cells.shape[0] == 1:
        raise InputError(f"{table.name} has one period only, too short a history to forecast from.")
    if unplaced := int((cells.flat < 0).sum()):
        text = f"{counted(unplaced, 'row')} with no period or no area left out."
        notes.append(Note("rows-unplaced", text, "warning"))
    if not rules.sum_rows:
        refuse_diseases(table, layout)
    patients = None if rules.cumulative else patients_of(table, layout, periods)
    if patients is None:
        cells, areas, counts = _tabulated(table, layout, cells, rules, notes)
        listed = np.isfinite(counts)
    else:
        areas, counts, listed = cells.places, cells.total(patients), cells.total() > 0
    sparse = patients is not None
    calendar, counts, listed_periods = regrouped(
        cells.calendar, counts, listed.astype(np.float64), rules.step, sparse, notes
    )
    present = listed_periods > 0
    if sparse and rules.absent != "unknown":
        present = np.logical_or.accumulate(present)
    counts = np.where(present & (counts >= 0), counts, np.nan)
    composite: frozenset[str] = frozenset()
    if not (sparse or rules.keep_totals):
        _refuse_few_whole_periods(table, cells, calendar, counts, rules)
        totals, composite = _total_areas(layout, cells, areas, counts, notes)
        kept = ~totals
        areas, counts, present = areas.filter(kept), counts[:, kept], present[:, kept]
        cells = cells if layout.wide else cells.only(kept)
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
        unlisted=~np.logical_or.accumulate(present)[span] & (sparse and rules.absent != "unknown"),
        composite=composite,
    )
    _check_size(table, panel, notes)
    if patients is None and not layout.wide:
        panel = with_covariates(panel, table, layout, cells, notes)
    if (panel.counts % 1 > 0).sum() > 0.5 * (panel.counts > 0).sum():
        text = "Most counts are fractions, as rates are, but are forecast as if they were cases."
        notes.append(Note("fractional-counts", text, "warning", ["count"]))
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


def patients_of(table: Table, layout: CaseColumns, periods: Periods) -> Floats | None:
    """A line list may have a count too, if it is 1 in nearly every row."""
    if layout.wide:
        return None
    if layout.count is None:
        return np.ones(table.values.height)
    if periods.calendar.step != DAY:
        return None
    counts = read_counts(table, layout.count)
    return fill_nan(counts, 1) if (counts == 1).mean() > 0.9 else None


def _tabulated(
    table: Table, layout: CaseColumns, cells: PanelIndex, rules: CaseRules, notes: list[Note]
) -> tuple[PanelIndex, pl.Series, Floats]:
    """Return the rows that count, the areas, and their new cases in the table's own periods."""
    if not (layout.wide or layout.count):
        raise InputError(
            f"{option('cumulative', True)} needs a column of counts: {option('count')}."
        )
    names = _wide_names(table, layout, notes) if layout.wide else [layout.count or ""]
    columns = [read_counts(table, name) for name in names]
    each_row = np.nansum(columns, axis=0) if layout.wide else columns[0]
    cells = rows_to_sum(table, layout, cells, each_row, notes, sum_rows=rules.sum_rows)
    counts = np.hstack([cells.total(column) for column in columns])
    listed = np.broadcast_to(cells.total() > 0, counts.shape)
    if rules.absent != "unknown" and blanks_are_absences(np.array(columns)):
        filled = np.hstack([cells.total(np.isfinite(column) * 1.0) for column in columns]) > 0
        sums = np.hstack([cells.total(fill_nan(column)) for column in columns])
        # Periods after the last count have yet to be filled in.
        begun = np.arange(len(filled))[:, None] <= filled.nonzero()[0].max(initial=-1)
        counts, listed = np.where(begun, sums, np.nan), filled | ~begun
    counts, step = np.where(listed, counts, np.nan), cells.calendar.step
    what = f"The counts in {table.name}" + ("" if layout.wide else f', column "{layout.count}",')
    cumulative = rules.cumulative
    if cumulative is None:
        named = all(vocabulary.is_named(name, vocabulary.CUMULATIVE) for name in names)
        cumulative = is_cumulative(counts, step, what, notes, named=named)
    if not cumulative:
        counts = with_absences(counts, listed, step, rules.absent, notes)
    elif rules.absent == "zero":
        counts = new_cases(
            np.where(listed, counts, fill_nan(last_known(counts)[0])), step, what, notes
        )
    else:
        counts = new_cases(counts, step, what, notes)
    return cells, as_names(pl.Series(names)) if layout.wide else cells.places, counts


def _total_areas(
    layout: CaseColumns,
    cells: PanelIndex,
    areas: pl.Series,
    counts: Floats,
    notes: list[Note],
) -> tuple[Bools, frozenset[str]]:
    names = as_names(areas).to_list()
    if layout.wide:
        order = np.argsort([[name.strip() for name in layout.wide].index(name) for name in names])
    else:
        order = (
            pl.Series(cells.flat[cells.flat >= 0] % len(names))
            .unique(maintain_order=True)
            .to_numpy()
        )
    return total_areas(counts, names, order, notes, wide=bool(layout.wide))


def _refuse_few_whole_periods(
    table: Table, cells: PanelIndex, calendar: Calendar, counts: Floats, rules: CaseRules
) -> None:
    """Days that are absent all through the table would leave hardly a week to forecast from."""
    rows = cells.total() > 0
    if calendar.step == cells.calendar.step or rules.absent or rows.all():
        return
    span = np.logical_or.accumulate(rows) & np.logical_or.accumulate(rows[::-1])[::-1]
    if np.isfinite(counts).mean() < 0.5 * span.mean():
        source, noun = cells.calendar.step.noun, calendar.step.noun
        raise InputError(
            f"{table.name}: most {noun}s lack a row for some {source}, so their sums are unknown. "
            f"If a {source} with no row adds no cases, pass {option('absent', 'zero')}; if not, "
            f"{option('absent', 'unknown')}."
        )


def _wide_names(table: Table, layout: CaseColumns, notes: list[Note]) -> list[str]:
    terms = (*vocabulary.POPULATION, *vocabulary.WEATHER)
    others = [name for name in layout.wide if vocabulary.is_only(name, terms)]
    if others := others + measurements(table, layout.taken):
        verb = "is not an area" if len(others) == 1 else "are not areas"
        text = f"{quoted_list(others)} {verb}: left out. Give weather with {option('climate')}."
        notes.append(Note("non-area-column", text))
    names = sorted(set(layout.wide) - set(others))
    if not names:
        raise InputError(
            f"{table.name} has no evident column of counts. Name it with {option('count')}."
        )
    return names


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
        notes.append(
            Note(
                "unknown-counts",
                text,
                "warning" if reported < panel.n_areas else "info",
                ["absent"],
            )
        )
    empty = [panel.labels[area] for area in np.flatnonzero(np.isnan(panel.observed()).all(axis=0))]
    if empty:
        whose, verb = ("its", "is") if len(empty) == 1 else ("their", "are")
        text = f"With no counts of {whose} own, {quoted_list(empty)} {verb} forecast from other "
        text += "areas."
        notes.append(Note("area-without-counts", text, "warning"))


def _note_near_duplicates(names: list[str], notes: list[Note]) -> None:
    """A name without accents may be a misspelling or another place: only the user can tell."""
    plain = {name.casefold(): name for name in names if name.isascii()}
    for name in names:
        if not name.isascii() and (twin := plain.get(unaccented(name).casefold())):
            text = f'"{twin}" and "{name}" are two areas. If they are one, spell them alike.'
            notes.append(Note("similar-area-names", text, "warning"))


def _are_words(column: pl.Series, n_areas: int) -> bool:
    """Under an unknown heading, names are known by being words, and as many as the areas."""
    distinct = column.drop_nulls().unique()
    return 2 < len(distinct) == n_areas and not any(map(is_code, distinct))


def _labels(table: Table, layout: CaseColumns, cells: PanelIndex) -> list[str]:
    """Return the areas' names, if `area` holds codes and another column has one name for each."""
    if layout.area is None or 2 * sum(map(is_code, cells.names)) <= cells.shape[1]:
        return []
    terms, others = ("name", *vocabulary.AREA), usable_columns(table, layout.taken)
    for name in sorted(others, key=lambda name: not vocabulary.is_named(name, terms)):
        column, is_named = table.values[name], vocabulary.is_named(name, terms)
        if column.dtype == pl.String and (is_named or _are_words(column, cells.shape[1])):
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
