import json

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from tests.support import run_cli


@pytest.fixture
def path(tmp_path):
    rows = [
        f"{at:04};{at % 4};{at},5;{'<b>' if at < 10 else 'ok'};2024-01-{1 + at % 28:02};"
        for at in range(200)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["id;size;a.b;kind;day;none", *rows]))
    return tmp_path / "t.csv"


def test_each_column_is_described(path):
    found = rb.inspect(path, label="KIND")
    assert found.columns.drop("distinct").rows() == [
        ("id", "identifier", 0, "such as 0000"),
        ("size", "number", 0, "0 to 3, median 1.5"),
        ("a.b", "number", 0, "0.5 to 199.50, median 100"),
        ("kind", "category", 0, "ok 95%, <b> 5%"),
        ("day", "date", 0, "2024-01-01 to 2024-01-28"),
        ("none", "empty", 200, ""),
    ]
    assert found.classes == ("ok", "<b>")
    assert found.profiles[1].histogram.counts.tolist() == [[47, 47, 48, 48], [3, 3, 2, 2]]


def test_one_extreme_value_does_not_flatten_a_histogram():
    values = [*np.linspace(0, 1, 500), 1e308, np.inf]
    histogram = rb.inspect(pl.DataFrame({"x": values})).profiles[0].histogram
    assert (histogram.counts.sum(), histogram.counts.max() < 30) == (502, True)


def test_the_command(path):
    shown = run_cli("inspect", path, "--out", path.with_suffix(".parquet"))
    assert "semicolon" in shown.out
    assert "████" in shown.out
    assert pl.read_parquet(path.with_suffix(".parquet"))["a.b"][1] == 1.5
    assert json.loads(run_cli("inspect", path, "--json").out)["metrics"]["roles"]["day"] == "date"
    assert run_cli("inspect", path, "--label", "nope").status == 2


def test_the_report_draws_a_histogram_for_each_modelled_column(path, page):
    rb.inspect(path, label="kind", report=path.with_suffix(".html"))
    page.goto(path.with_suffix(".html").as_uri())
    page.wait_for_function("document.querySelectorAll('svg.marks, canvas.marks').length == 4")
    assert "<b> 5%" in page.inner_text("body")
