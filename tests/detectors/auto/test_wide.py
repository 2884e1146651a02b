from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.detectors.auto import AutoDetector, components
from rarebird.detectors.cells.rows import CellRows
from rarebird.detectors.cells.screening import CellScreen
from rarebird.detectors.expectations.related import related_columns

N_ROWS, WIDTH = 600, 150
TOTAL, PARTS, PRODUCT, FACTORS, PRICE, GROUP = 7, [20, 55, 90, 141], 31, [64, 118], 77, 149
COUNT, LONE = 3, 100


@pytest.fixture(scope="module")
def table():
    """Most columns are more correlated with another than a total is with any of its parts."""
    rng = np.random.default_rng(0)
    X = 50 + 5 * (rng.normal(size=(N_ROWS, WIDTH)) + 1.5 * rng.normal(size=(N_ROWS, 1)))
    X[:, [*PARTS, *FACTORS]] = rng.lognormal(2, 0.6, (N_ROWS, 6)).round(2)
    X[:, TOTAL], X[:, PRODUCT] = X[:, PARTS].sum(axis=1), X[:, FACTORS].prod(axis=1)
    X[:, GROUP], X[:, COUNT] = rng.integers(5, size=N_ROWS), rng.poisson(3, N_ROWS)
    X[:, PRICE] = np.array([30, 90, 10, 90, 30])[X[:, GROUP].astype(int)] + rng.normal(size=N_ROWS)
    return X.round(2)


@pytest.fixture(scope="module")
def detector(table):
    return AutoDetector(random_state=0).fit(table)


def test_totals_products_and_groups_are_related_and_most_others_are_not(table):
    related = related_columns(table, 5 * (np.arange(WIDTH) == GROUP))
    assert {TOTAL, *PARTS, PRODUCT, *FACTORS, PRICE, GROUP} <= set(related)
    assert len(related) < 40


@pytest.mark.parametrize("column", [TOTAL, PRODUCT])
def test_a_broken_relation_is_flagged(table, detector, column):
    low, high = table[table[:, column].argsort()[[N_ROWS // 10, -N_ROWS // 10]]]
    low[column] = high[column]
    assert detector.predict([low, high]).tolist() == [-1, 1]


def test_a_slip_in_any_column_is_flagged_and_blamed(table, detector):
    columns = np.arange(0, WIDTH, 10)
    rows = table[: len(columns)].copy()
    rows[np.arange(len(columns)), columns] *= 100
    assert (detector.predict(rows) == -1).all()
    blamed = detector.explain(rows).unique("row", keep="first", maintain_order=True)["column"]
    assert blamed.to_list() == [f"x{at}" for at in columns]


def test_the_screen_passes_over_no_cell_that_could_count(table, detector):
    model, rows = detector.slips_.cells, table[:200].copy()
    odd = [0, -1, 99, 999, 5.0, 50.005, 2.5, 14, 500, np.nan]
    rows[:10, LONE] = rows[10:20, COUNT] = odd
    cells = CellRows(model.layout, rows)
    unscreened = replace(model, screen=CellScreen(np.empty(0, np.int64), *np.empty((3, 0))))
    ratios, full = model.evidence(cells).ratios, unscreened.evidence(cells).ratios
    plain = model.screen.plain(cells.values)
    assert plain.mean() > 0.7
    assert full[plain].max() < WIDTH
    np.testing.assert_array_equal(ratios[~plain], full[~plain])


def test_a_row_scores_alike_alone(table, detector):
    rows = table[:3].copy()
    rows[0, LONE] *= 10
    alone = [detector.score_samples(row[None])[0] for row in rows]
    np.testing.assert_allclose(alone, detector.score_samples(rows), atol=1e-9)


def test_a_job_scores_its_rows_while_fitting_as_it_would_afterwards(table, monkeypatch):
    monkeypatch.setattr(AutoDetector, "_sample_size", lambda *_: 250)
    monkeypatch.setattr(components, "_CHUNK_ROWS", (64, 64))
    frame = pl.DataFrame(table[:, :4])
    found = rb.detect(frame)
    detector = found.model.estimator
    assert len(detector.sample_.hashes) == 250
    afresh = detector.anomaly_scores(frame)
    np.testing.assert_allclose(found.rows["anomaly_score"], afresh, atol=1e-9)
