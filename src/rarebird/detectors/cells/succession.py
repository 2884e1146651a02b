"""What the rows above and below say of a cell, in a table that is sorted, grouped or a series.

Only training rows have such neighbours. They are found by the row's hash, so its score does not
depend on the batch that it comes in.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require
from rarebird.detectors.cells.conditional import SLIP_SHARE, student_density
from rarebird.detectors.cells.marginal import SLIP_RATE, Marginal
from rarebird.detectors.cells.rows import CellRows

# The log likelihood that the order must add: in all, and for each row.
_LEAST_GAIN, _LEAST_MEAN_GAIN = 20.0, 0.05
# A value must be nearer the next row's than a random row's this often, and surely more than half.
_NEARER, _SIGNIFICANT = 0.6, 5.0
_SCREEN_ROWS = 2_000
_START = np.array([0.6, 0.1, 0.1, 0.1, 0.1])


class PlacedCells(NamedTuple):
    """Some `values` at `positions` in the training table, and their masses without its order.

    Numbers have `places` on a log-like scale, and `widths` there: 0 for a common value.
    """

    positions: Ints
    values: Floats
    given: Floats
    alone: Floats
    places: Floats
    widths: Floats


@dataclass(frozen=True)
class Succession:
    """A column's `values` in training order, after two blanks and before one.

    A cell's mass is a mixture: its mass without the order; a copy of a neighbour; a number near
    their midpoint, closely or give or take `spread`; and one about a `stride` from either, as at a
    series' end. `weights` is (whether the neighbours are equal, part). The order is `strict` if the
    first weight is under that. The midpoint's parts widen by `close` and `loose` times the gap.
    """

    values: Floats
    weights: Floats
    spread: float = 0.0
    stride: float = 0.0
    close: float = 0.15
    loose: float = 0.3
    degrees: float = 9.0
    strict: float = SLIP_SHARE

    @classmethod
    def fit(cls, column: Floats, marginal: Marginal, cells: PlacedCells) -> Self | None:
        """Weigh the parts by expectation maximisation on `cells`, if the order says enough."""
        model = cls(np.pad(column, (2, 1), constant_values=np.nan), np.tile(_START, (2, 1)))
        sides = model.sides(cells.positions)
        known = ~np.isnan(sides + cells.values).any(axis=0)
        if not known.any():
            return None
        cells, sides = PlacedCells(*(part[known] for part in cells)), sides[:, known]  # type: ignore[arg-type]
        if marginal.scale:
            errors = cells.places - marginal.scale.places(sides)[0]
            spread, stride = (float(np.median(np.abs(e))) for e in (errors.mean(axis=0), errors))
            model = replace(model, spread=spread, stride=1.5 * stride)
        parts, gain = model._parts(marginal, cells, sides), 0.0
        for weights, are_equal in zip(model.weights, (False, True), strict=True):
            used = (sides[0] == sides[1]) == are_equal
            own, slips = parts[:, used], SLIP_RATE / 3 * cells.alone[used]
            for _ in range(25):
                weights *= own @ (1 / (weights @ own + slips))
                # Half a row's worth of prior says that the order may be broken.
                weights[0] += 0.5
                weights /= weights.sum()
            # A number's rare jumps are slips, but a category's runs are often merely loose.
            if marginal.scale:
                weights[0] *= (weights[0] / (weights[0] + SLIP_SHARE)) ** 2
            gain += np.log((weights @ own + slips) / (own[0] + slips)).sum()
        return model if gain > max(_LEAST_GAIN, _LEAST_MEAN_GAIN * len(cells.values)) else None

    def sides(self, positions: Ints) -> Floats:
        """Return (above or below, row), with a blank where there is none."""
        return np.asarray(self.values[[positions, positions + 2]])

    def updated(self, marginal: Marginal, cells: PlacedCells) -> Floats:
        """Return the cells' masses, given their neighbours too."""
        sides = self.sides(cells.positions)
        parts = self._parts(marginal, cells, sides)
        weights = self.weights[(sides[0] == sides[1]).astype(np.int64)].T
        # Only a close fit to a strict order vouches for a value that its row speaks against.
        doubts = np.minimum(cells.given / (cells.alone + 1e-300), 1)
        parts[1:3] *= np.where(weights[0] < self.strict, 1, doubts)
        parts[3:] *= doubts
        mixed = (weights * parts).sum(axis=0)
        return np.where(np.isnan(sides).any(axis=0), cells.given, mixed)

    def _parts(self, marginal: Marginal, cells: PlacedCells, sides: Floats) -> Floats:
        parts = np.zeros((len(_START), len(cells.values)))
        parts[0], parts[1] = cells.given, (sides == cells.values).mean(axis=0)
        if marginal.scale:
            places, slopes = marginal.scale.places(sides)
            least = np.minimum(0.3 * marginal.step * slopes.mean(axis=0), 1e3) + 1e-9
            gaps, errors = np.abs(places[1] - places[0]), cells.places - places
            spreads = np.array([self.close * gaps, np.hypot(self.loose * gaps, self.spread)])
            parts[2:4] = student_density(
                errors.mean(axis=0), np.hypot(spreads, least), self.degrees
            )
            spreads = np.hypot(self.stride, least)
            parts[4] = student_density(errors, spreads, self.degrees).mean(axis=0)
            parts[2:] = np.minimum(parts[2:] * cells.widths, 1)
        return parts

    def check_against(self, positions: Ints) -> None:
        require(self.values.ndim == 1 and positions.size, "a column's order")
        require(positions.max() + 2 < len(self.values), "a column's order")
        require(self.weights.shape == (2, len(_START)), "the weights of a column's order")
        sizes = np.append(
            self.weights, [self.spread, self.close, self.loose, self.stride, self.strict]
        )
        require(((sizes >= 0) & (sizes < 1e3)).all() and 1 < self.degrees < 1e3, "a succession")


def seems_ordered(table: CellRows, shuffled: CellRows, column: int) -> bool:
    """Make a sign test: is a value nearer to the next row's than to a random row's?"""
    positions = shuffled.positions[:_SCREEN_ROWS]
    positions = positions[(positions > 0) & (positions < table.n_rows)]
    if not len(positions):
        return False
    own = table.values[column, positions - 1]
    near, far = np.abs(own - [table.values[column, positions], np.roll(own, 1)])
    if not table.layout.marginals[column].scale:
        near, far = np.sign(near), np.sign(far)
    n_nearer, n_further = np.count_nonzero(near < far), np.count_nonzero(near > far)
    total = n_nearer + n_further
    return bool(n_nearer > _NEARER * total and n_nearer - n_further > _SIGNIFICANT * total**0.5)
