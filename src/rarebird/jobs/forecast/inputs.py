"""The user's files, joined into one panel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.progress import Progress
from rarebird.forecasting.alarms.given import with_threshold_aside
from rarebird.forecasting.calendar import DAY, STEPS
from rarebird.forecasting.geography.maps import AreaMap
from rarebird.forecasting.geography.names import as_names, quoted_list
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.reading.areas import with_homonyms_apart, with_one_area_column
from rarebird.forecasting.reading.cases import CaseRules, patients_of, read_cases
from rarebird.forecasting.reading.climate import ASSIGNMENTS, ClimateReader
from rarebird.forecasting.reading.columns import with_codes_as_counts
from rarebird.forecasting.reading.grains import keep_one_grain
from rarebird.forecasting.reading.index import only_rows, place_cells
from rarebird.forecasting.reading.layout import (
    CaseColumns,
    area_candidates,
    find_columns,
    measurements,
    require_patients,
)
from rarebird.forecasting.reading.patients import by_age_and_sex
from rarebird.forecasting.reading.periods import Periods, read_periods
from rarebird.forecasting.reading.pivoted import unpivot_periods
from rarebird.forecasting.reading.stations import positions
from rarebird.forecasting.reading.strata import refuse_several_targets
from rarebird.forecasting.reading.strays import stray_dates
from rarebird.forecasting.reading.suppressed import with_ranges_as_numbers, with_suppressed_counts
from rarebird.forecasting.reading.time_columns import find_time
from rarebird.forecasting.reading.versions import RowDates, as_of_column, count_keys, report_column
from rarebird.jobs.forecast.mapping import with_borders, with_map
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.tables.frames import frame_of
from rarebird.tables.options import ReadOptions
from rarebird.tables.placeholders import blank_placeholders
from rarebird.tables.read import Source, load_table
from rarebird.tables.schema import Role
from rarebird.tables.table import Table
from rarebird.tables.text import match_names
from rarebird.tables.vocabulary import AGE, COUNT, SEX, is_named

MAX_PARTS = 100
MAX_VARIABLES = 60
MAX_READINGS = 50_000_000

_SHARED_READING = ("date_order", "missing", "guess_missing")
_ROLE_NOTES = ("columns-left-out", "digits-as-codes")


@dataclass(frozen=True)
class ForecastData:
    name: str
    panel: Panel
    map: AreaMap | None
    stations: pl.DataFrame
    patients: pl.DataFrame | None
    is_line_list: bool


@dataclass(frozen=True)
class CaseTable:
    """A table with its columns understood. `by` is the column whose values are forecast apart.

    A line list may have the `dates` of its reports. A table of versions has only its latest counts
    here, and all its rows, with their `dates`, in `versions`.
    """

    table: Table
    layout: CaseColumns
    periods: Periods
    rules: CaseRules
    by: str | None = None
    dates: RowDates | None = None
    versions: "CaseTable | None" = None

    def only(self, kept: Bools) -> "CaseTable":
        periods = replace(self.periods, index=self.periods.index[kept])
        dates = self.dates and self.dates.only(kept)
        return replace(self, table=only_rows(self.table, kept), periods=periods, dates=dates)

    def parts(self) -> dict[str, "CaseTable"]:
        """Return the rows of each value of `by`."""
        assert self.by is not None
        labels = as_names(place_cells(self.table, self.by)).fill_null("(blank)")
        values = labels.filter(self.periods.dated).unique().sort()
        if len(values) > MAX_PARTS:
            raise InputError(
                f'{self.table.name}, column "{self.by}" has {len(values):,} values; the limit for '
                f"{option('by')} is {MAX_PARTS}. Keep some with {option('where')}."
            )
        versions = self.versions.parts() if self.versions else {}
        return {
            value: replace(self.only((labels == value).to_numpy()), versions=versions.get(value))
            for value in values
        }


def read_case_table(source: Source, options: ForecastOptions, notes: list[Note]) -> CaseTable:
    table = with_ranges_as_numbers(_load(source, options.reading, notes, options.count), notes)
    table = with_threshold_aside(table, options.threshold)
    if not options.time:
        table = unpivot_periods(table, notes)
    as_of = _as_of(table, options)
    time = find_time(_without(table, as_of), options.time, f"Name it with {option('time')}.")
    table = keep_one_grain(table, time, options.period, notes)
    periods = read_periods(table, time, options.date_order, notes, options.weeks)
    table = with_codes_as_counts(table, periods, [*time, *(options.categorical or ())])
    table, area = with_one_area_column(table, options.area or ())
    step, by = STEPS.get(options.period or ""), table.find(options.by) if options.by else None
    if by is not None and by in (*time, area):
        raise InputError(f'"{by}" holds the time or the area, so it cannot be {option("by")} too.')
    if not (by or options.sum_rows):
        refuse_several_targets(table)
    rules = CaseRules(step, options.cumulative, options.absent, options.sum_rows)
    dated, table = table, _without(table, as_of)
    whole = CaseTable(table, CaseColumns(time), periods, rules, by)
    if as_of is not None and not _lists_patients(whole, area, options):
        keys = count_keys(dated, as_of, time, [table.find(name) for name in (area, by) if name])
        every = replace(whole, dates=RowDates.of_versions(dated, as_of, keys))
        if every.dates and (options.as_of or not every.dates.latest.all()):
            whole = replace(every.only(every.dates.latest), dates=None, versions=every)
    table, periods, typical = whole.table, whole.periods, whole
    if by is not None:
        typical = max(whole.parts().values(), key=lambda part: part.table.rows.height)
    layout = find_columns(typical.table, time, typical.periods, area, options.count, by)
    if not (layout.count or layout.wide or options.period):
        require_patients(table, layout)
    table = with_suppressed_counts(table, layout, periods, by, notes)
    line_list = not options.cumulative and patients_of(table, layout, periods) is not None
    if guessed := [name for name in ("time", "area", "count") if not options.is_given(name)]:
        text = _describe_columns(layout, line_list)
        notes.insert(0, Note("columns-guessed", text, options=guessed))
    if line_list:
        table = with_homonyms_apart(table, layout, notes)
        reported = (options.as_of and as_of) or report_column(dated, time)
        if reported and whole.versions is None:
            whole = replace(whole, dates=RowDates.of_patients(dated, reported))
    whole = replace(whole, table=table, layout=layout)
    if (versions := whole.versions) is not None:
        rows = with_suppressed_counts(versions.table, layout, versions.periods, by, [])
        whole = replace(whole, versions=replace(versions, table=rows, layout=layout))
    if options.absent != "zero":
        strays = stray_dates(table, periods, notes, line_list=line_list)
        whole = whole.only(~strays)
    return replace(whole, rules=replace(rules, n_periods=int(whole.periods.index.max()) + 1))


def _as_of(table: Table, options: ForecastOptions) -> str | None:
    """A column named as_of dates the versions, unless it is the table's only time."""
    name = table.find(options.as_of) if options.as_of else as_of_column(table)
    if name is None:
        return None
    try:
        find_time(_without(table, name), options.time, "")
    except InputError as error:
        if options.as_of and name in map(table.find, options.time or ()):
            raise InputError(
                f'"{name}" holds the time, so it cannot be {option("as_of")} too.'
            ) from error
        # Among several other dates, the user is asked which is the time.
        several = sum(column.dtype.is_temporal() for column in table.values) > 2
        return name if options.as_of or (several and not options.time) else None
    return name


