"""Two numbers, each entered in the other's column."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.detectors.cells.column import ColumnModel, Judge
from rarebird.detectors.cells.marginal import Marginal
from rarebird.detectors.cells.rows import CellRows

_PAIRS_PER_COLUMN, _MAX_PAIRS = 3, 32


def alike_pairs(marginals: Sequence[Marginal], columns: list[int]) -> Ints:
    """Return the pairs of `columns` whose usual ranges overlap most.

    Any other swap leaves a cell that is odd alone. A column's place in the file must not matter.
    """
    pairs = np.array(list(combinations(columns, 2)), np.int64).reshape(-1, 2)
    usual = np.array([each.usual for each in marginals])
    lows, highs = usual[pairs, 0], usual[pairs, 2]
    shared, spanned = highs.min(axis=1) - lows.max(axis=1), highs.max(axis=1) - lows.min(axis=1)
    ranked = np.argsort(-shared / (spanned + 1e-300), kind="stable")
    most = min(_PAIRS_PER_COLUMN * len(columns), _MAX_PAIRS)
    return np.asarray(pairs[ranked[shared[ranked] > 0][:most]])


class SwapTrial(NamedTuple):
    """The rows `at`, and the log likelihood that a swap gains, were the `models` unlinked."""

    models: tuple[ColumnModel, ColumnModel]
    at: Ints
    logs: Floats

    @classmethod
    def of(cls, left: Judge, right: Judge, at: Ints, given: Floats, least: float) -> Self | None:
        """Keep the rows that a swap makes `least` times likelier. `given` has their two masses."""
        a, b = left.values[at], right.values[at]
        (low, high), (bottom, top) = left.marginal.bounds, right.marginal.bounds
        fits = (a != b) & (low <= b) & (b <= high) & (bottom <= a) & (a <= top)
        if not fits.any():
            return None
        tried = [left.tried(at[fits], b[fits]).given, right.tried(at[fits], a[fits]).given]
        logs = np.log(tried / given[:, fits]).sum(axis=0)
        kept = logs > np.log(least)
        return cls((left.model, right.model), at[fits][kept], logs[kept]) if kept.any() else None

    @property
    def cells(self) -> tuple[Ints, Ints]:
        """Index the two cells of each row in (column, row)."""
        return np.array([[model.column] for model in self.models]), self.at

    @property
    def is_linked(self) -> bool:
        left, right = self.models
        return left.column in right.predictors or right.column in left.predictors


def swap_logs(rows: CellRows, trials: list[SwapTrial]) -> Iterator[tuple[SwapTrial, Floats]]:
    """Yield each trial with the log likelihood that its rows gain by the swap.

    Where one column predicts the other, the cells are changed one at a time (Brook's lemma), and
    the two orders are averaged.
    """
    yield from ((trial, trial.logs) for trial in trials if not trial.is_linked)
    if not (linked := [trial for trial in trials if trial.is_linked]):
        return
    at = np.concatenate([trial.at for trial in linked])
    places = np.split(np.arange(len(at)), np.cumsum([len(trial.at) for trial in linked])[:-1])
    values = rows.values[:, at]
    for trial, own in zip(linked, places, strict=True):
        values[trial.cells[0], own] = rows.values[trial.cells][::-1]
    swapped = rows.altered(at, values.T)
    for trial, own in zip(linked, places, strict=True):
        logs, written = trial.logs, rows.values[trial.cells]
        for model, both in zip(trial.models, (written, written[::-1]), strict=True):
            before, after = (
                Judge(model, swapped).tried(np.tile(own, 2), both.ravel()).given.reshape(2, -1)
            )
            logs = logs + np.log(after / before)
        yield trial, logs / 2
