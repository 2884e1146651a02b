import gzip
import io
import os
import pickle
from datetime import date

import numpy as np
import polars as pl
import pytest

from rarebird import InputError
from rarebird.jobs.streaming.chunks import plan_chunks
from rarebird.tables.formats import base
from rarebird.tables.notes import merged_notes
from rarebird.tables.options import AS_FOUND, ReadOptions
from rarebird.tables.parts import plan_parts, read_part, stream_tables
from rarebird.tables.read import load_table, read_table
from rarebird.tables.widen import stacked

pytestmark = pytest.mark.usefixtures("small_blocks")


def awkward_lines():
    """All that can first show late: a date's order, a column's values, a fraction, a stray."""
    rng = np.random.default_rng(0)
    lines = ["A title", "day;city;count;amount;late"]
    for row in range(400):
        day = f"{25 if row == 300 else 1 + row % 12:02}/03/2024"
        city = rng.choice(["Huế", '"two\nlines"', '5" pipe', "HUẾ"])
        count = {250: "2,5", 350: "<5"}.get(row, row % 7)
        lines.append(f"{day};{city};{count};{row},50;{'' if row < 200 else row % 5}")
        lines += [";;;;"] * (row % 90 == 0)
    return [*lines, "Total;;9;9;", ""]


SAVERS = {
    "utf-8": str.encode,
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved_as", SAVERS)
def test_parts_in_any_order_give_what_the_whole_does(tmp_path, saved_as):
    path, text = tmp_path / "t.csv", "\n".join(awkward_lines())
    path.write_bytes(SAVERS[saved_as](text))
    whole, plan = load_table(path), plan_parts(path)
    parts = [pickle.loads(pickle.dumps(part)) for part in plan.parts]
    tables = [read_part(part) for part in reversed(parts)][::-1]
    assert len(parts) > 4
    assert plan.schema == whole.schema
    assert plan.n_rows == 400
    assert [part.first_row for part in parts[1:]] == list(
        np.cumsum([t.rows.height for t in tables])[:-1]
    )
    assert stacked([table.values for table in tables]).equals(whole.values)
    assert whole.values.row(250) == (date(2024, 3, 11), whole.values["city"][250], 2.5, 250.5, 0)
    assert whole.rows["count"].gather([250, 350]).to_list() == ["2,5", "<5"]
    assert stacked([table.rows for table in tables])["count"][350] == "<5"
    notes = merged_notes([*plan.notes, *(note for table in tables for note in table.notes)])
    line = 1 + text[: text.index("<5")].count("\n") - (whole.rows["city"][350] == "two\nlines")
    assert notes == whole.notes
    assert f'"<5" in row 351 (line {line})' in " ".join(notes)


@pytest.mark.parametrize(
    "late",
    ["9;0,5;a\n", "9;1.234;a\n", "\n", ";;\n", "9;0,5\n", "9,5;NaN;é\n", '9;1;"a\nb"\n', "x;1;a\n"],
)
@pytest.mark.parametrize("end", ["", "\n", "\r\n\r\n", "\nTotal;1;\n"])
def test_the_quick_way_through_a_plain_file_changes_nothing(tmp_path, late, end):
    path, rows = tmp_path / "t.csv", [f"{row % 9};{row},25;{'ab'[row % 2]}\n" for row in range(500)]
    path.write_bytes("".join(["n;x;kind\n", *rows[:400], late, *rows[400:], "1;1;a", end]).encode())
    expected = stacked([read_part(part).values for part in plan_parts(path).parts])
    assert load_table(path).values.equals(expected)
    assert expected.height == 501 + bool(late.strip(";\n"))
    assert expected["x"][400] == 1234 or "." not in late


def test_parquet_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "_PART_CELLS", 600)
    frame = pl.DataFrame({"x": np.arange(250) / 2, "late": [None] * 200 + ["a"] * 50})
    frame.write_parquet(tmp_path / "t.parquet")
    plan = plan_parts(tmp_path / "t.parquet")
    assert [part.first_row for part in plan.parts] == [0, 100, 200]
    assert stacked([read_part(part).features() for part in plan.parts]).equals(frame)


