import csv
import subprocess
import sys
from datetime import date, datetime, time

import numpy as np
import openpyxl
import polars as pl
import pytest

from rarebird import InputError
from rarebird.core.errors import Cancelled
from rarebird.tables.write import (
    FORMULA_NOTE,
    check_format,
    write_frames,
    write_table,
    write_workbook,
)

RISKY = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t1", " =1"]
HARMLESS = ["-5", "+1.5", "-", "a=b", "<r>&</r>", "007", "http://example.org"]


def test_csv_guards_formulas_and_nothing_else(tmp_path):
    frame = pl.DataFrame({"=name": RISKY + HARMLESS, "^n$": -1})
    assert write_table(frame, tmp_path / "t.csv") == [FORMULA_NOTE]
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8-sig") as stream:
        first, second = zip(*csv.reader(stream), strict=True)
    assert list(first) == ["'=name", *(f"'{cell}" for cell in RISKY), *HARMLESS]
    assert set(second) == {"^n$", "-1"}
    assert write_table(pl.DataFrame({"x": HARMLESS}), tmp_path / "t.csv") == []


def test_xlsx_keeps_text_as_text_and_long_numbers_exact(tmp_path):
    cells = {"id": 2**62 + 1, "x": 0.5, "top": float("inf"), "ok": True, "day": date(2024, 1, 31)}
    frame = pl.DataFrame({"=text": RISKY + HARMLESS, **cells, "old": date(1850, 1, 1), "no": None})
    write_table(frame, tmp_path / "t.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.iter_rows())
    assert [row[0].value for row in rows] == ["=text", *RISKY, *HARMLESS]
    assert {row[0].data_type for row in rows} == {"s"}
    expected = [str(2**62 + 1), 0.5, "inf", True, datetime(2024, 1, 31), "1850-01-01", None]
    assert [cell.value for cell in rows[1][1:]] == expected


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="1,048,575 rows"):
        check_format("t.XLSX", 1_048_576)
    with pytest.raises(InputError, match="end its name"):
        check_format("t.json")
    with pytest.raises(InputError, match="32,767 characters"):
        write_table(pl.DataFrame({"x": ["a" * 40_000]}), tmp_path / "t.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_later_frames_widen_what_was_written(tmp_path):
    frames = [{"*": [1], "y": [1]}, {"y": [2.5], "*": [2]}, {"*": ["<5"], "y": [3], "new": ["a"]}]
    write_frames(map(pl.DataFrame, frames), tmp_path / "t.parquet")
    written = pl.read_parquet(tmp_path / "t.parquet")
    assert written.rows() == [("1", 1, None), ("2", 2.5, None), ("<5", 3, "a")]
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_failure_on_the_way_leaves_the_earlier_file(tmp_path, suffix):
    def frames():
        yield pl.DataFrame({"x": [1]})
        raise Cancelled

    path = tmp_path / f"t.{suffix}"
    path.write_text("earlier")
    with pytest.raises(Cancelled):
        write_frames(frames(), path)
    assert [item.read_text() for item in tmp_path.iterdir()] == ["earlier"]


FULL_DISK = """
import resource, numpy as np, polars as pl, rarebird
from rarebird.tables.write import write_frames, write_table
frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=600_000)})
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for name in ("t.csv", "t.parquet", "t.xlsx"):
    for write, what in ((write_table, frame), (write_frames, [frame] * (1 if "x" in name else 9))):
        try:
            write(what, name)
        except rarebird.InputError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_is_an_input_error(tmp_path):
    command = [sys.executable, "-c", FULL_DISK]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.count("Cannot write t.")) == (0, 6), done.stderr
    assert list(tmp_path.iterdir()) == []


def test_another_reader_finds_each_kind_of_cell_in_a_workbook(tmp_path):
    columns = {
        "a <&> b": [" x\n", "<r>=1</r>", None],
        "float": [1e-7, 0.123456789012345, None],
        "whole": [10**14, None, -3],
        "flag": [True, None, False],
        "when": [datetime(2024, 2, 29, 13, 5, 59, 250_000), None, datetime(1950, 1, 1)],
        "time": [time(0), time(23, 59, 59), None],
    }
    frame = pl.DataFrame(columns).with_columns(far=pl.Series([np.inf, -np.inf, np.nan]))
    marks = pl.DataFrame({"row": [1, 1], "column": "whole", "comment": ["first", "second"]})
    write_workbook({"Rows": frame, "None": frame.clear()}, tmp_path / "a.xlsx", marks)
    sheet, empty = openpyxl.load_workbook(tmp_path / "a.xlsx")
    found = {name: cells for name, *cells in sheet.iter_cols(values_only=True)}
    assert found == columns | {"far": ["inf", "-inf", None]}
    assert [c.coordinate for row in sheet for c in row if c.fill.fill_type] == ["C3"]
    assert sheet["C3"].comment.text == "first" and sheet["A1"].font.b
    assert list(empty.values) == [tuple(frame.columns)]
