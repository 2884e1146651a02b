import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics

import rarebird as rb
from rarebird.core.errors import Cancelled
from rarebird.jobs.detect.in_memory import restore, review
from rarebird.jobs.detect.options import DetectOptions
from rarebird.model.file import load, write_model
from rarebird.model.registry import DETECTORS
from rarebird.tables.read import load_table
from tests.support import ROOT, shared

ORDERS = ROOT / "examples/orders.csv"
WRONG_ORDERS = {141, 416, 734, 903, 1208, 1389, 1651, 1872}
ADDED = ["anomaly_score", "anomaly_rank", "anomaly_flag", "anomaly_reasons"]


def labelled(n_rows=2_000, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(n_rows) < 0.05
    values = rng.normal(size=(n_rows, 3)) * np.where(truth, 3, 1)[:, None]
    return pl.DataFrame(values, schema=["a", "b", "c"]).with_columns(
        kind=pl.Series(np.where(truth, "fraud", "fine"))
    )


def row_numbers(rows, condition):
    return set(rows.with_row_index(offset=1).filter(condition)["index"])


def test_the_default_finds_the_wrong_orders():
    rows = rb.detect(ORDERS).rows
    assert rows.columns == [*pl.read_csv(ORDERS).columns, *ADDED]
    assert row_numbers(rows, pl.col("anomaly_rank") <= 12) >= WRONG_ORDERS
    assert rows.filter(pl.col("anomaly_rank") <= 20)["anomaly_reasons"].str.len_chars().min() > 0


@pytest.mark.parametrize("method", DETECTORS)
def test_apply_repeats_detect_in_any_batch(method):
    found = rb.detect(ORDERS, method=method, contamination=0.02)
    assert found.metrics["flagged"] == 40
    assert found.rows.filter("anomaly_flag")["anomaly_reasons"].null_count() == 0
    assert_frame_equal(rb.apply(found.model, ORDERS).rows, found.rows, rel_tol=1e-9)
    few = rb.apply(found.model, rb.read_table(ORDERS)[138:143]).rows
    assert_frame_equal(few[ADDED[:3]], found.rows[138:143][ADDED[:3]], rel_tol=1e-9)


def test_noise_has_no_answer_but_shows_its_top_rows():
    found = rb.detect(np.random.default_rng(0).normal(size=(1_000, 4)), method="iforest")
    assert found.summary.startswith("No row stands apart")
    assert found.preview()["anomaly_rank"].to_list() == list(range(1, 21))


def test_the_label_judges_and_is_no_feature():
    table = labelled()
    found = rb.detect(table, label="kind", method="iforest", contamination=0.05)
    scores, truth = found.rows["anomaly_score"], table["kind"] == "fraud"
    assert scores.equals(rb.detect(table.drop("kind"), method="iforest").rows["anomaly_score"])
    assert found.metrics["auroc"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert found.metrics["f1"] == pytest.approx(metrics.f1_score(truth, found.rows["anomaly_flag"]))
    top_k = found.rows.sort("anomaly_rank").head(truth.sum())
    assert found.metrics["precision_at_k"] == pytest.approx((top_k["kind"] == "fraud").mean())
    flipped = rb.detect(table, label="kind", positive="Fine", method="iforest")
    assert flipped.metrics["auroc"] == pytest.approx(1 - found.metrics["auroc"])


def test_the_order_of_columns_changes_no_score():
    table = labelled()
    assert rb.detect(table).rows[ADDED].equals(rb.detect(table[:, ::-1]).rows[ADDED])
    array = np.random.default_rng(0).normal(size=(300, 12))
    expected = rb.IsolationForest(random_state=0).fit(array).anomaly_scores(array)
    assert rb.detect(array, method="iforest").rows["anomaly_score"].to_list() == expected.tolist()


def test_blank_labels_are_scored_but_not_judged():
    table = labelled().with_columns(pl.when(pl.int_range(2_000) >= 500).then("kind"))
    found = rb.detect(table, label="kind", method="iforest")
    assert sum(found.metrics["confusion_matrix"].values()) == 1_500
    assert found.rows["anomaly_score"].null_count() == 0


def test_tuning_reports_on_test_rows_alone():
    table = labelled(10_000)
    n_anomalies = (table["kind"] == "fraud").sum()
    found = rb.detect(table, label="kind", method="gaussian", tune=True)
    assert found.metrics["k"] == n_anomalies // 2
    judged = sum(found.metrics["confusion_matrix"].values())
    assert judged == pytest.approx(10_000 * (n_anomalies // 2) / n_anomalies, abs=2)
    assert not found.source.label.is_anomaly[found.fit.split.train].any()
    assert not found.source.label.known[found.fit.split.validation].any()
    by_epsilon = rb.GaussianDetector(epsilon=found.metrics["epsilon"])
    by_epsilon.fit(table[found.fit.split.train].drop("kind"))
    assert (by_epsilon.predict(table) == -1).tolist() == found.rows["anomaly_flag"].to_list()
    eager = rb.detect(table, label="kind", method="gaussian", tune=True, recall=0.95)
    assert found.metrics["recall"] < 0.9 < eager.metrics["recall"]


@pytest.mark.parametrize("recall", [None, 0.8])
def test_tuning_promises_the_precision_that_new_rows_give(recall):
    rng = np.random.default_rng(0)

    def draw(n_rows):
        fraud = rng.random(n_rows) < 0.02
        return pl.DataFrame({"x": rng.normal(size=n_rows) + 3 * fraud, "fraud": fraud})

    found = rb.detect(draw(60_000), label="fraud", method="gaussian", tune=True, recall=recall)
    fresh = rb.apply(found.model, draw(60_000), label="fraud")
    for name in ("precision", "f1", "average_precision", "precision_at_k"):
        assert found.metrics[name] == pytest.approx(fresh.metrics[name], abs=0.08)
    evaluation = found.score_summary.evaluation
    assert evaluation.tally.prevalence == pytest.approx(0.02, abs=0.002)
    assert evaluation.tally.confusion(found.model.threshold) == evaluation.confusion
    tally = fresh.score_summary.evaluation.tally
    assert recall or fresh.metrics["f1"] > tally.confusion(tally.best_threshold()).f1 - 0.03


@pytest.mark.parametrize("method", ["auto", "iforest", "knn"])
def test_the_false_alarm_rate_holds_on_fresh_rows(method):
    rng = np.random.default_rng(0)
    found = rb.detect(rng.lognormal(size=(4_000, 3)), method=method, clean=True, false_alarms=0.03)
    fresh = rb.apply(found.model, rng.lognormal(size=(5_000, 3))).rows
    assert fresh["anomaly_flag"].mean() == pytest.approx(0.03, abs=0.012)
    assert fresh["anomaly_flag"].to_list() == (fresh["anomaly_p_value"] <= 0.03).to_list()
    assert (fresh["anomaly_p_value"] <= 0.5).mean() == pytest.approx(0.5, abs=0.04)


def test_ties_at_the_cut_are_all_flagged_with_a_note():
    values = np.r_[np.random.default_rng(0).normal(size=(90, 2)), np.full((10, 2), 9.0)]
    found = rb.detect(values, method="gaussian", contamination=0.05)
    assert row_numbers(found.rows, "anomaly_flag") == set(range(91, 101))
    assert any("tie" in note for note in found.notes)


def test_verdicts_by_number_identifier_or_whole_row_agree(tmp_path):
    found = rb.detect(ORDERS)
    marks = {141: False, 1389: True, 1651: True}
    expected = review(found, marks)
    assert expected.model.verdicts == marks
    assert expected.rows["anomaly_rank"][140] > found.rows["anomaly_rank"][140]
    words = pl.Series("verdict", ["fine", "Anomaly", "anomaly"])
    marked = found.rows[[number - 1 for number in marks]].with_columns(words)
    numbered = pl.DataFrame({"row": list(marks), "verdict": words})
    for table in (numbered, marked["order_id", "verdict"], marked.drop("order_id").reverse()):
        table.write_csv(tmp_path / "verdicts.csv")
        again = rb.detect(ORDERS, verdicts=tmp_path / "verdicts.csv")
        assert_frame_equal(again.rows, expected.rows)
    assert_frame_equal(review(expected).rows, found.rows)


@pytest.mark.parametrize("word", ["wrong", "Right", "correct", "bad"])
def test_a_verdict_that_could_mean_either_is_refused(word):
    for verdicts in (pl.DataFrame({"row": [1], "verdict": [word]}), {1: word}):
        with pytest.raises(rb.InputError, match=f'row 1: the verdict "{word}" could describe'):
            rb.detect(labelled(), verdicts=verdicts)


def test_words_in_a_mapping_of_verdicts_are_read_as_in_a_file():
    found = rb.detect(labelled(200), verdicts={1: "fine", 2: "anomaly", 3: 0, 4: np.True_})
    assert found.model.verdicts == {1: False, 2: True, 3: False, 4: True}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "lof", "clean": True, "false_alarms": 0.05},
        {"method": "gaussian", "tune": True},
        {"method": "iforest", "reduce": "pca", "params": {"contamination": 0.1}},
    ],
)
def test_a_stored_model_is_reviewed_without_a_new_fit(tmp_path, monkeypatch, options):
    table, options = labelled(600), options | {"label": "kind"}
    marks = {} if "method" in options else {1: True, 2: False}
    found = rb.detect(table, **options)
    reviewed = review(found, marks, threshold=0.6)
    write_model(reviewed.model, tmp_path / "model.rbm")
    monkeypatch.delattr("rarebird.detectors.base.Detector.fit_encoded")
    restored = restore(
        load(tmp_path / "model.rbm"), load_table(table), DetectOptions(**options), threshold=0.6
    )
    assert_frame_equal(restored.rows, reviewed.rows, rel_tol=1e-9)
    assert (restored.metrics, restored.summary) == (reviewed.metrics, reviewed.summary)
    assert_frame_equal(review(restored).rows, found.rows, rel_tol=1e-9)


def test_an_earlier_output_keeps_its_columns():
    first = rb.detect(labelled().drop("kind"), method="iforest").rows
    second = rb.detect(first, method="gaussian")
    assert second.rows["anomaly_score_input"].equals(first["anomaly_score"])
    assert second.model.columns == ("a", "b", "c")


@pytest.mark.parametrize("stream", [False, True])
def test_names_that_look_like_patterns_are_only_names(tmp_path, stream):
    table = labelled().with_columns(shop=pl.int_range(2_000).mod(3).cast(pl.String) + "x")
    expected = rb.detect(table, label="kind", verdicts={3: True}).rows["anomaly_score"]
    table.columns = ["*", "^.*$", "^a.*$", "^kind|c$", "^s.*$"]
    found = rb.detect(
        table, label="^kind|c$", verdicts={3: True}, stream=stream, out=tmp_path / "out.csv"
    )
    rb.write_report(found, tmp_path / "report.html")
    assert found.rows.columns == [*table.columns, *ADDED, "anomaly_verdict"]
    assert found.rows["anomaly_score"].to_list() == pytest.approx(expected.to_list())


def test_progress_can_cancel_before_anything_is_written(tmp_path):
    def cancel(stage, done):
        if stage == "Scoring rows":
            raise Cancelled

    with pytest.raises(Cancelled):
        rb.detect(ORDERS, method="iforest", out=tmp_path / "out.csv", progress=cancel)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "iforst"}, 'Did you mean "iforest"'),
        ({"label": "knd"}, 'Did you mean "kind"'),
        ({"label": "a"}, "different values"),
        ({"label": "kind", "positive": "theft"}, "fine, fraud"),
        ({"tune": True}, "`tune` needs `label`"),
        ({"contamination": 5}, "from 0 to 0.5"),
        ({"clean": True, "false_alarms": 0.0001}, "at least 20,000 normal rows"),
        ({"clean": True, "false_alarms": 0.1, "contamination": 0.1}, "Choose one"),
        ({"params": {"trees": 3}}, "trees"),
        ({"method": "gaussian", "params": {"reshape": "no"}}, "true or false"),
        ({"verdicts": {5_000: True}}, "no such row"),
        ({"verdicts": pl.DataFrame({"row": [1], "verdict": ["maybe"]})}, "maybe"),
    ],
)
def test_bad_options_name_the_cure(options, message):
    with pytest.raises(rb.InputError, match=message):
        rb.detect(labelled(), **options)


def test_next_month_puts_the_huge_amount_first_and_names_the_new_category(tmp_path):
    rb.detect(shared("data/planted/expenses.csv"), save=tmp_path / "model.rbm")
    rows = rb.apply(tmp_path / "model.rbm", shared("data/planted/next_month.csv")).rows
    assert rows["anomaly_score"].arg_max() == 3
    assert all("Tiền điện tử" in reason for reason in rows["anomaly_reasons"][:3])
