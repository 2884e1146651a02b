import polars as pl
import pytest

from rarebird import InputError
from rarebird.forecasting.geography.maps import read_map
from tests.outbreaks import chain, geojson, months, noted, panel, read, row_of_squares, square

CASES = panel(months(20))


def borders(rings, notes=None):
    return (
        read_map(geojson(rings), list(rings), None, [] if notes is None else notes)
        .borders()
        .tolist()
    )


def test_a_border_counts_despite_a_sliver_but_a_corner_or_a_strait_does_not():
    rings = {"a": square(0, 0), "gap": square(1.001, 0), "overlap": square(0, 0.999)}
    rings |= {"corner": square(-1, -1), "strait": square(0.2, -1.05)}
    assert borders(rings) == [[0, 1], [0, 2]]


def test_an_invalid_shape_is_repaired():
    bow_tie, notes = [[1, 0], [2, 1], [2, 0], [1, 1], [1, 0]], []
    assert borders({"a": square(0, 0), "tie": bow_tie}, notes) == [[0, 1]]
    assert '1 invalid shape repaired: "tie".' in notes


def test_neighbours_meet_across_the_date_line():
    assert borders({"west": square(179, -17), "east": square(-180, -17)}) == [[0, 1]]


def test_the_key_property_is_found_and_spare_shapes_are_noted():
    result = read(CASES, map=row_of_squares(["District A", "B", "c", "d", "e"]))
    assert result.panel.borders.tolist() == [[0, 1], [1, 2], [2, 3]]
    assert noted(result, 'property "title"') and noted(result, 'also has "e"')


def test_unmatched_names_are_listed_from_both_sides():
    with pytest.raises(InputError, match=r'"d".*match nothing: "x"'):
        read(CASES, neighbours=chain(["a", "b", "c", "x"]))
    with pytest.raises(InputError, match=r'"d".*match nothing: "x"'):
        read(CASES, map=row_of_squares(["x", "y"]))


def test_an_ambiguous_name_is_an_error():
    with pytest.raises(InputError, match='"a" could be'):
        read(CASES, map=row_of_squares(["Huyện A", "Thị xã A", "b", "c", "d"]))


def test_pairs_may_be_listed_one_way_or_both_and_leave_an_island():
    pairs = chain(["a", "b", "c"])
    both = pl.concat([pairs, pairs.select(area="neighbour", neighbour="area")])
    for listed in (pairs, both):
        result = read(CASES, neighbours=listed)
        assert result.panel.borders.tolist() == [[0, 1], [1, 2]]
        assert noted(result, 'No neighbour was found for "d"')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("PK not json", "not GeoJSON"),
        ('{"type": "Topology"}', "not a GeoJSON FeatureCollection"),
        (
            '{"features": [{"id": "a", "geometry": {"type": "Polygon", "coordinates": 3}}]}',
            "cannot be read",
        ),
        (
            '{"features": [{"id": "a", "geometry": {"type": "Point", "coordinates": [1, 2]}}]}',
            "no polygon",
        ),
        ('{"features": [{"id": "a", "geometry": null}]}', "no polygon"),
    ],
)
def test_a_bad_map_gets_one_clear_error(tmp_path, content, message):
    (tmp_path / "map.geojson").write_text(content)
    with pytest.raises(InputError, match=message):
        read(CASES.filter(area="a"), map=tmp_path / "map.geojson")


def test_an_empty_list_of_neighbours_is_allowed(tmp_path):
    (tmp_path / "none.csv").write_text("area,neighbour\n")
    for listed in (tmp_path / "none.csv", chain().clear()):
        assert read(CASES, neighbours=listed).metrics["neighbour_pairs"] == 0
