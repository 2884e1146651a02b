"""Where stations are, and which is nearest to each area."""

from collections.abc import Sequence

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError
from rarebird.forecasting.geography.names import NameMatching, as_names, match_places
from rarebird.forecasting.reading.index import numbers
from rarebird.tables import vocabulary
from rarebird.tables.table import Table

_EARTH_RADIUS_KM = 6371.0


def positions(table: Table, column: str) -> dict[str, tuple[float, float]]:
    """Return the first (longitude, latitude) of each name in `column`, if the table has any."""
    axes = [
        [
            name
            for name, dtype in table.values.schema.items()
            if dtype.is_numeric() and (vocabulary.is_named(name, words) or name.lower() == letter)
        ]
        for words, letter in ((vocabulary.LONGITUDE, "x"), (vocabulary.LATITUDE, "y"))
    ]
    if not all(axes):
        return {}
    points = np.column_stack([numbers(table, names[0]) for names in axes])
    if (np.abs(points) > (360, 90)).any():
        raise InputError(
            f'{table.name}: "{axes[0][0]}" and "{axes[1][0]}" must be longitude and latitude in '
            "degrees. Are they swapped?"
        )
    names = as_names(table.rows[column])
    rows = np.flatnonzero(np.isfinite(points).all(axis=1) & names.is_not_null().to_numpy())
    rows = rows[names.gather(rows).is_first_distinct().to_numpy()]
    return {names[int(row)]: (points[row, 0], points[row, 1]) for row in rows}


def locate(
    stations: Sequence[str], lists: Sequence[Table]
) -> tuple[NameMatching, dict[str, tuple[float, float]]]:
    """Find the stations in whichever column of whichever list knows most of them."""
    known = []
    for table in lists:
        own = [positions(table, name) for name in table.rows.columns]
        if not any(own):
            raise InputError(f"{table.name} needs a longitude and a latitude column, in degrees.")
        known += own
    matched = [(match_places(stations, list(places)), places) for places in known]
    return max(matched, key=lambda found: len(found[0].pairs))


def distances_km(centres: Floats, points: Floats) -> Floats:
    """Return (area, station) great-circle distances between (longitude, latitude) rows."""
    one, other = np.radians(centres)[:, None], np.radians(points)[None]
    sines = np.sin((one - other) / 2) ** 2
    haversine = sines[..., 1] + np.cos(one[..., 1]) * np.cos(other[..., 1]) * sines[..., 0]
    distances: Floats = 2 * _EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))
    return distances


def nearest_with_data(readings: Floats, distances: Floats) -> Ints:
    """Return the (period, area) station to use, or -1 where none has a reading.

    The choice is made afresh each period, so it never depends on which stations report later.
    """
    reporting = np.isfinite(readings)
    chosen = np.full((len(readings), len(distances)), -1)
    unserved = np.broadcast_to(reporting.any(axis=1, keepdims=True), chosen.shape).copy()
    unserved &= np.isfinite(distances).any(axis=1)
    for stations in np.argsort(distances, axis=1, kind="stable").T:
        if not unserved.any():
            break
        served = unserved & reporting[:, stations]
        chosen = np.where(served, stations, chosen)
        unserved &= ~served
    return chosen
