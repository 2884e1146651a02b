from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.detectors.cell_checks import CellChecks
from rarebird.model.state import pack, resolve, unpack
from rarebird.tables.read import load_table

NAMES = [a + b + c for a in ("Bar", "Kel", "Mon", "Tru") for b in "aeiou" for c in ("ford", "wick")]
DAYS = [date(2024, 1, 1) + timedelta(n) for n in range(300)]


def listed(frame, new=None):
    lines = CellChecks.fit(frame).suspects(frame if new is None else new)
    return lines.filter(pl.col("strength") > 0)


def found(new=None, **columns):
    lines = listed(pl.DataFrame(columns), new and pl.DataFrame(new))
    return lines["value", "kind", "suggestion"].rows()


def providers():
    ids = np.arange(600) % 30
    names = [f"{NAMES[i]} Clinic" for i in ids]
    states = ["AK" if i == 0 else "AL" for i in ids]
    return pl.DataFrame({"id": [str(10_000 + i) for i in ids], "name": names, "state": states})


@pytest.mark.parametrize("typo", ["Lodnon", "Londn", "Londonn", "Lomdon", "L0ndon"])
def test_each_kind_of_edit_is_mended_in_training_and_in_new_rows(typo):
    towns = ["London", "Leeds", "Cardiff"] * 40
    assert found(town=[*towns, typo, "Truro"]) == [(typo, "typo", "London")]
    assert found({"town": [typo, "Truro", None]}, town=towns) == [(typo, "typo", "London")]


def test_a_typo_that_many_rows_have():
    assert len(found(sex=["Female", "Male"] * 1_000 + ["Femle"] * 20)) == 20


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("Australia", "Austria"),
        ("Slovenia", "Slovakia"),
        ("female", "male"),
        ("male", "female"),
        ("AMI-1", "AMI-2"),
        ("grade A", "grade B"),
        ("Stage II", "Stage III"),
        ("employed", "unemployed"),
        ("Northeast", "Northwest"),
        ("hypertension", "hypotension"),
        ("AB+", "AB-"),
        ("INV-2024-0012", "INV-2024-0013"),
        ("AL", "AK"),
    ],
)
def test_true_neighbours_are_no_typos(common, rare):
    assert found(x=[common, "other"] * 500 + [rare]) == []


def test_a_like_name_is_another_vendor_if_it_has_its_own_number():
    table = providers()
    new = pl.DataFrame({"id": ["10001", "10777"], "name": ["Barawack Clinic"] * 2})
    assert listed(table, new)["row", "suggestion"].rows() == [(0, "Barawick Clinic")]


def test_a_key_settles_short_values_and_stray_text():
    table = providers()
    table[1, "state"], table[2, "name"], table[3, "id"] = "AX", "Bareford Clinic AL", "1000e"
    lines = listed(table)
    assert lines["row", "kind", "suggestion"].rows() == [
        (1, "typo", "AL"),
        (2, "format", "Bareford Clinic"),
        (3, "typo", "10003"),
    ]
    assert lines["reason"][0].endswith('have "AL" (a typo?)')


def test_another_name_with_the_same_last_word_is_no_typo():
    cities = ["Tainan City", "Yilan County"] * 200 + ["Hsinchu City"] * 3
    assert found(city=cities, district=["North", "Luodong"] * 200 + ["North"] * 3) == []


def test_a_second_number_under_one_key_is_a_typo_only_if_lone():
    schools = [f"S{n % 30}" for n in range(900)]
    classes = [f"{400 + n % 30}1" for n in range(900)]
    assert found(school=[*schools, "S8"], room=[*classes, "4082"]) == [("4082", "typo", "4081")]
    assert found(school=schools + ["S8"] * 10, room=classes + ["4082"] * 10) == []


def test_a_word_among_values_that_never_recur():
    sizes = [f"{n} patients" for n in range(200)] + ["777 pateints"]
    assert found(size=sizes) == [("777 pateints", "typo", "777 patients")]


def test_odd_formats_among_identifiers():
    ids = [f"INV-{n:05}" for n in range(500)]
    odd = ["INV-0O123", "INV 00124", "INV-0012"]
    assert found(id=ids + odd) == [(value, "format", None) for value in odd]
    assert found({"id": ["10000", "7"]}, id=[str(n) for n in range(1, 9_000)]) == []


