"""What surrounds a job can fail, or be steered by its cells."""

import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import polars as pl
import pytest

import rarebird as rb
from rarebird.reports import html
from tests.support import run_cli

STEERING = "\x1b[2J\x9b\u202e\u2066\u200f"
FORKING = """import multiprocessing, sys
import polars as pl
{prelude}

def job():
    import rarebird as rb
    from rarebird.tables.frames import as_rows
    for call in (rb.inspect, rb.read_table, as_rows):
        try:
            call(pl.DataFrame({{"x": range(50)}}))
            print("worked")
        except rb.InputError as error:
            print(error)

child = multiprocessing.get_context("fork").Process(target=job, daemon=True)
child.start()
child.join(120)
"""
QUERY = "pl.DataFrame({'x': [2, 1]}).sort('x')"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /dev/full")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("steering") / "table.csv"
    cells = {f"kind{STEERING}": [f"a{STEERING}", "b"] * 50, "label": ["yes", "no"] * 50}
    pl.DataFrame(cells).write_csv(path)
    rb.classify(path, target="label", method="c45", save=path.with_suffix(".rbm"))
    return path


def steers(text):
    return any(unicodedata.category(letter) in ("Cc", "Cf") for letter in text.replace("\n", ""))


@pytest.mark.parametrize(
    "command",
    [
        "inspect CSV",
        "inspect CSV --json",
        "classify CSV --target absent",
        "export RBM --to rules",
        "export RBM --to text",
        "export RBM --to dot",
    ],
)
def test_no_cell_steers_the_terminal(command, table):
    files = {"CSV": table, "RBM": table.with_suffix(".rbm")}
    finished = run_cli(*(files.get(word, word) for word in command.split()))
    assert "kind" in finished.out + finished.err
    assert not steers(finished.out + finished.err)


def test_a_result_printed_in_python_does_not_steer_the_terminal(table):
    assert not steers(repr(rb.inspect(table)))


@pytest.mark.parametrize("kept", [0, 12])
def test_a_damaged_copy_of_the_chart_library_is_made_again(kept, tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(html, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda code: made.append(code) or code)
    whole = html._vega_bundle()
    assert html._vega_bundle() == whole and len(made) == 1
    [cached] = tmp_path.iterdir()
    cached.write_bytes(cached.read_bytes()[:kept])
    assert html._vega_bundle() == whole


def test_programs_still_get_cells_exactly(table):
    assert STEERING in run_cli("export", table.with_suffix(".rbm"), "--to", "sql").out
    rows = json.loads(run_cli("inspect", table, "--json").out)["rows"]
    assert f"kind{STEERING}" in rows[0].values()


@on_linux
@pytest.mark.parametrize("is_piped", [False, True])
def test_a_full_standard_output_is_one_line(is_piped, table):
    arguments = ["apply", table.with_suffix(".rbm"), "-"] if is_piped else ["inspect", table]
    with Path("/dev/full").open("wb") as full:
        finished = subprocess.run(
            [sys.executable, "-m", "rarebird", *arguments],
            input=table.read_bytes(),
            stdout=full,
            stderr=subprocess.PIPE,
        )
    lines = [x for x in finished.stderr.decode().splitlines() if not x.startswith(("Note", "Comp"))]
    assert finished.returncode == 2
    assert lines == ["Error: Cannot write to standard output: No space left on device."]


@on_linux
def test_a_closed_standard_output_is_one_line():
    closing = ["sh", "-c", '"$0" -m rarebird detect --help >&-', sys.executable]
    finished = subprocess.run(closing, stderr=subprocess.PIPE, text=True)
    assert finished.returncode == 2
    assert finished.stderr == "Error: Cannot write to standard output: it is closed.\n"


@on_linux
@pytest.mark.parametrize(
    ("prelude", "expected"),
    [(f"import rarebird; {QUERY}", '"spawn"'), (QUERY, '"spawn"'), ("import rarebird", "worked")],
)
def test_a_forked_child_is_refused_only_if_it_would_hang(prelude, expected):
    command = [sys.executable, "-c", FORKING.format(prelude=prelude)]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert [expected in line for line in lines] == [True] * 3
