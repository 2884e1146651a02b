"""Every dependency at work once. `make test-floors` runs this on their oldest allowed releases."""

import os
import pkgutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rarebird as rb
from rarebird.core.examples import example_path
from tests.support import run_cli
from tests.workbench.support import Server


def test_every_module_imports_and_an_estimator_joins_a_pipeline():
    for module in pkgutil.walk_packages(rb.__path__, "rarebird."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    X = np.vstack([np.random.default_rng(0).normal(size=(200, 2)), [[9, 9]]])
    pipeline = clone(make_pipeline(StandardScaler(), rb.IsolationForest())).fit(X)
    assert pipeline.score_samples(X).argmin() == 200


def test_the_demo_runs_in_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    finished = run_cli("demo")
    assert finished.status == 0
    assert "total is 4221.80" in finished.out
    assert "rarebird detect FILE" in finished.err
    assert "vegaEmbed" in (tmp_path / "rarebird-demo.html").read_text(encoding="utf-8")


def test_a_tree_is_learnt_saved_and_applied(tmp_path):
    students, model = example_path("students.csv"), tmp_path / "model.rbm"
    outputs = {"save": model, "report": tmp_path / "report.html", "out": tmp_path / "out.xlsx"}
    learnt = rb.classify(students, target="outcome", method="c45", balance="smote", **outputs)
    rows = rb.apply(model, students).rows
    assert rb.read_table(tmp_path / "out.xlsx").height == learnt.rows.height
    commonest = rows["outcome"].value_counts()["count"].max()
    assert (rows["predicted"].cast(pl.String) == rows["outcome"].cast(pl.String)).sum() > commonest


def test_a_forecast_is_drawn_on_a_map(tmp_path):
    folder, report = example_path("outbreak"), tmp_path / "report.html"
    result = rb.forecast(folder / "cases.csv", map=folder / "districts.geojson", report=report)
    assert result.rows.height
    assert "geoshape" in report.read_text(encoding="utf-8")


def test_zoned_times_need_no_database_of_zones_from_the_system(tmp_path):
    hours = pl.Series(range(50)) * 3_600_000_000
    when = hours.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone("Asia/Ho_Chi_Minh")
    pl.DataFrame({"when": when, "x": range(50)}).write_parquet(tmp_path / "zoned.parquet")
    command = [sys.executable, "-m", "rarebird", "inspect", "zoned.parquet", "--report", "r.html"]
    as_on_windows = os.environ | {"PYTHONTZPATH": ""}
    assert b"1970-01-01" in subprocess.check_output(command, cwd=tmp_path, env=as_on_windows)


def test_the_workbench_serves_scripts_as_scripts_whatever_the_system_says(tmp_path, monkeypatch):
    misconfigured = "import mimetypes; mimetypes.add_type('text/plain', '.js')"
    (tmp_path / "sitecustomize.py").write_text(misconfigured)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with Server(tmp_path / "workspace") as server:
        assert server.get("/static/app.js").headers["content-type"].startswith("text/javascript")
        run = server.finish("detect", server.upload())
        assert server.rows(run)["anomaly_flag"].any()
