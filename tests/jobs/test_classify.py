import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import f1_score

import rarebird as rb
from rarebird.core.errors import Cancelled
from rarebird.core.threads import thread_limit
from rarebird.jobs.classify import plan, schemes, validation
from tests.support import ROOT, run_cli, shared

STUDENTS = ROOT / "examples" / "students.csv"
QUICK = {"n_estimators": 10, "max_iter": 20}


def claims(n_rows=600, seed=0, share=0.1):
    """Fraud follows the amount and the city, with noise."""
    rng = np.random.default_rng(seed)
    amount, city = rng.lognormal(size=n_rows), rng.choice(["Huế", "Leeds", "Варна"], n_rows)
    risk = np.log(amount) + (city == "Leeds") + rng.normal(0, 0.4, n_rows)
    return pl.DataFrame(
        {
            "amount": amount,
            "city": city,
            "age": pl.Series(rng.integers(18, 80, n_rows)).scatter(range(0, n_rows, 9), None),
            "fraud": np.where(risk > np.quantile(risk, 1 - share), "yes", "no"),
        }
    )


def classify(source, target="fraud", method="c45", **options):
    if not {"holdout", "test"} & options.keys():
        options.setdefault("folds", 3)
    return rb.classify(source, target=target, method=method, **options)


def noted(result, words):
    return any(words in note for note in result.notes)


@pytest.fixture(scope="module")
def auto():
    return classify(claims(), method="auto", params=QUICK)


def test_auto_compares_its_members_and_their_blend(auto):
    comparison = auto.comparison
    members = {"logistic", "additive", "extra-trees", "boosting"}
    assert set(comparison["method"]) == {"blend", *members, "backprop"}, "it has max_iter"
    assert comparison["kept"].arg_true().to_list() == [0]
    assert comparison["method"][0] == auto.model.method
    assert comparison["log_loss"][0] < 1.05 * comparison["log_loss"].min()
    assert (comparison["fit_seconds"] > 0).all()
    assert auto.model.tree.estimator.n_leaves_ == auto.metrics["companion"]["leaves"] <= 30
    assert noted(auto, "a little optimistic")


def test_metrics_describe_the_rows(auto):
    rows = auto.rows
    assert rows.columns == [*claims().columns, "predicted", "probability_no", "probability_yes"]
    assert auto.metrics["f1"] == pytest.approx(
        f1_score(rows["fraud"], rows["predicted"], pos_label="yes")
    )
    assert auto.metrics["f1"] > 0.6 and auto.metrics["baseline_accuracy"] == 0.9
    assert json.loads(json.dumps(auto.metrics, allow_nan=False)) == auto.metrics
    assert_frame_equal(pickle.loads(pickle.dumps(auto)).rows, rows)


def test_threads_do_not_change_the_result(auto):
    with thread_limit(1):
        alone = classify(claims(), method="auto", params=QUICK)
    assert_frame_equal(alone.rows, auto.rows, check_exact=True)
    assert alone.metrics == auto.metrics


@pytest.fixture
def pooled(monkeypatch):
    """Each method's latest out-of-fold predictions."""
    found, pool = {}, validation.CrossValidation.pool

    def recorded(self, method, predictions):
        found[method] = pool(self, method, predictions)
        return found[method]

    monkeypatch.setattr(validation.CrossValidation, "pool", recorded)
    return found


def test_vote_fits_no_member_twice(monkeypatch, pooled):
    fitted, fit_method = [], validation.fit_method
    monkeypatch.setattr(validation, "fit_method", lambda *a: fitted.append(a[0]) or fit_method(*a))
    members = ("c45", "naive-bayes")
    vote = classify(STUDENTS, "outcome", "vote", params={"methods": members})
    assert sorted(fitted) == sorted(members * 3)
    raw = {name: result.raw for name, result in pooled.items()}
    np.testing.assert_allclose(raw["vote"], np.mean([raw[name] for name in members], axis=0))
    np.testing.assert_array_equal(
        vote.rows.select("^probability_.*$"), pooled["vote"].probabilities
    )


@pytest.mark.filterwarnings("ignore:.*holds rows")
def test_a_saved_model_predicts_as_it_did(tmp_path):
    options = {"fill": "likely", "bins": {"amount": 8}, "select": 3, "params": QUICK, "folds": 2}
    result = classify(claims(200), method="vote", save=tmp_path / "m.rbm", **options)
    assert noted(result, "holds rows of the training data")
    fresh = claims(50, seed=1).drop("fraud")
    expected = rb.apply(result.model, fresh).rows
    assert_frame_equal(
        rb.apply(rb.load(tmp_path / "m.rbm"), fresh).rows, expected, check_exact=True
    )
    threshold = result.metrics["threshold"]
    assert ((expected["probability_yes"] > threshold) == (expected["predicted"] == "yes")).all()


