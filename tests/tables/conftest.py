import pytest

from rarebird.tables.formats import text_reader
from rarebird.tables.options import ReadOptions
from rarebird.tables.read import load_table


@pytest.fixture
def load(tmp_path):
    """Save text or bytes as a file, and load it."""

    def saved_and_loaded(content, name="t.csv", schema=None, required=(), **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(path, ReadOptions.of(options), schema=schema, required=required)

    return saved_and_loaded


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few kilobytes take the paths of a large one."""
    monkeypatch.setattr(text_reader, "HEAD_BYTES", 1500)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 2500)
