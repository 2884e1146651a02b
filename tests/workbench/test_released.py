"""A workspace that a release wrote must open whole in every later one, and keep its results."""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rarebird.workbench.format1 import migrate_result
from rarebird.workbench.workspace import VERSION
from tests.workbench.support import Server

RUNS = ("detect", "unsettled", "classify", "forecast", "apply")


class Released(Server):
    def __init__(self, folder):
        with tarfile.open(Path(__file__).parent / "released/1.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        self.folder, self.runs = folder, json.loads((folder / "runs.json").read_text())
        super().__init__(folder / "workspace")

    def stored(self, run):
        """Return the `result.json` that a run shows."""
        folder = self.workspace / run.lstrip("/")
        shown = json.loads((folder / "record.json").read_text())["shown"]
        return json.loads((folder / f"results-{shown}/result.json").read_text())

    def assert_rows(self, run, name):
        expected = pl.read_parquet(self.folder / f"{name}.parquet")
        # Reasons may be worded better than they were.
        expected = expected.drop("anomaly_reasons", strict=False)
        assert_frame_equal(self.rows(run)[expected.columns], expected)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    with Released(tmp_path_factory.mktemp("released")) as server:
        yield server


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_whole(released, name):
    run = released.runs[name]
    stored, page = released.stored(run), released.text(run)
    notes = stored["notes"] + stored["model_notes"]
    assert run in released.text("/")
    assert all(text in page for text in (stored["summary"], *notes))
    released.assert_rows(run, name)
    assert released.stored(run)["summary"] in released.text(f"{run}/download/report.html")
    assert "chart" in released.text(f"{run}/sections")


def test_the_live_parts_of_each_page_work(released):
    detect, classify, forecast = (released.runs[job] for job in ("detect", "classify", "forecast"))
    assert "unit_price" in released.text(f"{detect}/rows/141")
    assert "<table" in released.text(f"{detect}/threshold", value=1)
    assert "By the rule" in released.post(f"{classify}/try").text
    assert "CASE" in released.text(f"{classify}/download/tree.sql")
    assert "North" in released.text(f"{forecast}/map", horizon=1)
    assert "North" in released.text(f"{forecast}/fan", area="North")
    record = json.loads((released.workspace / detect.lstrip("/") / "record.json").read_text())
    page = released.text(f"/files/{record['file']}", like=record["id"])
    assert 'value="ignore" selected' in page
    assert 'value="late" selected' in page
    assert json.loads((released.workspace / "workspace.json").read_text())["version"] == VERSION


def test_reviewing_goes_on_from_the_stored_model_and_rows(tmp_path):
    with Released(tmp_path) as server:
        # With the uploads emptied, no new fit can give these results.
        for upload in server.workspace.glob("files/*/data/*.csv"):
            upload.write_text("")
        run = server.runs["detect"]
        before = server.stored(run)["notes"]
        assert server.text(f"{run}/download/verdicts.csv") == "row,verdict\n7,fine\n141,anomaly\n"
        server.post(f"{run}/verdicts", row=20, verdict="anomaly")
        server.assert_rows(run, "marked")
        assert server.stored(run)["metrics"]["threshold"] == 2.5
        after = [note["text"] for note in server.stored(run)["notes"]]
        assert after[:-1] == before[:-1]
        assert "3 verdicts" in after[-1]
        server.post(f"{run}/threshold", value=None)
        for row in (141, 7, 20):
            server.post(f"{run}/verdicts", row=row)
        server.assert_rows(run, "undone")


def test_old_notes_get_a_kind_and_a_level():
    notes = [
        'a.csv, column "age": 1 cell is not a number and counts as blank: "<5" in line 3.',
        "Blank rows were skipped.",
    ]
    migrated = migrate_result({"notes": notes, "model_notes": []})["notes"]
    assert [(note["kind"], note["level"], note["text"]) for note in migrated] == [
        ("stray-cells", "warning", notes[0]),
        ("unclassified", "info", notes[1]),
    ]
