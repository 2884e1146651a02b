"""A training row is also judged by the rows next to it, and by any that has its key."""

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.detectors.auto import AutoDetector
from tests.support import shared, stored_and_restored

pytestmark = pytest.mark.filterwarnings("error")
ROW = 310


def fitted(frame, **options):
    return AutoDetector(random_state=0, n_estimators=20, **options).fit(frame)


def first_reason(detector, frame):
    row = detector.training_scores_.argmin()
    return row, *detector.explain(frame[[row]])["kind", "reason"].row(0)


@pytest.fixture(scope="module")
def readings():
    """The wrong level would be ordinary at another time."""
    rng = np.random.default_rng(0)
    level = (50 + 20 * np.sin(np.arange(800) / 40) + rng.normal(0, 0.2, 800)).round(1)
    level[ROW - 1 : ROW + 2] = 69.8, 45.3, 70.1
    return pl.DataFrame({"level": level, "wind": rng.normal(10, 2, 800).round(2)})


def test_a_value_out_of_step_with_its_series_is_first(readings):
    reason = "level is 45.3; the rows above and below have 69.8 and 70.1"
    assert first_reason(fitted(readings), readings) == (ROW, "order", reason)


def test_a_rows_neighbours_are_those_it_had_in_training(readings):
    detector, order = fitted(readings), np.random.default_rng(0).permutation(len(readings))
    scores = stored_and_restored(detector, AutoDetector).score_samples(readings[order])
    np.testing.assert_allclose(scores, detector.training_scores_[order], atol=1e-9)


def test_no_order_is_kept_from_shuffled_rows_or_clean_ones(readings):
    shuffled = readings.sample(fraction=1, shuffle=True, seed=0)
    for detector in (fitted(shuffled), fitted(readings, clean=True)):
        assert not any(column.succession for column in detector.slips_.cells.columns)


def test_a_stray_category_in_a_sorted_table_is_first():
    rng, regions = np.random.default_rng(0), np.repeat(["East", "North", "South", "West"], 200)
    regions[ROW] = "West"
    frame = pl.DataFrame({"region": regions, "sales": rng.normal(100, 9, 800).round(2)})
    detector = fitted(frame)
    assert detector.sample_.evidence.argmax() == ROW
    reason = 'region is "West"; the rows above and below have "North"'
    assert detector.explain(frame[[ROW]])["reason"].to_list() == [reason]


def test_the_two_rows_that_share_a_key_are_first():
    rng = np.random.default_rng(0)
    shop, year = np.divmod(rng.permutation(1_600), 40)
    year[ROW] = (year[ROW] + 7) % 40
    frame = pl.DataFrame(
        {"shop": [f"shop {at}" for at in shop], "year": 1980 + year, "sales": rng.random(1_600)}
    )
    pair = np.flatnonzero((shop == shop[ROW]) & (year == year[ROW]))
    detector = fitted(frame)
    assert sorted(detector.sample_.evidence.argsort()[-2:]) == pair.tolist()
    assert detector.explain(frame[[ROW]])["reason"][0].endswith("(a repeated key?)")


def test_a_year_that_keeps_its_place_is_not_blamed():
    cells = rb.detect(shared("data/real/stevedata.wbd_example.csv")).cells
    assert "lifeexp" in cells["column"]
    assert "year" not in cells["column"]


def test_two_measurements_that_are_seldom_both_zero_are_no_key():
    rng = np.random.default_rng(0)
    x, y = rng.integers(1, 5_000, (2, 5_000)).astype(float)
    x[:560], y[560:1_120] = 0, 0
    x[-2:] = y[-2:] = 0
    frame = pl.DataFrame({"x": x, "y": y, "z": rng.normal(size=5_000)})
    assert not fitted(frame.sample(fraction=1, shuffle=True, seed=0)).slips_.cells.repeats
