"""Finding a table's header among titles, comments, group names and units, if it has one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

from rarebird.core.errors import InputError
from rarebird.core.mentions import option
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.formats.preamble import (
    TOP_ROWS,
    Row,
    cell_kind,
    is_extra_header,
    is_tags,
    table_window,
)
from rarebird.tables.text import MISSING_QUANTITY, distinct_names, fold, quoted, tidy

_SAMPLE_COLUMNS, _CAPTION_ROWS, _EXTRA_ROWS = 60, 12, 4


@dataclass(frozen=True)
class Header:
    """Column names, and how many rows come before the data. `unnamed` names were generated."""

    names: list[str]
    n_rows: int
    unnamed: frozenset[str] = frozenset()
    notes: list[Note] = field(default_factory=list)
    # The lines of the rows that were skipped, as "preamble" or as more of the "header".
    skipped: dict[str, list[int]] = field(default_factory=dict, compare=False)


def find_header(
    top: Sequence[Row],
    lines: Sequence[int],
    has_header: bool | None,
    known: Sequence[str],
    line: int | None = None,
) -> Header:
    """Find the header among the first rows, of which one at least has a value, on their `lines`.

    The user may have said whether there is one, and its `line`; `known` are names to look out for.
    """
    filled = {
        at: [cell.strip() for cell in row] for at, row in enumerate(top) if "".join(row).strip()
    }
    if line is None:
        rows = table_window(filled)
        at, is_header = _locate(rows, has_header, known)
    else:
        at, is_header = lines.index(line) if line in lines else -1, True
        if at not in filled:
            raise InputError(f"{option('header_line', line)}: no row with values starts there.")
        rows = dict(islice(((n, row) for n, row in filled.items() if n >= at), TOP_ROWS))
    header = _named(rows, at) if is_header else _generated_header(rows, at, has_header is None)
    above = [n for n in filled if n < at]
    extra = [n for n in filled if at < n < header.n_rows]
    skipped = {"preamble": [lines[n] for n in above], "header": [lines[n] for n in extra]}
    notes = header.notes
    if above:
        first = _shown(filled[above[0]])
        text = f"Skipped {counted(len(above), 'row')} above the table, from {first} on."
        notes = [Note("preamble-skipped", text, options=["header_line"]), *notes]
    return replace(header, notes=notes, skipped={kind: n for kind, n in skipped.items() if n})


def _locate(
    rows: dict[int, list[str]], has_header: bool | None, known: Sequence[str]
) -> tuple[int, bool]:
    """Return the position of the table's first row, and whether that is a header."""
    if has_header is False:
        return _first_full(rows), False
    if (recognised := _with_known_names(rows, known)) is not None:
        return recognised, True
    at = _first_full(rows)
    kinds = _column_kinds([row for position, row in rows.items() if position > at])
    at = _skip_captions(rows, at, kinds)
    below = [row for position, row in rows.items() if position > at]
    if has_header is None and _is_data(rows[at], below, kinds):
        above = rows.get(at - 1, [])
        if sum(map(bool, above)) < 2 or _is_mostly_numbers(above):
            return at, False
        # The row above names only some of the cells below it, which reading on will report.
        at -= 1
    return at, True


def _named(rows: dict[int, list[str]], at: int) -> Header:
    """Take the names from a row, and skip the units, questions and tags below it."""
    # Between spaces, the mark that makes a header a comment is a cell of its own.
    commented = rows[at][0] == "#" and len(rows[at]) - 1 == len(rows.get(at + 1, []))
    names, unnamed, notes = clean_names(rows[at][commented:])
    kinds = _column_kinds([row for position, row in rows.items() if position > at])
    for _ in range(_EXTRA_ROWS):
        if (row := rows.get(at + 1)) is None:
            break
        if is_extra_header(
            row, [r for n, r in rows.items() if n > at + 1], kinds
        ) and not _is_units(row, kinds):
            notes.append(Note("headers-skipped", f"Skipped another header row: {_shown(row)}."))
        elif _is_units(row, kinds):
            text = f"The row of units below the header was skipped: {_shown(row)}."
            notes.append(Note("units-skipped", text))
        else:
            break
        at += 1
    return Header(names, at + 1, unnamed, notes)


