"""Scores, reasons and suspect cells that share their work are those of each call alone."""

from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rarebird.detectors.auto import AutoDetector


@pytest.fixture(scope="module")
def fitted():
    """A detector, and rows with slips of every size, a typo and an alien."""
    rng = np.random.default_rng(0)
    values = (50 + rng.normal(size=(500, 1)) + 0.2 * rng.normal(size=(500, 7))).round(2)
    towns = rng.choice(["Leeds", "London"], 500).tolist()
    detector = AutoDetector(random_state=0).fit(
        pl.DataFrame(values[60:]).with_columns(town=pl.Series(towns[60:]))
    )
    values[:40, 0] += np.linspace(0, 3, 40).round(2)
    values[40] *= rng.uniform(-9, 9, 7)
    towns[41] = "Lodnon"
    return detector, pl.DataFrame(values[:60]).with_columns(town=pl.Series(towns[:60]))


@pytest.mark.parametrize(
    "changes", [{}, {"scarcity": 0.0}, {"screen": 30.0}, {"joins_consensus": True}]
)
def test_an_assessment_answers_as_separate_calls_do(changes, fitted):
    detector, rows = copy(fitted[0]), fitted[1]
    detector.slips_ = replace(detector.slips_, **changes)
    scores, at = detector.anomaly_scores(rows), np.flatnonzero(np.arange(60) % 3)
    cells = detector.suspect_cells(rows, scores)
    assert 41 in cells["row"] and (cells.height > 5 or "screen" in changes)
    assessment = detector.assess(rows, None, {})
    np.testing.assert_array_equal(assessment.scores, scores)
    assert_frame_equal(assessment.explain(at), detector.explain(rows[at]))
    assert_frame_equal(assessment.suspect_cells(scores), cells)