@pytest.mark.parametrize("balance", ["auto", "over", "smote"])
def test_shuffled_labels_score_at_chance(balance):
    # Selecting among 150 columns of noise, or resampling, before the split would score far higher.
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.integers(2, size=(240, 150)) + rng.normal(0, 0.01, (240, 150)))
    frame = frame.with_columns(fraud=rng.permutation(240) < 40)
    result = classify(frame, method="naive-bayes", balance=balance, select=15)
    assert abs(result.metrics["classes"]["True"]["roc_area"] - 0.5) < 0.12
    assert result.metrics["kappa"] < 0.12
    assert noted(result, "what guessing could give")


def test_nothing_is_learned_from_a_folds_own_rows(monkeypatch, pooled):
    monkeypatch.setattr(schemes, "stratified_folds", lambda codes, n, *_: np.arange(len(codes)) % n)
    frame, own = claims(), pl.int_range(600) % 3 == 0
    shuffled = frame.with_columns(pl.col("fraud").shuffle(1).over(own).alias("other"))
    changed = shuffled.with_columns(fraud=pl.when(own).then("other").otherwise("fraud")).drop(
        "other"
    )
    options = {"method": "boosting", "balance": "smote", "select": 2, "bins": 6}
    before, after = (classify(each, **options) and pooled["boosting"] for each in (frame, changed))
    np.testing.assert_array_equal(before.raw[::3], after.raw[::3])
    assert not np.array_equal(before.raw, after.raw)


def test_no_fold_is_calibrated_by_its_own_labels(monkeypatch):
    calls, pool = [], validation.CrossValidation.pool
    monkeypatch.setattr(validation.CrossValidation, "pool", lambda *a: calls.append(a) or pool(*a))
    classify(claims(), method="naive-bayes")
    folds, method, predictions = next(call for call in calls if call[1] == "naive-bayes")
    own, codes = folds.splits.test(0), folds.training.codes
    flipped = replace(
        folds, training=replace(folds.training, codes=np.where(own, 1 - codes, codes))
    )
    before, after = (pool(each, method, predictions) for each in (folds, flipped))
    np.testing.assert_array_equal(before.probabilities[own], after.probabilities[own])
    assert not np.allclose(before.probabilities[~own], after.probabilities[~own])


def test_twelve_positives_are_not_lost_behind_accuracy():
    path = shared("data/arff/unbalanced.arff")
    plain, result = classify(path, "Outcome", balance="none"), classify(path, "Outcome")
    assert plain.model.estimator.n_leaves_ == 1 and plain.metrics["recall"] == 0
    assert result.model.estimator.n_leaves_ > 1 and (result.rows["predicted"] == "Active").any()
    assert result.summary.index("recall") < result.summary.index("Accuracy")


@pytest.mark.parametrize("balance", ["auto", "weights"])
def test_a_balanced_tree_counts_real_rows(balance):
    frame = claims(share=0.03).drop("age")
    result = classify(frame, balance=balance)
    applied = rb.apply(result.model, frame).rows
    for _, rows in applied.group_by("rule"):
        share = result.model.calibrator.calibrated((rows["fraud"] == "yes").mean(), 1)
        assert rows["probability_yes"][0] == pytest.approx(share)
    assert rb.export(result.model).rows["rows"].sum() == pytest.approx(600)


def test_a_tiny_class_gets_fewer_folds_and_neighbours():
    result = rb.classify(claims(200, share=0.02), target="fraud", method="c45", balance="smote")
    assert result.metrics["folds"] == 4
    assert noted(result, "4 folds, not 10") and noted(result, "fewer than 5 neighbours")


def test_a_class_of_one_row_and_a_tiny_table_run():
    frame = pl.DataFrame({"x": [1, 2, 3, 4, 5], "k": list("ababa"), "fraud": list("aabbc")})
    result = classify(frame, method="auto", params=QUICK)
    assert result.rows["predicted"].null_count() == 0 and noted(result, "one row each")


