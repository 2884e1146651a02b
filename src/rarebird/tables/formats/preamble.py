"""What surrounds a table's header: long preambles above it, and tags and questions below."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from rarebird.tables.text import MISSING_QUANTITY

Row = Sequence[str]

TOP_ROWS, PREAMBLE_ROWS = 60, 2_000
_SHORT_PREAMBLE = 10
_NUMBER = re.compile(r"[-+(<>]?[$€£]? ?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?[%)$€£₫]?")
_DATE = re.compile(r"\d{1,4}[-/. ](?:W?\d{1,2}|[A-Za-z]{3,9})(?:[-/. ]\d{1,4}(?:[T ].*)?)?")
# HXL tags, and the JSON with which survey tools identify a question.
_TAG = re.compile(r'#[^\W\d][\w +]*|\{".*\}')


def cell_kind(cell: str) -> str:
    """Guess cheaply whether a cell is a "number", a "date", "text" or, as "", blank."""
    if cell.lower() in MISSING_QUANTITY:
        return ""
    return "number" if _NUMBER.fullmatch(cell) else "date" if _DATE.fullmatch(cell) else "text"


def top_rows(rows: Iterable[Row], at_least: int = 0) -> list[Row]:
    """Take enough rows to hold the header and some data: more, while they look like a preamble."""
    remaining = iter(rows)
    top = list(islice(remaining, at_least + TOP_ROWS))
    while len(top) < PREAMBLE_ROWS and not all(map(_is_wide, top[-_SHORT_PREAMBLE:])):
        if not (more := list(islice(remaining, len(top)))):
            break
        top += more
    return top


def _is_wide(row: Row) -> bool:
    return sum(map(bool, row)) > 2 and not row[0].startswith("#")


def table_window(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """Narrow the filled rows to the table's first, without a long preamble or the notes below."""
    places, cells = list(rows), list(rows.values())
    widths = [0 if _is_prose(row) else len(row) - row.count("") for row in cells]
    steady = list(map(min, widths, widths[1:], widths[2:]))
    width = max(steady, default=0)
    if width < 2:
        return dict(islice(rows.items(), TOP_ROWS))
    first = next(at for at, n in enumerate(widths) if n >= width - (width > 3))
    # The row above the first full one may be a header with gaps, or one written as a comment.
    start = first - 1 if first > _SHORT_PREAMBLE else 0
    # A table whose first rows are sparse has no preamble.
    if start and widths[0] > max(width / 2, 2):
        start = 0
    stop = min(start + TOP_ROWS, len(cells))
    while widths[stop - 1] < 2 and stop > first + 3:
        stop -= 1
    return {at: rows[at] for at in places[start:stop]}


def _is_prose(row: Row) -> bool:
    """Tell a comment, or a sentence that its commas have split, from a row of cells."""
    filled = [cell for cell in row if cell]
    sentence = filled[-1].endswith(".") and all(" " in cell for cell in filled)
    return row[0].startswith(("# ", "##", "//")) or (sentence and len(filled) > 1)


def is_tags(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    return bool(filled) and all(map(_TAG.fullmatch, filled))


def is_extra_header(row: Row, below: Sequence[Row], kinds: Mapping[int, str]) -> bool:
    """Tell whether a row under the header describes the columns, where `kinds` are not text."""
    if not below:
        return False
    if is_tags(row):
        return not all(map(is_tags, below[:4])) and sum(map(bool, row)) > 1
    if is_tags(below[0]) and not all(map(is_tags, below[:4])):
        return not any(cell_kind(cell) in ("number", "date") for cell in row)
    over = [row[at] if at < len(row) else "" for at in kinds]
    if not over or not all(cell_kind(cell) == "text" and not cell[0].isdigit() for cell in over):
        return False
    columns = [[other[at] for other in below if at < len(other)] for at in range(len(row))]
    if len(set(over)) < len(over) or any(
        c and c in cells for c, cells in zip(row, columns, strict=True)
    ):
        return False
    # A first row of data may have a word for a number, but hardly a new category as well.
    texts = [cells for at, cells in enumerate(columns) if at not in kinds and row[at]]
    new_category = any(len(set(cells)) <= len(cells) / 3 for cells in texts)
    return (
        new_category
        or len(over) > 2
        or (len(over) == 2 and (not texts or all(" " in c for c in over)))
    )
