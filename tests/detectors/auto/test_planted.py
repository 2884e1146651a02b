import numpy as np
import polars as pl
import pytest

import rarebird as rb
from benchmarks.planted import TRADES
from rarebird.detectors.auto import AutoDetector
from tests.support import shared, stored_and_restored


@pytest.mark.parametrize("trade", TRADES)
def test_planted_rows_are_found_flagged_and_named(trade):
    planted = TRADES[trade](np.random.default_rng(7), 2_000)
    detector, rows = AutoDetector(random_state=0).fit(planted.frame), list(planted.truth)
    assert np.isin(detector.training_scores_.argsort()[:20], rows).sum() >= 19
    flagged = detector.training_scores_ < detector.offset_
    assert flagged[rows].sum() >= 0.9 * max(len(rows), flagged.sum())
    lines, at_fault = detector.explain(planted.frame[rows]), list(planted.truth.values())
    assert (
        len({row for row, name in lines["row", "column"].rows() if name in at_fault[row][1]}) >= 19
    )


def test_a_stored_detector_scores_and_explains_alike():
    frame = TRADES["shop"](np.random.default_rng(0), 1_000).frame
    detector = AutoDetector(random_state=0).fit(frame)
    restored = stored_and_restored(detector, AutoDetector)
    np.testing.assert_allclose(restored.score_samples(frame), detector.training_scores_, atol=1e-9)
    assert restored.explain(frame[:50]).equals(detector.explain(frame[:50]))


def test_expenses_and_next_month(tmp_path):
    found = rb.detect(shared("data/planted/expenses.csv"))
    truth = pl.read_csv(shared("data/planted/expenses_truth.csv"), infer_schema=False)
    assert set(found.rows.filter("anomaly_flag")["id"].cast(pl.String)) == set(truth["id"])
    with pytest.warns(UserWarning, match="holds rows"):
        rb.save(found.model, tmp_path / "expenses.rbm")
    later = rb.apply(rb.load(tmp_path / "expenses.rbm"), shared("data/planted/next_month.csv")).rows
    assert later["anomaly_score"].arg_max() == 3
    assert later["anomaly_flag"].arg_true().to_list() == [0, 1, 2, 3]
    assert later["anomaly_reasons"][:3].str.contains('category "Tiền điện tử"').all()
