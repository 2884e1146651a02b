import gzip
import io
import sys
import unicodedata
import zipfile
from datetime import date, datetime, time

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
import xlwt

from rarebird import InputError
from rarebird.tables import limits
from rarebird.tables.formats import workbook
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table
from tests.support import shared

VIETNAMESE, BULGARIAN = ["Hà Nội", "Đà Nẵng", "Huế", "Cần Thơ"], ["София", "Пловдив", "Варна"]


def with_tones_apart(text):
    """Windows' Vietnamese code page stores most tone marks as characters of their own."""

    def split(letter):
        parts = unicodedata.normalize("NFD", letter)
        tones = [part for part in parts if part in "\u0300\u0301\u0303\u0309\u0323"]
        base = "".join(part for part in parts if part not in tones)
        return unicodedata.normalize("NFC", base) + "".join(tones)

    return "".join(map(split, text))


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        *((name, VIETNAMESE) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1258")),
        ("cp1251", BULGARIAN),
        ("cp1252", ["Zürich", "Genève", "São Paulo"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
    ],
)
def test_encodings(load, encoding, cities):
    text = "city,n\n" + "".join(f"{city},{at}\n" for at, city in enumerate(cities * 3))
    table = load(
        with_tones_apart(text).encode(encoding) if "58" in encoding else text.encode(encoding)
    )
    assert table.rows.columns == ["city", "n"]
    assert table.rows["city"].to_list() == cities * 3
    assert encoding.startswith("utf-8") or table.facts["Encoding"] in table.notes[0]


def test_the_first_accent_may_come_late(load, small_blocks):
    text = "city,n\n" + "Sofia,1\n" * 1000 + "".join(f"{city},2\n" for city in BULGARIAN)
    assert load(text.encode("cp1251")).rows["city"].tail(3).to_list() == BULGARIAN
    with pytest.raises(InputError, match="line 1002: this is not utf-8"):
        load(text.encode("cp1251"), encoding="utf-8")


def test_gzip_and_standard_input(load, monkeypatch):
    content = gzip.compress(b"a;b\n1;x\n2;y\n")
    assert load(content, "t.csv.gz").rows.rows() == [(1, "x"), (2, "y")]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert load_table("-").rows.rows() == [(1, "x"), (2, "y")]


def test_json_lines(load):
    text = '{"a": 1, "id": "007"}\n\n{"id": "008", "a": NaN, "b": {"c": [1]}}\n{"a": 2.5}\n'
    expected = [(1, "007", None), (None, "008", '{"c": [1]}'), (2.5, None, None)]
    assert load(text, "t.jsonl").rows.rows() == expected
    assert load('[{"a": 1},\n {"a": 2}]', "t.json").rows.rows() == [(1,), (2,)]
    with pytest.raises(InputError, match="line 5: this is not valid JSON"):
        load(text + '{"a": \n', "t.jsonl")


ARFF = r"""% A comment
@RELATION 'odd one'
@attribute 'the size' NUMERIC % trailing
@attribute level {high, 'very, low',
   NA}
@attribute note string
@attribute seen date "dd/MM/yyyy HH:mm"
@data
1.5, 'very, low', 'it\'s 100% \\ "so"\nok', "03/04/2024 10:30" % why
% between
?,NA,'?',?
{1 'very, low', 2 "a, b"}
{}
"""


def test_arff(load):
    table = load(ARFF, "t.arff")
    assert table.values.schema["level"] == pl.Enum(["high", "very, low", "NA"])
    assert table.rows.rows() == [
        (1.5, "very, low", 'it\'s 100% \\ "so"\nok', datetime(2024, 4, 3, 10, 30)),
        (None, "NA", "?", None),
        (0, "very, low", "a, b", None),
        (0, "high", None, None),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [("1,low,x,?", "not a declared value"), ("1,high", "2 values"), ("{9 1}", "from 0 to 3")],
)
def test_a_bad_arff_row_names_its_line(load, row, message):
    with pytest.raises(InputError, match=f"line 14: .*{message}"):
        load(ARFF + row, "t.arff")


def test_xlsx_keeps_every_digit_and_stray(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Read me").write_column(0, 0, ["Notes", "See the next sheet"])
        sheet, clock = book.add_worksheet("Data"), book.add_format({"num_format": "hh:mm"})
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, ["code", "tiny", "count", "mixed", "at"])
        for row in range(4, 1504):
            sheet.write_row(row, 1, ["007", 1.23456789012e-12, "<5" if row == 1400 else row % 9])
            sheet.write(row, 4, 1.234 if row == 4 else "2,5")
            sheet.write_datetime(row, 5, time(9, 30), clock)
    table = load_table(tmp_path / "t.xlsx")
    assert table.values.row(0) == ("007", 1.23456789012e-12, 4, 1.234, time(9, 30))
    assert '"<5" in row 1397 (sheet row 1401)' in table.notes[-1]
    assert load_table(tmp_path / "t.xlsx", ReadOptions(sheet="read me")).rows.height == 1
    with pytest.raises(InputError, match='Did you mean "Data"'):
        load_table(tmp_path / "t.xlsx", ReadOptions(sheet="Dta"))


def test_xls_and_ods(tmp_path):
    rows = [("007", 1.5, date(2024, 1, 31)), ("010", 2.0, date(2024, 2, 1))]
    pd.DataFrame(rows, columns=["code", "x", "day"]).to_excel(tmp_path / "t.ods", index=False)
    book = xlwt.Workbook()
    sheet, dated = book.add_sheet("s"), xlwt.easyxf(num_format_str="dd/mm/yyyy")
    for row, cells in enumerate([("code", "x", "day"), *rows]):
        for at, cell in enumerate(cells):
            sheet.write(row, at, cell, dated if at == 2 else xlwt.Style.default_style)
    book.save(str(tmp_path / "t.xls"))
    assert load_table(tmp_path / "t.ods").rows.rows() == rows
    assert load_table(tmp_path / "t.xls").rows.rows() == rows


def test_parquet_under_a_name_that_looks_like_a_pattern(tmp_path):
    frame = pl.DataFrame({"*": [1.5, 2.5], "^a$": ["x", "y"]})
    frame.write_parquet(tmp_path / "t[1].parquet")
    assert load_table(tmp_path / "t[1].parquet").rows.equals(frame)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b" \n,,\n", "is empty"),
        ("t.csv", b"a,b\n", "no rows"),
        ("t.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "not a table"),
        ("t.xls", b"<html><table>", "web page"),
        ("t.xlsx", b"PK\x03\x04 and no more", "can't be opened"),
        ("t.parquet", b"PAR1\x15\x04 and no more", "damaged Parquet"),
        ("t.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 99)[:-12], "cut short"),
        ("t.csv", b"a," * limits.COLUMNS + b"a\n1\n", "columns, and the limit"),
        (
            "t.csv",
            b"a,b\n1,x\n2," + b"x" * (limits.CELL_BYTES + 1),
            "line 3.*longer than the limit",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


def test_workbooks_past_the_limits_are_refused(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "near")
        sheet.write(1_000_000, 16_000, "far")
    with pytest.raises(InputError, match="1,000,001 rows by 16,001 columns"):
        load_table(tmp_path / "t.xlsx")
    monkeypatch.setattr(workbook, "WORKBOOK_UNPACKED_BYTES", 10**5)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(10**5))
    with pytest.raises(InputError, match="unpacks to more"):
        load_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    "options", [{"decimal": ";"}, {"encoding": "rot13"}, {"delimiter": "ab"}, {"colour": "red"}]
)
def test_bad_options(load, options):
    with pytest.raises(InputError):
        load("a,b\n1,2\n", **options)


@pytest.mark.parametrize(
    ("name", "shape", "n_blank", "left_out"),
    [
        ("thesis/breast_cancer_wisconsin.csv", (699, 11), 16, ["id"]),
        ("thesis/spambase.csv", (4601, 58), 0, []),
        ("mixed/adult.csv", (32561, 15), 4262, []),
        ("mixed/bank-additional.csv", (4119, 21), 3_959, []),
        ("mixed/thyroid_sick.csv", (3772, 30), 6064, ["TBG"]),
        ("fraud/creditcard_sample.csv.gz", (41109, 31), 0, []),
        ("planted/next_month.csv", (500, 10), 10, ["note", "id"]),
        ("outbreak/hungary_chickenpox/cases_wide.csv", (522, 21), 0, []),
        ("outbreak/thailand_dengue/cases.csv", (27720, 8), 696, []),
        ("arff/soybean.arff", (683, 36), 2337, []),
        ("arff/airline.arff", (144, 2), 0, []),
        ("arff/ReutersCorn-test.arff", (604, 2), 0, ["Text"]),
        ("arff/medical.arff", (978, 1494), 0, []),
    ],
)
def test_public_tables_read_as_described(name, shape, n_blank, left_out):
    table = load_table(shared(f"data/{name}"))
    assert table.rows.shape == shape
    assert sum(table.values.null_count().row(0)) == n_blank
    assert [column.name for column in table.schema.columns if not column.modelled] == left_out


def test_error_cells_in_a_workbook_are_noted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("cover").write_formula("A1", "=1/0", None, "#REF!")
        sheet = book.add_worksheet("R&D")
        sheet.write_column("A1", ["a", 1, 2, 3])
        sheet.write_column("B1", ["b", 4, 5, 6])
        sheet.write_formula("B3", "=1/0", None, "#DIV/0!")
    table = load_table(tmp_path / "t.xlsx", ReadOptions(sheet="R&D"))
    assert table.values["b"].to_list() == [4, None, 6]
    assert table.notes == ["t.xlsx: 1 cell with an error read as blank: #DIV/0! in B3."]
