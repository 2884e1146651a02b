"""Rows in the forms that columns are predicted from: codes, bins, scores and histories."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rarebird.compute.hashing import find_hashes, row_hashes
from rarebird.compute.oblivious import N_BINS, Bins
from rarebird.core.arrays import Bools, Floats, Ints
from rarebird.core.cached import cached
from rarebird.core.checks import require
from rarebird.detectors.cells.boosting import N_FOLDS
from rarebird.detectors.cells.marginal import LIMIT, Marginal
from rarebird.detectors.constants import CellConstants


class EntityHistory(NamedTuple):
    """The other rows of each row's entity: their number, and their scores' mean and spread.

    Each is (related column, row).
    """

    counts: Floats
    means: Floats
    spreads: Floats


@dataclass(frozen=True)
class Entity:
    """`moments` is (power 0 to 2, related column, code): sums of scores, by value of `column`."""

    column: int
    moments: Floats
    # Rows' worth of weight given to the whole table, which matters where history is short.
    prior_rows: float = 0.3

    @classmethod
    def fit(cls, rows: "CellRows", column: int) -> Self:
        size = len(rows.layout.marginals[column].values) + 1
        sums = [[np.bincount(rows.codes(column), line, size) for line in p] for p in rows.powers]
        moments = np.array(sums)
        moments[:, :, -1] = 0
        return cls(column, moments)

    def history(self, rows: "CellRows") -> EntityHistory:
        codes, origin = rows.codes(self.column), rows.origin
        own = rows.in_training & (codes == origin.codes(self.column))
        own &= codes < self.moments.shape[2] - 1
        counts, sums, squares = self.moments[:, :, codes] - own * origin.powers
        counts = np.maximum(counts, 0)
        scatter = np.maximum(squares - sums * sums / np.maximum(counts, 1), 0)
        spreads = np.sqrt(
            (scatter + self.prior_rows) / (np.maximum(counts - 1, 0) + self.prior_rows)
        )
        return EntityHistory(counts, sums / (counts + self.prior_rows), spreads)


@dataclass(frozen=True)
class Layout:
    """Every column's marginal, the `related` ones that predict each other, and the entities.

    The sorted `hashes` identify the rows that were counted, so each can leave itself out. Columns
    after the first `n_measured` hold codes, of which a new one is no surprise. Where the order
    matters, each hash's row is at `positions`, from 1; or at 0, if it has copies.
    """

    marginals: tuple[Marginal, ...]
    related: Ints
    entities: tuple[Entity, ...]
    hashes: Ints
    n_measured: int
    positions: Ints
    constants: CellConstants = field(default_factory=CellConstants)

    @property
    def n_lines(self) -> int:
        """Count the lines of `CellRows.bins`: the last hold features of the column predicted."""
        return len(self.related) + 1 + 2 * len(self.entities)

    @property
    def n_terms(self) -> int:
        """Count the lines of `CellRows.design`."""
        return 1 + len(self.related) * (1 + len(self.entities))

    def check(self) -> None:
        columns = [*self.related.ravel().tolist(), *(entity.column for entity in self.entities)]
        require(all(0 <= at < len(self.marginals) for at in columns), "the related columns")
        require(
            self.related.ndim == self.hashes.ndim == 1 and self.hashes.size, "the cells' layout"
        )
        is_placed = self.positions.shape in ((0,), self.hashes.shape)
        require(is_placed and self.positions.min(initial=0) >= 0, "the rows' positions")
        for entity in self.entities:
            shape = 3, len(self.related), len(self.marginals[entity.column].values) + 1
            require(entity.moments.shape == shape, "an entity's history")
            require(np.abs(entity.moments).max(initial=0) < 1e15, "an entity's history")
            require(1e-6 < entity.prior_rows < 1e6, "an entity's prior")


class CellRows:
    """Some rows, held a column at a time. Each form is worked out when first asked for.

    Rows that are altered copies of `origin`'s keep those rows' folds, and leave those rows out.
    """

    def __init__(self, layout: Layout, matrix: Floats, origin: "CellRows | None" = None) -> None:
        self.layout, self.n_rows, self._origin = layout, len(matrix), origin
        self._matrix = matrix
        # Threads that share the rows must copy `bins` before filling its last lines.
        self.is_shared = False
        self._codes: dict[int, Ints] = {}
        self._scores: dict[int, tuple[Floats, Floats]] = {}

    @property
    def origin(self) -> "CellRows":
        return self._origin or self

    @cached
    def values(self) -> Floats:
        values = np.clip(self._matrix.T, -LIMIT, LIMIT, order="C")
        for at, marginal in enumerate(self.layout.marginals):
            if marginal.noise:
                values[at] = marginal.denoised(values[at])
        return np.asarray(values)

    @cached
    def hashes(self) -> Ints:
        return self._origin.hashes if self._origin else row_hashes(self._matrix)

    @cached
    def folds(self) -> Bins:
        # The hash is a weighted sum, whose highest bits are the best mixed.
        return ((self.hashes >> 56) % N_FOLDS).astype(np.uint8)

    @cached
    def in_training(self) -> Bools:
        return find_hashes(self.layout.hashes, self.hashes)[1]

    @cached
    def positions(self) -> Ints:
        """Each row's place in the training table, from 1; or 0 if it has none, or several."""
        if not self.layout.positions.size:
            return np.zeros(self.n_rows, dtype=np.int64)
        places, found = find_hashes(self.layout.hashes, self.hashes)
        return np.asarray(self.layout.positions[places] * found)

    def codes(self, column: int) -> Ints:
        if column not in self._codes:
            marginal = self.layout.marginals[column]
            if "values" in vars(self):
                values = self.values[column]
            else:
                # Counting one column of a long table should not copy all the others.
                values = marginal.denoised(self._matrix[:, column].clip(-LIMIT, LIMIT))
            self._codes[column] = marginal.codes(values)
        return self._codes[column]

    def scores(self, column: int) -> tuple[Floats, Floats]:
        """Return a column of numbers as normal scores, and the slopes of that map."""
        if column not in self._scores:
            scale = self.layout.marginals[column].scale
            assert scale is not None
            self._scores[column] = scale(self.values[column])
        return self._scores[column]

    @cached
    def bins(self) -> Bins:
        bins = np.zeros((self.layout.n_lines, self.n_rows), dtype=np.uint8)
        for line, at in enumerate(self.layout.related.tolist()):
            bins[line] = self.layout.marginals[at].bins(self.values[at], self.codes(at))
        return bins

    @cached
    def lines(self) -> Floats:
        """The related columns as numbers: clipped scores, or 1 for the commonest category."""
        lines = np.empty((len(self.layout.related), self.n_rows))
        for line, at in enumerate(self.layout.related.tolist()):
            marginal = self.layout.marginals[at]
            if marginal.scale:
                lines[line] = self.scores(at)[0]
            else:
                lines[line] = (self.codes(at) == marginal.counts.argmax()) + 0 * self.values[at]
        limit = self.layout.constants.max_own_score
        return lines.clip(-limit, limit, out=lines)

    @cached
    def blanks(self) -> Floats | None:
        """1 for each blank in `lines`, if there are any."""
        blanks = np.isnan(self.lines)
        return blanks.astype(np.float64) if blanks.any() else None

    @cached
    def powers(self) -> Floats:
        known = ~np.isnan(self.lines)
        lines = np.where(known, self.lines, 0)
        return np.array([known, lines, lines * lines])

    @cached
    def histories(self) -> list[EntityHistory]:
        return [entity.history(self) for entity in self.layout.entities]

    @cached
    def design(self) -> Floats:
        """A constant, the `lines`, and each entity's means of them (Mundlak 1978)."""
        means = [history.means for history in self.histories]
        limit = self.layout.constants.max_score
        design = np.vstack([np.ones(self.n_rows), self.lines.clip(-limit, limit), *means])
        design[np.isnan(design)] = 0
        return design

    def own_bins(self, line: int, linear: Floats) -> Bins:
        """Bin what is known about one related column: its linear prediction, and its histories."""
        features = [5 * linear + 15.47]
        for counts, _, spreads in self.histories:
            features += [3 * np.log(counts[line] + 1.1), 7 * np.log(spreads[line]) + 26.47]
        return np.clip(features, 0, N_BINS - 1).astype(np.uint8)
