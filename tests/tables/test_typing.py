from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird import InputError
from rarebird.tables.read import load_table
from rarebird.tables.schema import Role, Schema
from tests.support import stored_and_restored


def column(cells, name="x", delimiter=","):
    rows = (f'"{cell}"{delimiter}{"ab"[at % 2]}' for at, cell in enumerate(cells))
    return "\n".join([f"{name}{delimiter}other", *rows]) + "\n"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1\u202f234,5", "1\xa0000", "0,125"], [1234.5, 1000, 0.125]),
        (["1'234.50", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,200", "-$5", "($3.50)", "7-"], [1200, -5, -3.5, -7]),
        (["1.250.000 ₫", "50.000 ₫"], [1_250_000, 50_000]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["12%", "0.5 %"], [12, 0.5]),
        (["5 kg", "6.5 kg"], [5, 6.5]),
        (["１２", "−3", " 4 ", "1E+3", "inf"], [12, -3, 4, 1000, np.inf]),
        (["1", "?", "NA", "#N/A", "null", "NaN", "-", "n/a", "None", ""], [1, *[None] * 9]),
    ],
)
def test_numbers(load, cells, expected):
    table = load(column(cells))
    assert table.values["x"].to_list() == table.rows["x"].to_list() == expected


@pytest.mark.parametrize("cells", [["1.234", "2.500"], ["1,234", "2,500"]])
def test_a_doubtful_mark_is_settled_or_refused(load, cells):
    text, mark = column(cells, delimiter=";"), cells[0][1]
    with pytest.raises(InputError, match=r'"x", row 1 \(line 2\).* 1234 or 1.234.*decimal='):
        load(text)
    assert load(text, decimal=mark).values["x"].to_list() == [1.234, 2.5]
    assert load(text, decimal=".,".replace(mark, "")).values["x"].to_list() == [1234, 2500]
    assert load(f"x;y\n{cells[0]};0,5\n{cells[1]};2\n").values["x"][1] == (2.5, 2500)[mark == "."]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-04-03", "2024-01-31"],
        ["03/04/2024", "31/01/2024"],
        ["4/3/2024", "1/31/2024"],
        ["03.04.24", "31.01.24"],
        ["2024/4/3", "2024/1/31"],
        ["3 Apr 2024", "31-Jan-24"],
        ["April 3rd, 2024", "Wed, Jan 31 2024"],
        ["2024-04-03 00:00:00", "2024-01-31T00:00:00"],
        ["20240403", "20240131"],
        ["45385", "45322"],
        ["03APR2024", "31JAN2024"],
        ["3 април 2024 г.", "31.01.2024 г."],
        ["3 avr. 2024", "31 de enero de 2024"],
        ["3. April 2024", "ngày 31 tháng 1 năm 2024"],
        ["Wed Apr  3 00:00:00 2024", "Wed Jan 31 00:00:00 2024"],
    ],
)
def test_dates(load, cells):
    table = load(column(cells, "date"))
    assert table.rows["date"].to_list() == [date(2024, 4, 3), date(2024, 1, 31)]


def test_times(load):
    stamps = load(column(["1/31/2024 12:05 AM", "2/1/2024 1:30:15.5 pm"])).values["x"]
    assert stamps.to_list() == [
        datetime(2024, 1, 31, 0, 5),
        datetime(2024, 2, 1, 13, 30, 15, 500000),
    ]
    assert load(column(["09:30", "23:05:01"])).values["x"].to_list() == [
        time(9, 30),
        time(23, 5, 1),
    ]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1998-01", date(1998, 1, 1)),
        ("Jan-24", date(2024, 1, 1)),
        ("2024-01-31 23:00 EST", datetime(2024, 1, 31, 23)),
        ("2020-W53", date(2020, 12, 28)),
        ("2024-01-31T23:00:00+07:00", datetime(2024, 1, 31, 23)),
    ],
)
def test_periods_and_zones_stay_as_typed_in_the_output(load, cell, value):
    table = load(column([cell] * 3))
    assert (table.rows["x"][0], table.values["x"][0]) == (cell, value)


def test_the_order_of_a_date_is_never_guessed(load):
    text = column(["03/04/2024", "05/06/2024"])
    with pytest.raises(InputError, match=r"3 April or 4 March.*date_order=.dmy"):
        load(text)
    assert load(text, date_order="mdy").values["x"][0] == date(2024, 3, 4)
    assert load(text, ignore=["x"]).rows["x"][0] == "03/04/2024"
    with pytest.raises(InputError, match="day first, but"):
        load(column(["31/01/2024", "01/31/2024", "01/02/2024"]))
    with pytest.raises(InputError, match="start or end with its year"):
        load(column(["24-01-05", "24-02-27", "24-03-15"]))


def test_a_stray_is_reported_and_kept(load, tmp_path):
    cells = [f"{value}.50" for value in range(3000)]
    cells[2500] = "<5"
    table = load(column(cells))
    assert table.rows["x"].to_list() == cells
    assert table.values["x"].null_count() == 1
    assert '"<5" in row 2501 (line 2502)' in table.notes[0]
    with pytest.warns(UserWarning, match='"<5" in row 2501'):
        assert rb.read_table(tmp_path / "t.csv")["x"].dtype == pl.Float64


