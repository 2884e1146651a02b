"""Finding a table's rows of totals: by arithmetic first, and by their labels second."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.tables.schema import Column, ParseSpec, Role
from rarebird.tables.table import Table
from rarebird.tables.text import fold
from rarebird.tables.totals.runs import Family, Mark, run_totals
from rarebird.tables.totals.signs import top_is_sum
from rarebird.tables.totals.strata import total_stratum
from rarebird.tables.totals.sums import Amounts
from rarebird.tables.vocabulary import STATISTIC_LABEL, TOTAL_LABEL

_NUMBER_COLUMNS, _LABEL_COLUMNS, _STRATA = 8, 6, 4
# A longer table is searched only if its greatest values, or this many rows at an end, give cause.
_END_ROWS, _EDGE_ROWS, _OUTSIZED = 2_000, 6, 2
# The evidence, in nats, for a total that has no place or mark to set it apart.
_ANYWHERE = 11.0
_TOTAL_WORD = rf"(?i)(?:^|[\s(])(?:sub-?|sous-|zwischen)?(?:{TOTAL_LABEL.pattern})(?:$|\s)"


def telling_columns(spec: ParseSpec) -> dict[str, Column]:
    """Choose the columns in which to look for totals: labels, and numbers from either side."""
    numbers = [name for name, column in spec.columns.items() if column.role == Role.NUMBER]
    labels = [n for n, c in spec.columns.items() if c.role not in (Role.NUMBER, Role.EMPTY)]
    half = _NUMBER_COLUMNS // 2
    chosen = {*numbers[:half], *numbers[-half:], *labels[:_LABEL_COLUMNS]}
    return {name: column for name, column in spec.columns.items() if name in chosen}


@dataclass(frozen=True)
class Cells:
    """The telling columns of a table, nameless: `text` is any of them that is text as typed."""

    numbers: list[pl.Series]
    labels: list[pl.Series]
    text: list[pl.Series]
    n_rows: int

    @classmethod
    def of(cls, table: Table, spec: ParseSpec) -> Self:
        numbers, labels, text = [], [], []
        for name, column in telling_columns(spec).items():
            values, typed = table.values[column.name].alias(""), table.rows[name].alias("")
            if column.role == Role.NUMBER:
                numbers.append(values)
            elif not values.dtype.is_nested() and values.dtype not in (pl.Object, pl.Binary):
                labels.append(values)
            if typed.dtype in (pl.String, pl.Categorical, pl.Enum):
                text.append(typed)
        return cls(numbers, labels, text, table.rows.height)

    def __getitem__(self, rows: Ints | slice) -> Self:
        taken = ([c[rows] for c in group] for group in (self.numbers, self.labels, self.text))
        numbers, labels, text = taken
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        return type(self)(numbers, labels, text, n_rows)

    def words(self, row: int) -> list[str]:
        """Return a row's cells that are words."""
        cells = (column[row] for column in self.text)
        return [cell for cell in cells if cell and any(map(str.isalpha, cell))]


def find_totals(cells: Cells, *, strata: bool = True) -> Bools:
    """Tell which rows are totals. Without `strata`, those that recur under one label are not."""
    found = np.zeros(cells.n_rows, bool)
    if not cells.numbers or cells.n_rows < 3:
        return found
    aside = _grand_edges(cells) if strata and cells.labels else found
    for _ in range(_STRATA if strata else 0):
        rows = np.flatnonzero(~(found | aside)) if found.any() or aside.any() else slice(None)
        rest = cells[rows]
        # "Total" among ages is no number, and shows as a blank.
        strays = [numbers for numbers in rest.numbers if numbers.has_nulls()]
        labels = [label for label in rest.labels if not label.dtype.is_temporal()]
        keys = [label for label in rest.labels if label.dtype.is_temporal()]
        if (stratum := total_stratum([*labels, *strays], keys, rest.numbers)) is None:
            break
        found[rows] = stratum
    rows = np.flatnonzero(~found) if found.any() else slice(None)
    rest = cells[rows]
    if rest.n_rows <= 2 * _END_ROWS or any(map(top_is_sum, rest.numbers)) or gives_cause(rest):
        found[rows] = _runs_and_summaries(rest, strata)
    return found


def _grand_edges(cells: Cells) -> Bools:
    """Mark a first or last row that may be a grand total, and so hide a stratum of totals."""
    edges = np.zeros(cells.n_rows, bool)
    for numbers in cells.numbers if cells.n_rows > 2 * _EDGE_ROWS else ():
        # With the stratum and itself counted too, the total is a third of the column.
        whole = float(numbers.cast(pl.Float64).sum())
        for at in (0, -1):
            edges[at] |= (numbers[at] or 0) > 0.3 * whole > 0
    return edges


def gives_cause(cells: Cells) -> bool:
    """Tell whether either end of a long table shows a total, or what might be one."""
    if not cells.numbers or cells.n_rows < 3:
        return False
    for end, edge in (
        (cells[:_END_ROWS], slice(2)),
        (cells[-_END_ROWS:], slice(-_EDGE_ROWS, None)),
    ):
        columns = [Amounts.of(numbers) for numbers in end.numbers]
        sizes = [np.abs(column.values) for column in columns]
        # The total of a run longer than this end is far greater than the rows around it.
        if any(size[edge].max() > _OUTSIZED * _top_of_rest(size, edge) > 0 for size in sizes):
            return True
        families = _families(end)
        if any(f.members[edge].any() and f.members.sum() <= _EDGE_ROWS for f in families):
            return True
        if run_totals(columns, families, np.zeros(end.n_rows, bool)).any():
            return True
    return False


