import json
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import rarebird as rb
from rarebird.core.errors import Cancelled
from rarebird.jobs.sweep.options import SweepOptions
from tests.support import run_cli, shared

SMALL = {"label": "kind", "trees": "10,30", "sample_size": [16, 64], "repeats": 3}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    odd = np.arange(300) % 10 == 0
    X = rng.normal(size=(300, 3)) + 2 * odd[:, None] * [1, 0, 0]
    frame = pl.DataFrame(X, schema=["<b>shifted", "b", "c"])
    return frame.with_columns(kind=pl.Series(np.where(odd, "odd", "usual")))


def run_seed(repeat):
    return int(np.random.default_rng([0, repeat]).integers(2**31))


@pytest.mark.parametrize("protocol", ["all", "clean"])
def test_each_cell_is_what_a_forest_of_that_size_gives(table, protocol):
    X, odd = table.drop("kind"), table["kind"] == "odd"
    train = X if protocol == "all" else X.filter(~odd)
    for row in rb.sweep(table, protocol=protocol, **SMALL).rows.iter_rows(named=True):
        aucs = []
        for repeat in range(3):
            forest = rb.IsolationForest(row["trees"], max_samples=row["sample_size"])
            forest.set_params(random_state=run_seed(repeat))
            aucs.append(roc_auc_score(odd, forest.fit(train).anomaly_scores(X)))
        expected = np.mean(aucs), np.std(aucs, ddof=1), min(aucs)
        assert (row["auc"], row["auc_sd"], row["auc_min"]) == pytest.approx(expected, abs=1e-4)


def test_holdout_scores_only_rows_it_did_not_fit(table, monkeypatch):
    from rarebird.detectors.gaussian import GaussianDetector

    seen = []
    for name in ("fit", "anomaly_scores"):
        original = getattr(GaussianDetector, name)

        def spy(detector, X, original=original):
            seen.append(set(X["b"]))
            return original(detector, X)

        monkeypatch.setattr(GaussianDetector, name, spy)
    rb.sweep(table, label="kind", protocol="holdout", methods="gaussian", repeats=1)
    fitted, scored = seen[:2]
    assert (len(fitted), len(scored), len(fitted & scored)) == (210, 90, 0)
    assert len(scored & set(table.filter(kind="odd")["b"])) == 9


def test_the_best_pair_has_its_curve_tenths_and_contrast(table):
    result = rb.sweep(table, top=15, **SMALL)
    (finding,), (best,) = result.findings, result.metrics["best"]
    assert best["auc"] == result.rows["auc"].max() and "hindsight" in result.summary
    assert np.trapezoid(*finding.roc[::-1]) == pytest.approx(best["auc"], abs=0.005)
    flagged = 0.9 * finding.deciles["fpr"] + 0.1 * finding.deciles["tpr"]
    assert flagged.to_list() == pytest.approx(np.arange(11) / 10)
    assert (finding.k, finding.contrast["column"][0]) == (15, "<b>shifted")
    assert pickle.loads(pickle.dumps(result)).rows.equals(result.rows)


def test_files_methods_and_protocols_are_compared(table):
    result = rb.sweep(
        [table, table[:50]], methods="iforest,gaussian", protocol=["all", "holdout"], **SMALL
    )
    assert len({finding.name for finding in result.findings}) == result.preview().height == 8
    assert result.rows.height == 4 * 4 + 4
    assert [finding.n_runs for finding in result.findings[:4]] == [3, 3, 1, 3]
    assert any("fits 34 rows" in note for note in result.notes)


def test_rows_without_a_label_are_fitted_but_not_judged(table):
    blanked = table.with_columns(kind=pl.when(pl.col("b") < 1).then("kind"))
    known, odd = (table["b"] < 1).to_numpy(), (table["kind"] == "odd").to_numpy()
    scores = rb.GaussianDetector().fit(table.drop("kind")).anomaly_scores(table)
    found = rb.sweep(blanked, label="kind", methods="gaussian").rows["auc"][0]
    assert found == pytest.approx(roc_auc_score(odd[known], scores[known]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "knid"}, 'Did you mean "kind"'),
        ({"protocol": "cleen"}, 'Did you mean "clean"'),
        ({"methods": "forest"}, 'Did you mean "iforest"'),
        ({"trees": "10,x"}, "`trees` must be a whole number"),
        ({"trees": "[1]"}, "`trees` must be a whole number"),
        ({"trees": ""}, "`trees` takes 1 to"),
        ({"sample_size": 1}, "`sample_size` must be"),
        ({"repeats": 0}, "`repeats` must be"),
        ({"protocol": "holdout", "holdout": 1}, "`holdout` must be"),
        ({"params": {"max_samples": 9}}, "Use `sample_size`"),
        ({"params": {"depth": 9}}, 'parameter "depth"'),
    ],
)
def test_bad_options_are_named(table, options, message):
    with pytest.raises(rb.InputError, match=message):
        rb.sweep(table, **SMALL | options)


def test_too_few_rows_to_learn_from(table):
    with pytest.raises(rb.InputError, match="leaves 2 rows"):
        rb.sweep(table[:3], label="kind", protocol="clean")


def test_progress_can_cancel(table):
    def cancel(stage, done):
        if stage.startswith("Sweeping"):
            raise Cancelled

    with pytest.raises(Cancelled):
        rb.sweep(table, progress=cancel, **SMALL)


def test_the_command_runs_the_published_grid(table, tmp_path):
    table.write_csv(source := tmp_path / "t.csv")
    command = ("sweep", source, "--label", "kind", "--repeats", 2)
    finished = run_cli(*command, "--out", tmp_path / "grid.csv")
    assert finished.status == 0 and "hindsight" in finished.out and "(1.000, 1.000)" in finished.out
    pairs = pl.read_csv(tmp_path / "grid.csv").select("trees", "sample_size").rows()
    assert (
        pairs
        == [(trees, size) for trees in SweepOptions.trees for size in SweepOptions.sample_size]
        and len(pairs) == 84
    )
    printed = json.loads(run_cli(*command, "--protocol", "all,clean", "--trees", 5, "--json").out)
    assert [best["protocol"] for best in printed["metrics"]["best"]] == ["all", "clean"]
    assert run_cli(*command, "--out", source).status == 2


def test_the_report_draws_in_a_browser(table, tmp_path, page):
    result = rb.sweep(table, methods="iforest,gaussian", **SMALL)
    rb.write_report(result, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.wait_for_function("document.querySelectorAll('svg.marks, canvas').length == 5")
    assert "<b>shifted" in page.inner_text("body")


@pytest.mark.parametrize(
    "name", ["breast_cancer_wisconsin", "spambase", "pima_diabetes", "mammographic_mass"]
)
def test_the_published_figures_are_reached(name):
    published = pl.read_csv(shared("expected/thesis.csv")).filter(set=name)
    grid = {key: published[key].unique() for key in ("protocol", "trees", "sample_size")}
    found = rb.sweep(shared(f"data/thesis/{name}.csv"), label="class", **grid).rows
    joined = published.join(found, on=list(grid))
    assert joined.height == published.height
    assert (joined["auc"] >= joined["published_auc"] - 0.03).all()
