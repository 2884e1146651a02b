from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_moons

import rarebird as rb
from rarebird.classifiers.backprop import BackpropClassifier, passes
from rarebird.classifiers.backprop.training import COPIED_FROM_ROWS, training_state
from rarebird.core.checks import DamagedState
from rarebird.core.threads import thread_limit
from tests.classifiers.mixed_tables import mixed_table
from tests.support import stored_and_restored


def fitted(X, y, weights=None, **options):
    return BackpropClassifier(random_state=0, **options).fit(X, y, weights)


def naive_forward(weights, biases, activation, values):
    for matrix, bias in zip(weights[:-1], biases, strict=False):
        sums = values @ matrix + bias
        values = np.maximum(sums, 0) if activation == "relu" else 1 / (1 + np.exp(-sums))
    odds = np.exp(values @ weights[-1] + biases[-1])
    return odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("activation", ["logistic", "relu"])
@pytest.mark.parametrize("hidden", [(), (3,), (33, 9), (16, 24)])
def test_gradient_matches_finite_differences(activation, hidden):
    X, y = mixed_table(0, 75, n_classes=3, blanks=0.1)
    model = fitted(X, y, hidden_layer_sizes=hidden, activation=activation, max_iter=2)
    network, matrix = model.network_, model.encoder_.transform(X)
    inputs = model.inputs_.dense(matrix).astype(float)
    expected = naive_forward(network.weights, network.biases, activation, inputs)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)

    def loss(parameters):
        moved = network.with_parameters(parameters)
        found = naive_forward(moved.weights, moved.biases, activation, inputs)
        return -np.log(found[np.arange(len(y)), y]).sum()

    net, backward = training_state(network, 0)
    examples = passes.NetworkRows(*model.inputs_.split(matrix), y.astype(np.int32))
    found = passes.find_gradient(net, backward, examples, np.arange(len(y), dtype=np.int32))
    at = network.parameters.astype(float)
    assert found == pytest.approx(loss(at), rel=1e-5)
    steps = np.eye(len(at)) * 1e-7
    numerical = [(loss(at + step) - loss(at - step)) / 2e-7 for step in steps]
    np.testing.assert_allclose(backward.gradient, numerical, atol=2e-3)


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_learns_a_curved_boundary(activation, solver):
    X, y = make_moons(1500, noise=0.1, random_state=0)
    model = fitted(X[:1000], y[:1000], hidden_layer_sizes=12, activation=activation, solver=solver)
    assert (model.predict(X[1000:]) == y[1000:]).mean() > 0.97
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 3


def test_learns_from_four_rows():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert fitted(X, y, hidden_layer_sizes=4).predict(X).tolist() == y


def test_default_shape_and_exact_epochs():
    model = fitted(*mixed_table(0, n_classes=3), max_iter=7)
    assert (model.network_.sizes[1:], model.n_iter_) == (((5 + 3) // 2, 3), 7)


@pytest.mark.parametrize(("n_rows", "hidden"), [(COPIED_FROM_ROWS + 77, 4), (2_049, (200, 200))])
def test_threads_and_batches_change_nothing(n_rows, hidden):
    X, y = mixed_table(0, n_rows, blanks=0.02)
    found = []
    for n_threads in (1, 3):
        with thread_limit(n_threads):
            model = fitted(X, y, hidden_layer_sizes=hidden, batch_size=128, max_iter=6)
            found.append(model.predict_proba(X))
    assert (found[0] == found[1]).all()
    assert (model.predict_proba(X[777]) == found[0][777]).all()
    assert (found[0].argmax(axis=1) == y).mean() > 0.8


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e300])
def test_units_and_wild_values_do_not_matter(scale):
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X[:, 0] + X[:, 1] > 0
    X[0, 0], X[1, 1], X[2, 2], X[3, 2] = np.inf, -np.inf, 1e7, np.nan
    found = fitted(X * scale, y).predict_proba(X * scale)
    np.testing.assert_allclose(found, fitted(X, y).predict_proba(X), atol=1e-3)
    assert (found.argmax(axis=1) == y).mean() > 0.97


def test_infinities_alone_can_tell_classes_apart():
    X, y = np.array([[np.inf], [0], [-np.inf], [0]] * 5), [2, 1, 0, 1] * 5
    assert fitted(X, y).predict(X).tolist() == y


def test_a_new_category_is_a_blank_and_a_blank_an_average():
    model = fitted(pl.DataFrame({"k": ["a", "b"] * 100}), [0, 1] * 100)
    a, b, new, blank = model.predict_proba(pl.DataFrame({"k": ["a", "b", "c", None]}))[:, 1]
    assert a < 0.05 < 0.3 < new == blank < 0.7 < 0.95 < b


def test_weights_set_the_odds():
    X, y = np.zeros((400, 1)), np.arange(400) < 8
    found = fitted(X, y, class_weight="balanced").predict_proba(X[:1])
    assert found[0] == pytest.approx([0.5, 0.5], abs=0.03)


def test_early_stopping_keeps_the_best_epoch():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 30)), rng.integers(2, size=300)
    model = fitted(X, y, early_stopping=True, n_iter_no_change=5)
    best = np.argmin(model.validation_loss_curve_)
    assert model.n_iter_ == best + 6
    assert (model.predict(X) == y).mean() < 0.9 < (fitted(X, y).predict(X) == y).mean()
    assert "too few rows" in fitted(X[:4], [0, 1, 0, 1], early_stopping=True).notes()[0]


def test_stored_state_is_checked():
    X, y = mixed_table(0, blanks=0.1)
    model = fitted(X, y, max_iter=3)
    restored = stored_and_restored(model, BackpropClassifier)
    assert (restored.predict_proba(X) == model.predict_proba(X)).all()
    restored.network_ = replace(model.network_, n_dense=1)
    model.inputs_ = replace(model.inputs_, slots=tuple(-slots for slots in model.inputs_.slots))
    for damaged in (restored, model):
        with pytest.raises(DamagedState):
            stored_and_restored(damaged, BackpropClassifier)


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_layer_sizes": (4, 0)},
        {"hidden_layer_sizes": (10**5, 10**5)},
        {"activation": "tanh"},
        {"max_iter": 0},
        {"momentum": 1},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(rb.InputError, match=next(iter(options))):
        fitted([[0], [1]], [0, 1], **options)
