"""Changing a tuned number in the code must leave saved models as they were."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest

import rarebird as rb
from rarebird.evaluation import tails, thresholds
from rarebird.model.file import write_model

RELEASED = Path(__file__).parents[1] / "model/released/1"
ROWS = RELEASED / "rows.csv"
# Sizes that kernels and stored arrays must match, and limits of arithmetic.
NOT_TUNING = {"_BLOCK_ROWS", "DEPTH", "N_LEAVES", "N_BINS", "N_FOLDS", "_MAX_DIGITS", "_OFFSET"}
NOT_TUNING |= {"_SHIFT", "LIMIT", "TINY", "_LOG_ROOT_TAU"}


def retuned(value):
    if type(value) is float:
        return value * 0.7
    return value - value // 3 if type(value) is int else value


def retune(monkeypatch):
    """Change every number that a module of the detectors defines, and every field's default."""
    prefixes = ("rarebird.detectors.", "rarebird.evaluation.tails", "rarebird.compute.rarity")
    tail = tails.TailConstants(*map(retuned, tails.DEFAULT_TAIL))
    monkeypatch.setattr(tails.TailConstants.__new__, "__defaults__", tuple(tail))
    monkeypatch.setattr(thresholds.surprise_threshold, "__defaults__", (tail,))
    monkeypatch.setitem(tails.fit_tails.__kwdefaults__, "tuned", tail)
    for module in [module for name, module in sys.modules.items() if name.startswith(prefixes)]:
        for name, value in list(vars(module).items()):
            if name.isupper() and name not in NOT_TUNING:
                monkeypatch.setattr(module, name, retuned(value))
            elif dataclasses.is_dataclass(value) and value.__module__ == module.__name__:
                defaults = tuple(map(retuned, value.__init__.__defaults__ or ()))
                monkeypatch.setattr(value.__init__, "__defaults__", defaults)
                for field in dataclasses.fields(value):
                    if type(field.default) is float:
                        monkeypatch.setattr(value, field.name, retuned(field.default))


def scores(path):
    return rb.apply(path, ROWS).rows["anomaly_score"].to_numpy()


@pytest.mark.parametrize(
    "name", ["auto", "auto-reviewed", "iforest", "gaussian", "mahalanobis", "lof", "knn", "reduced"]
)
def test_a_released_model_ignores_retuning(name, monkeypatch):
    before = scores(RELEASED / f"{name}.rbm")
    retune(monkeypatch)
    np.testing.assert_array_equal(scores(RELEASED / f"{name}.rbm"), before)


def test_retuning_changes_new_fits_and_not_saved_ones(tmp_path, monkeypatch):
    def fit_and_save(path):
        model = rb.detect(ROWS).model
        features = rb.read_table(ROWS).select(model.columns)
        model.estimator.refine(features[:4], [True, False, False, True])
        write_model(model, path)
        return scores(path)

    before = fit_and_save(tmp_path / "old.rbm")
    retune(monkeypatch)
    np.testing.assert_array_equal(scores(tmp_path / "old.rbm"), before)
    assert not np.allclose(fit_and_save(tmp_path / "new.rbm"), before)


@pytest.mark.parametrize("name", ["auto", "auto-reviewed"])
def test_a_saved_model_learns_from_verdicts_as_it_would_have(name, monkeypatch):
    def refined():
        model = rb.load(RELEASED / f"{name}.rbm")
        rows = rb.read_table(ROWS).select(model.columns)
        return model.estimator.refine(rows[:4], [True, False, False, True]).anomaly_scores(rows)

    before = refined()
    retune(monkeypatch)
    np.testing.assert_array_equal(refined(), before)
