import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.class_weight import compute_sample_weight

from rarebird.classifiers.preprocessing.targets import read_target, read_weights, weigh_classes
from rarebird.core.errors import InputError

TEXT = ["yes", None, "no", "yes"]


@pytest.mark.parametrize(
    "y",
    [
        TEXT,
        ["yes", np.nan, "no", "yes"],
        np.array(["yes", pd.NA, "no", "yes"], dtype=object),
        np.array([7, np.nan, 3, 7]),
        pl.Series(TEXT),
        pl.Series(TEXT, dtype=pl.Categorical),
        pl.Series([True, None, False, True]),
        pl.Series([7.0, np.nan, 3.0, 7.0]),
        pl.DataFrame({"y": TEXT}),
        pd.Series(TEXT),
        pd.Series([7, None, 3, 7], dtype="Int64"),
        pd.DataFrame({"y": TEXT}),
    ],
)
def test_classes_are_sorted_and_blanks_marked(y):
    classes, codes, declared = read_target(y, 4)
    assert classes.tolist() in (["no", "yes"], [3, 7], [False, True])
    assert codes.tolist() == [1, -1, 0, 1]
    assert declared == ()


def test_declared_order_keeps_unused_classes():
    order = ["yes", "maybe", "no"]
    for y in pl.Series(TEXT, dtype=pl.Enum(order)), pd.Series(pd.Categorical(TEXT, order)):
        classes, codes, declared = read_target(y, 4)
        assert (classes.tolist(), codes.tolist()) == (["no", "yes"], [1, -1, 0, 1])
        assert declared == tuple(order)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1.5], "continuous.*`bins`"),
        ([np.inf, 1.0], "continuous"),
        ([None, None], "blank"),
        (pl.Series([None, None], dtype=pl.String), "blank"),
        ([1, 2, 3], "2 rows but y has 3"),
        (["a", 1], "mixes text"),
        (np.zeros((2, 2)), "1d array"),
    ],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        read_target(y, 2)


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1], [[1, 1]], ["a", "b"]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        read_weights(weights, 2)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0, 2: 0.5}])
def test_class_weights_match_scikit_learn(class_weight):
    codes = np.array([0, 0, 0, 1, 2, 2])
    found = weigh_classes(class_weight, np.arange(3), codes, np.ones(6))
    assert found == pytest.approx(compute_sample_weight(class_weight, codes))


def test_a_misspelt_class_is_named():
    with pytest.raises(InputError, match='Did you mean "fraud"'):
        weigh_classes({"fraub": 9}, np.array(["fraud", "ok"]), np.array([0, 1]), np.ones(2))
