import json
import pickle

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from tests.support import ROOT, run_cli

ORDERS = ROOT / "examples" / "orders.csv"


@pytest.fixture(scope="module")
def found():
    return rb.detect(ORDERS)


def noise(seed, n_rows=500):
    return pl.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 4)), list("abcd"))


def test_a_slip_is_a_cell_and_a_finding_named_by_its_key(found):
    assert found.cells.columns == ["row", "column", "kind", "value", "suggestion", "reason"]
    slip = found.cells.filter(row=416).row(0, named=True)
    assert (slip["column"], slip["value"], slip["suggestion"]) == ("total", "4221.80", "422.18")
    (summary,) = found.findings.filter(pl.col("rows").list.contains(416))["summary"]
    assert summary.startswith("order_id A-00416: total is 4221.80")
    for shown in (repr(found), found._repr_html_()):
        assert shown.index("A-00416: total") < shown.index("shape:")


@pytest.mark.parametrize("method", ["auto", "iforest", "lof"])
def test_every_flagged_row_is_in_a_finding(method):
    found = rb.detect(ORDERS, method=method, contamination=0.02)
    flagged = found.rows["anomaly_flag"].arg_true() + 1
    assert set(flagged) <= {row for rows in found.findings["rows"] for row in rows}


def test_apply_on_the_training_file_repeats_the_cells(found):
    assert_frame_equal(rb.apply(found.model, ORDERS).cells, found.cells)


@pytest.mark.parametrize("cap", [200_000, 50])
def test_streaming_gives_the_same_cells_and_findings(tmp_path, monkeypatch, cap):
    monkeypatch.setattr("rarebird.jobs.detect.suspects.MAX_SUSPECT_CELLS", cap)
    padding = pl.format("note {} " + "is long " * 200, pl.int_range(pl.len()))
    noise(0, 20_000).with_columns(note=padding).write_csv(path := tmp_path / "long.csv")
    whole, parts = (
        rb.detect(path, method="gaussian", contamination=0.02, stream=stream)
        for stream in (False, True)
    )
    assert len(parts.plan.chunks) > 1
    assert callable(vars(parts)["rows"]), "the rows must stay on disk until they are asked for"
    assert whole.cells.height >= 50
    assert_frame_equal(whole.cells, parts.cells)
    assert_frame_equal(whole.findings, parts.findings)
    assert_frame_equal(whole.rows_at([2, 19_999]), parts.rows_at([2, 19_999]))
    assert any(note.kind == "cells-capped" for note in parts.warnings) == (cap == 50)


def test_a_filtered_row_is_named_with_its_line(tmp_path):
    table = noise(1).with_columns(part=pl.int_range(500) // 100)
    table[449, "a"] = 90.0
    table.write_csv(path := tmp_path / "parts.csv")
    printed = run_cli("detect", path, "--where", "part>0").out
    assert "row 350 (line 451): a is 90" in printed


def test_failing_on_findings_comes_after_every_output(tmp_path):
    paths = [tmp_path / name for name in ("f.csv", "rows.csv", "m.rbm")]
    outputs = ["--findings-out", paths[0], "--out", paths[1], "--save", paths[2]]
    status, out, _ = run_cli("detect", ORDERS, *outputs, "--fail-on-findings", "--json")
    assert status == 1
    assert all(path.exists() for path in paths)
    printed = json.loads(out)
    assert [each["summary"] for each in printed["findings"]] == list(
        pl.read_csv(paths[0])["summary"]
    )
    with pytest.raises(rb.FindingsError, match="findings") as caught:
        rb.apply(paths[2], ORDERS, fail_on_findings=True, findings_out=tmp_path / "f.parquet")
    assert_frame_equal(caught.value.result.findings, pl.read_parquet(tmp_path / "f.parquet"))
    assert pickle.loads(pickle.dumps(caught.value)).result.summary == str(caught.value)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_no_findings_is_success_and_an_empty_file(tmp_path, suffix):
    path = tmp_path / f"findings{suffix}"
    assert rb.detect(noise(0), fail_on_findings=True, findings_out=path).findings.is_empty()
    assert path.exists()


def test_an_unknown_format_is_refused_before_reading():
    with pytest.raises(rb.InputError, match=r"findings\.txt"):
        rb.detect("absent.csv", findings_out="findings.txt")


@pytest.mark.parametrize("stream", [False, True])
def test_a_workbook_marks_suspect_cells_and_lists_findings(found, tmp_path, stream):
    rb.detect(ORDERS, out=tmp_path / "scored.xlsx", stream=stream)
    rows, findings = openpyxl.load_workbook(tmp_path / "scored.xlsx").worksheets
    names = [cell.value for cell in rows[1]]
    marked = {
        (cell.row - 1, names[cell.column - 1]): cell
        for line in rows
        for cell in line
        if cell.fill.fill_type
    }
    assert set(marked) == set(found.cells["row", "column"].rows())
    assert marked[416, "total"].value == 4221.8
    assert marked[416, "total"].comment.text.startswith("Suggested: 422.18")
    assert [cell.value for cell in findings["C"][1:]] == found.findings["summary"].to_list()
    assert rb.read_table(tmp_path / "scored.xlsx").height == 2_000
