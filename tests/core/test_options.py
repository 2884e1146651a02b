"""One declaration gives an option to Python, the command line and the workbench."""

import inspect
import pickle
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

import rarebird as rb
from rarebird.cli import commands
from rarebird.core.mentions import option, spelled
from rarebird.core.notes import Note
from rarebird.core.options import Option, declared
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.detect.options import DetectOptions
from rarebird.reports.html import render_report
from rarebird.reports.page import page_for
from rarebird.reports.terminal import print_result
from rarebird.runner import JOBS
from rarebird.workbench import fields
from tests.support import ROOT, run_cli

ORDERS = ROOT / "examples/orders.csv"


@dataclass(frozen=True, kw_only=True)
class WithPatience(DetectOptions):
    patience: Annotated[int, Option("Days to wait", "How long.", "N", between=(1, 9))] = 3


def test_a_new_option_is_one_declaration(monkeypatch):
    given, app = [], typer.Typer()
    monkeypatch.setattr(commands, "run", lambda options, *_, **__: given.append(options))
    app.command()(commands.command_for(WithPatience))
    assert CliRunner().invoke(app, ["a.csv", "--patience", "5"]).exit_code == 0
    assert given[0].patience == 5

    monkeypatch.setitem(JOBS, "detect", WithPatience)
    assert fields._form("detect").settings[0].label == "Days to wait"
    with pytest.raises(rb.InputError, match="`patience` must be a whole number from 1 to 9"):
        WithPatience(patience=10)


@pytest.mark.parametrize("job", JOBS)
def test_every_option_is_in_the_signature_and_the_help(job):
    keywords, shown = inspect.signature(getattr(rb, job)).parameters, run_cli(job, "--help").out
    for name, each in declared(JOBS[job]).items():
        assert each.is_required or keywords[name].default == each.default
        assert {"params": "--set"}.get(name, "--" + name.replace("_", "-")) in shown
    assert "report" in keywords


def test_an_error_names_an_option_as_its_user_meets_it():
    with pytest.raises(rb.InputError) as caught:
        rb.detect(ORDERS, false_alarms=0.1)
    assert str(caught.value) == "`false_alarms` needs `clean` too."
    assert "--false-alarms needs --clean" in run_cli("detect", ORDERS, "--false-alarms", "10%").err
    in_form = spelled(
        pickle.loads(pickle.dumps(caught.value)).template, partial(fields.as_label, "detect")
    )
    assert in_form == '"False alarm rate" needs "These rows are known to be normal" too.'


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"methd": "lof"}, 'Did you mean "method"'),
        ({"method": "iforrest"}, 'Did you mean "iforest"'),
        ({"top": 2.5}, "whole number"),
        ({"top": True}, "whole number"),
        ({"contamination": "0,5"}, "contamination"),
        ({"clean": "no"}, "true or false"),
        ({"delimiter": "ab"}, "one character"),
    ],
)
def test_bad_values_are_refused_before_the_file_is_read(keywords, message):
    with pytest.raises(rb.InputError, match=message):
        rb.detect("no-such-file.csv", **keywords)


def test_one_name_stands_for_a_list_of_one():
    assert DetectOptions(categorical="grade").categorical == ("grade",)


def test_a_note_keeps_its_record_through_pickling():
    note = Note("guess", f"Pass {option('decimal', ',')}.", "warning", ["header"])
    copy = pickle.loads(pickle.dumps(note))
    assert (copy, copy.kind, copy.level) == ('Pass decimal=",".', "guess", "warning")
    assert copy.options == ("header", "decimal")


def test_a_warning_stands_beside_the_first_sentence(capsys):
    result = rb.inspect(pl.DataFrame({"amount": [1.5, 2.5, 4.0]}))
    result.notes.extend([Note("aside", "An aside."), Note("thin", "Few <rows>.", "warning")])
    print_result(result)
    for text in (capsys.readouterr().out, repr(result)):
        assert text.splitlines()[:2] == [result.summary, "Warning: Few <rows>."]
    for html in (result._repr_html_(), render_report(page_for(result))):
        assert html.index("Few &lt;rows&gt;.") < html.index("<table") < html.index("An aside.")


def test_help_imports_nothing_heavy():
    code = "import sys, rarebird.cli; print(*{'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("names", [lambda: iter(["0"]), lambda: [0], lambda: 0, lambda: {"0"}])
def test_columns_may_be_named_by_any_iterable_and_by_numbers(names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)))
    assert list(rb.detect(frame, method="gaussian", ignore=names()).model.columns) == ["1", "2"]


def test_a_switch_is_a_plain_truth_value():
    assert DetectOptions(stream=np.False_).stream is False
    with pytest.raises(rb.InputError, match="`header` must be true or false, not 0"):
        DetectOptions(header=0)


@pytest.mark.parametrize("edges", [np.array([30, 50]), [np.int64(30), np.float32(50)], "30,50"])
def test_edges_may_be_numpy_numbers(edges):
    assert ClassifyOptions(target="y", bins={"age": edges}).cuts == {"age": (30.0, 50.0)}