def _without(table: Table, name: str | None) -> Table:
    if name is None:
        return table
    gone = pl.selectors.by_name(name)
    return replace(table, rows=table.rows.drop(gone), values=table.values.drop(gone))


def _lists_patients(cases: CaseTable, area: str | None, options: ForecastOptions) -> bool:
    """Tell a line list from versions of counts, whose repeats also look like several patients."""
    table, time = cases.table, cases.layout.time
    if cases.periods.calendar.step != DAY or options.cumulative:
        return False
    numbers = measurements(table, [*time, area, *area_candidates(table, time)])
    counts = [name for name in numbers if is_named(name, COUNT)]
    if options.count or counts:
        layout = CaseColumns(time, count=table.find(options.count or counts[0]))
        return patients_of(table, layout, cases.periods) is not None
    return not numbers or any(is_named(name, (*AGE, *SEX, "onset")) for name in table.rows.columns)


def read_inputs(
    given: CaseTable, options: ForecastOptions, notes: list[Note], progress: Progress
) -> ForecastData:
    table, layout = given.table, given.layout
    cases = read_cases(table, layout, given.periods, given.rules, notes)
    progress("Finding neighbours", 0)
    panel, area_map = with_map(cases, layout.area, options, notes)
    panel = with_borders(panel, area_map, options.neighbours, notes)
    progress("Reading the climate", 0)
    centres = _centres(table, layout, panel, area_map) if options.climate is not None else None
    panel, stations = _with_climate(panel, centres, options, notes)
    patients = None if cases.patients is None else by_age_and_sex(table, cases.patients)
    return ForecastData(table.name, panel, area_map, stations, patients, cases.patients is not None)


