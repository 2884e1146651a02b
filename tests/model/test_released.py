"""Model files that a release wrote must open, and score the same, in every later one."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.model.file import VERSION

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.rbm")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_released_model_scores_as_it_did(path):
    expected = pl.read_csv(path.with_suffix(".csv"))
    rows = rb.apply(path, path.with_name("rows.csv")).rows
    assert_frame_equal(
        rows[expected.columns], expected, check_dtypes=False, rel_tol=1e-5, abs_tol=1e-6
    )


def test_every_format_has_its_files():
    folders = (RELEASED / str(version + 1) for version in range(VERSION))
    assert all(any(folder.glob("*.rbm")) for folder in folders)


@pytest.mark.filterwarnings("ignore:.*holds rows of the training data")
@pytest.mark.parametrize("name", ["auto-reviewed", "auto-clean", "c45"])
def test_a_migrated_model_can_be_saved_again(name, tmp_path):
    old, rows = RELEASED / f"1-varied/{name}.rbm", RELEASED / "1-varied/rows.csv"
    rb.save(rb.load(old), tmp_path / "new.rbm")
    assert_frame_equal(rb.apply(tmp_path / "new.rbm", rows).rows, rb.apply(old, rows).rows)
