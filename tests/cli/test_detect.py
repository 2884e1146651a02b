import json
import os
import subprocess
import sys

import polars as pl
import pytest

from tests.support import ROOT, run_cli, shared

ORDERS = ROOT / "examples/orders.csv"


def test_detect_save_and_apply(tmp_path):
    model, first, second = (tmp_path / name for name in ("m.rbm", "first.csv", "second.csv"))
    found = run_cli("detect", ORDERS, "--top", 3, "--save", model, "--out", first)
    assert found.status == 0
    assert "A-00141" in found.out
    assert "order_id" in found.err
    assert run_cli("apply", model, ORDERS, "--out", second).status == 0
    columns = ["order_id", "anomaly_rank", "anomaly_flag", "anomaly_reasons"]
    assert pl.read_csv(first)[columns].equals(pl.read_csv(second)[columns])


def test_a_table_of_plain_numbers_is_shown(tmp_path):
    pl.DataFrame({"a": [1.5, 2.5, 2.0, 90.0], "b": [3, 4, 4, 3]}).write_csv(tmp_path / "in.csv")
    assert "a is 90" in run_cli("detect", tmp_path / "in.csv").out


def test_json_is_all_that_goes_to_standard_output():
    options = ["--method", "iforest", "--set", "n_estimators=50", "--contamination", 0.01, "--json"]
    printed = json.loads(run_cli("detect", ORDERS, *options).out)
    assert printed["metrics"]["flagged"] == 20
    assert [row["anomaly_rank"] for row in printed["rows"]] == list(range(1, 21))


def test_the_fraud_sample_is_ranked_well():
    path = shared("data/fraud/creditcard_sample.csv.gz")
    assert (
        json.loads(run_cli("detect", path, "--label", "Class", "--json").out)["metrics"]["auroc"]
        > 0.93
    )


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (None, [], "in.csv"),
        ("", [], "empty"),
        ("a,b\n1,2\n", [], "at least 3"),
        ("a,b\n1,2\n3,4\n5,7\n", ["--label", "c"], '"c"'),
        ("a,b\n1,2\n3,4\n5,7\n", ["--ignore", "a", "--ignore", "b"], "no column"),
        ("a,b\n1,2\n3,4\n5,7\n", ["--set", "oops"], "PARAMETER=VALUE"),
        ("a,b\n1,2\n3,4\n5,7\n", ["--report", "nowhere/report.html"], "no folder"),
        ("a,b\n1,2\n3,4\n5,7\n", ["--save", "in.csv"], "also an input"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(
    tmp_path, monkeypatch, content, arguments, message
):
    monkeypatch.chdir(tmp_path)
    if content is not None:
        (tmp_path / "in.csv").write_text(content)
    (tmp_path / "out.csv").write_text("earlier")
    status, out, err = run_cli("detect", "in.csv", "--out", "out.csv", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_cells_cannot_steer_the_terminal(tmp_path):
    names = ["[bold]x[/]\x1b[2J"] + ["usual"] * 99
    pl.DataFrame({"[red]kind": names, "n": [900, *range(99)]}).write_csv(tmp_path / "in.csv")
    out = run_cli("detect", tmp_path / "in.csv", "--label", "[red]kind").out
    assert "[red]kind" in out
    assert "[bold]x[/]" in out
    assert "\x1b" not in out


def test_any_letters_are_printed_in_an_ascii_locale(tmp_path):
    (tmp_path / "in.csv").write_text("thành phố,n\nHuế,1\nВарна,2\nHuế,3\n", "utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "rarebird", "inspect", tmp_path / "in.csv"]
    printed = subprocess.run(command, env=os.environ | locale, capture_output=True, check=True)
    assert "Варна" in printed.stdout.decode()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "polars", "numba", "sklearn"}),
        (["detect", str(ORDERS)], {"sklearn", "scipy.stats", "pandas", "altair"}),
        (["inspect", str(ORDERS)], {"numba", "pydantic", "chardet", "rarebird.jobs.sweep"}),
    ],
)
def test_commands_import_only_what_they_use(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "rarebird", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted
