"""Adding a climate table, by area or by station, to a panel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.forecasting.geography.names import as_names, match_places, quoted_list
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.reading.index import PanelIndex, in_periods, is_summed, numbers
from rarebird.forecasting.reading.layout import measurements, usable_columns
from rarebird.forecasting.reading.periods import read_periods
from rarebird.forecasting.reading.stations import distances_km, locate, nearest_with_data, positions
from rarebird.forecasting.reading.time_columns import find_time
from rarebird.tables import vocabulary
from rarebird.tables.table import Table

ASSIGNMENTS = pl.Schema(
    {"area": pl.String, "variable": pl.String, "station": pl.String}
    | {"km": pl.Float64(), "share": pl.Float64()}
)

_TOO_FAR_KM = 1000
_FILE_WORDS = ("daily", "weekly", "monthly", "wide", "the", "table", "csv", "xlsx", "parquet", "gz")


class _ClimateSeries(NamedTuple):
    """Each variable is (period, place), in the panel's periods."""

    column: str | None
    places: list[str]
    variables: dict[str, Floats]


@dataclass(frozen=True)
class ClimateReader:
    """`centres` is each area's (longitude, latitude), and `stations` the lists of stations."""

    centres: Floats | None
    stations: Sequence[Table]
    date_order: str | None
    notes: list[Note]

    def add(self, panel: Panel, table: Table) -> tuple[Panel, pl.DataFrame]:
        """Return the panel with the table's variables, and the stations that each area took."""
        readings = self._read(panel, table)
        distances = self._distances(table, readings)
        by_name = None if distances is not None else self._by_name(panel, table, readings)
        climate, assignments = dict(panel.climate), [pl.DataFrame(schema=ASSIGNMENTS)]
        for variable, values in readings.variables.items():
            name = f"{variable} ({table.name})" if variable in climate else variable
            if distances is None:
                chosen = np.broadcast_to(np.asarray(by_name), panel.counts.shape)
            else:
                values = np.where(np.isfinite(distances[0]), values, np.nan)
                chosen = nearest_with_data(values, distances)
                assignments.append(_assignments(panel, name, readings.places, chosen, distances))
            climate[name] = np.where(chosen >= 0, np.take_along_axis(values, chosen, 1), np.nan)
        self._note_coverage(panel, table, [climate[n] for n in climate if n not in panel.climate])
        return replace(panel, climate=climate), pl.concat(assignments)

    def _read(self, panel: Panel, table: Table) -> _ClimateSeries:
        time = find_time(table, None, 'Call its time column "date".')
        remarks: list[Note] = []
        periods = read_periods(table, time, self.date_order, remarks, beside=panel.calendar)
        self.notes.extend(
            note.reworded(f"{table.name}: {note.template}")
            for note in remarks
            if note not in self.notes
        )
        column = _place_column(panel, table, time, self.stations)
        cells = PanelIndex.of(table, periods, column)
        names = measurements(table, [*time, column])
        if not names:
            raise InputError(f"{table.name} has no column of measurements.")
        duplicated = (cells.total() > 1).any()
        hourly = duplicated and table.values[time[0]].dtype == pl.Datetime
        if duplicated and not hourly:
            text = f"{table.name}: rows for the same place and time are averaged."
            self.notes.append(Note("climate-averaged", text))
        wide = column is None and self._has_place_columns(panel, names)
        stem = (
            " ".join(w for w in vocabulary.heading_words(table.name) if w not in _FILE_WORDS)
            or "climate"
        )
        variables = {}
        for name in names:
            summed = is_summed(stem if wide else name)
            values = cells.mean(numbers(table, name))
            values = values * cells.total() if hourly and summed else values
            variables[name] = in_periods(
                values, cells.calendar, panel.calendar, panel.n_periods, summed=summed
            )
        if cells.calendar.step.per_year > panel.calendar.step.per_year:
            self._note_aggregation(table, [stem] if wide else names, panel.calendar.step.noun)
        if wide:
            return _ClimateSeries(None, names, {stem: np.hstack(list(variables.values()))})
        return _ClimateSeries(column, cells.names if column else [], variables)

    def _has_place_columns(self, panel: Panel, names: list[str]) -> bool:
        if self.stations and locate(names, self.stations)[0].pairs:
            return True
        return any(match_places(areas, names).pairs for areas in (panel.names, panel.labels))

    def _distances(self, table: Table, readings: _ClimateSeries) -> Floats | None:
        """Return (area, station) distances, or None if the table is not to be read by station."""
        known = positions(table, readings.column) if readings.column else {}
        if not known and self.stations and readings.places:
            matching, listed = locate(readings.places, self.stations)
            # Areas are often named after the town that has the station.
            if 2 * len(matching.pairs) >= len(readings.places):
                matching.refuse_ambiguity(table.name)
                known = {ours: listed[theirs] for ours, theirs in matching.pairs.items()}
        if not known or self.centres is None:
            return None
        if lost := [place for place in readings.places if place not in known]:
            text = f"{table.name}: no position is known for {quoted_list(lost)}; not used."
            self.notes.append(Note("station-unplaced", text))
        points = np.array([known.get(place, (np.nan, np.nan)) for place in readings.places])
        distances = distances_km(self.centres, points)
        if np.nanmin(distances) > _TOO_FAR_KM:
            raise InputError(
                f"The nearest station of {table.name} is {np.nanmin(distances):,.0f} km from any "
                "area. Check that it covers this map, and that longitude and latitude are right."
            )
        return distances

    def _by_name(self, panel: Panel, table: Table, readings: _ClimateSeries) -> Ints:
        """Return each area's place in the table, or -1."""
        matchings = [(match_places(n, readings.places), n) for n in (panel.names, panel.labels)]
        matching, names = max(matchings, key=lambda found: len(found[0].pairs))
        if len(readings.places) <= 1 and not matching.pairs:
            text = f"{table.name} is about one place, so it serves every area."
            self.notes.append(Note("climate-shared", text))
            return np.zeros(panel.n_areas, np.int64)
        matching.refuse_ambiguity(table.name)
        if matching.ours_left and matching.theirs_left:
            lacking = f"{option('stations')} with their positions"
            if self.centres is None:
                lacking += f", and {option('map')} in longitude and latitude"
            raise InputError(
                f"{matching.unmatched(table.name)} If they are stations, add {lacking}."
            )
        if matching.ours_left:
            text = f"{table.name} has nothing for {quoted_list(matching.ours_left)}."
            self.notes.append(Note("climate-lacks-areas", text, "warning"))
        position = {place: at for at, place in enumerate(readings.places)}
        return np.array([position.get(matching.pairs.get(name, ""), -1) for name in names])

    def _note_aggregation(self, table: Table, names: list[str], noun: str) -> None:
        ways = {"summed": [n for n in names if is_summed(n)]}
        ways["averaged"] = [n for n in names if not is_summed(n)]
        done = "; ".join(f"{quoted_list(these)} {way}" for way, these in ways.items() if these)
        self.notes.append(Note("climate-aggregated", f"{table.name}, by {noun}: {done}."))

    def _note_coverage(self, panel: Panel, table: Table, added: list[Floats]) -> None:
        covered = np.flatnonzero(np.any([np.isfinite(values).any(axis=1) for values in added], 0))
        if not len(covered):
            text = f"{table.name} has no reading in the period of the cases."
            self.notes.append(Note("climate-unused", text, "warning"))
        elif covered[-1] < panel.n_periods - 1:
            text = (
                f"The climate in {table.name} ends in {panel.calendar.label(covered[-1])}, "
                "before the cases do. Later periods are taken to be normal for the season."
            )
            self.notes.append(Note("climate-ends-early", text, "warning"))


