import numpy as np
import polars as pl
import pytest

from rarebird.classifiers.imputing import ImputingClassifier
from rarebird.classifiers.naive_bayes import NaiveBayesClassifier
from rarebird.classifiers.preprocessing.balance import rebalance
from rarebird.classifiers.preprocessing.discretisation import Discretiser, find_edges
from rarebird.classifiers.preprocessing.repeats import merge_repeats
from rarebird.classifiers.training_set import TrainingSet
from rarebird.core.method import Method
from rarebird.tables.encode import Encoder
from tests.support import stored_and_restored


def examples_of(columns, sizes=(90, 4, 1)):
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    frame = pl.DataFrame(
        {
            "size": codes * 1e6 + rng.random(len(codes)),
            "kind": np.where(codes == 1, "rare", rng.choice(["a", "b"], len(codes))),
        }
    )[columns]
    encoder = Encoder.fit(frame)
    matrix = encoder.transform(frame).copy()
    matrix[0] = np.nan
    return TrainingSet(matrix, encoder, codes, np.arange(len(sizes)), np.ones(len(codes)))


@pytest.mark.parametrize(
    ("balance", "shares"),
    [
        ("none", [90, 4, 1]),
        ("auto", [90, 30, 20]),
        ("weights", [1, 1, 1]),
        ("over", [1, 1, 1]),
        ("under", [1, 1, 1]),
        ("smote", [1, 1, 1]),
    ],
)
def test_each_way_gives_the_classes_their_shares(balance, shares):
    balanced = rebalance(examples_of(["size", "kind"]), balance, np.random.default_rng(0))
    totals = np.bincount(balanced.codes, balanced.weights)
    assert totals / len(balanced) == pytest.approx(np.array(shares) / sum(shares))
    assert len(balanced) == {"over": 270, "smote": 270, "under": 3}.get(balance, 95)


@pytest.mark.parametrize("columns", [["size"], ["kind"], ["size", "kind"]])
def test_smote_makes_rows_among_the_classs_own(columns):
    examples = examples_of(columns)
    balanced = rebalance(examples, "smote", np.random.default_rng(0))
    real, made = examples.matrix[examples.codes == 1], balanced.matrix[balanced.codes == 1]
    assert ((made >= real.min(axis=0) - 1e-6) & (made <= real.max(axis=0) + 1e-6)).all()
    assert len(np.unique(made, axis=0)) > 80 or columns == ["kind"]
    np.testing.assert_array_equal(balanced.matrix[:95], examples.matrix)


def test_bins_hold_equal_shares_and_their_upper_edge():
    values = np.append(np.arange(1.0, 101), np.nan)
    assert find_edges(values, 4).tolist() == [25, 50, 75]
    bins = Discretiser.fit(values[:, None], {0: 4})
    found = bins.transform(np.array([[-np.inf, 25, 25.1, 76, np.inf, np.nan]]).T)
    np.testing.assert_array_equal(found[:, 0], [25, 25, 50, 88, 88, np.nan])


def test_blanks_take_the_value_that_the_other_columns_suggest():
    street = np.tile(["Le Loi", "Le Loi", "Briggate"], 40)
    city = np.where(street == "Le Loi", "Huế", "Leeds").tolist()
    rent = np.where(street == "Le Loi", 100.0, 900.0)
    frame = pl.DataFrame({"street": street, "city": city, "rent": rent})
    gapped = frame.with_columns(pl.when(pl.int_range(120) >= 6).then(pl.col("city", "rent")))
    fitted = ImputingClassifier(estimator=NaiveBayesClassifier()).fit(gapped, np.arange(120) % 2)
    restored = stored_and_restored(fitted, Method)
    encode = fitted.encoder_.transform
    np.testing.assert_array_equal(restored.fill(encode(gapped)), encode(frame))


def test_repeats_merge_only_when_every_cell_and_the_class_agree():
    matrix = np.array([[1, np.nan], [np.nan, 1], [1, np.nan], [1, np.nan], [-1, np.nan]])
    _, codes, weights = merge_repeats(
        matrix, np.array([0, 0, 0, 1, 0]), np.array([1.0, 2, 4, 8, 16])
    )
    assert sorted(zip(weights, codes, strict=True)) == [(2, 0), (5, 0), (8, 1), (16, 0)]
