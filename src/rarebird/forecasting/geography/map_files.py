"""Reading a map's file: GeoJSON, TopoJSON, a shapefile or a GeoPackage, any of them zipped.

GDAL picks a format by content, and some formats refer to other files and to servers. So it sees
only copies, under names of our own, of files that start as one of these formats does.
"""

import io
import json
import os
import sqlite3
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import shapely

from rarebird.core.errors import InputError
from rarebird.core.files import PathLike
from rarebird.tables.formats.archive import members, opened_zip

MapSource = PathLike | Mapping[str, Any]
Features = list[dict[str, Any]]

MAX_MAP_BYTES = 300 * 1024**2
MAX_POLYGONS = 50_000
_SHAPEFILE, _SQLITE, _ZIP = b"\0\0\x27\x0a", b"SQLite format 3\0", b"PK\x03\x04"
_SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
_MAPS = (".shp", ".gpkg", ".geojson", ".topojson", ".json")


class Layer(NamedTuple):
    """GeoJSON features, whose geometry may be a Shapely object. `name` is for messages."""

    name: str
    features: Features


def read_layers(source: MapSource) -> list[Layer]:
    """Return the layers that might be the areas' boundaries, of which there is at least one."""
    if not isinstance(source, str | os.PathLike):
        name, layers = "the map", _json_layers("the map", source)
    else:
        path = Path(source).expanduser()
        name, content = path.name, _bytes_of(path)
        if content.startswith(_ZIP):
            layers = _zipped_layers(name, content)
        else:
            beside = path.parent.iterdir() if content.startswith(_SHAPEFILE) else ()
            own = (p for p in beside if p.stem == path.stem and p.suffix.lower() in _SIDECARS)
            layers = _layers(name, content, {p.suffix.lower(): _bytes_of(p) for p in own})
    if not layers:
        raise InputError(f"{name} has no polygons. Use a map of boundaries.")
    if small := [layer for layer in layers if len(layer.features) <= MAX_POLYGONS]:
        return small
    raise InputError(f"{name} has more features than the limit of {MAX_POLYGONS:,}.")


def _bytes_of(path: Path) -> bytes:
    try:
        _check_size(path.name, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _check_size(name: str, size: int) -> None:
    if size > MAX_MAP_BYTES:
        raise InputError(f"{name} is over {MAX_MAP_BYTES >> 20} MB. Simplify its shapes.")


def _zipped_layers(name: str, content: bytes) -> list[Layer]:
    with opened_zip(name, io.BytesIO(content)) as archive:
        paths = {PurePosixPath(member): member for member in members(archive)}
        paths = {p: member for p, member in paths.items() if p.suffix.lower() in _MAPS + _SIDECARS}
        sizes = {member: archive.getinfo(member).file_size for member in paths.values()}
        _check_size(f"{name}, unpacked,", sum(sizes.values()))
        files = {p: archive.open(member).read(sizes[member]) for p, member in paths.items()}
    # Beside a map in another format, a .json file describes it.
    maps = [p for p in files if p.suffix.lower() in _MAPS[:-1]]
    layers = []
    for path in maps or [p for p in files if p.suffix.lower() == ".json"]:
        own = (p for p in files if p.with_suffix("") == path.with_suffix(""))
        sidecars = {p.suffix.lower(): files[p] for p in own if p.suffix.lower() in _SIDECARS}
        layers += _layers(f"{path.name} in {name}", files[path], sidecars)
    return layers


def _layers(name: str, content: bytes, sidecars: dict[str, bytes]) -> list[Layer]:
    if content.startswith(_SHAPEFILE):
        if lacking := [suffix for suffix in _SIDECARS[:2] if suffix not in sidecars]:
            raise InputError(
                f"{name} is one part of a shapefile, and lacks its {' and '.join(lacking)}. "
                "Keep the parts in one folder, or give them together as one zip file."
            )
        # With no .cpg, GDAL takes UTF-8 for Latin-1. Other encodings are rarely valid UTF-8.
        with suppress(UnicodeDecodeError):
            table = sidecars[".dbf"]
            table[int.from_bytes(table[8:10], "little") :].decode()
            sidecars.setdefault(".cpg", b"UTF-8")
        return _gdal_layers(name, ".shp", {".shp": content, **sidecars})
    if content.startswith(_SQLITE) and content[68:70] == b"GP":
        return _gdal_layers(name, ".gpkg", {".gpkg": content})
    try:
        return _json_layers(name, json.loads(content))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is not GeoJSON or TopoJSON in UTF-8, a shapefile (.shp) or a GeoPackage."
        ) from error


