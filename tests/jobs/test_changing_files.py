"""A file that changes during a job stops it, and leaves no output."""

import gzip
import io
import os
import zipfile

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.tables import read

N_ROWS = 3_000
CHANGED = "changed while it was being read"
FORMATS = ["csv", "csv.gz", "jsonl", "parquet"]


def content(suffix, seed=0):
    """Text files have the same size and line ends whatever the seed."""
    cells = np.random.default_rng(seed).integers(100, 999, (N_ROWS, 2))
    frame, stream = pl.DataFrame(cells, schema=["width", "height"]), io.BytesIO()
    writers = {"jsonl": frame.write_ndjson, "parquet": frame.write_parquet}
    writers.get(suffix, frame.write_csv)(stream)
    return gzip.compress(stream.getvalue()) if suffix.endswith("gz") else stream.getvalue()


def replaced(path, new):
    path.with_name("new").write_bytes(new)
    path.with_name("new").replace(path)


def rewritten(path, new):
    """As `cp -p` would, keeping the time of modification."""
    before = path.stat()
    with path.open("r+b") as stream:
        stream.write(new)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def appended(path, new):
    with path.open("ab") as stream:
        stream.write(new[new.find(b"\n") + 1 :])


def truncated(path, new):
    os.truncate(path, len(new) // 2)


CHANGES = [replaced, rewritten, appended, truncated]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("rarebird.tables.formats.text_reader.HEAD_BYTES", 2_000)
    monkeypatch.setattr("rarebird.tables.formats.text_reader.BLOCK_BYTES", 8_000)
    monkeypatch.setattr("rarebird.tables.formats.base._PART_CELLS", 3_000)


@pytest.fixture(scope="module")
def model():
    return rb.detect(pl.read_csv(content("csv")), method="gaussian").model


def assert_stops(job, path, change, stage, **options):
    out, done = path.with_name("out.parquet"), []

    def progress(now, share):
        if now == stage and not done:
            done.append(change(path, content(path.name.partition(".")[2], seed=1)))

    with pytest.raises(rb.InputError, match=CHANGED):
        job(path, stream=True, out=out, progress=progress, **options)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("suffix", FORMATS)
def test_streamed_apply(model, tmp_path, suffix, change):
    (path := tmp_path / f"in.{suffix}").write_bytes(content(suffix))
    assert_stops(lambda *given, **o: rb.apply(model, *given, **o), path, change, "Scoring rows")


@pytest.mark.parametrize("suffix", FORMATS)
def test_streamed_detect(tmp_path, suffix):
    (path := tmp_path / f"in.{suffix}").write_bytes(content(suffix))
    assert_stops(rb.detect, path, replaced, "Scoring rows", method="gaussian")


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("suffix", FORMATS)
def test_reading_into_memory(tmp_path, monkeypatch, suffix, change):
    (path := tmp_path / f"in.{suffix}").write_bytes(content(suffix))
    infer = read.infer_schema

    def infer_then_change(*arguments):
        inferred = infer(*arguments)
        change(path, content(suffix, seed=1))
        return inferred

    monkeypatch.setattr(read, "infer_schema", infer_then_change)
    with pytest.raises(rb.InputError, match=CHANGED):
        rb.read_table(path)


def test_a_zipped_table_is_held_whole(model, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "in.zip", "w") as archive:
        archive.writestr("in.csv", content("csv"))
    expected = rb.apply(model, path).rows

    def progress(stage, share):
        if stage == "Scoring rows":
            path.write_bytes(b"")

    rows = rb.apply(model, path, stream=True, progress=progress).rows
    assert rows["width", "anomaly_score"].equals(expected["width", "anomaly_score"])


def test_rows_made_later_are_never_another_files(model, tmp_path):
    (path := tmp_path / "in.csv").write_bytes(content("csv"))
    result = rb.apply(model, path, stream=True)
    replaced(path, content("csv", seed=1))
    with pytest.raises(rb.InputError, match=CHANGED):
        len(result.rows)
