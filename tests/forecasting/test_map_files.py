"""Maps in each format, areas that are not on them, and the areas' names."""

import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import polars as pl
import pyogrio
import pytest
import shapely

import rarebird as rb
from rarebird.forecasting.geography.maps import read_map
from rarebird.forecasting.reading.stations import nearest_with_data
from rarebird.reports.forecast.maps import choropleths
from tests.outbreaks import months, panel, read, row_of_squares

CASES = panel(months(20))
NAMES = ["Hà Nội", "София", "Gómez Palacio", "Birchwood"]
CHAIN = [[0, 1], [1, 2], [2, 3]]


def cases_of(areas):
    return CASES.with_columns(pl.col("area").replace_strict(dict(zip("abcd", areas, strict=True))))


def write(path, crs="EPSG:4326", names=NAMES, **options):
    left, size = (10, 1) if crs == "EPSG:4326" else (500_000, 1000)
    boxes = [shapely.box(left + at * size, 0, left + (at + 1) * size, size) for at in range(4)]
    fields = [np.arange(1, 5), np.array(names, object)]
    options |= {"crs": crs, "geometry_type": "Polygon"}
    pyogrio.raw.write(str(path), shapely.to_wkb(boxes), fields, ["code", "title"], **options)
    return path


def zipped(folder):
    parts = list(folder.iterdir())
    with zipfile.ZipFile(folder / "upload", "w") as archive:
        for part in parts:
            archive.write(part, f"maps/{part.stem}{part.suffix.upper()}")
    return folder / "upload"


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32648"])
@pytest.mark.parametrize("form", ["shp", "gpkg", "shp.zip", "gpkg.zip"])
def test_each_format_and_projection_gives_the_same_map(tmp_path, form, crs):
    path = write(tmp_path / f"a.{form.removesuffix('.zip')}", crs)
    found = read_map(zipped(tmp_path) if "zip" in form else path, NAMES, None, [])
    assert found.borders().tolist() == CHAIN
    # This UTM zone is centred on 105 degrees east, where a kilometre is 0.009 degrees.
    expected = [10.5, 0.5] if crs == "EPSG:4326" else [105.0045, 0.0045]
    assert found.centres()[0] == pytest.approx(expected, abs=1e-4)


def test_topojson():
    arcs = [[[x, 0], [x + 1, 0], [x + 1, 1], [x, 1], [x, 0]] for x in range(4)]
    shapes = [{"type": "Polygon", "id": name, "arcs": [[at]]} for at, name in enumerate(NAMES)]
    objects = {"areas": {"type": "GeometryCollection", "geometries": shapes}}
    found = read_map({"type": "Topology", "objects": objects, "arcs": arcs}, NAMES, None, [])
    assert found.borders().tolist() == CHAIN


def test_the_matching_layer_is_chosen_and_views_are_not_run(tmp_path):
    path = write(tmp_path / "a.gpkg", names=list("wxyz"), layer="other")
    write(path, layer="areas")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "CREATE VIEW v AS SELECT fid, geom, 'seen' || code AS title FROM areas;"
            "INSERT INTO gpkg_contents (table_name,data_type,srs_id) VALUES ('v','features',4326);"
            "INSERT INTO gpkg_geometry_columns VALUES ('v', 'geom', 'POLYGON', 4326, 0, 0);"
        )
    read_map(path, NAMES, None, notes := [])
    assert 'layer "areas"' in notes[0]
    with pytest.raises(rb.InputError, match="not in"):
        read_map(path, ["seen1"], None, [])


def test_a_file_that_refers_to_another_is_not_followed(tmp_path):
    layer = f'<OGRVRTLayer name="a"><SrcDataSource>{write(tmp_path / "a.shp")}</SrcDataSource>'
    (tmp_path / "b.shp").write_text(f"<OGRVRTDataSource>{layer}</OGRVRTLayer></OGRVRTDataSource>")
    with pytest.raises(rb.InputError, match="not GeoJSON"):
        read_map(tmp_path / "b.shp", NAMES, None, [])


def test_a_lone_shp_asks_for_its_parts(tmp_path):
    write(tmp_path / "a.shp").with_suffix(".dbf").unlink()
    with pytest.raises(rb.InputError, match=r"lacks its \.dbf.*zip"):
        read_map(tmp_path / "a.shp", NAMES, None, [])


def test_an_area_off_the_map_is_forecast_and_can_be_paired():
    cases, shapes = cases_of([*NAMES[:3], "Birchwod"]), row_of_squares(NAMES)
    result = rb.forecast(cases, map=shapes, backtest=0, horizon=1, method="linear")
    (note,) = (note for note in result.notes if note.kind == "areas-unmapped")
    assert note.level == "warning" and "Birchwod=Birchwood" in note
    assert result.rows.height == 4
    assert "Not on the map: Birchwod" in choropleths(result)[0].caption
    for pair in ({"Birchwod": "Birchwood"}, "Birchwod=Birchwood"):
        assert len(read(cases, map=shapes, rename_area=pair).panel.borders) == 3
    for pair, message in (("Elm=Oak", "Elm"), ("Elm", "OLD=NEW"), ("Birchwod=София", "one shape")):
        with pytest.raises(rb.InputError, match=message):
            read(cases, map=shapes, rename_area=pair)


def test_an_area_with_no_position_takes_no_station():
    distances = np.array([[5.0, 2.0], [np.nan, np.nan]])
    assert nearest_with_data(np.ones((1, 2)), distances).tolist() == [[1, -1]]


def test_the_maps_names_stand_beside_the_codes(tmp_path):
    options = {"backtest": 0, "horizon": 1, "method": "linear", "area": "area"}
    result = rb.forecast(cases_of("1234"), map=write(tmp_path / "a.gpkg"), **options)
    assert result.rows["area_name"].to_list() == NAMES


def test_names_overrule_codes_that_match_by_chance(tmp_path):
    found = read_map(write(tmp_path / "a.gpkg"), list("4321"), None, [], [*NAMES[:3], "Elm"])
    assert found.centres()[:3, 0].tolist() == [10.5, 11.5, 12.5]


def test_two_numberings_are_told_apart_by_heading_or_asked_about():
    shapes = row_of_squares(NAMES)
    for at, feature in enumerate(shapes["features"]):
        feature["properties"] = {"serial": at + 1, "District": 4 - at}
    found = read_map(shapes, list("1234"), None, [], column="district")
    assert (np.diff(found.centres()[:, 0]) < 0).all()
    with pytest.raises(rb.InputError, match=r"Several properties.*serial.*District"):
        read_map(shapes, list("1234"), None, [], column="zone")


def test_a_shapefile_in_utf8_that_does_not_say_so(tmp_path):
    write(tmp_path / "a.shp").with_suffix(".cpg").unlink()
    assert read_map(tmp_path / "a.shp", NAMES, None, []).on_map.all()


def test_a_code_can_be_paired_with_the_name_on_the_map(tmp_path):
    given = {"map": write(tmp_path / "a.gpkg"), "rename_area": {9: "Birchwood"}, "area": "area"}
    found = read(cases_of("1239"), **given).panel
    assert (found.labels, found.borders.tolist()) == (NAMES, CHAIN)
