"""The cell model finds slips, and its reasons bear reading."""

import re

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.compute.oblivious import DEPTH, N_BINS, N_LEAVES, split_gains, sum_leaves
from rarebird.detectors.auto import AutoDetector
from rarebird.model.registry import DETECTORS, make_method
from tests.support import shared, stored_and_restored

pytestmark = pytest.mark.filterwarnings("error")


def orders(**changes):
    rng = np.random.default_rng(0)
    quantity, price = rng.integers(1, 60, 1_500), rng.lognormal(2.5, 0.5, 1_500).round(2)
    columns = {
        "quantity": quantity.astype(float),
        "unit_price": price,
        "total": (quantity * price).round(2),
        "height": rng.normal(172, 8, 1_500).round(),
        "weight": rng.normal(70, 9, 1_500).round(),
    }
    first = {"quantity": 38, "unit_price": 11.11, "total": 422.18, "height": 175, "weight": 71}
    for name, value in (first | changes).items():
        columns[name][0] = value
    return pl.DataFrame(columns)


def reasons(frame, method="auto", rows=slice(1)):
    return make_method(method, DETECTORS, 0).fit(frame).explain(frame[rows])


def test_a_slipped_total_is_listed_with_its_value():
    (cell,) = rb.detect(orders(total=4221.8)).cells.rows(named=True)
    assert (cell["row"], cell["column"], cell["suggestion"]) == (1, "total", "422.18")
    assert re.fullmatch(
        r"total is 4221\.80; 422\.18 would fit .* and .* \(a slipped decimal point\?\)",
        cell["reason"],
    )


def test_a_slipped_factor_is_blamed_and_not_its_total():
    assert reasons(orders(unit_price=111.1))["column", "expected"].rows() == [
        ("unit_price", "11.11")
    ]


def test_swapped_columns_are_one_finding():
    found = rb.detect(orders(height=71, weight=175))
    assert set(found.cells["column", "suggestion"].rows()) == {("height", "175"), ("weight", "71")}
    assert found.findings["kind"].to_list() == ["swapped"]


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_a_total_is_not_blamed_for_following_from_a_large_quantity(method):
    frame = orders(quantity=900, total=9_999.0)
    assert reasons(frame, method)["column"].to_list() == ["quantity"]


@pytest.mark.parametrize("method", ["auto", "mahalanobis"])
def test_no_impossible_value_is_expected(method):
    rng = np.random.default_rng(0)
    light = rng.uniform(0, 100, 1_000).round(1)
    hour = (23 - 0.25 * light + rng.normal(0, 0.4, 1_000)).clip(0).round()
    light[0], hour[0] = 99.9, 21
    lines = reasons(pl.DataFrame({"light": light, "hour": hour}), method)
    assert lines["kind"].to_list() == ["relation"]
    assert "-" not in lines["reason"][0]


@pytest.mark.parametrize("name", ["ggplot2.diamonds", "Stat2Data.Kershaw", "mlmRev.bdf"])
@pytest.mark.parametrize("method", ["auto", "iforest"])
def test_reasons_on_real_tables_are_few_and_true(name, method):
    found = rb.detect(shared(f"data/real/{name}.csv"), method=method)
    rows = found.scored.features[found.rows["anomaly_rank"].arg_sort()[:60]]
    lines = found.model.explain(rows).filter(pl.col("kind") != "none")
    assert lines.group_by("row").len()["len"].max() <= 3
    assert not lines["reason"].str.contains("would go with|is typical").any()
    for line in lines.rows(named=True):
        assert f"is {line['value']}; about {line['value']} " not in line["reason"]
        if share := re.search(r"occurs in (?:only )?([\d,]+) of", line["reason"]):
            assert int(share[1].replace(",", "")) <= 0.02 * found.rows.height + 1
        given = re.search(r"(?:expected for|would fit|unusual for) (.*)", line["reason"])
        for column, text in re.findall(r"(\w+) (-?[\d.]+\d|\d)\b", given[1] if given else ""):
            if column in rows.columns:
                assert float(text) == pytest.approx(rows[column][line["row"]], rel=1e-2, abs=1e-2)


def test_one_bad_cell_in_a_diamond_gets_one_clause():
    frame = rb.read_table(shared("data/real/ggplot2.diamonds.csv"))
    frame[10, "y"] = round(frame[10, "y"] * 10, 1)
    assert reasons(frame, rows=slice(10, 11))["column"].to_list() == ["y"]


def payments():
    rng = np.random.default_rng(0)
    vendor = rng.integers(400, size=6_000)
    usual = np.append(2e6, rng.lognormal(6, 1.5, 399))
    amount = (usual[vendor] * rng.lognormal(0, 0.2, 6_000)).round(2)
    return pl.DataFrame({"vendor_id": [f"V{code}" for code in vendor], "amount": amount}), usual