def _with_climate(
    panel: Panel, centres: Floats | None, options: ForecastOptions, notes: list[Note]
) -> tuple[Panel, pl.DataFrame]:
    lists = [load_table(source) for source in _each(options.stations)]
    reader = ClimateReader(centres, lists, options.date_order, notes)
    assignments = [pl.DataFrame(schema=ASSIGNMENTS)]
    for source in _each(options.climate):
        table = _load(
            source,
            ReadOptions.of({name: getattr(options, name) for name in _SHARED_READING}),
            notes,
        )
        panel, assigned = reader.add(panel, table)
        assignments.append(assigned)
    most = min(MAX_VARIABLES, MAX_READINGS // panel.counts.size)
    if len(panel.climate) > most:
        raise InputError(
            f"There are {len(panel.climate):,} covariates, such as "
            f"{quoted_list([*panel.climate])}; the limit for a panel this size is {most}. Leave "
            f"some out; or, if they are stations, list them with {option('stations')}."
        )
    if panel.climate:
        notes.append(Note("covariates", f"The covariates are {quoted_list([*panel.climate], 10)}."))
    return panel, pl.concat(assignments)


def _load(
    source: Source, reading: ReadOptions, notes: list[Note], count: str | None = None
) -> Table:
    """Read a table whose columns get their roles here, not from the reader."""
    table = load_table(_with_index(source), reading, strata=False)
    if reading.guess_missing is not False:
        # No detector is here to find a lone -999, which would wreck a mean.
        table = blank_placeholders(table, lone=True)
    notes += [note for note in table.notes if note.kind not in _ROLE_NOTES]
    # Counts that happen never to repeat look like identifiers, and a few look like codes.
    counted_in = match_names([count] if count else [], table.rows.columns).values()
    columns = (
        shown
        if (column.role == Role.IDENTIFIER or column.name in counted_in)
        and column.role != Role.NUMBER
        and shown.dtype.is_numeric()
        else read
        for column, shown, read in zip(table.schema.columns, table.rows, table.values, strict=True)
    )
    # Polars takes a name such as "^a$" for a pattern; names are trimmed again where they are shown.
    names = [f"{name} " if name.endswith("$") else name for name in table.values.columns]
    rows = frame_of(names, table.rows.get_columns())
    return replace(table, rows=rows, values=frame_of(names, columns))


def _with_index(source: Source) -> Source:
    """Make columns of a pandas index that has names or dates: it holds the time or the area."""
    if not hasattr(source, "reset_index"):
        return source
    names, columns = set(source.index.names) - {None}, set(getattr(source, "columns", ()))
    is_data = names or source.index.inferred_type in ("datetime64", "date", "period")
    return source.reset_index() if is_data and not names & columns else source


def _each(sources: Source | Sequence[Source] | None) -> list[Source]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _centres(
    table: Table, layout: CaseColumns, panel: Panel, area_map: AreaMap | None
) -> Floats | None:
    """Place the areas by their shapes, or else by coordinates in the table of cases."""
    if area_map is not None and area_map.in_degrees:
        return area_map.centres()
    known = positions(table, layout.area) if layout.area else {}
    return (
        np.array([known[name] for name in panel.names]) if known.keys() >= {*panel.names} else None
    )


def _describe_columns(layout: CaseColumns, line_list: bool) -> str:
    time = f"Time is read from {quoted_list(layout.time)}"
    if layout.wide:
        return f"{time}, and each other column of numbers is an area's counts."
    area = f'the area from "{layout.area}"' if layout.area else "all rows are about one area"
    if line_list:
        return f"{time} and {area}. Each row is a patient, and a period with none counts as zero."
    return f'{time}, {area} and the count from "{layout.count}".'
