"""The apostrophe that keeps a spreadsheet from running text in a CSV file as a formula."""

import re

import polars as pl

_SIGN = "[-+=@－＋＝＠]"
# Where Excel splits at semicolons it ignores our quotes, so a cell can also start inside another.
_FORMULA = rf'(^|[;\t\r\n])([\s"--[\t\r\n]]*{_SIGN})'
_RISKY = rf"^[\t\r\n]|{_FORMULA}"
_HARMLESS = r"^ *(?:[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?%?|-+|\+|[-+]inf) *$"
_GUARD = re.compile(rf"""^'(?=\s)|(?<![^;\s])'(?=[\s"]*{_SIGN})""")


def guarded(cells: pl.Series) -> pl.Series:
    """Return `cells` with an apostrophe before each formula: the same object, if there is none."""
    if cells.dtype != pl.String or not (risky := cells.str.contains(_RISKY)).any():
        return cells
    risky &= ~cells.str.contains(_HARMLESS)
    if not risky.any():
        return cells
    marked = cells.str.replace_all(_FORMULA, "${1}'${2}").str.replace(r"^[\t\r\n]", "'${0}")
    return marked.zip_with(risky.fill_null(False), cells)


def unguarded(text: str) -> str:
    """Undo `guarded`, so that a heading or a category in our output still matches its original.

    >>> unguarded("'+/- change"), unguarded("x;'=1+1"), unguarded("'s-Hertogenbosch")
    ('+/- change', 'x;=1+1', "'s-Hertogenbosch")
    """
    return _GUARD.sub("", text) if "'" in text else text