def test_an_amount_is_judged_by_its_own_vendor():
    frame, usual = payments()
    row = frame["vendor_id"].index_of(f"V{np.argsort(usual)[40]}")
    frame[row, "amount"] = 3_456.78
    found = rb.detect(frame)
    assert found.rows["anomaly_flag"][row]
    assert frame["vendor_id"][row] in found.rows["anomaly_reasons"][row]
    large = found.rows.filter(vendor_id="V0")["anomaly_reasons"].drop_nulls()
    assert not large.str.contains("expected for").any()


def test_a_real_payment_far_above_its_vendors_others():
    rows = rb.detect(shared("data/ledgers/payments.csv.gz")).rows
    (odd,) = rows.filter(Amount=42_922.1).rows(named=True)
    assert odd["anomaly_flag"]
    assert odd["anomaly_reasons"].endswith('VendorNum "2135" have at most 345.82')
    assert not rows["anomaly_reasons"].str.contains('expected for VendorNum "?17141').any()


def test_a_stored_model_keeps_histories_whatever_the_batch():
    frame, _ = payments()
    detector = rb.detect(frame).model.estimator
    restored = stored_and_restored(detector, AutoDetector)
    alone = [restored.score_samples(frame[row : row + 1])[0] for row in range(20)]
    np.testing.assert_allclose(alone, detector.training_scores_[:20], atol=1e-9)


def test_an_entity_that_has_every_day_once_gives_none_away():
    def month(n_days):
        day, sensor = np.divmod(np.arange(n_days * 60), 60)
        noise = np.random.default_rng(n_days).normal(size=len(day))
        return pl.DataFrame({"sensor": [f"s{at}" for at in sensor], "step": day, "level": noise})

    assert (AutoDetector(random_state=0).fit(month(31)).predict(month(28)) == -1).mean() < 0.005


def test_a_blank_predictor_condemns_no_other_cell():
    frame = orders().with_columns(pl.col("weight") + 3 * pl.col("height"))
    detector = AutoDetector(random_state=0).fit(frame)
    blanked = frame.with_columns(height=None)
    assert detector.suspect_cells(blanked).is_empty()


def test_a_row_raised_by_verdicts_names_the_marked_row():
    X = np.random.default_rng(0).normal(size=(1_500, 6))
    X[:30, :2] = X[:30, :2] / 4 + 2
    detector = AutoDetector(random_state=0).fit(X).refine(X[:4], [1] * 4, [11, 12, 13, 14])
    first = detector.explain(X[4:30]).unique("row", keep="first")["reason"]
    assert first.str.contains(r"^x\d is .*resembles row 1[1-4], which was marked").mean() > 0.8


def test_trees_match_a_naive_walk():
    rng = np.random.default_rng(0)
    bins, folds = rng.integers(N_BINS, size=(5, 1_100), dtype=np.uint8), rng.integers(4, size=1_100)
    columns, masks = rng.integers(5, size=(3, DEPTH)), rng.integers(1 << N_BINS, size=(3, DEPTH))
    values = rng.normal(size=(3, 4, N_LEAVES, 2)).astype(np.float32)
    leaves = ((masks[..., None] >> bins[columns] & 1) << np.arange(DEPTH)[:, None]).sum(axis=1)
    naive = sum(values[tree, folds, leaves[tree]] for tree in range(3))
    found = sum_leaves(bins, folds.astype(np.uint8), columns, masks, values)
    np.testing.assert_allclose(found, naive, atol=1e-5)


@pytest.mark.parametrize(("unordered", "low"), [(False, [0, 1, 2]), (True, [0, 3, 4])])
def test_the_best_split_matches_its_formula(unordered, low):
    bins = np.random.default_rng(0).integers(6, size=(1, 300), dtype=np.uint8)
    is_low, ones = np.isin(bins[0], low), np.ones(300, np.float32)
    gradients, leaves = np.where(is_low, -ones, ones), np.zeros(300, np.uint8)
    gains, masks = split_gains(
        bins, np.array([0]), np.array([unordered]), leaves, 1, gradients, ones, 1.0
    )
    parts = [gradients[rows].sum() ** 2 / (rows.sum() + 1) for rows in (is_low, ~is_low, ones > 0)]
    assert gains[0] == pytest.approx(parts[0] + parts[1] - parts[2])
    assert [at for at in range(6) if masks[0] >> at & 1] == low


def slip_evidence(frame):
    return AutoDetector(random_state=0, n_estimators=20).fit(frame).sample_.evidence


def test_a_fraction_among_counts_is_sure_though_it_has_one_digit():
    visits = np.random.default_rng(0).geometric(0.2, 2_000) - 1.0
    visits[0] = 0.8
    assert slip_evidence(pl.DataFrame({"visits": visits}))[0] > 7


def test_a_new_weekly_mean_is_no_slip_for_being_a_tenth_of_a_common_one():
    means = np.random.default_rng(0).geometric(0.01, 2_000) / 7
    assert slip_evidence(pl.DataFrame({"rain": means})).max() < 8