def test_large_data_gets_fewer_folds_and_samples(monkeypatch):
    monkeypatch.setattr(plan, "_FOLDS_UP_TO_ROWS", {100: 10})
    monkeypatch.setattr(plan, "_COMPARED_ROWS", 200)
    members = {"methods": ("c45", "naive-bayes")}
    result = rb.classify(claims(), target="fraud", method="vote", params=members)
    assert result.metrics["folds"] == 3 and noted(result, "enough for 600 rows")
    assert noted(result, "naive-bayes 200") and result.metrics["f1"] > 0.6


@pytest.mark.parametrize("cost", [20, "yes=20", {"yes": 20}, {("yes", "no"): 20}, ["yes->no=20"]])
def test_a_costly_miss_buys_recall(cost):
    plain = classify(claims(), method="naive-bayes", balance="none")
    result = classify(claims(), method="naive-bayes", balance="none", cost=cost)
    counts = np.array(result.metrics["confusion_matrix"]["counts"])
    assert result.metrics["cost_per_row"] == pytest.approx((counts[0, 1] + 20 * counts[1, 0]) / 600)
    assert result.metrics["cost_per_row"] < plain.assessment.mean_cost(result.objective.costs) / 2


def test_costs_among_three_classes_pick_the_cheapest():
    rows = classify(STUDENTS, "outcome", "naive-bayes", cost={"fail": 9}).rows
    chances = rows.select(pl.col("^probability_.*$")).to_numpy() * [1, 9, 1]
    assert rows["predicted"].to_list() == [
        ["distinction", "fail", "pass"][i] for i in chances.argmax(1)
    ]


def test_a_given_threshold_is_used_as_it_is():
    rows = classify(claims(), method="naive-bayes", threshold=0.8).rows
    assert ((rows["probability_yes"] > 0.8) == (rows["predicted"] == "yes")).all()


def test_a_holdout_is_a_third_that_the_model_never_saw():
    frame = claims()
    result = classify(frame, holdout=True)
    held = result.rows.filter("held_out")
    assert len(held) == result.metrics["rows"] == 200 and (held["fraud"] == "yes").sum() == 20
    assert result.metrics["accuracy"] == (held["fraud"] == held["predicted"]).mean()
    same = classify(frame.filter(~result.rows["held_out"]), test=held[frame.columns])
    assert_frame_equal(same.rows, held.drop("held_out"))


def test_a_test_file_is_matched_by_name_and_a_new_category_is_missing():
    test = claims(90, seed=1).sort("fraud", descending=True)
    expected = classify(claims(), test=test.with_columns(pl.col("city").replace("Huế", None)))
    changed = test.with_columns(
        pl.col("city").replace("Huế", "Oslo"), pl.col("fraud").cast(pl.Enum(["yes", "no"]))
    )
    result = classify(claims(), test=changed[test.columns[::-1]])
    assert result.metrics == expected.metrics and result.metrics["rows"] == 90
    assert result.rows["probability_yes"].equals(expected.rows["probability_yes"])


def test_a_class_only_in_the_test_file_counts_as_an_error():
    test = claims(90, seed=1).with_columns(pl.col("fraud").replace("yes", "maybe"))
    result = classify(claims(), test=test, cost=3)
    assert result.metrics["classes"]["maybe"]["tpr"] == 0 and result.metrics["accuracy"] <= 0.9


def test_rows_with_a_blank_target_are_predicted_and_not_trained_on():
    frame = claims()
    gapped = frame.with_columns(pl.when(pl.int_range(600) % 6 > 0).then("fraud"))
    result, without = classify(gapped), classify(gapped.drop_nulls("fraud"))
    assert result.metrics == without.metrics
    assert_frame_equal(result.rows.drop_nulls("fraud"), without.rows)
    assert_frame_equal(result.rows[::6], rb.apply(result.model, gapped[::6]).rows)


def test_an_id_is_left_out_and_a_giveaway_is_named():
    frame = claims().with_columns(
        claim_id=pl.int_range(600),
        refund=(pl.col("fraud") == "yes") * pl.col("amount"),
        case=pl.when(pl.col("fraud") == "yes").then(pl.lit("open")),
    )
    result = classify(frame)
    assert "claim_id" not in result.model.columns
    assert noted(result, '"refund" and "case" each predict the target almost perfectly')
    assert not noted(classify(claims()), "almost perfectly")


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series([4, 2], dtype=pl.Int8),
        pl.Series([True, False]),
        pl.Series([0.5, 1.0]),
        pl.Series(["007", "08"]),
        pl.Series(["sí, señor", "no"], dtype=pl.Enum(["sí, señor", "unused", "no"])),
    ],
)
def test_predictions_keep_the_targets_type_and_spelling(labels, tmp_path):
    frame = claims().with_columns(fraud=labels.gather(claims()["fraud"].eq("no").cast(pl.Int64)))
    result = classify(frame, save=tmp_path / "m.rbm")
    for rows in (result.rows, rb.apply(rb.load(tmp_path / "m.rbm"), frame).rows):
        assert rows["predicted"].dtype == rows["fraud"].dtype
        assert (rows["predicted"] == rows["fraud"]).mean() > 0.85
        assert {f"probability_{label}" for label in labels} <= set(rows.columns)


