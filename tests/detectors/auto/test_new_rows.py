"""Slips that are not named, or not in those words, where the table doesn't bear them out."""

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.detectors.auto import AutoDetector
from rarebird.detectors.cells.blame import Blame, Cause
from rarebird.detectors.reasons.slips import SlipWriter
from rarebird.detectors.reasons.texts import CellTexts
from tests.detectors.auto.test_slips import reasons

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(("decimals", "is_named"), [(2, True), (6, False)])
def test_a_faint_swap_is_named_only_between_typed_columns(decimals, is_named):
    values = np.random.default_rng(0).normal([50, 62], 4, (1_000, 2))
    values[0] = 64.112345, 47.912345
    kinds = reasons(pl.DataFrame(values.round(decimals), ["a", "b"]))["kind"]
    assert ("swapped" in kinds) == is_named


def test_swapped_digits_are_named_in_a_series_but_not_in_its_next_row():
    rng = np.random.default_rng(0)
    towns = np.arange(1_200) // 30
    levels = np.append(5_900, rng.uniform(2_000, 12_000, 39))
    people = (levels[towns] * rng.normal(1, 0.03, 1_200)).round()
    frame = pl.DataFrame({"town_id": towns + 101, "people": people})
    model = rb.detect(frame, entity="town_id").model
    frame[15, "people"] = 9_540
    (known,) = rb.detect(frame, entity="town_id").cells.filter(row=16)["reason"]
    (new,) = rb.apply(model, frame[15]).cells["reason"]
    assert "swapped digits" in known and "swapped digits" not in new


@pytest.fixture(scope="module")
def writer():
    """Words for blames of a ledger's first row, in which the columns are amount and vendor."""
    rng = np.random.default_rng(0)
    vendors = rng.integers(20, size=1_000)
    amounts = (100 + 40 * vendors + rng.normal(0, 5, 1_000)).round(2)
    amounts[0] = 450
    frame = pl.DataFrame({"amount": amounts, "vendor": [f"V{each}" for each in vendors]})
    detector = rb.detect(frame, entity="vendor").model.estimator
    assert isinstance(detector, AutoDetector)
    texts = CellTexts(frame, detector.encoder_, detector.expectations_, {})
    return SlipWriter(texts, detector.slips_.cells, flagged=8.0)


@pytest.mark.parametrize(("mended", "estimate", "word"), [(540, 400, "high"), (45, 500, "low")])
def test_high_and_low_go_by_the_estimate_and_not_by_an_unnamed_slip(writer, mended, estimate, word):
    line, _ = writer.line(Blame(0, 0, 6.0, mended, Cause.DIGITS, (1,), estimate=estimate))
    assert line.reason.startswith(f"amount 450.00 is {word} for vendor")


def test_an_entity_is_not_blamed_for_its_amount_on_faint_evidence(writer):
    blame = Blame(0, 1, 2.0, 3, Cause.UNKNOWN, (0,), support=13)
    assert writer.line(blame) is None
    assert writer.line(blame._replace(evidence=9.0))
