"""What a table's owner would call silly is neither flagged nor said."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.detectors.auto import AutoDetector
from rarebird.detectors.cells.lookups import Lookup
from rarebird.detectors.cells.model import CellModel
from rarebird.detectors.cells.rows import CellRows
from rarebird.detectors.expectations import Expectations
from rarebird.detectors.expectations.relation import RelationRule
from rarebird.findings.cells import SUSPECT_TYPES, cell_findings
from rarebird.tables.schema import Structure
from tests.detectors.auto.test_slips import orders, reasons
from tests.detectors.test_cell_checks import providers
from tests.support import shared, stored_and_restored

pytestmark = pytest.mark.filterwarnings("error")


def card_payments(column, others):
    """The first 24 of 3,000 amounts are billed at another rate, and row 101 has a slip."""
    rng = np.random.default_rng(0)
    original = rng.lognormal(4, 0.8, 3_000).round(2)
    billed = original.copy()
    billed[:24] = (original[:24] * np.resize([0.88, 0.82], 24)).round(2)
    billed[100] += 25
    return pl.DataFrame({"original": original, "billed": billed, column: others})


def test_foreign_amounts_need_not_equal_the_billed_ones():
    frame = card_payments("currency", ["EUR", "USD"] * 12 + ["GBP"] * 2_976)
    found = rb.detect(frame)
    assert found.cells.filter(pl.col("column") != "currency")["row"].to_list() == [101]
    restored = stored_and_restored(found.model.estimator, AutoDetector)
    np.testing.assert_allclose(restored.anomaly_scores(frame), found.rows["anomaly_score"])


def test_one_branch_among_many_is_not_excused():
    frame = card_payments("branch", ["Hull"] * 24 + ["Leeds", "York", "Bath"] * 992)
    flags = rb.detect(frame).rows["anomaly_flag"]
    assert flags[:24].sum() >= 12


def test_crossing_midnight_breaks_no_rule():
    rng = np.random.default_rng(0)
    due, delay = rng.integers(0, 1_440, 3_000), rng.integers(-15, 40, 3_000)
    clocks = {
        name: minutes % 1_440 // 60 * 100 + minutes % 60
        for name, minutes in (("due", due), ("arrived", due + delay))
    }
    assert ((due + delay) // 1_440 != 0).sum() > 20
    assert rb.detect(pl.DataFrame(clocks | {"delay": delay})).metrics["flagged"] <= 3


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_an_hour_is_not_worked_out_from_a_measurement(method):
    rng = np.random.default_rng(0)
    hours = rng.integers(24, size=1_000)
    load = (10 * hours + rng.normal(50, 4, 1_000)).round(1)
    hours[0], load[0] = 22, 60
    start = datetime(2024, 1, 1)
    times = [start + timedelta(day // 9, hours=int(hour)) for day, hour in enumerate(hours)]
    lines = reasons(pl.DataFrame({"Time": times, "load": load}), method)
    assert lines["column"].to_list() == ["load"]


def test_the_error_of_single_precision_is_no_swap_of_digits():
    assert rb.detect(shared("data/real/geepack.dietox.csv")).cells.is_empty()


def test_a_group_at_the_end_of_a_range_follows_its_rule():
    rows = rb.detect(shared("data/real/nycflights13.airports.csv")).rows
    assert not rows.filter(tzone="Pacific/Honolulu")["anomaly_flag"].any()


def test_an_entity_without_history_expects_nothing():
    cells = rb.detect(shared("data/real/dslabs.gapminder.csv")).cells
    assert not cells["reason"].str.contains("Micronesia|Guinea|^year is").any()


@pytest.mark.parametrize(("days", "suggestion"), [(4.0, None), (2.1, "21.0"), (211.0, "21.1")])
def test_a_slipped_point_is_offered_only_well_past_the_range(days, suggestion):
    values = np.random.default_rng(0).uniform(11, 45, 2_000).round(1)
    values[0] = days
    (cell,) = rb.detect(pl.DataFrame({"days": values})).cells.rows(named=True)
    assert cell["suggestion"] == suggestion
    assert ("decimal point" in cell["reason"]) == bool(suggestion)


def test_a_halved_total_is_blamed_and_not_its_quantity():
    assert reasons(orders(total=211.09))["column", "expected"].rows() == [("total", "422.18")]


def test_nothing_is_expected_from_a_placeholder():
    cells = rb.detect(shared("data/real/ggplot2.diamonds.csv")).cells
    assert cells.filter(row=2_315)["column"].to_list() == ["z"]


def test_a_wild_number_needs_no_context():
    cells = rb.detect(shared("data/dirty/reported_heights.csv")).cells
    assert set(cells.filter(pl.col("value").str.contains(r"^\d{6,}"))["kind"]) == {"high"}


@pytest.fixture(scope="module")
def flights():
    return rb.detect(shared("data/grouped/flights_2013_01.csv.gz"))


def test_a_swap_must_plainly_mend_both_cells(flights):
    for found in (flights, rb.detect(shared("data/real/plyr.baseball.csv"))):
        assert "swapped" not in found.cells["kind"]


def test_a_departure_after_midnight_is_no_slip(flights):
    assert flights.cells.filter(column="dep_time").height <= 2


def test_many_rows_that_agree_break_no_curve(flights):
    assert flights.cells.filter(column="hour").is_empty()
    hotels = rb.detect(shared("data/real/modeldata.hotel_rates.csv"))
    assert hotels.cells.filter(column="arrival_date_num").is_empty()


def test_a_far_destination_explains_its_distance(flights):
    assert flights.rows.filter(dest="HNL")["anomaly_flag"].sum() <= 3


def test_one_vendor_with_large_amounts_is_not_excused():
    rng = np.random.default_rng(0)
    amounts, vendors = rng.normal(100, 15, 10_000), rng.choice(list("ABCDEFGH"), 10_000)
    amounts[:24], vendors[:24] = rng.normal(900, 15, 24), "Z"
    found = rb.detect(pl.DataFrame({"vendor": vendors, "amount": amounts.round(2)}))
    assert found.rows["anomaly_flag"][:24].all()


def test_a_long_delay_that_another_cell_bears_out_is_no_slip(flights):
    (cell,) = flights.cells.filter(row=8_240).rows(named=True)
    assert (cell["kind"], cell["suggestion"]) == ("high", None)
    assert "dep_delay 1126" in cell["reason"]


def test_a_tenth_that_happens_to_fit_does_not_hide_a_broken_rule():
    cells = rb.detect(shared("data/real/plyr.baseball.csv")).cells
    assert cells.filter(row=293)["column"].to_list() == ["rbi"]


def test_one_provider_in_a_state_of_its_own_is_not_flagged():
    paid = np.random.default_rng(0).uniform(10, 500, 600).round(2)
    assert rb.detect(providers().with_columns(paid=paid)).metrics["flagged"] == 0


@pytest.mark.parametrize("method", ["auto", "knn", "iforest"])
def test_a_row_that_is_a_little_odd_everywhere_has_a_reason(method):
    X = np.random.default_rng(0).normal(size=(2_000, 40)).round(2)
    X[0] = np.resize([2.1, -2.1], 40)
    found = rb.detect(pl.DataFrame(X), method=method, contamination=0.001)
    assert found.rows["anomaly_flag"][0]
    assert "are each uncommon" in found.rows["anomaly_reasons"][0]


def test_a_class_whose_teacher_differs_breaks_no_rule():
    assert rb.detect(shared("data/real/Ecdat.Star.csv")).findings.is_empty()


def test_copies_that_are_no_payments_are_one_finding():
    findings = rb.detect(shared("data/real/ggplot2.diamonds.csv")).findings
    assert findings.filter(kind="duplicate").height == 1


def test_the_end_of_a_long_tail_is_no_slipped_point():
    nights = np.random.default_rng(0).geometric(0.35, 3_000)
    nights[0] = 50
    reason = rb.detect(pl.DataFrame({"nights": nights})).rows["anomaly_reasons"][0]
    assert reason.startswith("nights is 50") and "decimal point" not in reason


def test_a_common_word_near_a_commoner_is_no_typo():
    found = rb.detect(shared("data/mixed/student-por.csv"))
    assert not found.rows["anomaly_reasons"].str.contains("typo").any()


def test_a_weak_currency_is_no_high_amount():
    frame = card_payments("currency", ["HUF"] + ["EUR"] * 23 + ["GBP"] * 2_976)
    frame[0, "original"] = 350 * frame[0, "billed"]
    cells = rb.detect(frame).cells.filter(pl.col("column") != "currency")
    assert cells["row", "column"].rows() == [(101, "billed")]


def test_an_arrival_in_the_small_hours_is_no_slip(flights):
    assert flights.cells.filter(row=20_941).is_empty()


def test_the_commonest_scores_are_no_duplicates():
    findings = rb.detect(shared("data/thesis/breast_cancer_wisconsin.csv")).findings
    copies = findings.filter(~pl.col("summary").str.contains("differ"))
    ids = pl.read_csv(shared("data/thesis/breast_cancer_wisconsin.csv"))["id"]
    assert ids.gather(copies["rows"].explode() - 1).is_duplicated().all()


def test_a_lone_carrier_is_rare_and_no_other_carrier(flights):
    assert flights.cells.filter(value="OO")["kind", "suggestion"].rows() == [("rare", None)]


def test_a_group_that_is_like_any_other_is_not_quoted():
    cells = rb.detect(shared("data/thesis/pima_diabetes.csv")).cells
    assert set(cells.filter(column="glucose")["kind"]) == {"low"}


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_a_far_value_that_many_rows_share_is_set_against_the_others(method):
    bmi = np.random.default_rng(0).uniform(20, 40, 700).round()
    bmi[:10] = 0
    reason = reasons(pl.DataFrame({"bmi": bmi}), method)["reason"][0]
    low, high = map(int, reason.removeprefix("bmi is 0; most rows have ").split(" to "))
    assert low >= 20 and np.mean((low <= bmi) & (bmi <= high)) > 0.85


def test_nobody_mistypes_a_computed_number():
    X = np.random.default_rng(0).normal(size=(3_000, 2))
    X[0, 0] = 12.3456789
    (cell,) = rb.detect(pl.DataFrame(X)).cells.rows(named=True)
    assert (cell["kind"], cell["suggestion"]) == ("high", None)


def test_a_pair_counts_its_own_row():
    frame = pl.DataFrame({"town": ["Hull", "Bath"] * 500, "zone": ["N", "S"] * 500})
    frame[[0, 2], "zone"] = "S"
    assert "occurs in only 2 of the 50" in reasons(frame, "knn")["reason"][0]


def test_a_monsoon_is_no_episode():
    findings = rb.detect(shared("data/real/mosaicData.Weather.csv")).findings
    assert not findings["summary"].str.starts_with('avg_wind of city "Mumbai"').any()


def test_a_range_is_not_rounded_until_it_holds_the_value():
    ages = np.random.default_rng(0).integers(1, 90, 5_000).astype(float)
    ages[:75], ages[0] = 0.25, 0.003
    assert "nearly all rows have 0.25 to 89" in reasons(pl.DataFrame({"age": ages}))["reason"][0]


def test_a_small_place_is_not_put_down_to_its_districts_largest():
    cells = rb.detect(shared("data/outbreak/linelists/ebola_sierra_leone_2014.csv")).cells
    assert cells.filter(column="chiefdom")["suggestion"].drop_nulls().is_empty()


def test_a_station_is_where_its_other_rows_are():
    cells = rb.detect(shared("data/outbreak/daily_stations/queensland_2020.csv")).cells
    assert not {"latitude", "longitude"} & set(cells["column"])


def test_rows_that_are_extreme_in_many_columns_are_one_finding():
    X = np.random.default_rng(0).normal(size=(2_000, 40))
    X[:60] += np.resize([1.8, -1.8], 40)
    findings = rb.detect(pl.DataFrame(X.round(2))).findings
    assert findings.height <= 3 and findings["rows"].list.len().max() >= 58


def test_a_reason_names_the_column_that_decides_what_is_expected():
    cells = rb.detect(shared("data/real/Ecdat.DoctorContacts.csv")).cells
    assert cells.filter(column="fmde", kind="group").is_empty()


def test_a_group_that_a_fit_never_saw_expects_nothing():
    rng = np.random.default_rng(0)
    kinds = rng.integers(6, size=4_000)
    mass = 10.0 * kinds + rng.normal(0, 0.5, 4_000)
    matrix = np.column_stack([kinds, mass])
    # Each of these has a kind of its own, and most lie outside the sample that relations fit.
    matrix = np.vstack(
        [matrix] * 3 + [np.column_stack([np.arange(6, 46), np.linspace(20, 30, 40)])]
    )
    rules = Expectations.fit(matrix, np.array([46, 0]), rng)
    (relation,) = (rule for rule in rules.conditional if isinstance(rule, RelationRule))
    cells = rules.cells(matrix[-40:])
    is_unseen = relation.formula.predict(cells)[1] > 1
    assert is_unseen.any() and relation.surprise(cells)[is_unseen].max() < 4


def test_two_dates_weekdays_make_no_pair():
    rng = np.random.default_rng(0)
    starts = [datetime(2024, 1, 1) + timedelta(int(day)) for day in rng.integers(200, size=1_500)]
    ends = [start + timedelta(int(row % 150 == 0)) for row, start in enumerate(starts)]
    frame = pl.DataFrame({"begun": starts, "done": ends, "size": rng.normal(size=1_500).round(2)})
    assert rb.detect(frame).cells.is_empty()


def test_week_52_may_begin_in_january():
    days = pl.date_range(datetime(1990, 1, 1), datetime(2015, 1, 1), "3d", eager=True)
    rain = np.random.default_rng(0).normal(50, 5, len(days)).round(1)
    frame = pl.DataFrame({"day": days, "week": days.dt.week(), "rain": rain})
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    assert rb.detect(shuffled).cells.filter(column="week").is_empty()


def test_a_column_of_zeros_has_the_decimals_of_its_other_numbers():
    shares = np.zeros(3_000)
    shares[::60] = np.random.default_rng(0).uniform(0.1, 2, 50).round(2)
    detector = AutoDetector(random_state=0).fit(pl.DataFrame({"share": shares}))
    assert detector.slips_.cells.layout.marginals[0].decimals == 2
    assert detector.expectations_.decimals.tolist() == [2]


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_an_estimate_has_no_idle_digits(method):
    rng = np.random.default_rng(0)
    dose = rng.uniform(2, 9, 1_500)
    level = dose + rng.normal(0, 0.1, 1_500)
    dose[0], level[0] = 3.123456, 7.654321
    (line,) = reasons(pl.DataFrame({"dose": dose.round(6), "level": level.round(6)}), method).rows(
        named=True
    )
    assert len(line["expected"]) <= 4 and f"about {line['expected']} expected" in line["reason"]


def test_a_value_that_suits_its_row_is_blamed_only_for_its_decimals():
    rng = np.random.default_rng(0)
    grade = rng.integers(1, 11, 2_000)
    level = (grade + rng.normal(0, 0.2, 2_000)).round(2)
    level[0] = grade[0] - 0.377519379845
    assert reasons(pl.DataFrame({"grade": grade, "level": level}))["kind"].to_list() == ["format"]


def test_a_pair_is_counted_once_in_its_finding():
    reason = 'zone "S" occurs in only 2 of the 500 rows with town "Hull"'
    cell = {"column": "zone", "kind": "pair", "value": "S", "reason": reason, "strength": 3.0}
    cells = pl.DataFrame([cell | {"row": row, "secondary": False} for row in (1, 3)], SUSPECT_TYPES)
    assert [each.summary for each in cell_findings(cells, Structure())] == [reason]


@pytest.fixture(scope="module")
def ledger():
    """Vendor 1 is large, vendor 2 has a refund and one large payment, and 200 have one row."""
    rng = np.random.default_rng(0)
    vendors = np.concatenate([rng.integers(3, 150, 3_800), np.arange(200, 400)])
    amounts = rng.lognormal(4, 1.2, 400)[vendors] * rng.lognormal(0, 0.4, 4_000)
    vendors[:12], amounts[:12] = 1, rng.uniform(4e5, 9e5, 12)
    vendors[12:20], amounts[12:20] = 2, [-30, 41, 52, 38, 47, 55, 44, 52_917]
    amounts[-1] = 669_600
    frame = pl.DataFrame({"vendor_id": vendors, "amount": amounts.round(2)})
    return rb.detect(frame, entity="vendor_id")


def test_a_large_vendors_usual_payments_are_not_flagged(ledger):
    assert not ledger.rows["anomaly_flag"][:12].any()
    again = rb.apply(ledger.model, ledger.rows["vendor_id", "amount"])
    np.testing.assert_allclose(again.rows["anomaly_score"], ledger.rows["anomaly_score"])


def test_a_refund_counts_among_a_vendors_other_rows(ledger):
    assert "the 7 other rows with" in ledger.rows["anomaly_reasons"][19]


def test_a_vendor_with_one_row_expects_nothing(ledger):
    assert ledger.cells.filter(row=4_000)["kind", "suggestion"].rows() == [("high", None)]


def test_a_row_is_left_out_of_its_keys_variety_whatever_is_tried():
    matrix = np.array([[0, 0], [1, 1], [1, 2]] + [[2, 1]] * 5, np.float64)
    model = CellModel.fit(matrix, np.array([3, 3]), np.random.default_rng(0), np.arange(2))
    rows, first = CellRows(model.layout, matrix), np.array([0])
    assert not Lookup.count(rows, 0, 1).tallies(rows, 1, first, np.array([1])).any()


def test_new_households_bring_their_own_facts():
    rng = np.random.default_rng(0)
    facts = {"plan": rng.choice(list("ABC"), 400), "income": rng.normal(9, 1, 400).round(6)}
    frame = pl.DataFrame(facts)[np.arange(1_600) // 4].with_columns(
        age=rng.integers(80, size=1_600)
    )
    assert rb.apply(rb.detect(frame[:1_200]).model, frame[1_200:]).rows["anomaly_flag"].sum() <= 4


def test_a_few_schools_make_no_rule_for_the_next():
    rng = np.random.default_rng(0)
    schools = pl.DataFrame(
        {
            "school_id": np.arange(101, 114),
            "sector": ["state", "church", "private"] * 4 + ["private"],
            "region": [*"NNNSSSWWNWWS", "W"],
        }
    )
    frame = schools[np.arange(1_300) // 100].with_columns(mark=rng.normal(60, 9, 1_300).round())
    model = rb.detect(frame[:1_200], entity="school_id").model
    said = rb.apply(model, frame[1_200:]).rows["anomaly_reasons"]
    assert not said.str.contains("never occurs with").any()


def test_three_rows_have_no_constant():
    found = rb.detect(pl.DataFrame({"rate": [19.9, 21.1, 15.0]}))
    assert not found.rows["anomaly_reasons"].str.contains("otherwise").any()


def test_an_estimate_taken_from_the_neighbours_quotes_them():
    cells = rb.detect(shared("data/real/nlme.Quinidine.csv")).cells
    reason = "glyco is 0.96; the rows above and below have 1.01 and 1.23"
    assert cells.filter(row=977)["reason"].to_list() == [reason]


def test_a_kind_of_row_is_spared_by_a_relation_of_two_inputs():
    rng = np.random.default_rng(0)
    rate, cap = rng.integers(1, 20, 3_000), rng.uniform(1, 9, 3_000).round(2)
    limit = (rate * cap).round(2)
    rate[:24], cap[:24], limit[:24] = 7, 2.5, 60
    frame = pl.DataFrame({"rate": rate, "cap": cap, "limit": limit})
    rules = AutoDetector(random_state=0).fit(frame).expectations_
    cells = rules.cells(frame[:1].to_numpy())
    assert not any(rule.surprise(cells)[0] > 12 for rule in rules.conditional)


def test_a_new_patient_is_not_blamed_for_resembling_a_known_one():
    frame = rb.read_table(shared("data/real/carData.KosteckiDillon.csv"))
    assert "id" not in rb.apply(rb.detect(frame[:3_114]).model, frame[3_114:]).cells["column"]


def test_a_few_days_make_no_rule_for_the_next():
    rng = np.random.default_rng(0)
    days = [0, 1, 2, 7, 8, 9, 14, 15, 16, 21]
    games = pl.DataFrame(
        {
            "day": [datetime(2024, 4, 1) + timedelta(day) for day in days],
            "ground": ["home", "away", "home"] * 3 + ["away"],
        }
    )
    frame = games[np.arange(1_000) // 100].with_columns(speed=rng.normal(90, 3, 1_000).round(1))
    said = rb.apply(rb.detect(frame[:900]).model, frame[900:]).rows["anomaly_reasons"]
    assert not said.str.contains("never occurs with").any()


def test_new_patients_bring_weights_that_no_known_one_has():
    frame = rb.read_table(shared("data/real/nlme.Quinidine.csv"))
    known, new = frame[:1_103], frame[1_103:]
    assert 58 in set(new["Weight"]) - set(known["Weight"])
    assert "Weight" not in rb.apply(rb.detect(known).model, new).cells["column"]


def test_an_estimate_is_not_rounded_away_by_a_large_error():
    rng = np.random.default_rng(0)
    dose = rng.lognormal(0, 2.5, 3_000)
    level = dose * rng.lognormal(0, 0.05, 3_000)
    dose[0], level[0] = 0.212345, 171.234567
    (line,) = reasons(pl.DataFrame({"dose": dose.round(6), "level": level.round(6)})).rows(
        named=True
    )
    assert float(line["expected"]) == pytest.approx(0.21, abs=0.02)


def test_a_vendor_does_not_vouch_for_its_own_placeholders(ledger):
    frame = ledger.rows["vendor_id", "amount"].clone()
    frame[list(range(5)), "vendor_id"], frame[list(range(5)), "amount"] = 999, 99_999_999
    assert rb.detect(frame, entity="vendor_id").rows["anomaly_flag"][:5].all()


def test_a_long_table_flags_no_row_whose_cells_are_all_ordinary():
    rows = rb.detect(shared("data/ledgers/payments.csv.gz")).rows
    assert "no cell stands out" not in rows.filter("anomaly_flag")["anomaly_reasons"]


def test_a_slip_is_not_offered_as_the_true_value_of_the_row_it_came_from():
    cells = rb.detect(shared("data/ledgers/payments.csv.gz")).cells
    # The vendor's 24657.60 is among its usual amounts; its 2465.76 is not.
    assert 151_533 not in cells["row"]


def test_the_least_of_the_losses_is_not_called_high():
    cells = rb.detect(shared("data/mixed/adult.csv")).cells
    (reason,) = cells.filter(pl.col("row") == 20_266)["reason"]
    assert reason.startswith("capital-loss 155 is unusual for")
