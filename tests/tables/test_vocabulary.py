import polars as pl
import pytest

from rarebird import read_table
from rarebird.tables.periods import parse_period
from rarebird.tables.vocabulary import is_total_heading, means_total


@pytest.mark.parametrize(
    "text", ["März 2018", "mars 2018", "Marzo-2018", "март 2018", "Mar 2018", "2018m03", "3/2018"]
)
def test_a_month_that_is_a_date_is_the_same_period(text):
    day = read_table(pl.DataFrame({"when": [text] * 3}))["when"][0]
    assert (day.year, day.month) == parse_period(text)[:2] == (2018, 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2020-W53", (2020, 53, "week")),
        ("2020 week 7", (2020, 7, "week")),
        ("Q3 2019", (2019, 3, "quarter")),
        ("2020-05", (2020, 5, None)),
        ("janeiro 2020", (2020, 1, "month")),
        ("1998", (1998, 1, "year")),
        ("cases 2020", None),
        ("2020-01-05", None),
    ],
)
def test_periods(text, expected):
    assert parse_period(text) == expected


@pytest.mark.parametrize("word", ["Total", "Grand total:", "Gesamt", "Tổng cộng", "Итого", "Sum"])
def test_a_word_for_totals_counts_in_footers_cells_and_headings(word, tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text(f"area,n\na,1\nb,5\nc,2\nd,4\n{word},99\n", encoding="utf-8")
    assert read_table(path).height == 4
    assert means_total(word)
    assert is_total_heading(f"{word} 2020")


def test_an_answer_or_a_place_is_no_total(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("side,n\nleft,1\nright,5\nleft,2\nright,4\nBoth,3\n")
    assert read_table(path).height == 5
    assert not any(map(means_total, ["Cong", "Tong", "Allentown", "Summerside"]))