def test_numbered_classes_keep_a_named_one_and_pandas_is_taken():
    frame = pd.DataFrame({"x": np.arange(200.0) % 50, "y": ["1", "2"] * 98 + ["other"] * 4})
    assert list(classify(frame, "y").metrics["classes"]) == ["1", "2", "other"]


def test_a_continuous_target_is_refused_or_binned():
    with pytest.raises(rb.InputError, match="bins=3"):
        classify(claims(), "amount")
    sizes = [
        figures["rows"]
        for figures in classify(claims(), "amount", bins=3).metrics["classes"].values()
    ]
    assert sizes == [200, 200, 200]
    result = classify(claims(), "age", bins=["age=30,60"])
    assert result.class_names == ["up to 30", "over 30 up to 60", "over 60"]


def test_selection_keeps_the_columns_that_matter():
    result = classify(STUDENTS, "outcome", select=2)
    assert result.model.columns == ("attendance", "previous_grade")
    assert list(result.metrics["gain_ratios"])[:2] == ["attendance", "previous_grade"]


def test_progress_can_cancel_before_anything_is_written(tmp_path):
    def stop(stage, done):
        if stage == "Cross-validating" and done:
            raise Cancelled

    with pytest.raises(Cancelled):
        classify(claims(), progress=stop, out=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--target outcom", 'Did you mean "outcome"'),
        ("--method tree", 'no --method "tree"'),
        ("--folds 1", "--folds must be"),
        ("--folds 5 --holdout", "Choose one of"),
        ("--holdout 2", "--holdout must be"),
        ("--cost fial=3", 'Did you mean "fail"'),
        ("--cost many", "--cost must be"),
        ("--threshold 0.3", "needs two classes"),
        ("--bins job=3", "needs numbers"),
        ("--set confidenc=0.1", "c45.confidence"),
        ("--method c45 --set confidence=7", "confidence must be"),
        ("--out rows.txt", ".csv"),
    ],
)
def test_bad_options_get_one_clear_message(arguments, words):
    finished = run_cli("classify", STUDENTS, "--target", "outcome", *arguments.split())
    assert (finished.status, finished.out) == (2, "")
    assert words in finished.err and finished.err.count("\n") == 1


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (list("aaaaaa"), 'only "a"'),
        (list("abcdef"), "6 different"),
        (["a", "a", "b", *[None] * 3], "at least 4"),
    ],
)
def test_a_hopeless_target_is_refused(labels, words):
    with pytest.raises(rb.InputError, match=words):
        classify(pl.DataFrame({"x": [1, 5, 2, 2, 7, 1], "fraud": labels}))


def test_the_command_prints_tables_or_json():
    command = ("classify", STUDENTS, "--target", "outcome", "--method", "c45")
    shown = run_cli(*command).out
    assert all(
        words in shown for words in ("Majority baseline", "predicted fail", "attendance = low")
    )
    metrics = json.loads(run_cli(*command, "--holdout", "--json").out)["metrics"]
    assert (metrics["evaluation"], metrics["rows"]) == ("holdout", 55)


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_for_a_very_rare_class_has_a_rule_for_it(seed):
    path = shared("data/arff/unbalanced.arff")
    fitted = rb.classify(path, target="Outcome", method="c45", seed=seed)
    assert "THEN Active" in rb.export(fitted.model, to="rules").text


def test_one_categorical_column_may_be_named_by_plain_text():
    table = claims().with_columns(grade=pl.int_range(pl.len()) % 12 * 5)
    features = classify(table, categorical="grade").model.estimator.encoder_.features
    assert [len(each.categories) for each in features if each.column == "grade"] == [12]


def test_leakage_and_chance_are_warnings():
    table = claims()
    leaky = classify(table.with_columns(refunded=pl.col("fraud") == "yes"))
    blind = classify(table["age", "fraud"])
    assert [note.kind for note in leaky.notes if note.is_warning] == ["target-leakage"]
    assert [note.kind for note in blind.notes if note.is_warning] == ["no-better-than-chance"]
