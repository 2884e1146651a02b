import re
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import rarebird as rb
from rarebird.classifiers.c45 import C45Classifier, gain_ratios
from rarebird.core.checks import DamagedState
from rarebird.core.threads import thread_limit
from rarebird.tables.encode import Encoder
from tests.classifiers.mixed_tables import mixed_table, staircase
from tests.naive.c45 import NaiveC45
from tests.support import shared, stored_and_restored

J48_FILES = (
    *("breast-cancer", "contact-lenses", "credit-g", "diabetes", "glass", "hypothyroid"),
    *("ionosphere", "iris", "labor", "segment-challenge", "soybean", "unbalanced", "vote"),
    *("weather.nominal", "weather.numeric"),
)


def read_arff(name):
    table = rb.read_table(shared(f"data/arff/{name}.arff"))
    return table[:, :-1], table[:, -1]


@pytest.mark.parametrize("name", J48_FILES)
def test_tree_and_probabilities_are_j48s(name):
    X, y = read_arff(name)
    tree = C45Classifier().fit(X, y)
    report = shared(f"expected/j48/{name}.txt").read_text()
    text, leaves, size = re.search(r"-{18}\s+(.*?)\s+Number\D+(\d+)\D+(\d+)", report, re.S).groups()
    assert (tree.to_text(), tree.n_leaves_, tree.n_nodes_) == (text, int(leaves), int(size))
    lines = shared(f"expected/j48/{name}.predictions.txt").read_text().splitlines()
    rows = [line.split()[-1].replace("*", "").split(",") for line in lines if "*" in line]
    expected = np.array(rows, dtype=float)[:, [tree.declared_.index(c) for c in tree.classes_]]
    np.testing.assert_allclose(tree.predict_proba(X), expected, atol=0.000501)


@pytest.mark.parametrize("seed", range(36))
def test_tree_matches_its_naive_twin(seed):
    X, y = mixed_table(seed, 120, n_classes=2 + seed % 2 * 2, blanks=seed % 3 * 0.1)
    weights = np.random.default_rng(seed).uniform(0.2, 3, len(y)) ** (seed % 5 < 2)
    options = [{}, {"confidence": 0.1, "min_leaf": 1}, {"criterion": "hellinger"}][seed // 12]
    tree = C45Classifier(**options).fit(X, y, weights)
    naive = NaiveC45(tree.encoder_.transform(X), tree.encoder_.n_categories, y, weights, **options)
    nodes = naive.breadth_first()
    assert tree.tree_.column.tolist() == [node.column if node.children else -1 for node in nodes]
    np.testing.assert_allclose(tree.tree_.counts, [node.counts for node in nodes], atol=1e-9)
    new = tree.encoder_.transform(mixed_table(99, 60, blanks=0.3)[0])
    expected = [naive.probabilities(row) for row in new]
    np.testing.assert_allclose(tree.predict_encoded(new), expected, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_bounds_on_long_columns_skip_no_better_cut(n_classes):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(700, 2))
    X[:, 1] = X[:, 1].round(1) + rng.integers(4, size=700) * 7e-6
    y = np.digitize(X.sum(axis=1) + rng.normal(size=700), [0, 1][: n_classes - 1])
    nodes = NaiveC45(X, np.zeros(2, int), y, np.ones(700)).breadth_first()
    assert C45Classifier().fit(X, y).tree_.counts.tolist() == [n.counts.tolist() for n in nodes]


@pytest.mark.parametrize(("n_classes", "blanks"), [(2, 0), (3, 0.05), (2, 0.5)])
def test_threads_change_nothing(n_classes, blanks):
    X, y = mixed_table(0, 40_000, n_classes, blanks)
    texts = set()
    for n_threads in (1, 2, 5):
        with thread_limit(n_threads):
            texts.add(C45Classifier().fit(X, y).to_text())
    assert len(texts) == 1


@pytest.mark.parametrize(("scale", "shift"), [(1e-300, 0), (1e-9, 0), (1e300, 0), (100, 2**52)])
def test_units_do_not_matter(scale, shift):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3)).round(2)
    y = X[:, 0] * X[:, 1] + X[:, 2] > 0
    moved = X * scale + shift
    expected = C45Classifier().fit(X, y).predict_proba(X)
    assert (C45Classifier().fit(moved, y).predict_proba(moved) == expected).all()


def test_infinities_are_the_most_extreme_values():
    X = np.repeat([-np.inf, -1e308, 0, 1e308, np.inf], 10)[:, None]
    y = np.repeat(np.arange(5), 10)
    assert (C45Classifier().fit(X, y).predict(X) == y).all()