def clean_names(cells: Row) -> tuple[list[str], frozenset[str], list[Note]]:
    """Return usable column names, those among them that were generated, and notes."""
    given = [tidy(cell) for cell in cells]
    blank = [at for at, name in enumerate(given) if name in ("", f"Unnamed: {at}")]
    for at in blank:
        given[at] = "index" if at == 0 and "index" not in given else f"column_{at + 1}"
    names = distinct_names(given)
    renamed = [quoted(new) for old, new in zip(given, names, strict=True) if old != new]
    text = f"Repeated column names were numbered: {', '.join(renamed[:6])}."
    notes = [Note("names-numbered", text)] if renamed else []
    return names, frozenset(names[at] for at in blank), notes


def _with_known_names(rows: dict[int, list[str]], known: Sequence[str]) -> int | None:
    keys = set(map(fold, known))
    shared = {at: len(keys.intersection(map(fold, row))) for at, row in rows.items() if keys}
    best = max(shared, key=shared.__getitem__, default=None)
    return best if best is not None and 2 * shared[best] >= len(keys) else None


def _n_filled(row: Row) -> int:
    # A table saved with its index has no name in the corner.
    return sum(map(bool, row)) + (len(row) > 1 and not row[0] and all(row[1:]))


def _first_full(rows: dict[int, list[str]]) -> int:
    """Skip titles, comments and group names, which fill far fewer cells than the table does."""
    counts = sorted(map(_n_filled, rows.values()))
    usual = counts[min(len(counts) * 3 // 4, len(counts) - 2)]
    full = [at for at, row in rows.items() if _n_filled(row) > usual / 2]
    comments = [at for at in full if rows[at][0].startswith("# ") and _n_filled(rows[at]) < usual]
    # A short line of numbers and words above rows of numbers, such as a station's position.
    details = [at for at in full[:3] if len(rows[at]) < usual and _is_mostly_numbers(rows[at])]
    details = [at for at in details if "text" in map(cell_kind, rows[at])]
    return next((at for at in full if at not in comments + details), full[0])


def _is_mostly_numbers(row: Row) -> bool:
    return 2 * sum(cell_kind(cell) == "number" for cell in row) > len(row)


def _column_kinds(body: Sequence[Row]) -> dict[int, str]:
    """Return the columns, by position, that mostly hold numbers or dates."""
    kinds = {}
    for position in range(min(max(map(len, body), default=0), _SAMPLE_COLUMNS)):
        cells = (row[position] for row in body[-30:] if position < len(row))
        counts = Counter(filter(None, map(cell_kind, cells)))
        for kind in ("number", "date"):
            if counts[kind] > max(counts.total() / 2, len(body) > 5):
                kinds[position] = kind
    return kinds


def _n_labels(row: Row, kinds: dict[int, str]) -> int:
    """Count the cells that stand over numbers or dates without being such themselves."""
    return sum(at < len(row) and cell_kind(row[at]) not in ("", kind) for at, kind in kinds.items())


def _skip_captions(rows: dict[int, list[str]], first: int, kinds: dict[int, str]) -> int:
    """Move on from export details or group names to a better header below them."""
    usual = Counter(map(_n_filled, rows.values())).most_common(1)[0][0]
    best = first = _below_block(rows, first, kinds, usual)
    for at in [at for at in rows if at > first][:_CAPTION_ROWS] if kinds else ():
        row, n_labels = rows[at], _n_labels(rows[at], kinds)
        follows_directly = all(between in rows for between in range(best, at))
        if n_labels == 0 and follows_directly and _n_filled(row) > 2:
            break
        if n_labels == len(kinds) and not (_is_units(row, kinds) or is_tags(row)):
            gain = len(set(row) - {""}) - len(set(rows[best]) - {""})
            # Over a single column of numbers, a word further down is more likely a stray.
            names_more = gain > 0 and (len(kinds) > 1 or at == best + 1)
            starts_afresh = gain == 0 and at - 1 not in rows
            best = at if names_more or starts_afresh else best
    return best


def _below_block(rows: dict[int, list[str]], first: int, kinds: dict[int, str], usual: int) -> int:
    """Pass over a station's own headings and values, or a logger's line of details."""
    places = [at for at in rows if at >= first][:3]
    for at in places[1:]:
        headings, above, names = rows[first], rows[places[places.index(at) - 1]], rows[at]
        is_new = len(set(names) - {"", *headings}) == sum(map(bool, names)) >= usual
        has_numbers = any(cell_kind(cell) == "number" for cell in above)
        if above is headings:
            is_unlike = _n_filled(headings) > usual == _n_filled(names) == len(names)
        else:
            is_unlike = _n_filled(headings) != usual or _n_labels(above, kinds) > 0
        if has_numbers and is_new and is_unlike and _n_labels(names, kinds) == len(kinds) > 1:
            return at
    return first


def _is_data(row: Row, below: Sequence[Row], kinds: dict[int, str]) -> bool:
    """Tell whether the first row is like those below it, and so no header."""
    if not below:
        return all(cell_kind(cell) in ("number", "date") for cell in row)
    if not kinds:
        columns = ({other[at] for other in below if at < len(other)} for at in range(len(row)))
        return all(cell in column for cell, column in zip(row, columns, strict=True))
    labels = [row[at] for at in kinds if at < len(row) and cell_kind(row[at])]
    if _n_labels(row, kinds) or not labels:
        return False
    return not _are_numbered_names(labels, kinds, below[0])


def _are_numbered_names(labels: list[str], kinds: dict[int, str], next_row: Row) -> bool:
    """Recognise columns named 2023 or 202301, or numbered as in a frame saved without names."""
    labels = [re.sub(r"^(\d{4}) (\d\d?)$", lambda m: f"{m[1]}{m[2]:0>2}", text) for text in labels]
    if len(labels) < 2 or not all(label.isdecimal() and len(label) < 7 for label in labels):
        return False
    values = [int(label) for label in labels]
    steps = {later - earlier for earlier, later in pairwise(values)}
    under = [next_row[at] for at in kinds if at < len(next_row)]
    if all(re.fullmatch(r"(19|20|25)\d\d[0-5]\d", label) for label in labels):
        # The larger steps go from week 52 or 53, or from December, into the next year.
        return len(labels) > 5 and steps <= {1, 48, 49, 89}
    if all(1900 <= value <= 2100 for value in values):
        return min(steps) > 0 and not all(re.fullmatch(r"(19|20)\d\d", cell) for cell in under)
    alike = all(cell.isdecimal() for cell in under)
    return steps == {1} and values[0] <= 1 and len(values) >= (5 if alike else 2)


def _is_units(row: Row, kinds: dict[int, str]) -> bool:
    """Units stand over the numbers and nowhere else, unless in brackets."""
    over = [row[at] for at in kinds if at < len(row) and row[at]]
    others = [cell for at, cell in enumerate(row[:_SAMPLE_COLUMNS]) if at not in kinds and cell]
    if not over or any(re.match(r"[-+<>.$€£(]*\d", cell) for cell in over):
        return False
    if all(cell.lower() in MISSING_QUANTITY - {"-"} for cell in over):
        return False
    short = all(len(cell) <= 3 or re.search(r"^[(\[]|[/°%]", cell) for cell in over)
    aside = all(re.fullmatch(r"-|[(\[].*|units?", cell.lower()) for cell in others)
    # A word of its own over every column is a second row of names.
    return aside and (short or len(set(over)) < len(row))


def _generated_header(rows: dict[int, list[str]], first: int, guessed: bool) -> Header:
    widths = Counter(len(row) for at, row in rows.items() if at >= first)
    names = [f"column_{at + 1}" for at in range(widths.most_common(1)[0][0])]
    notes = []
    if guessed:
        text = (
            "The first row looks like data, so the columns are named column_1, column_2 and so "
            f"on. Pass {option('header', True)} if it names them."
        )
        notes.append(Note("no-header", text, "warning"))
    return Header(names, first, frozenset(names), notes)


def _shown(row: Row) -> str:
    return quoted(" ".join(filter(None, row)))