RANDOM = np.random.default_rng(0).choice(10**6, 200, replace=False)


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("salary", RANDOM, Role.NUMBER),
        ("Time", np.sort(RANDOM), Role.NUMBER),
        ("year", range(1850, 2020), Role.NUMBER),
        ("created_at", RANDOM + 1_700_000_000 * 10**9, Role.NUMBER),
        ("education-num", RANDOM % 16, Role.NUMBER),
        ("amount_paid", RANDOM, Role.NUMBER),
        ("cases", [*RANDOM[:100], *["<5"] * 100], Role.NUMBER),
        ("huge", RANDOM * 1e290, Role.NUMBER),
        ("id", [*RANDOM, *RANDOM[:20]], Role.IDENTIFIER),
        ("CustomerID", RANDOM, Role.IDENTIFIER),
        ("Invoice No", RANDOM, Role.IDENTIFIER),
        ("row", range(1, 50), Role.IDENTIFIER),
        ("x", RANDOM + 10**18, Role.IDENTIFIER),
        ("x", [f"{value:07}" for value in RANDOM], Role.IDENTIFIER),
        ("x", [f"INV {value}" for value in RANDOM], Role.IDENTIFIER),
        ("x", [f"taxi to airport {value}" for value in RANDOM], Role.TEXT),
        ("area code", RANDOM % 7, Role.CATEGORY),
        ("doors", ["2", "3", "4", "5more"] * 20, Role.CATEGORY),
        ("network", ["3G", "4G", "5G"] * 20, Role.CATEGORY),
        ("age", ["10-19", "20-29", "1-4"] * 20, Role.CATEGORY),
        ("version", ["1.2.10", "1.3.11"] * 20, Role.CATEGORY),
        ("month", ["may", "jun"] * 20, Role.CATEGORY),
        ("x", ["", "NA", "?"], Role.EMPTY),
    ],
)
def test_roles(load, name, cells, role):
    assert load(column(cells, name)).schema.columns[0].role == role


@pytest.mark.parametrize(
    "cells",
    [["007", "120", "045"], ["9223372036854775807", "9999999999999999999", "1234567890123456789"]],
)
def test_codes_stay_as_typed(load, cells):
    table = load(column(cells))
    assert table.rows["x"].to_list() == table.values["x"].to_list() == cells


def test_categories_have_one_spelling_in_values_and_their_own_in_rows(load):
    cells = ["Hà Nội", "hà nội ", "Hà Nội", "HA\u0300  NỘI", "?", "Nan"]
    table = load(column(cells))
    assert table.values["x"].to_list() == [*["Hà Nội"] * 4, None, "Nan"]
    assert table.rows["x"].to_list() == ["Hà Nội", "hà nội ", "Hà Nội", "HÀ  NỘI", "?", "Nan"]


@pytest.mark.parametrize(
    ("cells", "n_blank"),
    [
        (["NA", "ZA", "VN"], 0),
        (["NA", "EU", "APAC"], 0),
        (["None", "Mild", "Severe"], 0),
        (["NA", "M", "F"], 1),
        (["NA", "YES", "NO"], 1),
        (["None", "Taipei", "Tainan"], 1),
    ],
)
def test_a_missing_word_can_be_a_real_value(load, cells, n_blank):
    assert load(column(cells)).values["x"].null_count() == n_blank


def test_options_overrule_roles(load):
    text = "id,Shape Code,size\n007,1,3\n008,2,4\n009,1,3\n"
    table = load(text, numeric=["ID"], categorical=["size"], ignore=["shape code"])
    assert table.features().rows() == [(7, "3"), (8, "4"), (9, "3")]
    assert table.find(" shape_code ") == "Shape Code"
    with pytest.raises(InputError, match='Did you mean "size"'):
        load(text, ignore=["sise"])


def test_a_schema_reads_a_short_file_as_its_first_was(load):
    rows = [
        f"{13 + at}/01/2024;{at},5;{['NA', 'EU'][at % 2]};00{at % 3};a b c{at}" for at in range(12)
    ]
    trained = load("\n".join(["day;Amount;region;shop;note", *rows]))
    schema = stored_and_restored(trained.schema, Schema)
    assert schema == trained.schema
    later = load(
        "NOTE;Region ;shop;amount;day;extra\nhi;NA;002;1.234;03/04/2024;1/2/2024\n", schema=schema
    )
    assert later.features().rows() == [(date(2024, 4, 3), 1234, "NA", "002")]
    assert later.rows.columns == ["NOTE", "Region", "shop", "amount", "day", "extra"]
    other_dialect = load("day,amount,region,shop\n4/23/2024,1.25, eu,000\n", schema=schema)
    assert other_dialect.features().rows() == [(date(2024, 4, 23), 1.25, "EU", "000")]
    with pytest.raises(InputError, match='named "Amount"'):
        load("day,region,shop\n", schema=schema, required=["Amount"])
    assert load("day,amount,region,shop\n", schema=schema).features().shape == (0, 4)


def test_an_ignored_columns_values_stay_out_of_the_schema(load):
    assert "secret" not in repr(load(column(["secret"] * 3), ignore=["x"]).schema)


def test_an_arrays_columns_are_all_measurements():
    table = load_table(np.column_stack([np.arange(200), RANDOM + 10**16]))
    assert table.features().width == 2


def test_frames_keep_their_types():
    frame = pl.DataFrame(
        {
            "level": pl.Series(["NA", "b"], dtype=pl.Enum(["b", "NA"])),
            "flag": [True, None],
            "small": pl.Series([1.5, None], dtype=pl.Float32),
            "tags": [[1], [2, 3]],
        }
    )
    table = load_table(frame)
    assert table.rows.equals(frame)
    assert table.features().rows() == [("NA", True, 1.5), ("b", None, None)]
