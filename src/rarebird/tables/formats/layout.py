"""Finding the table in a sheet: titles and a header above it, totals and footnotes below."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from rarebird.core.words import counted
from rarebird.tables.cells import Cells
from rarebird.tables.numbers import parse_numbers
from rarebird.tables.text import MISSING_QUANTITY, as_text, distinct_names, fold, quoted, tidy

Row = Sequence[str]

TOP_ROWS = 60
_JUDGED_COLUMNS = 60
_FOOTER_ROWS = 6
_NUMBER = re.compile(r"[-+(<>]?[$€£]? ?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?[%)$€£₫]?")
_DATE = re.compile(r"\d{1,4}[-/. ](?:W?\d{1,2}|[A-Za-z]{3,9})(?:[-/. ]\d{1,4}(?:[T ].*)?)?")
_TOTAL = re.compile(
    r"(?:grand |overall )?(?:totals?|totale|sum|summe|gesamt|tổng(?: cộng| số)?|cộng"
    r"|итого|всего|общо)(?: ?\(.*\))? ?:?"
)
_FOOTNOTE = re.compile(r"```|\*|#\s|(?:sources?|notes?|nguồn|ghi chú|източник|источник)\s*:")


@dataclass(frozen=True)
class Heading:
    """Column names, and how many rows come before the data. `unnamed` names were made up."""

    names: list[str]
    n_rows: int
    unnamed: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)


def find_heading(top: Sequence[Row], header: bool | None, known: Sequence[str]) -> Heading:
    """Find the header among the first rows, of which one at least has a value.

    `header` says whether there is one, if the user did; `known` are names to look out for.
    """
    rows = {
        at: [cell.strip() for cell in row] for at, row in enumerate(top) if "".join(row).strip()
    }
    recognised = _with_known_names(rows, known) if header is not False else None
    at = _first_full(rows) if recognised is None else recognised
    kinds = _column_kinds([row for position, row in rows.items() if position > at])
    if recognised is None and header is not False:
        at = _past_captions(rows, at, kinds)
    below = [row for position, row in rows.items() if position > at]
    if header is False or (
        header is None and recognised is None and _is_data(rows[at], below, kinds)
    ):
        above = rows.get(at - 1, [])
        if header is False or sum(map(bool, above)) < 2:
            return _made_up(rows, at, header is None)
        # Names for only some of the cells below them. Reading on will report that.
        at -= 1
    names, unnamed, notes = clean_names(rows[at])
    notes = [*_skipped(rows, at), *notes]
    if at + 1 in rows and _is_units(rows[at + 1], kinds):
        at += 1
        notes.append(f"The row of units below the header was skipped: {_shown(rows[at])}.")
    return Heading(names, at + 1, unnamed, notes)


def clean_names(cells: Row) -> tuple[list[str], frozenset[str], list[str]]:
    """Return usable column names, those among them that were made up, and notes."""
    given = [tidy(cell) for cell in cells]
    blank = [at for at, name in enumerate(given) if name in ("", f"Unnamed: {at}")]
    for at in blank:
        given[at] = "index" if at == 0 and "index" not in given else f"column_{at + 1}"
    names = distinct_names(given)
    renamed = [quoted(new) for old, new in zip(given, names, strict=True) if old != new]
    notes = [f"Repeated column names were numbered: {', '.join(renamed[:6])}."] if renamed else []
    return names, frozenset(names[at] for at in blank), notes


def _with_known_names(rows: dict[int, list[str]], known: Sequence[str]) -> int | None:
    keys = set(map(fold, known))
    for at, row in rows.items() if keys else ():
        if len(keys.intersection(map(fold, row))) > len(keys) / 2:
            return at
    return None


def _n_filled(row: Row) -> int:
    # A table saved with its index has no name in the corner.
    return sum(map(bool, row)) + (len(row) > 1 and not row[0] and all(row[1:]))


def _first_full(rows: dict[int, list[str]]) -> int:
    """Skip titles, comments and group names, which fill far fewer cells than the table does."""
    counts = sorted(map(_n_filled, rows.values()))
    usual = counts[len(counts) * 3 // 4]
    full = [at for at, row in rows.items() if _n_filled(row) > usual / 2]
    comments = [at for at in full if rows[at][0].startswith("# ") and _n_filled(rows[at]) < usual]
    return next((at for at in full if at not in comments), full[0])


def _kind(cell: str) -> str:
    if cell.lower() in MISSING_QUANTITY:
        return ""
    return "number" if _NUMBER.fullmatch(cell) else "date" if _DATE.fullmatch(cell) else "text"


def _column_kinds(body: Sequence[Row]) -> dict[int, str]:
    """Return the columns, by position, that mostly hold numbers or dates."""
    kinds = {}
    for position in range(min(max(map(len, body), default=0), _JUDGED_COLUMNS)):
        cells = (row[position] for row in body[-30:] if position < len(row))
        counts = Counter(filter(None, map(_kind, cells)))
        for kind in ("number", "date"):
            if counts[kind] > counts.total() / 2:
                kinds[position] = kind
    return kinds


def _n_labels(row: Row, kinds: dict[int, str]) -> int:
    """Count the cells that stand over numbers or dates without being such themselves."""
    return sum(at < len(row) and _kind(row[at]) not in ("", kind) for at, kind in kinds.items())


def _past_captions(rows: dict[int, list[str]], first: int, kinds: dict[int, str]) -> int:
    """Move on from export details or group names to a better header below them."""
    best, later = first, [at for at in rows if at > first][:12]
    for at in later:
        row, apart = rows[at], any(gap not in rows for gap in range(best, at))
        names_all = bool(kinds) and _n_labels(row, kinds) == len(kinds)
        gain = len(set(row) - {""}) - len(set(rows[best]) - {""})
        if not names_all or _is_units(row, kinds):
            if not apart and kinds and _n_labels(row, kinds) == 0 and _n_filled(row) > 2:
                break
        elif (gain > 0 and (len(kinds) > 1 or at == best + 1)) or (
            gain == 0 and at - 1 not in rows
        ):
            best = at
    return best


def _is_data(row: Row, below: Sequence[Row], kinds: dict[int, str]) -> bool:
    """Tell whether the first row is like those below it, and so no header."""
    if not below:
        return all(_kind(cell) in ("number", "date") for cell in row)
    if not kinds:
        columns = ({other[at] for other in below if at < len(other)} for at in range(len(row)))
        return all(cell in column for cell, column in zip(row, columns, strict=True))
    labels = [row[at] for at in kinds if at < len(row) and _kind(row[at])]
    if _n_labels(row, kinds) or not labels:
        return False
    return not _count_up(labels, kinds, below[0])


def _count_up(labels: list[str], kinds: dict[int, str], next_row: Row) -> bool:
    """Recognise columns named by year, or numbered as in a frame saved without names."""
    if len(labels) < 2 or not all(label.isdecimal() and len(label) < 5 for label in labels):
        return False
    values = [int(label) for label in labels]
    steps = {later - earlier for earlier, later in pairwise(values)}
    under = [next_row[at] for at in kinds if at < len(next_row)]
    if all(1900 <= value <= 2100 for value in values):
        return min(steps) > 0 and not all(re.fullmatch(r"(19|20)\d\d", cell) for cell in under)
    alike = all(cell.isdecimal() for cell in under)
    return steps == {1} and values[0] <= 1 and len(values) >= (5 if alike else 2)


def _is_units(row: Row, kinds: dict[int, str]) -> bool:
    """Units stand over the numbers and nowhere else, unless in brackets."""
    over = [row[at] for at in kinds if at < len(row) and row[at]]
    others = [cell for at, cell in enumerate(row[:_JUDGED_COLUMNS]) if at not in kinds and cell]
    if not over or any(re.match(r"[-+<>.$€£(]*\d", cell) for cell in over):
        return False
    if all(cell.lower() in MISSING_QUANTITY - {"-"} for cell in over):
        return False
    short = all(len(cell) <= 3 or re.search(r"^[(\[]|[/°%]", cell) for cell in over)
    aside = all(re.fullmatch(r"-|[(\[].*|units?", cell.lower()) for cell in others)
    return aside and (
        short or len(set(over)) < len(over) or len(over) < len(kinds) or len(row) > len(kinds)
    )


def _made_up(rows: dict[int, list[str]], first: int, guessed: bool) -> Heading:
    widths = Counter(len(row) for at, row in rows.items() if at >= first)
    names = [f"column_{at + 1}" for at in range(widths.most_common(1)[0][0])]
    notes = _skipped(rows, first)
    if guessed:
        notes.append(
            "The first row looks like data, so the columns are named column_1, column_2 and so "
            "on. Pass --header if it names them."
        )
    return Heading(names, first, frozenset(names), notes)


def _skipped(rows: dict[int, list[str]], first: int) -> list[str]:
    above = [row for at, row in rows.items() if at < first]
    if not above:
        return []
    return [f"Skipped {counted(len(above), 'row')} above the table, from {_shown(above[0])} on."]


def _shown(row: Row) -> str:
    return quoted(" ".join(filter(None, row)))


def without_footer(cells: Cells) -> Cells:
    """Drop footnotes and a totals row from the end of a table's last rows, and say so."""
    height = cells.frame.height
    while height > max(cells.frame.height - _FOOTER_ROWS, 1) and _is_footnote(cells, height - 1):
        height -= 1
    notes = []
    if height < cells.frame.height:
        notes.append(f"Skipped the text below the table, in {cells.where(height)}.")
    if height > 2 and _is_totals(cells.slice(0, height)):
        height -= 1
        notes.append(f"Skipped the totals in {cells.where(height)}.")
    return cells.slice(0, height).noting(*notes) if notes else cells


