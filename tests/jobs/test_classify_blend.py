"""How auto chooses: the blend, its weights, and the methods that it drops or calls on."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.optimize import minimize

import rarebird as rb
from rarebird.core.checks import DamagedState
from rarebird.core.executor import LOCAL
from rarebird.core.method import Method
from rarebird.core.progress import silent
from rarebird.evaluation import stacking
from rarebird.evaluation.calibration import sigmoid, softmax
from rarebird.jobs.classify.blending import blended
from rarebird.jobs.classify.data import read_data
from rarebird.jobs.classify.options import ClassifyOptions
from rarebird.jobs.classify.plan import plan
from tests.support import stored_and_restored


def table(logits, n_rows=1200, n_columns=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return pl.DataFrame(X).with_columns(y=rng.random(n_rows) < sigmoid(logits(X.T)))


def line_and_corner(x):
    return 0.6 * x[2:].sum(axis=0) + 4 * ((x[0] > 0) & (x[1] > 0)) - 3


def notes(result):
    return {note.kind: str(note) for note in result.notes}


@pytest.fixture(scope="module")
def fitted():
    return rb.classify(table(line_and_corner, 1200, 16), target="y", folds=3)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_weights_are_scipys_bounded_optimum(n_classes):
    rng = np.random.default_rng(0)
    scores, noise = rng.normal(size=(2, 2000, n_classes))
    codes = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    members = np.array([softmax(s) for s in (scores + noise, scores - noise + 1, noise - scores)])

    def loss(point):
        weights, intercepts = point[:3], point[3:]
        chances = stacking.Stack(weights, intercepts, 1e-3).probabilities(members)
        prior = (
            stacking._EVENNESS * 3 * weights.var() + stacking._NO_SHIFT * intercepts @ intercepts
        )
        prior += stacking._UNIT_SUM * (weights.sum() - 1) ** 2
        return prior / 2 - np.log(chances[np.arange(2000), codes]).sum()

    bounds = [(0, None)] * 3 + [(None, None)] * n_classes
    best = minimize(loss, np.zeros(3 + n_classes), bounds=bounds, tol=1e-12)
    stack = stacking.Stack.fit(members, codes, np.ones(2000), 1e-3)
    assert loss(np.append(stack.weights, stack.intercepts)) < best.fun + 1e-4
    assert (stack.weights >= 0).all()


def test_a_blend_beats_each_of_its_members(fitted):
    assert fitted.model.method == "blend" == fitted.comparison.sort("log_loss")["method"][0]
    assert sum(fitted.metrics["blend"].values()) == pytest.approx(1)
    assert "boosting (" in notes(fitted)["method-chosen"]
    assert fitted.rows["probability_True"].mean() == pytest.approx(fitted.rows["y"].mean(), 0.05)


def test_a_stored_blend_predicts_the_same_and_a_damaged_one_is_refused(fitted, tmp_path):
    rb.save(fitted.model, tmp_path / "blend.rbm")
    rows = table(line_and_corner, 50, 16)
    assert_frame_equal(
        rb.apply(tmp_path / "blend.rbm", rows).rows, rb.apply(fitted.model, rows).rows
    )
    damaged = stored_and_restored(fitted.model.estimator, Method)
    damaged.stack_ = replace(damaged.stack_, weights=damaged.stack_.weights[1:])
    with pytest.raises(DamagedState):
        stored_and_restored(damaged, Method)


def test_a_folds_weights_never_see_its_labels():
    options = ClassifyOptions(target="y", folds=3)
    [validation] = plan(read_data(table(line_and_corner, 300), options), options, [])
    members = validation.run(("logistic", "extra-trees"), LOCAL, silent)
    codes = validation.training.codes ^ validation.splits.test(0)
    flipped = replace(validation, training=replace(validation.training, codes=codes))
    before, after = blended(validation, members), blended(flipped, members)
    np.testing.assert_array_equal(before[0].tested, after[0].tested)
    assert np.abs(before[1].tested - after[1].tested).max() > 0.01


def test_a_smooth_interaction_calls_on_the_challengers_and_drops_the_lines():
    result = rb.classify(table(lambda x: 9 * x[:3].sum(0) * x[3:].sum(0), 900), target="y", folds=3)
    assert set(result.metrics["blend"] or [result.model.method]) & {"svm", "backprop"}
    assert "logistic" in notes(result)["methods-dropped"]
    assert "logistic" not in result.comparison["method"]


def test_a_linear_table_runs_no_challenger_unless_a_parameter_asks():
    frame = table(lambda x: x.sum(axis=0), 300)
    plain = rb.classify(frame, target="y", folds=3)
    assert "svm" not in plain.comparison["method"] and "svm" not in str(plain.notes)
    params = {"forest.n_estimators": 5, "methods": ("c45", "naive-bayes")}
    asked = rb.classify(frame, target="y", folds=3, params=params)
    assert {"forest", "naive-bayes", "vote"} <= set(asked.comparison["method"])


def test_noise_gets_the_base_rate():
    result = rb.classify(table(lambda x: 0 * x[0] - 2, 600), target="y", folds=3)
    fresh = pl.DataFrame(np.random.default_rng(1).normal(size=(200, 6)))
    chances = rb.apply(result.model, fresh).rows["probability_True"]
    assert chances.mean() == pytest.approx(0.12, abs=0.03) and chances.std() < 0.04
