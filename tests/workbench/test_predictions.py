"""A classifier's page: the reasons for a row, trying one, and what downloads as SQL."""

import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import rarebird as rb
from rarebird.jobs.export.sql import as_its_tree
from rarebird.tables.read import load_table
from rarebird.workbench.predictions import Explained


@pytest.fixture(scope="module")
def loans(tmp_path_factory):
    """One input has the name of an added column, and one has a category "unknown"."""
    rng = np.random.default_rng(0)
    debt, rule = rng.integers(0, 100, 240), rng.choice(["strict", "lax", "unknown"], 240)
    is_late = debt + 25 * (rule == "lax") + rng.normal(0, 20, 240) > 85
    path = tmp_path_factory.mktemp("loans") / "loans.csv"
    columns = {"debt": debt, "rule": rule, "paid": np.where(is_late, "late", "on time")}
    pl.DataFrame(columns).write_csv(path)
    return path


@pytest.fixture(scope="module")
def runs(server, loans):
    file, common = server.upload(loans), {"target": "paid", "folds": "3", "threshold": "0.2"}
    return {m: server.finish("classify", file, method=m, **common) for m in ("c45", "naive-bayes")}


def opened(page, server, run):
    page.goto(server.link)
    page.goto(server.url + run)
    expect.set_options(timeout=20_000)
    return page


def model_of(server, run, folder):
    (folder / "model.rbm").write_bytes(server.get(f"{run}/download/model.rbm").content)
    return rb.load(folder / "model.rbm")


def test_any_row_opens_its_reasons_and_a_rule_of_the_rules_table(
    page, server, runs, loans, tmp_path
):
    run = runs["c45"]
    tab, rows, model = opened(page, server, run), server.rows(run), model_of(server, run, tmp_path)
    for heading in ("How far to trust it", "Why it predicts so"):
        expect(tab.get_by_role("heading", name=heading)).to_be_visible()
    likeliest = tab.locator("figure", has_text="Reasons are the").locator("td").first
    expect(likeliest).to_have_text(str(rows["probability_late"].arg_max() + 2))
    expect(tab.locator("#rows")).not_to_contain_text("THEN")
    tab.locator("#rows").get_by_role("button", name="Next").click()
    button = tab.locator('[data-reasons="30"]')
    button.click()
    panel = tab.locator(".explained")
    expect(panel.locator("strong")).to_have_text(rows["predicted"][29])
    expect(panel).to_contain_text(f"{rows['probability_late'][29]:.1%}")
    expect(panel).to_contain_text("never saw this row")
    conditions = re.fullmatch("IF (.*) THEN .*", panel.locator(".rule").inner_text())[1]
    expect(tab.locator("figure", has_text="Coverage is")).to_contain_text(conditions)
    button.click()
    expect(panel).to_have_count(0)

    late = rows.with_row_index().filter(pl.col("predicted") == "late")["index"][:8]
    table = load_table(pl.read_csv(loans)[late], schema=model.schema)
    moves = model.explain(table, model.labels.to_list().index("late"))
    assert set(moves["column"]) == {"debt", "rule"}
    for row, column, value in moves["row", "column", "value"].iter_rows():
        assert f"{column} is <b>{value}</b>" in server.text(f"{run}/reasons/{late[row] + 1}")
    assert server.client.get(f"{run}/reasons/241").status_code == 404


def test_trying_a_row_names_the_threshold_and_a_rule_that_differs(page, server, runs, tmp_path):
    run = runs["naive-bayes"]
    tab, model = opened(page, server, run), model_of(server, run, tmp_path)
    expect(tab.locator("#try option", has_text="unknown")).to_have_count(1)
    grid = pl.DataFrame({"debt": range(100)}).join(
        pl.DataFrame({"rule": ["lax", "strict"]}), how="cross"
    )
    scored = rb.apply(model, grid).rows
    by_tree = rb.apply(as_its_tree(model), grid).rows["predicted"]

    def tried(row):
        tab.locator("#try").get_by_label("debt").fill(str(row["debt"][0]))
        tab.locator("#try").get_by_label("rule").select_option(row["rule"][0])
        expect(tab.locator("#prediction")).to_contain_text(f"{row['probability_late'][0]:.1%}")
        expect(tab.locator("#prediction strong")).to_have_text(row["predicted"][0])
        return expect(tab.locator("#prediction"))

    tried(scored.filter(pl.col("probability_late").is_between(0.3, 0.45))).to_contain_text(
        '"on time" is likelier, but "late" is named once its probability passes '
        "the threshold of 20.0%"
    )
    tried(scored.filter(scored["predicted"] != by_tree)).to_contain_text("only mimics the model")
    sure = tried(scored.filter(debt=99, rule="lax"))
    sure.to_contain_text("debt is 99")
    sure.not_to_contain_text(re.compile("likelier|mimics"))


def test_among_several_classes_costs_explain_a_less_likely_one(loans):
    table = pl.read_csv(loans)
    model = rb.classify(table, target="rule", method="naive-bayes", folds=2, cost="lax=9").model
    row = rb.apply(model, table).rows.filter(pl.col("predicted") == "lax").sort("probability_lax")
    explained = Explained.of(model, load_table(row["debt", "paid"].head(1), schema=model.schema))
    assert 'naming "lax" is expected to cost least' in explained.shown.why_not_likeliest(
        by_fold=False
    )


def test_sql_is_the_model_or_says_that_it_is_not(server, runs, tmp_path):
    tree, bayes = runs["c45"], runs["naive-bayes"]
    assert "download/model.sql" in server.text(tree)
    exported = rb.export(model_of(server, tree, tmp_path), "sql").text
    assert server.get(f"{tree}/download/model.sql").text.strip() == exported
    assert "download/model.sql" not in server.text(bayes)
    assert "can't be written as SQL, because naive-bayes can't" in server.text(bayes)
