"""Finding identical rows."""

import numpy as np

from rarebird.compute.hashing import row_hashes
from rarebird.core.arrays import Floats, Ints
from rarebird.core.kernels import entry


class RowTable:
    """A hash table of C-ordered rows without NaN. `firsts` is `find` of those rows themselves."""

    def __init__(self, rows: Floats) -> None:
        self._rows = rows
        self._slots = np.full(1 << (2 * len(rows)).bit_length(), -1)
        self.firsts = np.empty(len(rows), np.int64)
        _match(rows, self._slots, rows, row_hashes(rows), self.firsts, True)

    def find(self, rows: Floats) -> Ints:
        """Return the position of the first row that equals each of `rows`, or -1."""
        positions = np.empty(len(rows), np.int64)
        _match(self._rows, self._slots, rows, row_hashes(rows), positions, False)
        return positions


def distinct_rows(rows: Floats) -> tuple[Floats, Ints]:
    """Return each different row once, in order of appearance, and which of them each row is."""
    firsts = RowTable(rows).firsts
    is_first = firsts == np.arange(len(rows))
    return rows if is_first.all() else rows[is_first], (np.cumsum(is_first) - 1)[firsts]


@entry
def _match(
    known: Floats, slots: Ints, rows: Floats, hashes: Ints, positions: Ints, add: bool
) -> None:
    """Probe linearly, from the slot that a hash's well-mixed upper half names."""
    n_columns, last_slot = rows.shape[1], slots.shape[0] - 1
    for row in range(rows.shape[0]):
        slot = (hashes[row] >> 32) & last_slot
        while slots[slot] >= 0:
            column = 0
            while column < n_columns and known[slots[slot], column] == rows[row, column]:
                column += 1
            if column == n_columns:
                break
            slot = (slot + 1) & last_slot
        if add and slots[slot] < 0:
            slots[slot] = row
        positions[row] = slots[slot]
