"""Folds that respect copies, entities and time."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import rarebird as rb
from rarebird.classifiers.boosting import estimator as boosting
from rarebird.evaluation.splits import (
    UNTESTED,
    forward_folds,
    linked_groups,
    stratified_folds,
    stratified_holdout,
)
from rarebird.jobs.classify import validation
from rarebird.jobs.classify.dependence import intraclass_correlation
from tests.support import shared


def classify(frame, method="forest", **options):
    params = {"n_estimators": 15} if method == "forest" else None
    return rb.classify(frame, target="y", method=method, params=params, **options)


def kinds(result):
    return {note.kind for note in result.notes}


def schemes(result):
    return [each["by"] for each in result.metrics["validation"]]


def visits(n_patients=150, n_visits=5, seed=0):
    """Each patient's label is a coin flip, and their height gives them away."""
    rng = np.random.default_rng(seed)
    who = np.arange(n_patients).repeat(n_visits)
    return pl.DataFrame(
        {
            "patient": [f"P{each:03}" for each in who],
            "height": rng.normal(size=n_patients)[who] + rng.normal(0, 0.001, len(who)),
            "weight": rng.normal(size=n_patients)[who] + rng.normal(0, 0.001, len(who)),
            "y": (rng.permutation(n_patients) < 0.3 * n_patients)[who],
        }
    )


def days(n_days=120, per_day=10, seed=0):
    """Whole days go wrong at random, and the day's pressure gives them away."""
    rng = np.random.default_rng(seed)
    day = np.arange(n_days).repeat(per_day)
    hours = rng.integers(24, size=len(day))
    return pl.DataFrame(
        {
            "when": [datetime(2024, 1, 1) + timedelta(hours=int(h)) for h in 24 * day + hours],
            "pressure": rng.normal(size=n_days)[day] + rng.normal(0, 1e-4, len(day)),
            "y": (rng.permutation(n_days) < 0.3 * n_days)[day] ^ (rng.random(len(day)) < 0.02),
        }
    ).sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.parametrize("holdout", [None, 0.4])
def test_a_coin_flip_in_three_copies_is_not_learned(holdout):
    rng = np.random.default_rng(1)
    once = pl.DataFrame(rng.normal(size=(200, 4)).round(2)).with_columns(y=rng.random(200) < 0.5)
    result = classify(pl.concat([once] * 3), holdout=holdout)
    assert result.metrics["accuracy"] < 0.62 and result.metrics["copies"] == 400
    assert "copies" in result.summary and "no-better-than-chance" in kinds(result)


def test_equal_rows_of_a_few_categories_are_not_copies():
    cells = np.random.default_rng(0).choice(list("abc"), size=(600, 4))
    result = classify(pl.DataFrame(cells).with_columns(y=cells[:, 0] == cells[:, 1]), "c45")
    assert result.metrics["copies"] == 0 and result.metrics["accuracy"] > 0.95


@pytest.mark.parametrize("holdout", [None, 0.4])
def test_patients_are_tested_whole(holdout):
    result = classify(visits(), holdout=holdout)
    assert result.metrics["roc_area"] < 0.65 and 'new values of "patient"' in result.summary
    assert "patient" not in result.model.columns and "target-leakage" not in kinds(result)
    assert classify(visits(), holdout=holdout, entity="none").metrics["roc_area"] > 0.95
    if holdout:
        sides = result.rows.group_by("patient").agg(pl.col("held_out").n_unique())
        assert sides["held_out"].max() == 1


def test_an_entity_whose_rows_share_nothing_is_not_held_out():
    frame = visits().with_columns(pl.col("y").shuffle(0))
    assert schemes(classify(frame, "c45")) == ["rows"]
    assert schemes(classify(frame, "c45", entity="patient")) == ["entity"]


def test_a_value_that_most_rows_have_is_no_entity():
    frame = visits(400).with_columns(
        patient=pl.when(pl.col("patient") < "P040").then("patient").otherwise(pl.lit("walk-in"))
    )
    assert schemes(classify(frame, "c45")) == ["rows"]


def test_a_number_that_gives_away_an_unnamed_entity_is_held_out():
    frame = (
        visits().with_columns(pl.col("height", "weight").first().over("patient")).drop("patient")
    )
    frame = frame.with_columns(shoe=pl.col("weight").sin(), dose=pl.int_range(pl.len()) % 7)
    result = classify(frame)
    assert "hidden-entity" in kinds(result) and result.metrics["roc_area"] < 0.65
    assert classify(frame, entity="none").metrics["roc_area"] > 0.95
    height = pl.col("height")
    by_size = frame.with_columns(weight=height * 2, shoe=height.exp(), y=height > 0)
    assert schemes(classify(by_size, "c45")) == ["rows"]


