"""Windows will not rename over a file that is open. Elsewhere, these tests imitate it."""

import os
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest

from rarebird.workbench.workspace import read_json, write_json
from tests.support import ROOT, run_cli


@pytest.fixture
def opened(monkeypatch):
    """Return a context manager that holds a file open, with the consequences of Windows."""
    held = set()

    def refusing(move):
        def checked(source, target):
            if held & {Path(source), Path(target)}:
                raise PermissionError(13, "Access is denied")
            move(source, target)

        return checked

    if os.name != "nt":
        monkeypatch.setattr(os, "replace", refusing(os.replace))
        monkeypatch.setattr(os, "rename", refusing(os.rename))

    @contextmanager
    def holding(path):
        with path.open("rb"):
            held.add(path)
            yield
            held.remove(path)

    return holding


def test_a_file_is_replaced_as_soon_as_its_reader_lets_go(opened, tmp_path):
    path = tmp_path / "progress.json"
    write_json(path, 1)
    writer = threading.Thread(target=write_json, args=(path, 2))
    with opened(path):
        writer.start()
        writer.join(0.1)
        assert read_json(path) == 1
    writer.join()
    assert read_json(path) == 2


def test_a_file_is_read_as_soon_as_it_has_been_replaced(tmp_path, monkeypatch):
    denied_once = Mock(side_effect=[PermissionError(13, "Access is denied"), b"1"])
    monkeypatch.setattr(Path, "read_bytes", denied_once)
    assert read_json(tmp_path / "record.json") == 1


def test_an_open_output_is_refused_before_the_input_is_read(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("rarebird.core.files._PATIENCE_SECONDS", 0.05)
    out = tmp_path / "scored.xlsx"
    out.write_text("earlier")
    with opened(out):
        finished = run_cli("detect", ROOT / "no such table.csv", "--out", out)
        with pytest.raises(ValueError, match="open in another program"):
            write_json(out, 1)
    assert finished.status == 2
    assert "scored.xlsx: it is open in another program, such as Excel" in finished.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
