"""Totals and footnotes below a table."""

import math
from dataclasses import replace

import polars as pl

from rarebird.core.notes import Note
from rarebird.tables.formats.base import RawBatch
from rarebird.tables.formats.header import cell_kind
from rarebird.tables.numbers import parse_numbers
from rarebird.tables.text import as_text, fold
from rarebird.tables.vocabulary import FOOTNOTE_START, STATISTIC_LABEL, TOTAL_LABEL

_FOOTER_ROWS = 6


def without_footer(batch: RawBatch) -> RawBatch:
    """Drop footnotes and a totals row from the end of a table's last rows, and say so."""
    height = batch.n_rows
    while height > max(batch.n_rows - _FOOTER_ROWS, 1) and _is_footnote(batch, height - 1):
        height -= 1
    notes = []
    if height < batch.n_rows:
        text = f"Skipped the text below the table, in {batch.where(height)}."
        notes.append(Note("footnotes-skipped", text))
    # Averages and the like are dropped only beside totals: alone, such a word may be a category.
    top = _above_statistics(batch, height)
    if top > 2 and _is_totals(batch.slice(0, top)):
        top = _above_statistics(batch, top - 1)
        rest = " and below" * (height - top > 1)
        notes.append(Note("totals-skipped", f"Skipped the totals in {batch.where(top)}{rest}."))
        height = top
    return replace(batch.slice(0, height), notes=(*batch.notes, *notes)) if notes else batch


def _values(batch: RawBatch, position: int) -> dict[int, str]:
    row = enumerate(batch.frame.row(position))
    return {at: text for at, cell in row if cell is not None and (text := str(cell).strip())}


def _above_statistics(batch: RawBatch, height: int) -> int:
    """Return how many of the first `height` rows come before a closing run such as "Average"."""
    while height > 2:
        values = _values(batch, height - 1)
        labels = [(at, text) for at, text in values.items() if cell_kind(text) in ("text", "date")]
        if len(labels) != 1 or not STATISTIC_LABEL.fullmatch(fold(labels[0][1])):
            break
        at, label = labels[0]
        if (as_text(batch.frame.to_series(at)) == label).sum() > 1:
            break
        height -= 1
    return height


def _is_footnote(batch: RawBatch, position: int) -> bool:
    """A footnote is a lone cell that starts like "Source:", or a phrase after a blank line."""
    values = list(_values(batch, position).items())
    if len(values) != 1 or values[0][0] > 1 or batch.frame.width == 1 or batch.lines is None:
        return False
    text, apart = values[0][1], batch.lines[position] - batch.lines[position - 1] > 1
    return bool(FOOTNOTE_START.match(text.lower())) or (
        apart and cell_kind(text) == "text" and " " in text
    )


def _is_totals(batch: RawBatch) -> bool:
    """A totals row is labelled as one, or else holds the sums of the rows above it."""
    body, values = batch.frame.head(-1), _values(batch, batch.n_rows - 1)
    labels = {at: fold(text) for at, text in values.items() if cell_kind(text) in ("text", "date")}
    amounts = [at for at in values if at not in labels]
    if len(labels) > 1 or not amounts:
        return False
    for at, label in labels.items():
        if TOTAL_LABEL.fullmatch(label):
            # Where other rows say "Total" too, it is a category like any other.
            return not (as_text(body.to_series(at)).str.to_lowercase() == label).any()
    # One sum alone could be chance.
    hinted = any(map(TOTAL_LABEL.match, labels.values())) or any(
        not body.to_series(at).has_nulls() for at in range(body.width) if at not in values
    )
    if batch.first_row or not (hinted or len(amounts) > 1):
        return False
    return all(_is_sum(as_text(batch.frame.to_series(at))) for at in amounts)


def _is_sum(text: pl.Series) -> bool:
    readings = (parse_numbers(text, mark).fill_null(0) for mark in (".", ","))
    return any(
        (values != 0).sum() > 3 and math.isclose(values.head(-1).sum(), values[-1], rel_tol=1e-6)
        for values in readings
    )