def test_a_file_that_changes_after_planning_is_refused(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b\n" + "1,2\n" * 2000)
    plan = plan_parts(path)
    path.write_text("a,b\n" + "1,2\n" * 500)
    with pytest.raises(InputError, match="changed while"):
        read_part(plan.parts[1])


SCHEMA = load_table(pl.DataFrame({"x": [1.5, 2.5], "kind": ["a", "b"]})).schema


@pytest.mark.parametrize(
    "writes",
    [
        ["A title\nKind;x\nA;1,5\nb;", "<5\n", '"two\nlines";1.234'],
        [
            '{"x": 1.5, "kind": "A"}\n{"kind"',
            ': "b", "x": "<5"}\n',
            '{"kind": "two lines", "x": 1234}',
        ],
    ],
)
def test_rows_on_a_pipe_are_yielded_as_they_arrive(writes):
    reading_end, writing_end = os.pipe()
    with os.fdopen(reading_end, "rb") as stream, os.fdopen(writing_end, "wb", buffering=0) as pipe:
        tables, seen = stream_tables(stream, AS_FOUND, SCHEMA, ["x", "kind"]), []
        for text in writes:
            pipe.write(text.encode())
            if text is writes[-1]:
                pipe.close()
            seen.append(next(tables))
        assert list(tables) == []
    assert [table.features().row(0) for table in seen] == [
        (1.5, "a"),
        (None, "b"),
        (1234, "two lines"),
    ]
    assert '"<5" in row 2 (line' in seen[1].notes[-1]
    assert seen[0].format == ("JSON Lines" if "{" in writes[0] else "CSV")


def test_a_pipe_need_only_carry_the_modelled_columns():
    training = pl.DataFrame({"id": [1, 2], "a": "x", "b": "y", "n": [3, 5]})
    schema = load_table(training, ReadOptions(ignore=["a", "b"])).schema
    reading_end, writing_end = os.pipe()
    with os.fdopen(reading_end, "rb") as stream, os.fdopen(writing_end, "wb", buffering=0) as pipe:
        pipe.write(b"n\n4\n")
        assert next(stream_tables(stream, AS_FOUND, schema)).rows.write_csv() == "n\n4\n"


def test_a_pipe_without_rows():
    [table] = stream_tables(io.BytesIO(b"x,kind\n"), AS_FOUND, SCHEMA)
    assert table.features().shape == (0, 2)
    with pytest.raises(InputError, match="No table arrived"):
        list(stream_tables(io.BytesIO(b""), AS_FOUND, SCHEMA))


def whole_and_parts(path, lines, schema=None):
    path.write_text("\n".join(lines) + "\n")
    whole = load_table(path, schema=schema)
    tables = [read_part(part) for part in plan_parts(path, schema=schema).parts]
    assert len(tables) > 2
    assert stacked([table.values for table in tables]).equals(whole.values)
    return whole, stacked([table.rows for table in tables])


@pytest.mark.parametrize("n_fractions", [0, 9])
@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("5", "007"),
        ("NA", "007"),
        ("5", "+84912345678"),
        ("5", "1234567890123456789"),
        ("NA", "1234567890123456789"),
        ("5", "9999999999999999991"),
        ("0.5", "1234567890123456789"),
    ],
)
def test_a_late_code_stays_as_typed(tmp_path, early, late, n_fractions):
    cells = [early if row % 2 else str(row % 7) for row in range(1500)]
    cells[1400] = late
    header = ",".join(["n", "m", *(f"x{at}" for at in range(n_fractions))])
    lines = [header, *(f"{cell},1" + ",1.5" * n_fractions for cell in cells)]
    whole, streamed = whole_and_parts(tmp_path / "t.csv", lines)
    for rows in (whole.rows, streamed, read_table(tmp_path / "t.csv")):
        assert str(rows["n"][1400]) == late
    assert read_table(tmp_path / "t.csv", numeric=["n"])["n"].dtype.is_numeric()


@pytest.mark.parametrize(("delimiter", "quote"), [(";", ""), ("\t", ""), (",", '"')])
def test_a_late_decimal_mark_holds_for_the_whole_column(tmp_path, delimiter, quote):
    cells = [{700: "1,250", 1900: "2,5"}.get(row, row % 7) for row in range(2000)]
    lines = [f"x{delimiter}n", *(f"{quote}{cell}{quote}{delimiter}1" for cell in cells)]
    whole, _ = whole_and_parts(tmp_path / "t.csv", lines)
    assert whole.values["x"].gather([700, 1900]).to_list() == [1.25, 2.5]


def test_a_late_doubt_over_the_decimal_mark_is_refused(load):
    with pytest.raises(InputError, match="decimal="):
        load("x;n\n" + "3;1\n" * 2000 + "1.250;1\n")


@pytest.mark.parametrize("trained_on", [None, "25/12/2023"])
@pytest.mark.parametrize("start", ["01/01/2024", ""])
def test_a_late_date_order_holds_for_the_whole_column(tmp_path, load, start, trained_on):
    schema = trained_on and load(f"day,n\n{trained_on},1\n").schema
    days = [start] * 600 + ["01/02/2024"] * 600 + ["01/13/2024"]
    whole, _ = whole_and_parts(tmp_path / "t.csv", ["day,n", *(f"{d},1" for d in days)], schema)
    assert whole.values["day"].gather([600, 1200]).to_list() == [date(2024, 1, d) for d in (2, 13)]
    assert whole.notes == ['Dates in "day" are read month first.']


def test_conditions_need_not_be_met_in_each_of_several_files(tmp_path):
    paths = [tmp_path / f"{area}.csv" for area in "abc"]
    for path in paths:
        path.write_text("area,x\n" + "".join(f"{path.stem},{x % 7}.5\n" for x in range(30)))
    assert plan_chunks(paths, ReadOptions(where=["area=b", "area=c"]), None, []).n_rows == 60
    with pytest.raises(InputError, match="area"):
        plan_chunks(paths, ReadOptions(where=["area=d"]), None, [])
