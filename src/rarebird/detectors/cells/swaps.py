"""Two neighbouring numbers, each entered in the other's column."""

import numpy as np

from rarebird.core.arrays import Floats, Ints
from rarebird.detectors.cells.column import Judge


def swap_ratios(left: Judge, right: Judge, at: Ints, given: Floats, promising: float) -> Floats:
    """Return how much likelier each of the rows `at` is with its two cells exchanged.

    `given` is (left or right, row): the masses of those cells. Each column may predict the other,
    so the cells are changed one at a time (Brook's lemma), and the two orders are averaged.
    The ratio is taken as 0 unless it would be `promising` for independent columns.
    """
    a, b, ratios = left.values[at], right.values[at], np.zeros(len(at))
    (low, high), (least, most) = left.marginal.bounds, right.marginal.bounds
    kept = np.flatnonzero((a != b) & (low <= b) & (b <= high) & (least <= a) & (a <= most))
    if not len(kept):
        return ratios
    tried = [left.tried(at[kept], b[kept]).given, right.tried(at[kept], a[kept]).given]
    logs = np.log(tried / given[:, kept]).sum(axis=0)
    kept, logs = (part[logs > np.log(promising)] for part in (kept, logs))
    if not len(kept):
        return ratios
    matrix = left.rows.values[:, at[kept]].T.copy()
    matrix[:, left.column], matrix[:, right.column] = b[kept], a[kept]
    swapped, each = left.rows.altered(at[kept], matrix), np.arange(len(kept))
    for judge, written in ((left, a), (right, b)):
        after = Judge(judge.model, swapped)
        logs += np.log(after.own().given / after.tried(each, written[kept]).given)
    ratios[kept] = np.exp(np.minimum(logs / 2, 400))
    return ratios
