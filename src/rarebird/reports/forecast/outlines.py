"""A map's shapes, projected and simplified for drawing."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.forecasting.geography.maps import AreaMap, Shapes

# Shapes are snapped to a grid this wide, a little finer than the screen.
GRID = 1500
_MOST_INSETS = 5


class Outlines(NamedTuple):
    """GeoJSON features for the areas, and for the map's other shapes around them."""

    areas: list[dict[str, Any]]
    context: list[dict[str, Any]]
    inner_points: Floats
    on_map: Bools
    insets: Ints


def outlines_of(area_map: AreaMap) -> Outlines:
    """Project the areas, and what else the map has close around them, onto whole numbers."""
    on_map = area_map.on_map
    shapes, moved = _with_insets(area_map.shapes[on_map], in_degrees=area_map.in_degrees)
    west, south, east, north = shapely.total_bounds(shapes)
    squeeze = np.cos(np.radians((south + north) / 2)) if area_map.in_degrees else 1.0
    scale = np.array([squeeze, 1]) * GRID / max((east - west) * squeeze, north - south)
    context = shapely.clip_by_rect(area_map.others, west, south, east, north)

    def projected(shapes: Shapes) -> Shapes:
        plane = shapely.transform(shapes, lambda xy: (xy - (west, south)) * scale)
        # Holes must wind against their outer ring to be drawn as holes.
        oriented: Shapes = shapely.orient_polygons(shapely.simplify(plane, 1.0))
        return oriented

    areas = projected(shapes)
    others = projected(context[~shapely.is_empty(context)])
    points = shapely.get_coordinates(shapely.point_on_surface(areas)).round()
    insets = np.flatnonzero(on_map)[moved]
    return Outlines([*map(_feature, areas)], [*map(_feature, others)], points, on_map, insets)


def _with_insets(shapes: Shapes, *, in_degrees: bool) -> tuple[Shapes, Ints]:
    """Move a few remote areas, such as Alaska, below the rest, if that doubles the map's size."""
    points = shapely.get_coordinates(shapely.point_on_surface(shapes))
    low, high = np.quantile(points, [0.25, 0.75], axis=0)
    outlying = (np.abs(points - (low + high) / 2) > 2 * (high - low)).any(axis=1)
    if not 0 < outlying.sum() <= min(_MOST_INSETS, len(shapes) / 5):
        return shapes, np.empty(0, np.int64)
    size = _sides(shapes[~outlying]).max()
    body = shapely.multipolygons(shapely.envelope(shapes[~outlying]))
    outlying[outlying] = shapely.distance(shapely.envelope(shapes[outlying]), body) > size / 20
    if _sides(shapes).prod() < 2 * _sides(shapes[~outlying]).prod():
        return shapes, np.empty(0, np.int64)
    moved, cell = shapes.copy(), size / _MOST_INSETS
    corner = shapely.total_bounds(shapes[~outlying])[:2] - (0, cell * 0.75)
    for place, at in enumerate(np.flatnonzero(outlying)):
        xy = shapely.get_coordinates(shapes[at])
        if in_degrees and np.ptp(xy[:, 0]) > 180:
            xy[:, 0] %= 360
        xy -= xy.min(axis=0)
        xy *= min(2.0, *(cell * np.array([0.9, 0.7]) / xy.max(axis=0)))
        moved[at] = shapely.set_coordinates(shapes[at], xy + corner + (place * cell, 0))
    return moved, np.flatnonzero(outlying)


def _sides(shapes: Shapes) -> Floats:
    sides: Floats = np.diff(shapely.total_bounds(shapes).reshape(2, 2), axis=0)[0]
    return sides


def _feature(shape: Any) -> dict[str, Any]:
    """Leave out islets too small to see, but never an area's largest part."""
    parts = shapely.get_parts(shape)
    sizes = shapely.area(parts)
    polygons = [
        [
            np.rint(shapely.get_coordinates(ring)).astype(int).tolist()
            for ring in shapely.get_rings(part)
        ]
        for part in parts[sizes >= min(4, sizes.max())]
    ]
    return {"type": "Feature", "geometry": {"type": "MultiPolygon", "coordinates": polygons}}
