"""What the lag models show of themselves."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import pearsonr
from sklearn.linear_model import LinearRegression
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

import rarebird as rb
from tests.outbreaks import months, panel, read
from tests.support import run_cli

TABLE = panel(months(36))


def test_the_kept_features_and_coefficients_match_scipy_and_scikit_learn(tmp_path):
    TABLE.write_csv(source := tmp_path / "cases.csv")
    common = ("--method", "linear", "--lags", "1", "--terms-out", tmp_path / "terms.csv")
    assert run_cli("forecast", "--select", source, *common)[0] == 0
    assert run_cli("forecast", source, "--select", "1", *common)[0] == 0
    terms = pl.read_csv(tmp_path / "terms.csv").filter(horizon=1).sort("feature")
    known, target = TABLE["cases", "rain"].to_numpy()[:-4], TABLE["cases"].to_numpy()[4:]
    line = LinearRegression().fit(known, target)
    np.testing.assert_allclose(terms["coefficient"], [line.intercept_, *line.coef_], rtol=1e-6)
    p_values = [pearsonr(column, target).pvalue for column in known.T]
    np.testing.assert_allclose(terms["p_value"][1:], p_values, rtol=1e-6)
    strict = read(TABLE, lags=1, select=float(np.sqrt(np.prod(p_values)))).study.terms
    assert strict["p_value"].drop_nulls().to_list() == pytest.approx([min(p_values)])


def test_each_area_is_scored_with_and_without_selection():
    selected, every = (read(TABLE, select=p, scope="local", backtest=6) for p in (True, False))
    for name, run in (("mae_selected", selected), ("mae_all", every)):
        assert selected.study.selection[name].equals(
            run.skill.by_area.filter(model="linear")["mae"]
        )


def test_scores_of_classes_match_scikit_learn():
    result = read(
        TABLE.with_columns((pl.col("cases") - 6).clip(0)),
        method="naive-bayes",
        classes=3,
        backtest=8,
    )
    actual, predicted = result.backtest["observed_level"], result.backtest["level"]
    matrix = confusion_matrix(actual, predicted, labels=result.levels)
    assert np.array_equal(result.skill.confusion.drop("observed").to_numpy(), matrix)
    scores = precision_recall_fscore_support(actual, predicted, average="weighted", zero_division=0)
    found = [result.metrics[f"weighted_{name}"] for name in ("precision", "recall", "f1")]
    assert found == pytest.approx(scores[:3])
    errors = np.array([result.backtest[f"probability_{n}"] - (actual == n) for n in result.levels])
    assert result.metrics["mae"] == pytest.approx(np.abs(errors).mean())
    assert result.metrics["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))


def test_a_classifier_predicts_passing_the_threshold_at_the_least_cost():
    rows = read(TABLE, method="naive-bayes", cost=4, backtest=8).backtest
    assert rows["threshold"].equals(read(TABLE, backtest=8).backtest["threshold"])
    assert ((rows["observed"] > rows["threshold"]) == (rows["observed_level"] == "high")).all()
    assert ((rows["p_outbreak"] > 1 / 5) == (rows["level"] == "high")).all()
    assert rows["level"].n_unique() == 2 and rows["p_outbreak"].mean() < 0.5
    plain = read(TABLE, method="naive-bayes", backtest=8).backtest
    assert ((plain["p_outbreak"] > 0.5) == (plain["level"] == "high")).all()
    with pytest.raises(rb.InputError, match="some"):
        read(TABLE, method="naive-bayes", cost="some=3")


def test_a_tree_names_its_features(tmp_path):
    result = read(TABLE, method="c45", threshold=15, rules_out=tmp_path / "rules.csv")
    assert "rain_lag1" in result.study.trees["(pooled)", 1]
    assert set(pl.read_csv(tmp_path / "rules.csv")["then"]) == {"low", "high"}
