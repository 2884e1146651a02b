import codecs
import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rarebird as rb
from rarebird.tables.text import fold
from rarebird.tables.write import csv_bytes, write_table

SIGNS = tuple("=+-@＝＋－＠")


def as_written(cell):
    content, _ = csv_bytes(pl.DataFrame({"n": 1, "cell": cell}), header=False)
    return content.decode()


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("\n=1+1", "'\n'=1+1"),
        ("\t=1", "'\t'=1"),
        ("\rx", "'\rx"),
        ("＝1+1", "'＝1+1"),
        ("＠A1", "'＠A1"),
        ("x;=1+1", "x;'=1+1"),
        ('x;"=1+1"', 'x;\'"=1+1"'),
        ("x\t+y;-z", "x\t'+y;'-z"),
        ("x,=1+1", "x,=1+1"),
        ("a;b - c", "a;b - c"),
    ],
)
def test_each_of_owasps_cases_is_guarded(cell, expected):
    assert list(csv.reader(io.StringIO(as_written(cell), newline=""))) == [["1", expected]]


@given(st.text('=+-@＝;,\t\r\n "x', max_size=8))
def test_no_formula_starts_a_cell_whichever_delimiter_a_spreadsheet_assumes(start):
    cell = f"{start}A1"
    for delimiter in ",;\t":
        rows = list(csv.reader(io.StringIO(as_written(cell), newline=""), delimiter=delimiter))
        assert not any(text.lstrip().startswith(SIGNS) for row in rows for text in row)
        if delimiter == ",":
            assert fold(rows[0][1]) == fold(cell)


def test_a_file_starts_with_one_byte_order_mark_and_a_pipe_with_none(tmp_path):
    frame = pl.DataFrame({"région": ["Đà Nẵng", "Huế"] * 60_000})
    write_table(frame, tmp_path / "t.csv")
    piped, _ = csv_bytes(frame, header=True)
    assert (tmp_path / "t.csv").read_bytes() == codecs.BOM_UTF8 + piped
    assert codecs.BOM_UTF8 not in piped
    assert rb.read_table(tmp_path / "t.csv").cast(pl.String).equals(frame)


def test_our_guarded_output_scores_as_its_original(tmp_path):
    frame = pl.DataFrame(
        {
            "+/- change": [(row * 37 % 101) / 4 for row in range(200)],
            "result": ["+ve", "-ve", "-ve", "x;=y"] * 50,
            "balance": [f"-${row * 7 % 53}.50" for row in range(200)],
        }
    )
    write_table(frame, tmp_path / "t.csv")
    assert "'-$7.50" in (tmp_path / "t.csv").read_text(encoding="utf-8")
    found = rb.detect(frame, method="iforest")
    again = rb.apply(found.model, tmp_path / "t.csv")
    assert again.rows["anomaly_score"].equals(rb.apply(found.model, frame).rows["anomaly_score"])
    assert not again.warnings