def _values(cells: Cells, position: int) -> dict[int, str]:
    row = enumerate(cells.frame.row(position))
    return {at: text for at, cell in row if cell is not None and (text := str(cell).strip())}


def _is_footnote(cells: Cells, position: int) -> bool:
    """A footnote is one cell of words that either says what it is, or stands apart."""
    values = list(_values(cells, position).items())
    if len(values) != 1 or values[0][0] > 1 or cells.frame.width == 1 or cells.lines is None:
        return False
    text, apart = values[0][1], cells.lines[position] - cells.lines[position - 1] > 1
    return bool(_FOOTNOTE.match(text.lower())) or (apart and _kind(text) == "text" and " " in text)


def _is_totals(cells: Cells) -> bool:
    body, values = cells.frame.head(-1), _values(cells, cells.frame.height - 1)
    labels = [at for at, text in values.items() if _kind(text) in ("text", "date")]
    if len(labels) == 1 and len(values) > 1 and _TOTAL.fullmatch(label := fold(values[labels[0]])):
        # Where other rows say "Total" too, it is a category like any other.
        return not (as_text(body.to_series(labels[0])).str.to_lowercase() == label).any()
    gaps = (at for at in range(body.width) if at not in values)
    if labels or cells.first_row or not any(body.to_series(at).null_count() == 0 for at in gaps):
        return False
    return all(_is_sum(as_text(cells.frame.to_series(at))) for at in values)


def _is_sum(text: pl.Series) -> bool:
    readings = (parse_numbers(text, mark).fill_null(0) for mark in (".", ","))
    return any(
        (values != 0).sum() > 2 and math.isclose(values.head(-1).sum(), values[-1], rel_tol=1e-6)
        for values in readings
    )
