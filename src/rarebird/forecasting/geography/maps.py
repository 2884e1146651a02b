"""A map: its shapes matched to the areas, their centres, and their shared borders."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import shape

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted, listed
from rarebird.forecasting.geography.map_files import MapSource, read_layers
from rarebird.forecasting.geography.map_keys import find_key, names_by_code
from rarebird.forecasting.geography.names import NameMatching, quoted_list

Shapes = NDArray[np.object_]

# Borders may miss each other by this share of an area's width.
_SLIVER = 0.004


@dataclass(frozen=True)
class AreaMap:
    """`shapes` has one for each area, in the panel's order; `others` are in the map alone.

    The shape of an area that is not on the map is empty. `labels` has the map's own name for each
    of `shapes` and then of `others`, or "".
    """

    shapes: Shapes
    others: Shapes
    other_names: list[str]
    in_degrees: bool
    labels: list[str]

    @property
    def on_map(self) -> Bools:
        drawn: Bools = ~shapely.is_empty(self.shapes)
        return drawn

    def with_all_as_areas(self) -> "AreaMap":
        shapes = np.append(self.shapes, self.others)
        return replace(self, shapes=shapes, others=self.others[:0], other_names=[])

    def centres(self) -> Floats:
        """Return (area, 2) coordinates, which are NaN off the map."""
        centres: Floats = shapely.bounds(shapely.centroid(self.shapes))[:, :2]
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
    source: MapSource,
    areas: Sequence[str],
    wanted_key: str | None,
    notes: list[Note],
    labels: Sequence[str] | None = None,
    column: str = "",
) -> AreaMap:
    """Give each area its shape, by its code in `areas` or else by its name in `labels`."""
    key = find_key(read_layers(source), areas, labels or areas, wanted_key, column)
    file = key.layer.name
    text = f'Areas are matched to {file} by its property "{key.name}".'
    notes.append(Note("map-key", text, options=["map_key"]))
    if key.matching.ours_left:
        notes.append(_unmapped_note(file, key.matching))
    shapes = _valid_shapes(file, key.layer.features, key.values, notes)
    parts = defaultdict(list)
    for label, part in zip(key.values, shapes, strict=True):
        parts[label].append(part)
    merged = {
        label: own[0] if len(own) == 1 else shapely.union_all(own) for label, own in parts.items()
    }
    partners = key.partners()
    matched = np.array([merged.pop(p) if p else shapely.Polygon() for p in partners], object)
    if shapely.is_empty(matched).all():
        raise InputError(
            f"{file} has no polygon for {quoted_list(areas)}. Use a map of boundaries."
        )
    if hollow := [p for p, own in zip(partners, matched, strict=True) if p and own.is_empty]:
        text = f"{file} has no polygon for {quoted_list(hollow)}: forecast, but not drawn."
        notes.append(Note("areas-unmapped", text, "warning"))
    west, south, east, north = shapely.total_bounds(shapes)
    in_degrees = bool(max(-west, east) <= 360 and max(-south, north) <= 90)
    spare = {label: own for label, own in merged.items() if label and not own.is_empty}
    others = np.array(list(spare.values()), object)
    if in_degrees and east - west > 180:
        matched, others = _across_date_line(matched, others)
    names = names_by_code(key)
    own_names = [names.get(code or "", "") for code in (*partners, *spare)]
    return AreaMap(matched, others, list(spare), in_degrees, own_names)


def _unmapped_note(file: str, matching: NameMatching) -> Note:
    lost, near = matching.ours_left, matching.near_pairs()
    text = (
        f"{file} lacks {counted(len(lost), 'area')}, forecast with no shape or neighbours: "
        f"{quoted_list(lost)}."
    )
    if near:
        pairs = [option("rename_area", f"{old}={new}") for old, new in near.items()]
        advice = f"If the map only spells them differently, pass {listed(pairs, 6)}."
    elif matching.theirs_left:
        advice = f"Pair any with a name on the map by {option('rename_area')}."
    else:
        return Note("areas-unmapped", text, "warning")
    return Note("areas-unmapped", f"{text} {advice}", "warning")


def _valid_shapes(
    file: str, features: list[dict[str, Any]], labels: list[str], notes: list[Note]
) -> Shapes:
    shapes = np.array([_shape(file, f, label) for f, label in zip(features, labels, strict=True)])
    broken = ~shapely.is_valid(shapes)
    if broken.any():
        names = quoted_list([labels[position] for position in np.flatnonzero(broken)])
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
        found = feature.get("geometry") or shapely.Polygon()
        found = found if isinstance(found, shapely.Geometry) else shape(found)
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