def _json_layers(name: str, content: Any) -> list[Layer]:
    content = getattr(content, "__geo_interface__", content)
    content = content if isinstance(content, Mapping) else {}
    if content.get("type") == "Topology" and content.get("objects"):
        kept = {key: content[key] for key in ("transform", "objects", "arcs") if key in content}
        text = json.dumps({"type": "Topology", **kept})
        return _gdal_layers(name, ".topojson", {".topojson": text.encode()})
    features = content.get("features")
    if not (features and isinstance(features, list) and all(isinstance(f, dict) for f in features)):
        raise InputError(f"{name} is not a GeoJSON FeatureCollection with a feature for each area.")
    return [Layer(name, features)]


def _gdal_layers(name: str, suffix: str, files: dict[str, bytes]) -> list[Layer]:
    from pyogrio import errors

    with TemporaryDirectory() as folder, warnings.catch_warnings():
        # GDAL warns of faults in shapes, which are repaired and noted later.
        warnings.simplefilter("ignore")
        for ending, content in files.items():
            Path(folder, f"map{ending}").write_bytes(content)
        path = str(Path(folder, f"map{suffix}"))
        try:
            if suffix == ".gpkg":
                _keep_stored_tables(path)
            found = dict(_polygon_layers(f"TopoJSON:{path}" if suffix == ".topojson" else path))
        except (
            errors.DataSourceError,
            errors.DataLayerError,
            sqlite3.Error,
            shapely.errors.ShapelyError,
            UnicodeError,
        ) as error:
            raise InputError(f"{name} is damaged or cut short. Export it again.") from error
    several = len(found) > 1
    return [Layer(f'{name} (layer "{key}")' if several else name, f) for key, f in found.items()]


def _keep_stored_tables(path: str) -> None:
    """Remove a GeoPackage's views, triggers and virtual tables, which can open other files."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA writable_schema = ON;"
            "DELETE FROM sqlite_master WHERE type != 'index' AND ("
            "sql NOT LIKE 'CREATE TABLE%' OR rootpage = 0);"
        )


def _polygon_layers(path: str) -> Iterator[tuple[str, Features]]:
    import pyogrio

    for layer, kind in pyogrio.list_layers(path):
        if kind is None or "Point" in kind or "Line" in kind:
            continue
        meta, _, stored, columns = pyogrio.raw.read(
            path, layer=layer, force_2d=True, max_features=MAX_POLYGONS + 1, datetime_as_string=True
        )
        if not len(stored):
            continue
        shapes = shapely.from_wkb(stored, on_invalid="fix")
        if meta["crs"] and abs(shapely.total_bounds(shapes)).max() > 360:
            shapes = _in_degrees(shapes, meta["crs"])
        rows = zip(shapes, *(column.tolist() for column in columns), strict=True)
        features = [
            {"geometry": shape, "properties": dict(zip(meta["fields"], row, strict=True))}
            for shape, *row in rows
        ]
        yield layer, features


def _in_degrees(shapes: Any, crs: str) -> Any:
    """Unproject, so that stations can be placed. A local grid with no way back is kept."""
    import pyogrio

    points, written = shapely.multipoints(shapely.get_coordinates(shapes)), io.BytesIO()
    try:
        # Standard GeoJSON is in longitude and latitude, so GDAL converts what it writes as such.
        pyogrio.raw.write(
            written,
            shapely.to_wkb([points]),
            [],
            [],
            driver="GeoJSON",
            geometry_type="MultiPoint",
            crs=crs,
            layer_options={"RFC7946": "YES"},
        )
        degrees = json.loads(written.getvalue())["features"][0]["geometry"]["coordinates"]
        return shapely.set_coordinates(shapes.copy(), degrees)
    except (RuntimeError, ValueError, LookupError, TypeError):
        return shapes
