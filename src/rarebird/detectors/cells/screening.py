"""The cells of a wide table that no slip can make suspect, so that most columns can be skipped.

A slip is as likely in one column as in another, so among many its evidence must be strong. Where no
other column predicts a cell, only a far or new value, a placeholder or an undue decimal gives that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.cells.column import ColumnModel
from rarebird.detectors.cells.marginal import Marginal, is_whole
from rarebird.detectors.cells.rows import Layout
from rarebird.detectors.expectations.related import MAX_RELATED

# A value that has not been seen is no surprise where the concentration is this share of the rows.
_SMOOTH = 0.1
_NINES = (10.0 ** np.arange(2, 16) - [[1], [0.1], [0.01]]).ravel()
_PLACEHOLDERS = np.concatenate([[0, -1], _NINES, -_NINES])


@dataclass(frozen=True)
class CellScreen:
    """A cell of `columns` is plain between `lows` and `highs`, if `factors` make it whole."""

    columns: Ints
    lows: Floats
    highs: Floats
    factors: Floats

    @classmethod
    def of(cls, layout: Layout, models: Sequence[ColumnModel]) -> Self:
        """Screen the columns that are judged alone, if the table is wide."""
        n_columns = len(models)
        alone = np.setdiff1d(np.arange(n_columns * (n_columns > MAX_RELATED)), layout.related)
        # Within this normal score, a density varies by less than the number of columns.
        reach = math.sqrt(2 * math.log(n_columns))
        bands = [_band(layout.marginals[at], models[at], reach) for at in alone]
        lows, highs = np.reshape(bands, (-1, 2)).T.copy()
        decimals = np.array([layout.marginals[at].decimals for at in alone])
        return cls(alone, lows, highs, np.where(decimals < 0, 0, 10.0**decimals))

    def plain(self, values: Floats) -> Bools:
        """Mark the plain cells and the blanks of (column, row)."""
        plain = np.zeros(values.shape, dtype=np.bool_)
        if len(self.columns):
            own = values[self.columns]
            inside = (own > self.lows[:, None]) & (own < self.highs[:, None])
            plain[self.columns] = inside & is_whole(own * self.factors[:, None]) | np.isnan(own)
        return plain

    def check_against(self, n_columns: int) -> None:
        shapes = {part.shape for part in (self.columns, self.lows, self.highs, self.factors)}
        require(len(shapes) == self.columns.ndim == 1, "the screen's size")
        require(((self.columns >= 0) & (self.columns < n_columns)).all(), "the screen's columns")
        require(((self.factors >= 0) & (self.factors < 1e15)).all(), "the screen's decimals")


def _band(marginal: Marginal, model: ColumnModel, reach: float) -> tuple[float, float]:
    if (
        marginal.scale
        and not len(model.common)
        and model.concentration > _SMOOTH * marginal.n_known
    ):
        low, high = marginal.scale.values(np.array([-reach, reach]))
    else:
        # Otherwise only values that recur are plain, and there must be no gap among them.
        seen, step = marginal.values[marginal.counts > 1], marginal.step
        if not len(seen) or np.diff(seen).max(initial=0) > 1.5 * step:
            return 0, 0
        low, high = seen[0] - step / 2, seen[-1] + step / 2
    if marginal.scale:
        low = _PLACEHOLDERS.max(initial=low, where=marginal.usual[0] > _PLACEHOLDERS)
        high = _PLACEHOLDERS.min(initial=high, where=marginal.usual[2] < _PLACEHOLDERS)
    return low, high
