"""Drift in `apply`: each change is named once, and its innocent look-alike is not."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics

import rarebird as rb
from rarebird.findings import drift
from rarebird.tables.baseline import ColumnBaseline
from tests.support import run_cli, shared


def trips(seed, n_rows=1_500, month=1):
    rng = np.random.default_rng(seed)
    miles = rng.lognormal(5, 0.6, n_rows).round(1)
    depot = rng.choice(["North", "South", "East"], n_rows, p=[0.45, 0.35, 0.2])
    wait = rng.gamma(2, 6, n_rows).round(1)
    return pl.DataFrame(
        {
            "year": 2024,
            "month": month,
            "miles": miles,
            "minutes": (miles * rng.normal(1.2, 0.05, n_rows)).round(1),
            "wait": wait,
            "depot": depot,
            "late": np.where(
                wait + 9 * (depot == "East") + rng.normal(0, 4, n_rows) > 25, "y", "n"
            ),
        }
    )


@pytest.fixture(scope="module")
def detector():
    return rb.detect(trips(0)).model


@pytest.fixture(scope="module")
def classifier():
    return rb.classify(trips(0), target="late", method="c45", folds=3).model


def drifts(result):
    return result.findings.filter(kind="drift")


CHANGES = {
    "blank": ("wait", pl.lit(None, pl.Float64), "blank in every row"),
    "stuck": ("wait", pl.lit(0.0), "is 0 in every row"),
    "unit": ("miles", pl.col("miles") * 1.609344, "times as large"),
    "cents": ("wait", pl.col("wait") * 100, "times as large"),
    "shift": ("wait", pl.col("wait") + 30, "has shifted"),
    "gone": ("depot", pl.col("depot").replace("East", "North"), 'no longer has "East"'),
    "recoded": ("depot", pl.col("depot").str.slice(0, 1), "new values in every row"),
}


@pytest.mark.parametrize("kind", ["detector", "classifier"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_named_once(request, kind, change):
    column, changed, words = CHANGES[change]
    result = rb.apply(
        request.getfixturevalue(kind), trips(1, month=2).with_columns(**{column: changed})
    )
    assert drifts(result)["columns"].to_list() == [[column]]
    assert words in drifts(result)["summary"][0]
    assert [note.kind for note in result.warnings] == ["drift"]
    assert f'in "{column}".' in result.warnings[0]
    if kind == "detector":
        assert result.rows["anomaly_flag"].mean() < 0.05


@pytest.mark.parametrize("n_rows", [1, 25, 100, 5_000])
def test_the_next_month_is_ordinary(detector, n_rows):
    results = [rb.apply(detector, trips(seed, n_rows, month=2)) for seed in range(1, 11)]
    assert sum(drifts(result).height for result in results) == 0
    assert np.mean([result.rows["anomaly_flag"].mean() for result in results]) < 0.02


def test_a_small_shift_is_no_drift_however_significant(detector):
    new = trips(1, 20_000).with_columns(pl.col("wait") + 1.5)
    assert ks_2samp(trips(0)["wait"], new["wait"]).pvalue < 1e-6
    assert drifts(rb.apply(detector, new)).is_empty()


def test_the_distance_is_scipys_to_within_the_quantiles_spacing():
    rng = np.random.default_rng(0)
    for shift in (0, 0.3, 1, 5):
        old, new = rng.normal(size=900).round(1), rng.normal(shift, size=700).round(1)
        kept = (ColumnBaseline.of(pl.Series(each)).quantiles for each in (old, new))
        assert drift._distance(*kept) == pytest.approx(ks_2samp(old, new).statistic, abs=0.011)


def test_drift_changes_no_score_and_hides_no_outlier(detector):
    new = trips(1).with_columns(pl.col("miles") * 1.609344)
    new[7, "miles"], new[9, "wait"] = 90_000.0, 4_000.0
    rows = rb.apply(detector, new).rows
    assert rows["anomaly_flag"][[7, 9]].all()
    assert "miles" not in rows["anomaly_reasons"][9]
    alone = rb.apply(detector, new.head(10)).rows
    assert alone["anomaly_score"].to_list() == pytest.approx(rows["anomaly_score"][:10].to_list())


@pytest.mark.parametrize(("repeated", "words"), [(1_500, "is there twice"), (700, "loaded twice")])
def test_rows_loaded_twice(classifier, repeated, words):
    found = drifts(rb.apply(classifier, pl.concat([trips(1), trips(1).head(repeated)])))
    assert found.height == 1
    assert words in found["summary"][0]


def test_a_survey_repeats_itself_anyway():
    rng = np.random.default_rng(0)
    old, new = (pl.DataFrame(rng.choice(["yes", "no"], (n, 5))) for n in (300, 9_000))
    assert drifts(rb.apply(rb.detect(old).model, new)).is_empty()


def test_a_streamed_file_and_a_saved_model_give_the_same(detector, tmp_path):
    new = trips(1, 30_000).with_columns(pl.col("miles") * 1.609344)
    new.head(12_000).write_csv(tmp_path / "a.csv")
    new.tail(18_000).write_csv(tmp_path / "b.csv")
    with pytest.warns(UserWarning, match="holds rows"):
        rb.save(detector, tmp_path / "m.rbm")
    whole = rb.apply(detector, new)
    parts = rb.apply(tmp_path / "m.rbm", tmp_path / "a.csv", tmp_path / "b.csv", stream=True)
    assert drifts(parts).equals(drifts(whole))
    assert parts.rows["anomaly_flag"].equals(whole.rows["anomaly_flag"])
    ended = run_cli("apply", tmp_path / "m.rbm", tmp_path / "a.csv", "--fail-on-findings")
    assert ended.status == 1
    assert "kilometres for miles" in ended.out


def test_two_months_of_flights():
    january, february = (shared(f"data/grouped/flights_2013_0{n}.csv.gz") for n in (1, 2))
    model, new = rb.detect(january).model, rb.read_table(february)
    plain = rb.apply(model, new)
    assert plain.rows["anomaly_flag"].mean() < 0.05
    assert drifts(plain).is_empty()
    broken = new.filter(pl.col("origin") != "LGA").with_columns(
        arr_delay=pl.lit(None, pl.Int64), distance=pl.col("distance") * 1.609, dep_delay=0
    )
    result = rb.apply(model, pl.concat([broken, broken]))
    named = {"".join(columns) for columns in drifts(result)["columns"]}
    assert named >= {"", "arr_delay", "distance", "dep_delay", "origin"}
    assert result.rows["anomaly_flag"].mean() < 0.05


@pytest.mark.parametrize("stream", [False, True])
def test_a_classifier_is_judged_as_scikit_learn_would(classifier, tmp_path, stream):
    new = trips(1).with_columns(late=pl.when(pl.int_range(pl.len()) >= 40).then("late"))
    new.write_csv(tmp_path / "new.csv")
    result = rb.apply(classifier, tmp_path / "new.csv", label="late", stream=stream)
    known = result.rows.drop_nulls("late")
    truth, predicted, chance = (
        known["late"] == "y",
        known["predicted"] == "y",
        known["probability_y"],
    )
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "f1": metrics.f1_score(truth, predicted),
        "auroc": metrics.roc_auc_score(truth, chance),
        "brier": metrics.brier_score_loss(truth, chance),
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)
    assert (result.metrics["positive"], result.metrics["judged_rows"]) == ("y", 1_460)


def test_a_classifier_is_judged_on_its_own_class_of_interest(classifier):
    new = trips(1)
    mostly_late = pl.concat([new.filter(late="y"), new.filter(late="n").head(5)])
    assert rb.apply(classifier, mostly_late, label="late").metrics["positive"] == "y"
    assert rb.apply(classifier, new, label="late", positive="n").metrics["positive"] == "n"


def test_a_target_that_was_cut_is_judged_by_its_numbers():
    model = rb.classify(trips(0), target="wait", bins={"wait": [20]}, method="c45", folds=3).model
    result = rb.apply(model, trips(1), label="wait")
    assert sum(result.metrics["confusion_matrix"][1]) == (trips(1)["wait"] > 20).sum()


def test_labels_that_are_not_the_models_classes(classifier):
    with pytest.raises(rb.InputError, match='classes are "n" and "y"'):
        rb.apply(classifier, trips(1), label="depot")
    with pytest.raises(rb.InputError, match="no value"):
        rb.apply(classifier, trips(1), label="late", positive="yy")
    some = trips(1).with_columns(
        late=pl.when(pl.col("wait") > 40).then(pl.lit("lost")).otherwise("late")
    )
    assert "new-test-classes" in [n.kind for n in rb.apply(classifier, some, label="late").warnings]
