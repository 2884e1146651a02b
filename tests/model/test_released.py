"""Model files that a release wrote must open, and score the same, in every later one."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rarebird as rb
from rarebird.model.file import VERSION
from rarebird.model.registry import METHODS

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


def test_every_method_has_a_file_in_the_current_format():
    assert {path.stem for path in (RELEASED / str(VERSION)).glob("*.rbm")} >= set(METHODS)
