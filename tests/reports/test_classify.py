import polars as pl

import rarebird as rb
from rarebird.reports.classify import charts
from tests.support import ROOT

MARKUP = "<img src=x>"


def test_the_report_draws_offline_and_keeps_text_as_text(page, tmp_path):
    students = pl.read_csv(ROOT / "examples" / "students.csv").rename({"attendance": MARKUP})
    students = students.with_columns(pl.col("outcome").replace("fail", f"{MARKUP} fail"))
    path = tmp_path / "report.html"
    rb.classify(students, target="outcome", method="backprop", folds=2, report=path)
    page.goto(path.as_uri())
    page.wait_for_function(
        "[...document.querySelectorAll('.chart')].every(c => c.querySelector('svg'))"
    )
    assert page.locator(".chart").count() == 6 and page.locator("img").count() == 0
    text = page.inner_text("body")
    wanted = (
        "The companion tree",
        "The network",
        "Majority baseline",
        "Actual",
        "Reliability",
        "Alert budgets",
        f"{MARKUP} = low",
    )
    assert [words for words in wanted if words not in text] == []


def test_methods_are_charted_by_the_figure_that_chose_one(monkeypatch):
    result = rb.classify(ROOT / "examples" / "students.csv", target="outcome", folds=2)
    drawn, bars = [], charts._bars
    monkeypatch.setattr(charts, "_bars", lambda *a: drawn.append(a[1]) or bars(*a))
    charts.comparison_chart(result)
    assert drawn[0].to_list() == result.comparison["log_loss"].to_list()
