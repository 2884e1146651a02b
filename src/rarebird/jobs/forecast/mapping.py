"""Joining a panel to its map and its neighbours."""

from dataclasses import replace

import numpy as np

from rarebird.core.notes import Note
from rarebird.forecasting.geography.maps import AreaMap, read_map
from rarebird.forecasting.geography.names import quoted
from rarebird.forecasting.geography.neighbours import read_pairs
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.reading.cases import CaseCounts, with_empty_areas
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.tables.read import Source, load_table
from rarebird.tables.schema import Schema


def with_map(
    cases: CaseCounts, options: ForecastOptions, notes: list[Note]
) -> tuple[Panel, AreaMap | None]:
    if options.map is None:
        return cases.panel, None
    area_map = read_map(options.map, cases.panel.names, options.map_key, notes)
    if spare := area_map.other_names:
        also = f"The map also has {quoted(spare)}"
        if cases.patients is not None:
            notes.append(Note("areas-without-patients", f"{also}, with no patient so far."))
            return with_empty_areas(cases.panel, spare), area_map.with_all_as_areas()
        text = f"{also}, with no rows and so no forecast."
        notes.append(Note("areas-unforecast", text, "warning"))
    return cases.panel, area_map


def with_borders(
    panel: Panel, area_map: AreaMap | None, neighbours: Source | None, notes: list[Note]
) -> Panel:
    if neighbours is not None:
        # With a schema, the reader accepts a list that is empty.
        borders = read_pairs(load_table(neighbours, schema=Schema(())), panel.names, notes)
    elif area_map is not None:
        borders = area_map.borders()
    else:
        return panel
    if alone := [panel.labels[area] for area in np.setdiff1d(np.arange(panel.n_areas), borders)]:
        notes.append(Note("no-neighbours", f"No neighbour was found for {quoted(alone)}."))
    return replace(panel, borders=borders)
