"""Methods registered by the test."""

import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import rarebird as rb
from rarebird.classifiers.base import Classifier
from rarebird.forecasting.base import Forecaster, Prediction
from rarebird.forecasting.quantiles import GRID
from rarebird.model.registry import CLASSIFIERS, FORECASTERS
from tests.outbreaks import months, panel, read

TABLE = panel(months(36))


@dataclass(kw_only=True)
class Constant(Forecaster):
    params: dict | None = None

    def predict(self, refit):
        count = (self.params or {}).get("count", 7)
        rows = len(refit.origins) * self.panel.n_areas
        return Prediction(curves=np.full((rows, len(GRID)), np.log1p(count)))


class Uniform(Classifier):
    def __init__(self):
        pass

    def _fit(self, matrix, codes, weights):
        pass

    def _predict_proba(self, matrix):
        return np.full((len(matrix), len(self.classes_)), 1 / len(self.classes_))


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(sys.modules, "plugin", SimpleNamespace(Constant=Constant, Uniform=Uniform))
    monkeypatch.setitem(FORECASTERS, "constant", "plugin:Constant")
    monkeypatch.setitem(CLASSIFIERS, "uniform", "plugin:Uniform")


def test_a_registered_forecaster_runs_with_the_options_that_it_declares():
    assert set(read(TABLE, method="constant").rows["q0.5"]) == {7}
    assert set(read(TABLE, method="constant", params={"count": 3}).rows["q0.5"]) == {3}


@pytest.mark.parametrize("given", [{"lags": 3}, {"select": True}, {"classes": 2}])
def test_it_refuses_what_it_does_not_declare(given):
    with pytest.raises(rb.InputError, match=next(iter(given))):
        read(TABLE, method="constant", **given)


def test_it_is_compared_once():
    table = read(TABLE, method="constant", compare=True, backtest=4).comparison
    assert sorted(table["method"]) == ["auto", "constant", "persistence", "seasonal"]


def test_a_registered_classifier_predicts_classes():
    rows = read(TABLE, method="uniform", classes=3, balance="none").rows
    # It ignores the lags, so calibration gives every row the same probability.
    assert len(rows) == 4 and rows["probability_high"].n_unique() == 1


def test_it_appears_in_the_form_and_the_help():
    # Both are built on import, so the registration has to come first, in a new process.
    script = """
from rarebird.model.registry import FORECASTERS
FORECASTERS["constant"] = "plugin:Constant"
from rarebird.workbench.fields import FORMS
assert "constant" in repr(FORMS["forecast"])
import sys
from rarebird.cli import main
sys.argv = ["rarebird", "forecast", "--help"]
main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "constant" in done.stdout, done.stderr