def section_headings(cells: Cells, totals: Bools) -> Bools:
    """Tell which rows hold only the name of the run of rows that the next subtotal closes."""
    n_filled = np.sum([c.is_not_null().to_numpy() for c in (*cells.labels, *cells.numbers)], axis=0)
    lone = (n_filled == 1) & np.all([c.is_null().to_numpy() for c in cells.numbers], axis=0)
    # Headings of several levels may follow one another.
    others = np.flatnonzero(~lone)
    after_total = np.concatenate([[True], totals[others]])[np.cumsum(~lone)]
    headings: Bools = lone & after_total
    headings &= headings.sum() >= max(2, totals.sum() / 3)
    return headings


def _top_of_rest(sizes: Floats, edge: slice) -> float:
    """Return a high value from outside the `edge`, which a few outliers do not move."""
    rest = np.delete(sizes, edge)
    return float(np.quantile(rest, 0.999)) if len(rest) else 0.0


def _runs_and_summaries(cells: Cells, strata: bool) -> Bools:
    summary = _closing_summary(cells)
    body = cells[: cells.n_rows - summary.n_statistics]
    unique = np.zeros(body.n_rows, bool)
    for label in body.text:
        unique |= (label.is_unique() & label.is_not_null()).to_numpy()
    columns = [Amounts.of(numbers) for numbers in body.numbers]
    found = run_totals(columns, _families(body), unique)
    _add_grand_total(body, columns, unique, found)
    if not strata and found.sum() > 1:
        undated = (label.is_null().to_numpy() for label in body.labels if label.dtype.is_temporal())
        found &= np.logical_or.reduce([unique, *undated])
    # Averages and the like go only beside totals: alone, such a word may be a category.
    found = np.concatenate([found, np.full(summary.n_statistics, found[-1])])
    found[cells.n_rows - summary.n_rows :] = True
    return found


def _add_grand_total(cells: Cells, columns: list[Amounts], unique: Bools, found: Bools) -> None:
    """Mark a total that stands among its rows, as in a sorted list, and an average below one."""
    for column in columns:
        values = np.where(found, 0, column.values)
        top = int(values.argmax())
        total, rest, n_parts = (
            values[[top]],
            values.sum() - values[[top]],
            np.count_nonzero(values) - 1,
        )
        if not unique[top] or not 0.8 * total[0] <= rest[0] <= 1.05 * total[0] or n_parts < 2:
            continue
        matches, evidence = column.compare(total, rest, np.array([n_parts]))
        # One that is named so may also count what no row lists.
        named = any(TOTAL_LABEL.fullmatch(fold(word)) for word in cells.words(top))
        towers = total[0] > 3 * np.delete(np.abs(values), top).max()
        # A true total tops most columns, unless they are rates.
        n_topped = sum(c.values[top] >= c.values.max() for c in columns)
        towers &= 2 * n_topped >= len(columns) or evidence[0] >= _ANYWHERE - 3
        if named or (matches[0] and towers and evidence[0] + min(n_parts - 2, 8) >= _ANYWHERE):
            found[top] = True
            break
    if len(found) > 4 and found[-2] and unique[-1] and not found[-1]:
        filled = [column for column in columns if column.filled[-1] and column.filled[-2]]
        n_rows = (~found).sum() - 1
        means = [(column.values[-1], column.values[-2] / n_rows) for column in filled]
        found[-1] = bool(means) and all(abs(a - b) <= 0.002 * abs(b) for a, b in means)


def _families(cells: Cells) -> list[Family]:
    """List the sets of rows that look unlike the others."""
    worded = np.zeros(cells.n_rows, bool)
    for text in cells.text:
        worded |= text.cast(pl.String).str.contains(_TOTAL_WORD).fill_null(False).to_numpy()
    families = [Family(Mark.WORD, worded)] if worded.any() else []
    for column in (*cells.labels, *cells.numbers):
        if column.has_nulls():
            families.append(Family(Mark.GAP, column.is_null().to_numpy()))
    return families


@dataclass(frozen=True)
class _Summary:
    """The last rows, if they are labelled as a total and statistics; the statistics come last."""

    n_rows: int
    n_statistics: int


def _closing_summary(cells: Cells) -> _Summary:
    """A last row named as the total is one even if it does not add up, as after a filter."""
    labels = list[str]()
    for row in range(cells.n_rows - 1, 1, -1):
        words = cells.words(row)
        label = fold(words[0]) if len(words) == 1 else ""
        if not (TOTAL_LABEL.fullmatch(label) or STATISTIC_LABEL.fullmatch(label)):
            break
        # Where other rows say the same, it is a category like any other.
        same = (text.cast(pl.String).str.to_lowercase() == words[0].lower() for text in cells.text)
        if sum(each.sum() for each in same) > 1:
            break
        labels.append(label)
    if any(map(TOTAL_LABEL.fullmatch, labels)):
        return _Summary(
            len(labels), next(at for at, x in enumerate(labels) if TOTAL_LABEL.fullmatch(x))
        )
    return _Summary(0, len(labels))
