"""Footnotes below a table."""

from dataclasses import replace

from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.formats.base import RawBatch
from rarebird.tables.formats.preamble import cell_kind
from rarebird.tables.vocabulary import FOOTNOTE_START

_FOOTER_ROWS, _BODY_ROWS = 1_000, 20
_SENTENCE_WORDS = 4


def without_footer(batch: RawBatch) -> RawBatch:
    """Drop the notes from the end of a table's last rows, and say so."""
    if batch.frame.width == 1 or batch.lines is None:
        return batch
    top = batch.n_rows
    while top > max(batch.n_rows - _FOOTER_ROWS, 1) and _may_be_note(batch, top - 1):
        top -= 1
    body = (
        [_values(batch, at) for at in range(max(top - _BODY_ROWS, 0), top)]
        if top < batch.n_rows
        else []
    )
    first = next((at for at in range(top, batch.n_rows) if _opens_notes(batch, at, body)), None)
    if first is None:
        return batch
    # A rule may set the notes apart.
    while first > top and not any(map(str.isalnum, "".join(_values(batch, first - 1).values()))):
        first -= 1
    lines = batch.lines[first:]
    where = f"{batch.line_label} {lines[0]}"
    text = f"Skipped {counted(len(lines), 'row')} of text below the table, from {where} on."
    notes = (*batch.notes, Note("footnotes-skipped", text))
    return replace(batch.slice(0, first), notes=notes, footnotes=lines)


def join_split_notes(rows: list[list[str]], width: int) -> None:
    """Make one cell again of each closing note that has more commas than the table has."""
    notes = []
    for row in reversed(rows):
        filled = [cell for cell in row if cell.strip()]
        if len(filled) > 1 and (
            len(row) == width or cell_kind(row[0]) != "text" or " " not in row[0]
        ):
            break
        if len(row) > width and filled and (":" in row[0] or filled[-1].endswith(".")):
            notes.append(row)
    for row in notes:
        row[:] = [", ".join(filter(None, row))]


def _values(batch: RawBatch, position: int) -> dict[int, str]:
    row = enumerate(batch.frame.row(position))
    return {at: text for at, cell in row if cell is not None and (text := str(cell).strip())}


def _may_be_note(batch: RawBatch, position: int) -> bool:
    """A note is a lone cell at the left, or a few cells there that end in words."""
    values = _values(batch, position)
    if len(values) <= 1:
        return min(values, default=0) <= 1
    if max(values) > 2:
        return False
    # A comma in a sentence splits it in two.
    split = all(str(batch.frame[position, at]).startswith(" ") for at in list(values)[1:])
    labelled = values[min(values)].endswith(":")
    worded = cell_kind(values[max(values)]) == "text" and " " in values[max(values)]
    return labelled or (worded and (split or 2 * len(values) <= batch.frame.width))


def _opens_notes(batch: RawBatch, position: int, body: list[dict[int, str]]) -> bool:
    """Notes start like "Source:", after a blank line, or with a sentence where none belongs."""
    assert batch.lines is not None
    values = _values(batch, position)
    if not values:
        return False
    at, text = min(values.items())
    if len(values) == 1 and FOOTNOTE_START.match(text.lower()):
        return True
    above = [row[at] for row in body if at in row]
    if cell_kind(text) != "text" or any(cell.endswith(":") for cell in above):
        return False
    has_numbers = sum(any(cell_kind(cell) == "number" for cell in row.values()) for row in body)
    longest = max((len(cell.split()) for cell in above), default=0)
    n_words = sum(len(cell.split()) for cell in values.values())
    # The name in a last row that has no values may be long too.
    closed = values[max(values)].endswith((".", "。")) or n_words >= 2 * _SENTENCE_WORDS
    is_sentence = (
        (closed and n_words >= max(_SENTENCE_WORDS, longest + 3))
        or ": " in f"{text} "
        or "：" in text
    )
    if is_sentence and 2 * has_numbers > len(body) and not any(": " in cell for cell in above):
        return True
    apart = batch.lines[position] - batch.lines[position - 1] > 1
    return bool(apart and len(values) == 1 and (" " in text or position < batch.n_rows - 1))
