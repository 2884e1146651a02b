import copy

import numpy as np
import polars as pl
import pytest

from rarebird.core.errors import InputError
from rarebird.detectors.auto import AutoDetector
from tests.support import stored_and_restored

WANTED, DULL = np.arange(30), np.arange(30, 60)


@pytest.fixture(scope="module")
def table():
    """Two groups of strange rows, of which the milder is what the reviewer is after."""
    X = np.random.default_rng(0).normal(size=(1_500, 6))
    X[WANTED, :2] = X[WANTED, :2] / 3 + 2.8
    X[DULL, 2:5] -= 9
    return X, AutoDetector(random_state=0).fit(X)


@pytest.fixture
def X(table):
    return table[0]


@pytest.fixture
def detector(table):
    return copy.deepcopy(table[1])


def top(detector, count=30):
    return detector.training_scores_.argsort()[:count]


def test_verdicts_carry_over_to_rows_like_them(X, detector):
    assert np.isin(top(detector), DULL).all()
    detector.refine(X[[*WANTED[:4], *DULL[:6]]], [True] * 4 + [False] * 6)
    assert np.isin(top(detector), WANTED).sum() >= 26
    flagged = detector.predict(X) == -1
    assert flagged[WANTED].sum() >= 24
    assert flagged[DULL].sum() <= 2
    assert flagged.sum() <= 40
    np.testing.assert_allclose(detector.score_samples(X), detector.training_scores_, atol=1e-9)
    np.testing.assert_allclose(
        detector.score_samples(X[9:10]), detector.training_scores_[9], atol=1e-9
    )


@pytest.mark.parametrize("is_anomaly", [True, False])
def test_verdicts_all_of_one_kind(X, detector, is_anomaly):
    rows = WANTED[:8] if is_anomaly else DULL[:8]
    detector.refine(X[rows], [is_anomaly] * 8)
    flagged = detector.predict(X) == -1
    assert (flagged[rows] == is_anomaly).all()
    assert flagged[DULL[8:]].all() == is_anomaly
    assert flagged[60:].mean() < 0.02


def test_each_call_replaces_the_last(X, detector):
    before = detector.training_scores_
    once = copy.deepcopy(detector).refine(X[:5], [1] * 5).training_scores_
    detector.refine(X[DULL], [0] * 30)
    np.testing.assert_array_equal(detector.refine(X[:5], [1] * 5).training_scores_, once)
    np.testing.assert_array_equal(detector.refine(X[:0], []).training_scores_, before)


def test_a_later_verdict_on_a_row_prevails(X, detector):
    assert detector.refine(X[[40, 40]], [True, False]).predict(X[[40]]) == [1]


def test_a_verdict_on_every_row(X, detector):
    truth = np.arange(len(X)) < 30
    np.testing.assert_array_equal(detector.refine(X, truth).predict(X) == -1, truth)


def test_a_stored_detector_keeps_its_verdicts_and_takes_more(X, detector):
    restored = stored_and_restored(detector.refine(X[:3], [1, 1, 1]), AutoDetector)
    np.testing.assert_allclose(restored.score_samples(X), detector.training_scores_, atol=1e-9)
    for each in (detector, restored):
        each.refine(X[25:35], [1] * 5 + [0] * 5)
    np.testing.assert_allclose(restored.training_scores_, detector.training_scores_, atol=1e-9)
    assert restored.offset_ == detector.offset_


@pytest.mark.parametrize("verdicts", [[True], [1, -1], ["yes", "no"], [1, None]])
def test_bad_verdicts(X, detector, verdicts):
    with pytest.raises(InputError, match="verdict"):
        detector.refine(X[:2], verdicts)


def test_an_ordinary_row_is_flagged_without_its_look_alikes(X, detector):
    before = detector.predict(X) == -1
    central = np.argsort((X * X).sum(axis=1))[:2]
    added = (detector.refine(X[central], [True, True]).predict(X) == -1) & ~before
    assert np.flatnonzero(added).tolist() == sorted(central)


def test_a_verdict_on_a_payment_leaves_the_same_amount_to_others_alone():
    random = np.random.default_rng(0)
    vendors = [f"V{number:03}" for number in random.integers(60, size=1_500)]
    amounts = np.where(random.random(1_500) < 0.1, 50, random.lognormal(4, 1, 1_500).round(2))
    ledger = pl.DataFrame({"vendor": vendors, "amount": amounts})
    detector, row = AutoDetector(random_state=0).fit(ledger), int(np.argmax(amounts == 50))
    before = detector.predict(ledger) == -1
    added = (detector.refine(ledger[[row]], [True]).predict(ledger) == -1) & ~before
    assert added[row]
    assert added.sum() <= 15
