from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarebird.workbench.rows import PAGE_ROWS, RowIndex, prepared

CELLS = {
    pl.Int64: st.integers(-3, 3),
    pl.Float64: st.floats(-1e6, 1e6),
    pl.String: st.text("abé", max_size=2),
    pl.Date: st.dates(date(2020, 1, 1), date(2021, 1, 1)),
    pl.Boolean: st.booleans(),
}


@pytest.mark.parametrize("dtype", CELLS)
@given(data=st.data(), descending=st.booleans())
def test_pages_match_a_stable_sort_with_blanks_last(dtype, data, descending):
    cells = data.draw(st.lists(st.none() | CELLS[dtype], min_size=30, max_size=60))
    order = data.draw(st.permutations(range(len(cells))))
    rows = RowIndex([], prepared([pl.Series("^a$", cells, dtype)]), np.array(order))
    kept = rows.matching("", None)
    pages = range(1, -(-len(cells) // PAGE_ROWS) + 1)
    shown = [row for n in pages for row in rows.page(kept, n, 0, descending=descending).positions]
    filled = sorted(
        (row for row in order if cells[row] is not None), key=cells.__getitem__, reverse=descending
    )
    assert shown == filled + [row for row in order if cells[row] is None]


@pytest.fixture
def rows():
    columns = {
        "why": ["town is Évry", None, None, "weight is high"],
        "town": ["Évry", "a.b", None, "LEEDS 7"],
        "weight": [7.0, None, 2.5, 120.0],
        "dose": ["10", "<5", "9", None],
        "day": [date(2025, 1, 9), date(2025, 2, 1), None, date(2024, 2, 1)],
    }
    why, *own = prepared(pl.DataFrame(columns).get_columns())
    return RowIndex([why], own, np.arange(4))


@pytest.mark.parametrize(
    ("search", "column", "expected"),
    [
        (" éVRY ", None, [0]),
        (".", None, [1]),
        ("7", None, [0, 3]),
        ("weight", None, []),
        ("weight", 0, [3]),
        ("<5", None, [1]),
        ("> 5", 2, [0, 3]),
        ("<=2.5", 2, [2]),
        ("heavy", 2, []),
        ("> 9", 3, [0]),
        ("!= 7", 2, [1, 2, 3]),
        ("< 1,000", 2, [0, 2, 3]),
        ("= 1 Feb 2025", 4, [1]),
        ("=leeds", 1, []),
        ("2025-02", 4, [1]),
        (">= 2025-01-09", 4, [0, 1]),
        (">= 2025", 4, [0, 1]),
    ],
)
def test_filters(rows, search, column, expected):
    assert rows.matching(search, column).tolist() == expected


def test_numbers_kept_as_text_sort_as_numbers(rows):
    assert rows.page(np.arange(4), 1, 3, descending=False).positions.tolist() == [2, 0, 1, 3]


def test_a_page_past_the_end_is_the_last(rows):
    assert rows.page(np.arange(4), 9, None, descending=False).number == 1
    assert rows.page(rows.matching("nothing", None), 1, 2, descending=True).total == 0
