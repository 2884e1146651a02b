"""Joining a panel to its map and its neighbours."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rarebird.core.errors import InputError, unknown_name
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.forecasting.geography.maps import AreaMap, read_map
from rarebird.forecasting.geography.names import is_code, match_places, quoted_list
from rarebird.forecasting.geography.neighbours import read_pairs
from rarebird.forecasting.panel import Panel
from rarebird.forecasting.reading.cases import CaseCounts, with_empty_areas
from rarebird.jobs.forecast.options import ForecastOptions
from rarebird.tables.read import Source, load_table
from rarebird.tables.schema import Schema


def with_map(
    cases: CaseCounts, column: str | None, options: ForecastOptions, notes: list[Note]
) -> tuple[Panel, AreaMap | None]:
    panel = cases.panel
    renames = _renames(options, panel, notes)
    if options.map is None:
        if renames:
            raise InputError(f"{option('rename_area')} needs {option('map')} too.")
        return panel, None
    codes, labels = (_renamed(panel, own, renames) for own in (panel.names, panel.labels))
    area_map = read_map(options.map, codes, options.map_key, notes, labels, column or "")
    spare, called = area_map.other_names, area_map.labels
    shown = _labels(panel.labels + spare, called)
    if spare:
        also = f"The map also has {quoted_list(shown[panel.n_areas :])}"
        # While an area is off the map, a spare shape may be that area, and not one without cases.
        if cases.patients is not None and area_map.on_map.all():
            notes.append(Note("areas-without-patients", f"{also}, with no patient so far."))
            panel, area_map = with_empty_areas(panel, spare), area_map.with_all_as_areas()
        else:
            text = f"{also}, with no rows and so no forecast."
            notes.append(Note("areas-unforecast", text, "warning"))
    return replace(panel, labels=shown[: panel.n_areas]), area_map


def _renames(options: ForecastOptions, panel: Panel, notes: list[Note]) -> dict[int, str]:
    """Return the new names by the position of the area, which its code or its name gives."""
    given = options.rename_area
    if isinstance(given, Mapping):
        given = [f"{old}={new}" for old, new in given.items()]
    renames = {}
    for pair in given or ():
        old, _, new = (part.strip() for part in str(pair).partition("="))
        if not (old and new):
            raise InputError(f'{option("rename_area")} takes OLD=NEW, not "{pair}".')
        for known in (panel.names, panel.labels):
            if found := match_places([old], known).pairs:
                renames[known.index(found[old])] = new
                break
        else:
            if options.by is None:
                raise unknown_name("area in the table named", old, panel.labels)
            # The area may have rows only for another disease.
            notes.append(Note("rename-unused", f'There is no area "{old}" to rename.'))
    return renames


def _renamed(panel: Panel, names: list[str], renames: dict[int, str]) -> list[str]:
    renamed = [renames.get(at, name) for at, name in enumerate(names)]
    for new in renames.values():
        if len(same := [panel.labels[at] for at, name in enumerate(renamed) if name == new]) > 1:
            raise InputError(
                f'{option("rename_area")} gives {quoted_list(same)} the one shape "{new}". If '
                "they are one area, spell them alike in the table."
            )
    return renamed


def _labels(own: list[str], on_map: list[str]) -> list[str]:
    """Take the map's name for an area that has only a code. A name that two share keeps it too."""
    names = [new if new and is_code(old) else old for old, new in zip(own, on_map, strict=True)]
    counts = Counter(names)
    return [
        f"{name} ({old})" if counts[name] > 1 and name != old else name
        for old, name in zip(own, names, strict=True)
    ]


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
    areas = np.arange(panel.n_areas)
    if neighbours is None and area_map is not None:
        areas = areas[area_map.on_map]
    if alone := [panel.labels[area] for area in np.setdiff1d(areas, borders)]:
        notes.append(Note("no-neighbours", f"No neighbour was found for {quoted_list(alone)}."))
    return replace(panel, borders=borders)
