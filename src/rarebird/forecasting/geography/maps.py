"""A GeoJSON map: its shapes matched to the areas, their centres, and their shared borders."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import shape

from rarebird.core.arrays import Floats, Ints
from rarebird.core.errors import InputError, unknown_name
from rarebird.core.files import PathLike
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.forecasting.geography.names import NameMatching, match_places, quoted

Shapes = NDArray[np.object_]
MapSource = PathLike | Mapping[str, Any]

MAX_MAP_BYTES = 300 * 1024**2
MAX_POLYGONS = 50_000
# Borders may miss each other by this share of an area's width.
_SLIVER = 0.004


@dataclass(frozen=True)
class AreaMap:
    """`shapes` has one for each area, in the panel's order; `others` are in the map alone."""

    shapes: Shapes
    others: Shapes
    other_names: list[str]
    in_degrees: bool

    def with_all_as_areas(self) -> "AreaMap":
        return AreaMap(np.append(self.shapes, self.others), self.others[:0], [], self.in_degrees)

    def centres(self) -> Floats:
        """Return (area, 2) coordinates."""
        centres: Floats = shapely.get_coordinates(shapely.centroid(self.shapes))
        return centres

    def borders(self) -> Ints:
        """Return the pairs that share more than a corner, give or take slivers."""
        slack = _SLIVER * np.sqrt(shapely.area(self.shapes))
        plain = shapely.simplify(self.shapes, slack / 4)
        grown = shapely.buffer(plain, slack, quad_segs=1)
        near, other = shapely.STRtree(plain).query(grown, predicate="intersects")
        near, other = near[near != other], other[near != other]
        shared = shapely.length(shapely.intersection(grown[near], shapely.boundary(plain)[other]))
        pairs = np.column_stack([near, other])[shared > 4 * slack[near]]
        return np.unique(np.sort(pairs, axis=1), axis=0).astype(np.int64)


def read_map(
    source: MapSource, areas: Sequence[str], key: str | None, notes: list[Note]
) -> AreaMap:
    file, features = _features(source)
    labels = _labels(features)
    if key is not None and key not in labels:
        raise unknown_name(f"property of {file} named", key, labels)
    key, matching = _best_key(file, labels if key is None else {key: labels[key]}, areas)
    text = f'Areas are matched to {file} by its property "{key}".'
    notes.append(Note("map-key", text, options=["map_key"]))
    shapes = _valid_shapes(file, features, labels[key], notes)
    parts = defaultdict(list)
    for label, part in zip(labels[key], shapes, strict=True):
        parts[label].append(part)
    merged = {
        label: own[0] if len(own) == 1 else shapely.union_all(own) for label, own in parts.items()
    }
    matched = np.array([merged.pop(matching.pairs[area]) for area in areas], object)
    if hollow := [area for area, own in zip(areas, matched, strict=True) if own.is_empty]:
        raise InputError(f"{file} has no polygon for {quoted(hollow)}. Use a map of boundaries.")
    west, south, east, north = shapely.total_bounds(shapes)
    in_degrees = bool(max(-west, east) <= 360 and max(-south, north) <= 90)
    spare = {label: own for label, own in merged.items() if label and not own.is_empty}
    others = np.array(list(spare.values()), object)
    if in_degrees and east - west > 180:
        matched, others = _across_date_line(matched, others)
    return AreaMap(matched, others, list(spare), in_degrees)


def _features(source: MapSource) -> tuple[str, list[dict[str, Any]]]:
    file, content = "the map", source
    if isinstance(source, str | os.PathLike):
        file = Path(source).name
        try:
            if Path(source).stat().st_size > MAX_MAP_BYTES:
                raise InputError(f"{file} is over {MAX_MAP_BYTES >> 20} MB. Simplify its shapes.")
            raw = Path(source).read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {os.fspath(source)}: {error.strerror}.") from error
        try:
            content = json.loads(raw)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not GeoJSON in UTF-8. Export it as such.") from error
    content = getattr(content, "__geo_interface__", content)
    features = content.get("features") if isinstance(content, Mapping) else None
    if not (features and isinstance(features, list) and all(isinstance(f, dict) for f in features)):
        raise InputError(f"{file} is not a GeoJSON FeatureCollection with a feature for each area.")
    if len(features) > MAX_POLYGONS:
        raise InputError(f"{file} has {len(features):,} features; the limit is {MAX_POLYGONS:,}.")
    return file, features


def _labels(features: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Return each property's value for every feature, as text. A feature's own id is one too."""
    labels: dict[str, list[str]] = defaultdict(lambda: [""] * len(features))
    for position, feature in enumerate(features):
        properties = feature.get("properties")
        properties = dict(properties) if isinstance(properties, dict) else {}
        properties.setdefault("id", feature.get("id"))
        for name, value in properties.items():
            if isinstance(value, str | int | float):
                whole = isinstance(value, float) and value.is_integer()
                labels[name][position] = str(int(value) if whole else value).strip()
    return dict(labels)


def _best_key(
    file: str, labels: dict[str, list[str]], areas: Sequence[str]
) -> tuple[str, NameMatching]:
    if not labels:
        raise InputError(f"The features of {file} have no properties to name the areas by.")
    matchings = {
        name: match_places(areas, list(dict.fromkeys(filter(None, values))))
        for name, values in labels.items()
    }

    def rank_key(name: str) -> tuple[int, bool, int]:
        found = matchings[name]
        return len(found.pairs), not found.ambiguous, len(set(labels[name]))

    key = max(matchings, key=rank_key)
    matchings[key].refuse_ambiguity(file)
    if matchings[key].ours_left:
        raise matchings[key].unmatched(f'{file} (property "{key}")')
    return key, matchings[key]


def _valid_shapes(
    file: str, features: list[dict[str, Any]], labels: list[str], notes: list[Note]
) -> Shapes:
    shapes = np.array([_shape(file, f, label) for f, label in zip(features, labels, strict=True)])
    broken = ~shapely.is_valid(shapes)
    if broken.any():
        names = quoted([labels[position] for position in np.flatnonzero(broken)])
        text = f"{counted(int(broken.sum()), 'invalid shape')} repaired: {names}."
        notes.append(Note("shapes-repaired", text))
        shapes[broken] = shapely.make_valid(
            shapes[broken], method="structure", keep_collapsed=False
        )
    # Buffering by nothing keeps the polygons of a mixed collection, and empties points and lines.
    other = ~np.isin(shapely.get_type_id(shapes), (3, 6))
    shapes[other] = shapely.buffer(shapes[other], 0)
    return shapes


def _shape(file: str, feature: dict[str, Any], label: str) -> Any:
    try:
        found = shape(feature["geometry"]) if feature.get("geometry") else shapely.Polygon()
        if not np.isfinite(shapely.get_coordinates(found)).all():
            raise ValueError("a coordinate is not a number")
    except (
        shapely.errors.ShapelyError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
    ) as error:
        raise InputError(f'{file}: the shape of "{label}" cannot be read ({error}).') from error
    return shapely.force_2d(found)


def _across_date_line(matched: Shapes, others: Shapes) -> tuple[Shapes, Shapes]:
    """Count longitudes from 0 to 360 if that brings the map together, as it does for Fiji."""
    if np.ptp(shapely.get_coordinates(matched)[:, 0] % 360) > 180:
        return matched, others

    def eastward(shapes: Shapes) -> Shapes:
        moved = shapely.transform(shapes, lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
        joined: Shapes = shapely.make_valid(moved, method="structure", keep_collapsed=False)
        return joined

    return eastward(matched), eastward(others)