def _place_column(
    panel: Panel, table: Table, time: Sequence[str], stations: Sequence[Table]
) -> str | None:
    """Choose the column that names most of the areas or listed stations, or is named like one."""
    terms = (*vocabulary.STATION, *vocabulary.AREA, *vocabulary.CODE, "name")
    candidates = [
        name
        for name in usable_columns(table, time)
        if table.values[name].dtype == pl.String
        or all(word in terms for word in vocabulary.heading_words(name) or ["?"])
    ]

    def rank_key(name: str) -> tuple[int, bool, int]:
        places = as_names(table.rows[name]).drop_nulls().unique().to_list()
        found = [match_places(areas, places) for areas in (panel.names, panel.labels)]
        found += [locate(places, stations)[0]] if stations else []
        known = max(len(matching.pairs) for matching in found)
        return known, vocabulary.is_named(name, terms), len(places)

    keys = {name: rank_key(name) for name in candidates}
    keys = {n: m for n, m in keys.items() if any(m[:2]) and m[2] < table.rows.height}
    return max(keys, key=keys.__getitem__, default=None)


def _assignments(
    panel: Panel, variable: str, stations: list[str], chosen: Ints, distances: Floats
) -> pl.DataFrame:
    """List each area's stations, with the share of its periods that each supplied."""
    cells = (np.arange(panel.n_areas) * len(stations) + chosen)[chosen >= 0]
    used, periods = np.unique(cells, return_counts=True)
    area, station = np.divmod(used, len(stations))
    columns = {
        "area": np.array(panel.labels)[area],
        "variable": [variable] * len(used),
        "station": np.array(stations)[station],
        "km": distances[area, station],
        "share": periods / (chosen >= 0).sum(axis=0)[area],
    }
    return pl.DataFrame(columns, ASSIGNMENTS)
