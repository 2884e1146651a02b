"""Merged cells: a value holds for all that it covers, and groups' names join those below them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools
from rarebird.core.notes import Note
from rarebird.core.words import counted
from rarebird.tables.formats.sheets.markup import Merge
from rarebird.tables.text import quoted

_YEAR = re.compile(r"(?:[^\W\d]{1,5}\.? ?)?(?:19|20|25)\d\d(?:[-/–]\d{2,4})?\w?")


def unmerged(grid: pl.DataFrame, merges: Sequence[Merge]) -> tuple[pl.DataFrame, list[Note]]:
    """Fill merged cells, but not titles, footnotes, or rows and columns that only add room."""
    filled = grid.select(pl.all().str.contains(r"\S").fill_null(False)).to_numpy().copy()
    merges = [m for m in merges if m.top < grid.height and 0 <= m.left < grid.width]
    merges = sorted(m for m in merges if filled[m.top, m.left])
    if not merges:
        return grid, []
    for top, left, bottom, right in merges:
        # Some programs keep old values under a merge, where no one sees them.
        filled[top:bottom, left:right] = False
        filled[top, left] = True
    n_own, full = filled.sum(axis=1), _full_rows(filled, merges)
    used: Bools = filled[full].sum(axis=0) > 0
    wide = {m for m in merges if m.right > m.left + 1 and used[m.left + 1 : m.right].any()}
    n_wide = np.bincount([m.top for m in wide], minlength=grid.height)
    names_row = _names_row(filled, full, merges, n_wide > 0)
    first, is_record = int(used.argmax()), n_own > n_wide
    titles = {m for m in wide if m.left <= first and n_own[m.top] == 1}
    above = [m for m in merges if m.top < names_row and m not in titles]
    grid, notes = _with_headings(grid, above, wide, names_row)
    below = [m for m in wide if m.top > names_row and not (is_record[m.top] or full[m.top])]
    grid, caption_notes = _without_captions(grid, below, used)
    notes += caption_notes
    body = [m for m in merges if m.top >= names_row and is_record[m.top]]
    source = np.arange(filled.size, dtype=np.uint32).reshape(filled.shape, order="F")
    own = source.copy()
    for top, left, bottom, right in body:
        source[top:bottom, left:right] = own[top, left]
    changed = (source != own) & is_record[:, None] & used
    if changed.any():
        cells = pl.concat([column.alias("") for column in grid], rechunk=True)
        source = np.where(changed, source, own)
        grid = grid.with_columns(
            cells.gather(source[:, at]).alias(grid.columns[at])
            for at in np.flatnonzero(changed.any(axis=0))
        )
        text = f"Merged values were repeated in {counted(int(changed.sum()), 'cell')} they cover."
        notes.append(Note("merged-cells", text))
    return grid, notes


def _without_captions(
    grid: pl.DataFrame, merges: Sequence[Merge], used: Bools
) -> tuple[pl.DataFrame, list[Note]]:
    """Blank the rows whose only cells are merged across most of the table: they are no records."""
    covered = Counter[int]()
    for top, left, _, right in merges:
        covered[top] += int(used[left:right].sum())
    rows = sorted(row for row, count in covered.items() if 2 * count > used.sum())
    if not rows:
        return grid, []
    example = quoted(" ".join(filter(None, grid.row(rows[0]))))
    text = (
        f"Skipped {counted(len(rows), 'row')} merged across the table, from {example} in sheet "
        f"row {rows[0] + 1} on."
    )
    blanked = pl.DataFrame([column.scatter(rows, None) for column in grid])
    return blanked, [Note("captions-skipped", text)]


def _full_rows(filled: Bools, merges: Sequence[Merge]) -> Bools:
    """Mark the rows that have more than half of the usual number of cells."""
    covered = filled.copy()
    for top, left, bottom, _ in merges:
        covered[top:bottom, left] = True
    counts = covered.sum(axis=1) * filled.any(axis=1)
    full: Bools = counts > np.quantile(counts[counts > 0], 0.75) / 2
    return full


def _names_row(filled: Bools, full: Bools, merges: Sequence[Merge], has_wide: Bools) -> int:
    """Find the lowest row of the headings: the first full one that is not a row of groups."""
    for row in map(int, np.flatnonzero(full[:-1])):
        single = filled[row].copy()
        single[[m.left for m in merges if m.top == row]] = False
        # A plain heading with a value right under it shows that the data start there.
        over_data = (single & filled[row + 1]).any() and single.sum() * 2 >= filled[row].sum()
        if not has_wide[row] or over_data:
            return row
    return int(full.argmax())


def _with_headings(
    grid: pl.DataFrame, above: Sequence[Merge], wide: set[Merge], at: int
) -> tuple[pl.DataFrame, list[Note]]:
    """Bring headings down to row `at`, with groups that are years or that tell names apart."""
    if not above:
        return grid, []
    rows = [list(row) for row in grid.head(at + 2).fill_null("").rows()]
    names, notes = rows[at], []
    for top, left, bottom, _ in above:
        if bottom > at:
            names[left], rows[top][left] = rows[top][left], ""
    level, first = at, grid.width
    while groups := [m for m in above if m.bottom == level and m in wide]:
        level = max(m.top for m in groups)
        labels = [rows[m.top][m.left].strip() for m in groups]
        under = [name for m in groups for name in set(names[m.left : m.right]) if name]
        if len(set(under)) == len(under) and not all(map(_YEAR.fullmatch, labels)):
            break
        first = min(first, *(m.left for m in groups))
        for group, label in zip(groups, labels, strict=True):
            rows[group.top][group.left] = ""
            for column in range(group.left, min(group.right, grid.width)):
                names[column] = names[column] and f"{label} {names[column].strip()}"
        for column, cell in enumerate(rows[level]):
            # A group of one column, such as a year that has just begun, needs no merge.
            if cell and (column > first or not names[column]):
                names[column], rows[level][column] = f"{cell} {names[column]}".strip(), ""
        text = f"Merged headings were joined to those below them, as in {quoted(names[first])}."
        notes = [Note("headings-joined", text)]
    # pandas names the index in a row of its own, below the other headings.
    if notes and not any(rows[-1][first:]) and (not any(names[:first]) or any(rows[level][:first])):
        for column, cell in enumerate(rows[-1][:first]):
            if cell:
                names[column], rows[-1][column], rows[level][column] = cell, "", ""
    top_rows = pl.DataFrame([[c or None for c in row] for row in rows], grid.schema, orient="row")
    return pl.concat([top_rows, grid.slice(len(rows))]), notes
