from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from rarebird.classifiers.c45 import C45Classifier, decide
from rarebird.classifiers.sql.query import identifier
from tests.classifiers.mixed_tables import mixed_table, staircase

TABLE = 'my "data"'


@pytest.fixture
def run(database):
    """Return a function that runs a query on a frame, and gives its column names and rows."""

    def run(query, frame):
        database.load_frame(identifier(TABLE), frame)
        return database.run(query)

    return run


def assert_same_classes(run, tree, frame, costs=None):
    names, rows = run(tree.to_sql(TABLE, costs), frame)
    assert names == [*frame.columns, "input_row", "predicted"]
    expected = tree.classes_[decide(tree.predict_proba(frame), costs)]
    assert [row[-1] for row in rows] == expected.tolist()


@pytest.mark.parametrize("costs", [None, np.array([1, 2, 0.5]), 1 - np.tri(3).T + np.tri(3, k=-2)])
def test_classes_and_probabilities_with_blanks(run, costs):
    tree = C45Classifier(prune=False).fit(*mixed_table(0, 400, n_classes=3, blanks=0.05))
    new = mixed_table(1, 400, blanks=0.25)[0].with_columns(
        pl.col("colour").cast(pl.String).replace({"grey": "pink", "red": " RED"}),
        pl.col("smooth").fill_null(np.nan),
    )
    assert_same_classes(run, tree, new, costs)
    names, rows = run(tree.to_sql(TABLE, costs, probabilities=True), new)
    assert names[-3:] == ["probability_0", "probability_1", "probability_2"]
    assert [list(row[-3:]) for row in rows] == tree.predict_proba(new).tolist()


def test_ties_go_to_the_first_class(run):
    X = pl.DataFrame({"k": list("aaabbbccc")})
    tree = C45Classifier().fit(X, list("zzzyyyxxx"))
    new = pl.DataFrame({"k": [None, "new", "a"]})
    assert tree.predict(new).tolist() == ["x", "x", "z"]
    assert_same_classes(run, tree, new)
    assert_same_classes(run, C45Classifier().fit(X[:2], [True, False]), new)


def test_numbers_kept_as_text(run):
    tree = C45Classifier().fit(pl.DataFrame({"x": [0, 0, 9, 9, 9]}), list("aabbb"))
    assert_same_classes(run, tree, pl.DataFrame({"x": ["", "NA", "?", "-", " 0", "-1e3", "7.5"]}))


def test_quotes_and_accents(run):
    values = ["l'eau", 'say "hi", twice', "Ba Đình", "ba đình", "{x}'; DROP TABLE t; --", "3"]
    X = pl.DataFrame({'Quận, "a" {b}': values * 5, "node": 1, "class": 2})
    tree = C45Classifier().fit(X, values[::-1] * 5)
    assert tree.n_leaves_ == len(values)
    assert_same_classes(run, tree, X)


@pytest.mark.parametrize("scale", [1, 1e-9, 1e-305, 1e300])
def test_thresholds_are_exact(run, scale):
    values = np.sort(np.random.default_rng(0).normal(size=300)) * scale
    values[:3], values[-3:] = -np.inf, np.inf
    X = pl.DataFrame({"x": values})
    tree = C45Classifier(prune=False).fit(X, np.arange(300) // 3, np.full(300, 50))
    assert tree.n_leaves_ == 100
    assert_same_classes(
        run, tree, pl.DataFrame({"x": [*values, *np.nextafter(values[3:], np.inf)]})
    )


def test_parts_of_dates(run):
    moments = [datetime(2020, 1, 1) + timedelta(hours=37 * step) for step in range(600)]
    y = [m.weekday() == 6 or m.month % 2 == 0 or m.hour > 17 for m in moments]
    tree = C45Classifier().fit(pl.DataFrame({"at": moments}), y)
    assert set(tree.tree_.column) == {-1, 0, 1, 2}
    assert_same_classes(run, tree, pl.DataFrame({"at": [*moments, None]}))
    assert_same_classes(run, tree, pl.DataFrame({"at": [date(2024, 5, d) for d in range(1, 9)]}))


def test_deeper_and_wider_than_the_engines_nest(run):
    X, y = staircase(1_100)
    rows = pl.DataFrame({"x": [0, 31, 16_000, 32_999, None]})
    assert_same_classes(run, C45Classifier().fit(X, y), rows)
    X = pl.DataFrame({"k": [f"k{i % 2_100}" for i in range(8_400)]})
    tree = C45Classifier().fit(X, np.arange(8_400) % 3)
    assert tree.n_leaves_ == 2_100
    assert_same_classes(run, tree, X[::400])