def test_a_whole_number_that_acts_as_a_name_is_held_out():
    rng = np.random.default_rng(0)
    site, luck = rng.integers(50, size=2_000), rng.random(2_000)
    frame = pl.DataFrame({"q": site, "size": rng.normal(size=2_000)})
    result = classify(frame.with_columns(y=luck < rng.beta(2, 5, 50)[site]), "c45", folds=3)
    assert schemes(result) == ["entity"] and result.metrics["roc_area"] < 0.58
    assert schemes(classify(frame.with_columns(y=luck < site / 60), "c45", folds=3)) == ["rows"]


@pytest.mark.parametrize("method", ["auto", "c45", "vote"])
def test_a_rising_rate_is_not_taken_for_skill(method):
    rng, day = np.random.default_rng(1), np.arange(100).repeat(15)
    frame = pl.DataFrame(rng.normal(size=(len(day), 2))).with_columns(
        when=np.datetime64("2024-01-01") + day, y=rng.random(len(day)) < 0.6 * (day / 100) ** 3
    )
    params = {"methods": ("c45", "logistic")} if method == "vote" else None
    result = rb.classify(frame, target="y", method=method, params=params)
    assert schemes(result) == ["time"] and result.metrics["roc_area"] < 0.61
    assert result.metrics["log_loss"] > 0.98 * result.metrics["baseline_log_loss"]
    chances = result.rows.filter("out_of_fold")["probability_True"]
    assert chances.tail(180).mean() == pytest.approx(chances.head(180).mean(), rel=0.35)
    if method == "c45":
        for rule, predicted in result.rows["rule", "predicted"].unique().iter_rows():
            assert f"then {predicted}".lower() in rule.lower()


def test_a_class_that_comes_in_bursts_is_warned_of():
    assert "class-in-bursts" not in kinds(classify(days(), "c45"))
    bursts = days().with_columns(y=pl.col("when").dt.ordinal_day() % 20 == 0)
    assert "class-in-bursts" in kinds(classify(bursts, "c45"))


def test_a_leak_is_still_found_among_few_entities():
    frame = visits(8, 60).with_columns(pl.col("y").shuffle(0))
    frame = frame.with_columns(refund=pl.col("y") * 10 + pl.col("height"))
    assert "target-leakage" in kinds(classify(frame, "c45", entity="patient"))


def test_each_fold_is_later_than_all_it_learns_from(monkeypatch):
    calls, pool = [], validation.CrossValidation.pool
    monkeypatch.setattr(validation.CrossValidation, "pool", lambda *a: calls.append(a) or pool(*a))
    frame = days()
    result = classify(frame)
    splits, day = calls[0][0].splits, frame["when"].dt.date()
    for fold in range(splits.n_folds):
        assert day.filter(splits.train(fold)).max() < day.filter(splits.test(fold)).min()
    assert result.metrics["roc_area"] < 0.68 and 'later periods of "when"' in result.summary
    assert classify(frame, time="none").metrics["roc_area"] > 0.85
    assert len(result.metrics["validation"][0]["by_fold"]) == splits.n_folds == 5
    tested = result.rows.filter("out_of_fold")
    assert result.rows["predicted"].null_count() == 0 and len(tested) == result.metrics["rows"]
    area = roc_auc_score(tested["y"], tested["probability_True"])
    assert result.metrics["roc_area"] == pytest.approx(area)


def test_the_holdout_is_the_latest_days():
    rows = classify(days(), "c45", holdout=0.25).rows.with_columns(pl.col("when").dt.date())
    assert rows.filter(~pl.col("held_out"))["when"].max() < rows.filter("held_out")["when"].min()
    assert rows["held_out"].mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("holdout", [None, 0.4])
def test_with_entity_and_time_the_lower_figure_leads(holdout):
    frame = visits(n_visits=8).with_columns(year=2010 + pl.int_range(pl.len()) % 8)
    result = classify(frame, holdout=holdout)
    by_entity, by_time = result.metrics["validation"]
    assert schemes(result) == ["entity", "time"]
    assert result.metrics["roc_area"] == by_entity["roc_area"] < 0.7 < 0.9 < by_time["roc_area"]
    assert "patient" in result.summary and "year" in result.summary


