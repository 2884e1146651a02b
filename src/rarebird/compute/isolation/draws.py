"""Random draws inside kernels. Each tree has its own state, so threads cannot change a forest."""

import numpy as np
from numpy.typing import NDArray

from rarebird.compute.isolation.keys import as_int
from rarebird.core.arrays import Bools, Ints
from rarebird.core.kernels import inlined

State = NDArray[np.uint64]


@inlined
def uniform(state: State) -> float:
    """Draw from [0, 1), by the high bits of a 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(0xD1342543DE82EF95) + np.uint64(1)
    return float(as_int(state[0] >> np.uint64(12)) * 2.0**-52)


@inlined
def draw_rows(state: State, taken: Bools, rows: Ints) -> None:
    """Fill `rows` with distinct indices of `taken`, which is all False, by Floyd's method."""
    first_choices = len(taken) - len(rows) + 1
    for slot in range(len(rows)):
        rows[slot] = as_int(uniform(state) * (first_choices + slot))
    for slot in range(len(rows)):
        rows[slot] += (first_choices + slot - 1 - rows[slot]) * taken[np.uint64(rows[slot])]
        taken[np.uint64(rows[slot])] = True
    for slot in range(len(rows)):
        taken[np.uint64(rows[slot])] = False


@inlined
def draw_axis(state: State, groups: Ints, order: Ints, attempt: int) -> int:
    """Shuffle one more group into `order[attempt]`, and draw one of its axes."""
    drawn = attempt + as_int(uniform(state) * (len(order) - attempt))
    group = order[drawn]
    order[drawn], order[attempt] = order[attempt], group
    axis: int = groups[group] + as_int(uniform(state) * (groups[group + 1] - groups[group]))
    return axis
