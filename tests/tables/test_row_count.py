import pytest
from polars.testing import assert_frame_equal

from rarebird import InputError
from rarebird.tables.formats import row_count, text_reader
from rarebird.tables.notes import merged_notes
from rarebird.tables.parts import plan_parts, read_part
from rarebird.tables.read import load_table
from rarebird.tables.widen import stacked


def saved(path, late, encoding="utf-8", end="\n"):
    lines = ["town,amount", *(f"{'ab'[row % 2]},{row % 97}.5" for row in range(3_000))]
    lines[1_500:1_500] = late
    lines[2_500] = "a,<5"
    path.write_bytes(end.join([*lines, ""]).encode(encoding))
    return path


@pytest.mark.parametrize(
    ("late", "encoding", "end", "in_parallel"),
    [
        ([], "utf-8", "\n", True),
        (["", ",", "Huế,2"], "utf-8-sig", "\r\n", True),
        (['"two\nlines",2'], "utf-8", "\n", True),
        (['"' + "many\n" * 900 + '",2'], "utf-8", "\n", False),
        (["Варна е морски град на брега,2"] * 20, "cp1251", "\n", False),
    ],
)
def test_blocks_counted_in_parallel_give_the_whole_table(
    tmp_path, small_blocks, monkeypatch, late, encoding, end, in_parallel
):
    counted = []

    def recorded(*arguments, **options):
        counted.append(row_count.count_blocks(*arguments, **options))
        return counted[-1]

    monkeypatch.setattr(row_count, "_PIECE_BYTES", 700)
    monkeypatch.setattr(text_reader, "count_blocks", recorded)
    path = saved(tmp_path / "in.csv", late, encoding, end)
    whole, plan = load_table(path), plan_parts(path)
    tables = [read_part(part) for part in plan.parts]
    assert bool(counted[0]) == in_parallel
    assert_frame_equal(stacked([table.rows for table in tables]), whole.rows)
    [stray] = [note for note in whole.notes if "<5" in note]
    assert stray in merged_notes(note for table in tables for note in table.notes)


def test_a_late_open_quote_is_named_with_its_line(tmp_path, small_blocks):
    with pytest.raises(InputError, match="line 1501"):
        plan_parts(saved(tmp_path / "in.csv", ['"open,2']))
