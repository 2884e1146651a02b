from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rarebird import InputError
from rarebird.tables.encode import Encoder
from rarebird.tables.frames import as_rows
from tests.support import stored_and_restored

NAN = np.nan


def encoded(training, rows=None):
    encoder = stored_and_restored(Encoder.fit(as_rows(training)), Encoder)
    return encoder.transform(as_rows(training if rows is None else rows))


@pytest.mark.parametrize("copies", [1, 200])
def test_pandas_frames_of_every_dtype(copies):
    frame = pd.DataFrame(
        {
            0: [1, 2, 3],
            "^a$": pd.Categorical(["low", "high", None], ["low", "high"]),
            "*": pd.array([1, None, 3], "Int64"),
            "text": pd.array(["b", None, "a"], "string"),
            "flag": pd.array([True, None, False]),
            "blank": [None] * 3,
            "objects": pd.Series([1, 2.5, pd.NA], dtype=object),
            "wait": pd.to_timedelta([1, 2, None], "min"),
            "at": pd.to_datetime(["2024-01-02 03:00", None, "2024-01-07 23:30"]).tz_localize(
                "Asia/Bangkok"
            ),
        }
    )
    expected = [
        [1, 0, 1, 1, 1, NAN, 1, 60, 1, 3],
        [2, 1, NAN, NAN, NAN, NAN, 2.5, 120, NAN, NAN],
        [3, NAN, 3, 0, 0, NAN, NAN, NAN, 6, 23],
    ]
    assert_array_equal(encoded(pd.concat([frame] * copies)), expected * copies)


def test_object_arrays_and_lists():
    rows = [[1, "b"], [2.5, "a"], [None, None]]
    assert_array_equal(encoded(np.array(rows, dtype=object)), [[1, 1], [2.5, 0], [NAN, NAN]])
    assert_array_equal(encoded(rows[:2]), [[1, 1], [2.5, 0]])


def test_columns_match_by_name_or_else_by_position():
    frame = pl.DataFrame({"a": [1, 2], "Kind": ["x", "y"]})
    assert_array_equal(encoded(frame, {"extra": [0], "kind ": ["new"], "a": [5]}), [[5, 2]])
    assert_array_equal(encoded(frame, np.array([[5, "y"]], dtype=object)), [[5, 1]])
    assert_array_equal(encoded(np.eye(2), pd.DataFrame({"p": [3], "q": [4]})), [[3, 4]])
    with pytest.raises(InputError, match='lacks the column "Kind"'):
        encoded(frame, {"a": [1], "other": ["x"]})


def test_a_dtype_may_differ_later():
    training = {
        "n": [1.5],
        "code": ["7"],
        "flag": [True],
        "day": [date(2024, 1, 2)],
        "none": [None],
    }
    later = {"n": ["2"], "code": [7.0], "flag": [0], "day": ["2024-01-03"], "none": ["a"]}
    assert_array_equal(encoded(training, later), [[2, 0, 0, 2, NAN]])
    with pytest.raises(InputError, match=r'"n" held numbers in training.*"<5"'):
        encoded(training, later | {"n": ["<5"]})


@pytest.mark.parametrize(
    ("moments", "parts"),
    [
        ([date(2024, 1, 1) + timedelta(day) for day in range(200)], ["weekday"]),
        ([date(2020, 1, 1) + timedelta(day) for day in range(800)], ["weekday", "month"]),
        ([date(2020 + month // 12, 1 + month % 12, 1) for month in range(36)], ["month"]),
        ([date(2020, month, 1) for month in range(1, 7)], []),
        ([datetime(2024, 1, 2, hour) for hour in range(24)], ["weekday", "hour"]),
    ],
)
def test_dates_give_only_what_recurs(moments, parts):
    encoder = Encoder.fit(pl.DataFrame({"x": 1, "day": moments}))
    assert [feature.part for feature in encoder.features[1:]] == parts


def test_float_arrays_are_not_copied():
    for matrix, order in ((np.ones((3, 2)), "C"), (np.ones((3, 2), np.float32, order="F"), "any")):
        assert Encoder.fit(matrix).transform(matrix, order) is matrix
