import numpy as np
import polars as pl
import pytest

from rarebird.detectors.base import Detector
from rarebird.model.registry import DETECTORS, make_method
from tests.support import stored_and_restored

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    team, kind = rng.integers(3, size=(2, 1_200))
    amount = (np.array([10, 100, 400])[kind] * rng.lognormal(0, 0.15, 1_200)).round(2)
    return pl.DataFrame(
        {
            "team": np.array(["Kế toán", "Sales", "IT"])[team],
            "city": np.array(["Hà Nội", "Варна", "Leeds"])[team],
            "kind": np.array(["taxi", "hotel", "flight"])[kind],
            "amount": amount,
            "tax": (amount / 10).round(2),
            "days": rng.normal(10, 2, 1_200).round(1),
        }
    )


@pytest.fixture(scope="module")
def auto(claims):
    return make_method("auto", DETECTORS, 0).fit(claims)


def claim(**changes):
    usual = {"team": "Kế toán", "city": "Hà Nội", "kind": "hotel"}
    return pl.DataFrame([usual | {"amount": 103.0, "tax": 10.3, "days": 10.0} | changes])


def put_right(rows, lines):
    records = rows.to_dicts()
    for line in lines.iter_rows(named=True):
        kind = float if rows.schema[line["column"]].is_numeric() else str
        records[line["row"]][line["column"]] = kind(line["expected"])
    return pl.DataFrame(records)


@pytest.mark.parametrize(
    ("changes", "kind", "sentence"),
    [
        ({"tax": 41.2}, "relation", r"tax is 41\.20; about 10\.30 expected for amount 103\.00"),
        (
            {"tax": 103.0},
            "relation",
            r"tax is 103\.00; 10\.30 would fit amount 103\.00 \(a slipped decimal point\?\)",
        ),
        (
            {"amount": 13.0, "tax": 3.1, "kind": "taxi"},
            "relation",
            r"tax is 3\.10; 1\.30 would fit amount 13\.00 \(swapped digits\?\)",
        ),
        ({"days": 9999.0}, "placeholder", r"days is 9999\.0; nearly all .* \(a placeholder\?\)"),
        (
            {"city": "Варна"},
            "pair",
            r'team is "Kế toán"; \d+ other rows with city "Варна" have "Sales"',
        ),
        ({"days": 47.3}, "high", r"days is 47\.3; nearly all rows have \d\.\d to 1\d\.\d"),
        ({"days": 90.0}, "high", r"days is 90\.0; nearly .* \(a slipped decimal point in 9\.0\?\)"),
        ({"days": -np.inf}, "low", r"days is -inf; nearly all rows have .*"),
        ({"days": None}, "blank", r"days is blank, unlike all 1,200 rows"),
        ({"kind": "yacht"}, "new", r'kind "yacht" never occurs in 1,200 other rows'),
        (
            {"amount": 2000.0, "tax": 200.0},
            "high",
            r"amount is 2000\.00; nearly all rows have [\d.]+ to [\d.]+",
        ),
    ],
)
def test_sentences(auto, changes, kind, sentence):
    lines = auto.explain(claim(**changes))
    assert lines["kind"][0] == kind
    assert lines["reason"].str.join("; ").str.contains(f"^{sentence}$").item(), lines[
        "reason"
    ].to_list()


def test_a_training_row_is_not_its_own_company(claims):
    odd = claim(city="Варна")
    detector = make_method("auto", DETECTORS, 0).fit(pl.concat([claims, odd]))
    own, another = detector.anomaly_scores(pl.concat([odd, claim(city="Варна", days=10.1)]))
    assert own >= another > -detector.offset_ - 2


@pytest.mark.parametrize("method", DETECTORS)
def test_putting_the_named_cells_right_makes_a_row_ordinary(claims, method):
    odd = pl.concat([claim(days=60.0), claim(amount=9e3), claim(days=-40.0, tax=700.0)])
    detector = stored_and_restored(make_method(method, DETECTORS, 0).fit(claims), Detector)
    lines = detector.explain(odd)
    named = lines.group_by("row", maintain_order=True).agg(pl.col("column").sort())["column"]
    assert named.to_list() == [["days"], ["amount"], ["days", "tax"]]
    ordinary = np.quantile(detector.anomaly_scores(claims), 0.95)
    assert (detector.anomaly_scores(odd) > ordinary).all()
    assert (detector.anomaly_scores(put_right(odd, lines)) <= ordinary).all()


def test_reasons_follow_the_detector_and_not_the_table(claims):
    """The Gaussian detector reads columns one by one, so it cannot be why a pair is impossible."""
    detector = make_method("gaussian", DETECTORS, 0).fit(claims)
    assert detector.explain(claim(city="Варна", days=40.0))["column"].to_list() == ["days"]


def test_every_row_gets_a_line_whatever_its_batch(claims, auto):
    lines = auto.explain(claims[:200])
    assert lines["row"].unique(maintain_order=True).to_list() == list(range(200))
    assert lines.select((pl.col("weight").diff().over("row") <= 1e-12).all()).item()
    for row in range(0, 200, 20):
        together = lines.filter(row=row)["reason"]
        assert auto.explain(claims[row : row + 1])["reason"].equals(together)


def test_no_rows(claims, auto):
    assert auto.explain(claims[:0]).schema == auto.explain(claims[:1]).schema


def test_counts_from_a_sample_say_so(claims):
    detector = make_method("gaussian", DETECTORS, 0).fit(pl.concat([claims] * 9))
    assert detector.explain(claim(kind="yacht"))["reason"][0].endswith("10,000 other sampled rows")