def test_a_lone_placeholder_among_names_is_an_answer_among_categories():
    assert found(name=[*NAMES, "unknown", "xxx"]) == [
        ("unknown", "placeholder", None),
        ("xxx", "placeholder", None),
    ]
    assert found(smokes=["yes", "no"] * 99 + ["unknown"]) == []
    assert found(name=NAMES + ["unknown"] * 30) == []


def test_dates_by_value():
    odd = [date(1924, 3, 5), date(2204, 6, 1), date(1900, 1, 1), date(1987, 2, 2)]
    assert found(day=DAYS + odd) == [
        ("1924-03-05", "typo", "2024-03-05"),
        ("2204-06-01", "typo", "2024-06-01"),
        ("1900-01-01", "placeholder", None),
        ("1987-02-02", "low", None),
    ]
    assert found({"day": [date(2024, 11, 30), date(2025, 12, 1), None]}, day=DAYS) == []
    assert found(until=DAYS + [date(9999, 12, 31)] * 100) == []
    assert found(born=[date(1930 + n % 70, 1, 1) for n in range(140)]) == []


def test_an_end_before_its_start():
    ends = [day + timedelta(n % 5) for n, day in enumerate(DAYS)]
    ends[7] = date(2024, 1, 2)
    starts = [datetime(day.year, day.month, day.day, 9) for day in DAYS]
    (reason,) = listed(pl.DataFrame({"admitted": starts, "left": ends}))["reason"]
    assert reason.startswith("left is 2024-01-02, before admitted 2024-01-08 09:00:00")
    paid = [day + timedelta(n % 30 - 2) for n, day in enumerate(DAYS)]
    assert found(due=DAYS, paid=paid) == []


def test_lines_survive_storing_and_do_not_depend_on_the_batch():
    table = providers().with_columns(day=pl.Series(DAYS * 2))
    table[5, "name"], table[9, "day"], table[11, "id"] = "Barwick Clinic", date(2204, 1, 9), "l0011"
    checks, arrays = CellChecks.fit(table), []
    loaded = unpack(resolve(pack(checks, arrays), arrays), CellChecks)
    whole = checks.suspects(table)
    assert {5, 9, 11} <= set(whole["row"])
    alone = [loaded.suspects(table[[row]]).with_columns(row=row) for row in range(15)]
    assert_frame_equal(pl.concat(alone), whole, check_dtypes=False)
    assert loaded.suspects(table.clear()).is_empty()


def test_names_seen_once_are_not_stored():
    table = load_table(pl.DataFrame({"name": [f"{a} {b}" for a in NAMES for b in NAMES]}))
    assert CellChecks.fit(table.values, table.schema).texts[0].lexicon.values == ()


def test_auto_lists_a_typo_in_detect_and_apply_and_warns_that_it_stores_names(tmp_path):
    table = providers().with_columns(paid=np.random.default_rng(0).uniform(50, 90, 600))
    table[4, "name"] = "Bariforf Clinic"
    detected = rb.detect(table, save=tmp_path / "model.rbm")
    assert "model-holds-rows" in {note.kind for note in detected.warnings}
    for result in (detected, rb.apply(tmp_path / "model.rbm", table[:5])):
        typos = result.cells.filter(kind="typo")["row", "column", "suggestion"]
        assert typos.rows() == [(5, "name", "Bariford Clinic")]
        assert result.rows["anomaly_score"].arg_max() == 4


def test_text_among_numbers_and_dates(tmp_path):
    amounts, days = [f"{100 + n % 37}.5" for n in range(300)], list(map(str, DAYS))
    amounts[3:9] = "1O5.5", "about 120", "tbd", "<5", "n/a", "T"
    days[9] = "2024-02-30"
    pl.DataFrame({"weight": amounts, "day": days}).write_csv(path := tmp_path / "t.csv")
    detected = rb.detect(path, method="gaussian")
    for result in (detected, rb.apply(detected.model, path)):
        cells = result.cells.filter(pl.col("kind").is_in(["typo", "format", "placeholder"]))
        assert cells["row", "kind", "suggestion"].rows() == [
            (4, "typo", "105.5"),
            (5, "format", "120"),
            (6, "placeholder", None),
            (10, "format", None),
        ]
