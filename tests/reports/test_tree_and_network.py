from xml.etree import ElementTree

import numpy as np
import polars as pl

from rarebird.classifiers.backprop import BackpropClassifier
from rarebird.classifiers.c45 import C45Classifier
from rarebird.reports.network import loss_chart, network_drawing
from rarebird.reports.tree import folding_tree, tree_drawing
from tests.classifiers.mixed_tables import mixed_table, staircase


def parsed(drawing):
    markup = drawing.markup.replace("<details open>", '<details open="">').replace("&emsp;", " ")
    return ElementTree.fromstring(f"<div>{markup}</div>")


def text_of(drawing):
    return "".join(parsed(drawing).itertext())


def test_names_are_shown_as_text():
    X, y = pl.DataFrame({"<i>&": ["<u>", '"é'] * 4}), ["<s>", "b"] * 4
    tree, network = C45Classifier().fit(X, y), BackpropClassifier(max_iter=2).fit(X, y)
    for drawing in tree_drawing(tree), folding_tree(tree), network_drawing(network):
        assert all(name in text_of(drawing) for name in ("<i>& = <u>", '<i>& = "é', "<s>"))


def test_the_outline_holds_every_node_and_the_picture_the_top():
    tree = C45Classifier().fit(*mixed_table(0, 3000, n_classes=3))
    outline = parsed(folding_tree(tree))
    assert len(outline.findall(".//b")) == tree.n_leaves_ > 50
    assert len(outline.findall(".//details")) == tree.n_nodes_ - tree.n_leaves_
    assert 10 < text_of(tree_drawing(tree)).count("→") <= 24


def test_deep_wide_and_bare_trees_stay_readable():
    deep = C45Classifier().fit(*staircase(1_100))
    X = pl.DataFrame({"k": [f"k{i % 300}" for i in range(1_200)]})
    wide = C45Classifier().fit(X, np.arange(1_200) % 2)
    bare = C45Classifier().fit([[0]] * 4, ["a", "a", "a", "b"])
    for draw in tree_drawing, folding_tree:
        assert "splits further" in text_of(draw(deep))
        assert "rarer values" in text_of(draw(wide))
        assert "b 25% of 4 rows" in text_of(draw(bare, np.array([1.0, 9.0])))


def test_the_loss_chart_holds_both_curves():
    network = BackpropClassifier(max_iter=4, early_stopping=True).fit(*mixed_table(0))
    spec = loss_chart(network).spec
    points = spec["data"].get("values") or spec["datasets"][spec["data"]["name"]]
    assert [p["loss"] for p in points] == network.loss_curve_ + network.validation_loss_curve_