def test_the_day_of_a_single_month_is_not_learned_from():
    frame = days(30).with_columns(day=pl.col("when").dt.day())
    assert "day" not in classify(frame, "c45").model.columns
    in_utc = frame.with_columns(pl.col("when") + timedelta(hours=5))
    assert "day" not in classify(in_utc, "c45").model.columns
    assert "day" in classify(days().with_columns(day=pl.col("when").dt.day()), "c45").model.columns


def test_boosting_stops_early_on_whole_patients(monkeypatch):
    seen, folds = [], boosting.stratified_folds
    monkeypatch.setattr(boosting, "stratified_folds", lambda *a: seen.append(a[3]) or folds(*a))
    classify(visits(60), "boosting", folds=2)
    assert seen and all(set(np.unique(each, return_counts=True)[1]) == {5} for each in seen)


def _dated(frame, *dates):
    return frame.with_columns(when=pl.Series(np.resize(np.array(dates, "M8[D]"), len(frame))))


DEGENERATE = {
    "two dates": (_dated(days(), date(2024, 1, 1), date(2024, 2, 1)), {}, "few-periods"),
    "a class only at the end": (
        days().with_columns(y=(pl.col("when") > date(2024, 4, 25)) & (pl.col("pressure") > 0)),
        {},
        "not-forward",
    ),
    "a class on one day": (
        days().with_columns(y=pl.col("when").dt.date() == date(2024, 2, 1)),
        {},
        "time-not-held-out",
    ),
    "a class in one patient": (
        visits().with_columns(y=pl.col("patient") == "P007"),
        {},
        "entity-not-held-out",
    ),
    "four patients": (visits(4, 50), {"entity": "patient"}, "few-groups"),
    "a third class in one patient": (
        visits().with_columns(y=pl.when(pl.col("patient") == "P007").then(2).otherwise("y")),
        {},
        "class-in-one-group",
    ),
}


@pytest.mark.parametrize("holdout", [None, 0.3])
@pytest.mark.parametrize("case", DEGENERATE)
def test_a_split_that_cannot_be_made_warns_and_predicts_every_row(case, holdout):
    frame, options, kind = DEGENERATE[case]
    result = classify(frame, "c45", holdout=holdout, **options)
    assert result.rows["predicted"].null_count() == 0 and len(result.rows) == len(frame)
    assert kind in {note.kind for note in result.warnings} or (holdout and result.warnings)


def test_liver_patients_are_not_recognised():
    path = shared("data/grouped/liver_visits.csv")
    result = rb.classify(path, target="transplant", method="boosting", folds=4)
    assert schemes(result) == ["entity", "time"] and result.metrics["f1"] < 0.5


@pytest.mark.parametrize("seed", range(5))
def test_splits_keep_groups_whole_and_classes_spread(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(80, size=600) * 7
    codes = (groups % 5 == 0).astype(np.int64)
    folds, held = (
        stratified_folds(codes, 4, rng, groups),
        stratified_holdout(codes, 0.3, rng, groups),
    )
    for split in (folds, held):
        assert all(len(set(split[groups == group])) == 1 for group in set(groups))
    assert np.ptp(np.bincount(folds[codes == 1])) <= 0.1 * codes.sum()
    assert 0.2 < held.mean() < 0.4


def test_forward_folds_never_divide_a_period():
    periods = np.array([0, 0, 1, 2, 2, 2, 2, 3, 4, UNTESTED])
    assert forward_folds(periods, 2, 5).tolist() == [-1, -1, -1, 0, 0, 0, 0, 1, 2, -1]


def test_linked_groups_join_chains():
    linked = linked_groups(np.array([0, 0, 2, 2, 4]), np.array([0, 1, 1, 3, 4]))
    assert linked.tolist() == [0, 0, 0, 0, 4]


def test_intraclass_correlation_recovers_a_beta_binomials():
    rng = np.random.default_rng(0)
    groups = np.arange(2000).repeat(10)
    codes = (rng.random(len(groups)) < rng.beta(1, 3, 2000)[groups]).astype(np.int64)
    assert intraclass_correlation(groups, codes) == pytest.approx(1 / (1 + 3 + 1), abs=0.02)
    assert intraclass_correlation(groups, rng.permutation(codes)) == 0
