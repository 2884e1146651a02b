import io

import polars as pl
from rich.console import Console

from rarebird.reports.page import Grid
from rarebird.reports.terminal import _print_block


def printed(width, **columns):
    console = Console(file=io.StringIO(), width=width)
    _print_block(console, Grid(pl.DataFrame(columns)))
    return console.file.getvalue().splitlines()


def test_columns_line_up_by_the_width_of_their_letters():
    assert printed(80, town=["東京", "a\nb"], n=[5, 120]) == [
        "town     n",
        "──────────",
        "東京     5",
        "a      120",
        "b",
    ]


def test_a_narrow_terminal_wraps_words_and_never_cuts_a_number():
    assert printed(18, why=["far too high"], n=[1234567])[2:] == ["far too    1234567", "high"]
    assert printed(5, why=["up"], n=[1234567])[2:] == ["up    1234567"]
