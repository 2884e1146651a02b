"""A score's place among the training scores."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.core.checks import require


@dataclass(frozen=True)
class Ranks:
    """Ascending `scores`, and for each the number of rows that score `at_least` that.

    Arithmetic on batches of different sizes can differ in its last digits. Scores within the
    relative `tolerance` are tied, so that a row's rank and flag never depend on its batch.
    """

    scores: Floats
    at_least: Ints
    tolerance: float = 1e-11

    @classmethod
    def of(cls, scores: Floats, counts: Ints | None = None) -> Self:
        """Rank `scores`, each of which stands for `counts` rows, or for one."""
        if counts is None:
            return cls(np.sort(scores), np.arange(len(scores), 0, -1))
        order = np.argsort(scores)
        return cls(scores[order], np.cumsum(counts[order][::-1])[::-1].copy())

    @property
    def n_rows(self) -> int:
        return int(self.at_least[0])

    def highest_tied(self, scores: Floats | float) -> Floats:
        """Return the highest score that ties with each of `scores`."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(scores + self.tolerance * np.abs(scores))

    def place(self, scores: Floats) -> Ints:
        """Return one more than the number of rows that score higher: ties share the best place."""
        return self._count_from(self.highest_tied(scores), "right") + 1

    def p_values(self, scores: Floats) -> Floats:
        """Return conformal p-values, where these are the ranks of held-out normal rows."""
        return (self._count_from(-self.highest_tied(-scores), "left") + 1) / (self.n_rows + 1)

    def thinned(self, size: int) -> "Ranks":
        """Keep at most `size` scores: the highest half of that exactly, and the rest evenly."""
        if len(self.scores) <= size:
            return self
        exact_from = len(self.scores) - size // 2
        spread = np.linspace(0, exact_from, size // 2, endpoint=False).astype(np.int64)
        kept = np.append(spread, np.arange(exact_from, len(self.scores)))
        return Ranks(self.scores[kept], self.at_least[kept], self.tolerance)

    def check(self) -> None:
        shaped = self.scores.ndim == 1 and self.scores.shape == self.at_least.shape
        require(shaped and len(self.scores), "the training scores")
        ordered = (self.scores[1:] >= self.scores[:-1]) & (np.diff(self.at_least) <= 0)
        require(ordered.all() and self.at_least[-1] > 0, "the training scores")
        require(0 <= self.tolerance < 1, "the tolerance of ties")

    def _count_from(self, scores: Floats, side: Literal["left", "right"]) -> Ints:
        # Searching in order is several times faster than at random, sorting included.
        order = np.argsort(scores)
        found = np.searchsorted(self.scores, scores[order], side)
        counts = np.empty(len(scores), np.int64)
        counts[order] = np.where(
            found < len(self.scores), self.at_least.take(found, mode="clip"), 0
        )
        return counts