def test_a_tree_deeper_than_the_stack():
    X, y = staircase(sys.getrecursionlimit() + 100)
    tree = C45Classifier().fit(X, y)
    assert tree.depth_ > sys.getrecursionlimit()
    assert (stored_and_restored(tree, C45Classifier).predict(X) == y).all()
    assert tree.to_text().count("\n") + 2 == tree.n_nodes_ == tree.to_dot().count("->") + 1
    assert "IF 29 < x <= 59 THEN 1.0" in tree.to_rules()


def test_hellinger_ignores_the_classes_sizes():
    X, y = mixed_table(3, 300)
    roots = {"gain_ratio": set(), "hellinger": set()}
    for criterion, found in roots.items():
        for weight in (1, 30, 1000):
            tree = C45Classifier(criterion=criterion, prune=False, class_weight={0: weight})
            found.add(tree.fit(X, y).to_text().split("\n")[0].split(":")[0])
    assert len(roots["hellinger"]) == 1 < len(roots["gain_ratio"])


def test_balanced_weights_keep_a_rare_class():
    X, y = read_arff("unbalanced")
    found = C45Classifier(class_weight="balanced").fit(X, y).predict(X)
    assert (found[(y == "Active").to_numpy()] == "Active").all()


def test_blank_labels_and_weights_as_shares():
    X, y = mixed_table(1)
    expected = C45Classifier().fit(X[20:], y[20:]).to_text()
    assert C45Classifier().fit(X, [None] * 20 + y[20:].tolist()).to_text() == expected
    assert C45Classifier().fit(X[20:], y[20:], np.full(130, 1 / 130)).to_text() == expected


def test_rules_and_reasons():
    X, y = read_arff("weather.numeric")
    tree = C45Classifier().fit(X, y)
    first = "Rule 1: IF outlook = overcast THEN yes (coverage 28.6%, confidence 100.0%)"
    assert tree.to_rules().split("\n")[0] == first
    assert tree.rule_table()["coverage"].sum() == pytest.approx(1)
    new = X[:3].with_columns(outlook=pl.Series(["sunny", "foggy", None]))
    blended = "IF outlook is blank or new THEN no (weighing every branch of that test)"
    assert tree.explain(new).to_list()[:2] == [
        "IF outlook = sunny AND humidity > 75 THEN no",
        blended,
    ]
    assert tree.explain(new[:0]).to_list() == []


def test_costs_reach_every_export():
    tree = C45Classifier().fit([[0]] * 10, ["no"] * 7 + ["yes"] * 3)
    for costs in np.array([1.0, 3.0]), np.array([[0.0, 1.0], [3.0, 0.0]]):
        assert tree.to_text(costs) == ": yes (10.0/7.0)"
        assert "THEN yes (coverage 100.0%, confidence 30.0%)" in tree.to_rules(costs)
        assert '"yes (10.0/7.0)"' in tree.to_dot(costs)
        assert tree.explain([[0]], costs)[0] == "IF true THEN yes"


def test_names_stay_text():
    X = pl.DataFrame({'Qu"ận\\': ['a", b', "l'eau\n"] * 4})
    tree = C45Classifier().fit(X, [0, 1] * 4)
    assert tree.to_text() == 'Qu"ận\\ = a", b: 0 (4.0)\nQu"ận\\ = l\'eau\\n: 1 (4.0)'
    assert r'[label="Qu\"ận\\"]' in tree.to_dot()


def test_gain_ratios_are_quinlans():
    X, y = read_arff("weather.nominal")
    encoder, codes = Encoder.fit(X), y.to_physical().to_numpy().astype(np.int64)
    found = gain_ratios(encoder.transform(X), encoder.n_categories, codes, 2)
    assert found == pytest.approx([0.156, 0.019, 0.152, 0.049], abs=0.001)


@pytest.mark.parametrize("field", ["column", "n_children", "threshold", "counts"])
def test_a_damaged_tree_is_refused(field):
    tree = C45Classifier().fit(*mixed_table(0))
    values = getattr(tree.tree_, field)
    damaged = values + 7 if values.dtype == np.int64 else values * np.nan
    tree.tree_ = replace(tree.tree_, **{field: damaged})
    with pytest.raises(DamagedState):
        stored_and_restored(tree, C45Classifier)


@pytest.mark.parametrize("options", [{"confidence": 0.9}, {"min_leaf": 0}, {"criterion": "gini"}])
def test_bad_parameters_are_named(options):
    with pytest.raises(rb.InputError, match=next(iter(options))):
        C45Classifier(**options).fit([[0], [1]], [0, 1])


def test_pruning_on_bytes_gives_the_same_tree(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(2_000, 8)).astype(float)
    y = X[:, :4].sum(axis=1) + rng.normal(size=len(X)) > 4
    expected = C45Classifier().fit(X, y).to_text()
    monkeypatch.setattr("rarebird.classifiers.c45.pruning._UNCACHED_CELLS", 0)
    assert C45Classifier().fit(X, y).to_text() == expected
