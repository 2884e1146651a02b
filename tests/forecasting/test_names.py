import unicodedata

import pytest

from rarebird.forecasting.geography.names import match_places


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *((name, "Quận Ba Đình") for name in ("Ba Đình", "Ba Dinh", "ba dinh", "Ba Dinh District")),
        (unicodedata.normalize("NFD", "Ba Đình"), "Ba Đình"),
        ("Khánh Hoà", "Tỉnh Khánh Hòa"),
        ("Quan Hoa", "Huyện Quan Hóa"),
        ("Grande_Anse", "grande anse"),
        ("1001", "01001"),
    ],
)
def test_spellings_of_one_place_match(ours, theirs):
    assert match_places([ours], ["Elsewhere", theirs]).pairs == {ours: theirs}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Huyện Kỳ Anh", "Thị xã Kỳ Anh"),
        ("Thanh Trì", "Thạnh Trị"),
        ("1.11", "11.1"),
        ("น่าน", "นาน"),
    ],
)
def test_different_places_never_match(ours, theirs):
    found = match_places([ours], [theirs])
    assert (found.pairs, found.ours_left, found.theirs_left) == ({}, [ours], [theirs])


def test_the_closer_spelling_is_taken_first():
    found = match_places(["Ky Anh", "Thi xa Ky Anh"], ["Thị xã Kỳ Anh", "Huyện Kỳ Anh"])
    assert found.pairs == {"Ky Anh": "Huyện Kỳ Anh", "Thi xa Ky Anh": "Thị xã Kỳ Anh"}
    assert not found.ambiguous


@pytest.mark.parametrize(
    "pair", [["Thanh Trì", "Thạnh Trị"], ["Huyện Thanh Tri", "Quận Thanh Tri"]]
)
def test_a_name_with_two_partners_is_ambiguous_either_way_round(pair):
    assert "could be" in match_places(["Thanh Tri"], pair).ambiguous
    assert "could be" in match_places(pair, ["Thanh Tri"]).ambiguous
