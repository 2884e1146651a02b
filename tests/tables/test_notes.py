import io
import pickle

import pytest
from polars.testing import assert_frame_equal

from rarebird import InputError
from rarebird.core.notes import Note
from rarebird.tables.notes import StrayNote, merged_notes
from rarebird.tables.options import AS_FOUND
from rarebird.tables.parts import plan_parts, read_parts, stream_tables
from rarebird.tables.read import load_table
from rarebird.tables.table import FileFormat


def test_notes_are_records_and_lost_cells_are_warnings(load):
    rows = [f"{row};{13 + row}/01/2024;{'<5' if row == 4 else f'{row},5'}" for row in range(12)]
    table = load("\n".join(["Sales", "id;day;amount", *rows, "Source: the till"]))
    assert all(isinstance(note, Note) for note in table.notes)
    assert {note.kind: (note.level, note.options) for note in table.notes} == {
        "preamble-skipped": ("info", ("header_line",)),
        "date-order": ("info", ("date_order",)),
        "decimal-comma": ("info", ("decimal",)),
        "columns-left-out": ("info", ("categorical", "numeric")),
        "footnotes-skipped": ("info", ()),
        "stray-cells": ("warning", ()),
    }


def test_strays_of_parts_add_up_after_crossing_processes():
    parts = [StrayNote("a", "number", 2, ["p", "q"]), StrayNote("a", "number", 5, ["r", "s", "t"])]
    [note] = merged_notes(pickle.loads(pickle.dumps(parts)))
    assert note == "a: 7 cells are not numbers and count as blank: p, q, r and 4 more."


def test_an_ambiguous_cell_keeps_its_option_marked(load):
    with pytest.raises(InputError) as raised:
        load("day,n\n03/04/2024,1\n05/06/2024,7\n")
    assert raised.value.template != str(raised.value)


def test_parts_read_together_have_one_spelling_of_a_late_category(tmp_path, small_blocks):
    kinds = ["a", "b"] * 1_500
    kinds[1_000], kinds[2_900] = "Late", "late"
    path = tmp_path / "t.csv"
    path.write_text("kind,x\n" + "".join(f"{kind},{at % 7}.5\n" for at, kind in enumerate(kinds)))
    values = read_parts(plan_parts(path).parts).values
    assert values["kind"].n_unique() == 3
    assert_frame_equal(values, load_table(path).values)


@pytest.mark.parametrize(
    ("text", "expected"), [(b"x\n1.5\n", FileFormat.CSV), (b'{"x": 1.5}\n', FileFormat.JSON_LINES)]
)
def test_files_and_pipes_know_their_format(load, text, expected):
    table = load(text)
    [piped] = stream_tables(io.BytesIO(text), AS_FOUND, table.schema)
    assert table.format is piped.format is expected


def test_the_delimiter_that_inspect_names_can_be_passed_back(load):
    name = load("a|b\n1|2\n").facts["Delimiter"]
    assert load("a|b\n1|2\n", delimiter=name).rows.width == 2
